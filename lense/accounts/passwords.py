"""Rate-limited password authentication.

A browser that has signed in before has a signed device cookie and its own rate limit, so an attacker who exhausts the
limit for a username does not lock its owner out.
"""

import hashlib
import math
import secrets

from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse

from lense.accounts.users import find_user_by_name, normalize_name
from lense.core.errors import LimitExceededError
from lense.core.rate_limit import enforce_rate_limit

RATE_LIMIT_WINDOW_SECONDS = 300
MAX_ATTEMPTS_PER_CLIENT_AND_USERNAME = 10
MAX_ATTEMPTS_PER_USERNAME = 50
MAX_ATTEMPTS_PER_IP_ADDRESS = 300
DEVICE_COOKIE_NAME = "lense_browser"
DEVICE_COOKIE_MAX_AGE_SECONDS = 365 * 24 * 3600


def check_password(request: HttpRequest, name: str, password: str) -> User | None:
    """Return the active user with `name` and `password`, or None. Raise LimitExceededError if rate-limited."""
    user = find_user_by_name(name)
    try:
        for counter, limit in _get_attempt_limits(request, name, user).items():
            digest = hashlib.sha256(counter.encode()).hexdigest()
            enforce_rate_limit(
                f"sign-in:{digest}", limit=limit, window_seconds=RATE_LIMIT_WINDOW_SECONDS, error_message=""
            )
    except LimitExceededError as error:
        minutes = math.ceil(error.retry_after / 60)
        message = f"Too many attempts. Wait {minutes} minute{'s' * (minutes != 1)}, then try again."
        raise LimitExceededError(message, error.outcome, retry_after=error.retry_after) from None
    # The password is hashed for unknown names too, so timing does not reveal which names exist.
    return authenticate(request, username=user.username if user else "", password=password)


def set_device_cookie(response: HttpResponse, user: User) -> None:
    response.set_signed_cookie(
        DEVICE_COOKIE_NAME,
        secrets.token_hex(8),
        salt=str(user.pk),
        max_age=DEVICE_COOKIE_MAX_AGE_SECONDS,
        path=settings.SESSION_COOKIE_PATH,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def _get_attempt_limits(request: HttpRequest, name: str, user: User | None) -> dict[str, int]:
    """Return limits by counter, narrowest first, so attempts that one rejects do not count against the next."""
    account = f"{normalize_name(name)} {user and user.last_login}"  # a successful login resets the counters
    device_id = user and request.get_signed_cookie(
        DEVICE_COOKIE_NAME, default=None, salt=str(user.pk), max_age=DEVICE_COOKIE_MAX_AGE_SECONDS
    )
    if device_id:
        return {f"browser {device_id} {account}": MAX_ATTEMPTS_PER_CLIENT_AND_USERNAME}
    ip_address = _get_client_ip_address(request)
    return {
        f"client {ip_address} {account}": MAX_ATTEMPTS_PER_CLIENT_AND_USERNAME,
        f"address {ip_address}": MAX_ATTEMPTS_PER_IP_ADDRESS,
        f"name {account}": MAX_ATTEMPTS_PER_USERNAME,
    }


def _get_client_ip_address(request: HttpRequest) -> str:
    """X-Forwarded-For is trusted only from a reverse proxy on loopback."""
    peer_ip_address = str(request.META.get("REMOTE_ADDR"))
    if settings.PUBLIC_URL and peer_ip_address in ("127.0.0.1", "::1"):
        return request.headers.get("X-Forwarded-For", peer_ip_address).rpartition(",")[2].strip()
    return peer_ip_address
