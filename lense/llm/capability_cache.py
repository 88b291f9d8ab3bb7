"""Detected capabilities of model servers.

Probe results are stored in the database, with the settings. Capabilities detected during an answer are cached in
this process with a short TTL, because the admin may be about to reconfigure the server.
"""

import json
import time
from typing import Any

from django.db import transaction

from lense.config.models import StoredSetting
from lense.config.registry import Config
from lense.config.store import load_config

_SETTING_KEY = "ai.findings"  # not a declared setting, so no page or command shows or changes it
MAX_STORED_CAPABILITY_COUNT = 30
_capability_cache: dict[tuple[str, ...], tuple[float, int]] = {}


def get_stored_capability(config: Config, *key_parts: str) -> Any:
    return config.stored_values.get(_SETTING_KEY, {}).get(" ".join(key_parts))


@transaction.atomic
def store_capability(value: object, *key_parts: str) -> None:
    capabilities = load_config().stored_values.get(_SETTING_KEY, {})
    capabilities.pop(" ".join(key_parts), None)
    newest_items = [*capabilities.items(), (" ".join(key_parts), value)][-MAX_STORED_CAPABILITY_COUNT:]
    StoredSetting.objects.update_or_create(key=_SETTING_KEY, defaults={"json": json.dumps(dict(newest_items))})


def cache_capability(value: int, *key_parts: str, ttl_seconds: float = 300) -> None:
    _capability_cache[key_parts] = (time.monotonic() + ttl_seconds, value)


def get_cached_capability(*key_parts: str) -> int | None:
    expires_at, value = _capability_cache.get(key_parts, (0, 0))
    return value if time.monotonic() < expires_at else None


def clear_capability_cache() -> None:
    _capability_cache.clear()
