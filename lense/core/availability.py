"""Distinguishes a database or Redis outage from an internal error."""

import sys

from django.db import InterfaceError, OperationalError

from lense.core.errors import LenseError


class ServiceUnavailableError(LenseError):
    outcome = "unavailable"
    status = 503


def is_outage(error: Exception) -> bool:
    redis = sys.modules.get("redis")  # imported only if Redis is configured
    return isinstance(error, OperationalError | InterfaceError) or bool(redis and isinstance(error, redis.RedisError))


def build_outage_error() -> ServiceUnavailableError:
    return ServiceUnavailableError(
        "Lense cannot save right now: its disk is full, or its database or Redis is down. Try again."
    )
