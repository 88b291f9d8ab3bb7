"""Fixed-window rate limits, shared between processes through the cache."""

import time

from django.core.cache import cache

from lense.core.errors import LimitExceededError


def enforce_rate_limit(name: str, *, limit: int, window_seconds: int, error_message: str) -> None:
    """Increment the counter `name` and raise LimitExceededError if it exceeds `limit`. `limit=0` is unlimited."""
    if not limit:
        return
    now = time.time()
    cache.add(f"rate-end:{name}", now + window_seconds, window_seconds)
    window_end = cache.get(f"rate-end:{name}", now + window_seconds)
    counter_key = f"rate:{name}:{window_end}"
    cache.add(counter_key, 0, window_seconds + 1)
    if cache.incr(counter_key) > limit:
        raise LimitExceededError(error_message, "rate_limited", retry_after=window_end - now)
