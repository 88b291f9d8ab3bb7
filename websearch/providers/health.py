"""Each provider's rate limit, cooldown and recent outcomes, stored in Django's cache, which all workers share."""

import math
import time

from django.core.cache import cache

from websearch.errors import SearchFailedError
from websearch.providers.base import SearchProvider

MAX_QUEUE_SECONDS = 10
OUTCOME_HISTORY_LENGTH = 20
_SUCCESS_OUTCOME = "ok"


def check_cooldown(provider: SearchProvider) -> None:
    """Raise SearchFailedError during a cooldown, because searching after a CAPTCHA prolongs the block."""
    if message := _get_cooldown_message(provider):
        raise SearchFailedError(f"{message} An admin can name another provider in web.fallbacks.", "blocked")


def wait_for_rate_limit(provider: SearchProvider, per_minute: int) -> None:
    if per_minute:
        time.sleep(_reserve_request_slot(provider, per_minute))


def _reserve_request_slot(provider: SearchProvider, per_minute: int) -> float:
    """Return the seconds until the reserved slot."""
    lock_key, slot_key = f"search-lock:{provider.name}", f"search-turn:{provider.name}"
    while not cache.add(lock_key, True, 2):
        time.sleep(0.002)
    try:
        now = time.time()
        slot_time = max(now, cache.get(slot_key, 0))
        if slot_time - now > MAX_QUEUE_SECONDS:
            fix = f"Try again shortly; an admin can raise web.{provider.name}_per_minute."
            raise SearchFailedError(f"Too many searches are waiting for {provider.label}. {fix}", "rate_limited")
        cache.set(slot_key, slot_time + 60 / per_minute, 120)
    finally:
        cache.delete(lock_key)
    return float(slot_time - now)


def record_outcome(provider: SearchProvider, error: SearchFailedError | None) -> None:
    history_key = f"search-health:{provider.name}"
    outcomes = [*cache.get(history_key, []), str(error or _SUCCESS_OUTCOME)]
    cache.set(history_key, outcomes[-OUTCOME_HISTORY_LENGTH:], 24 * 3600)
    if not provider.cooldown_minutes:
        return
    if error is None:
        cache.delete(f"search-rest:{provider.name}")
    elif error.outcome == "blocked":
        seconds = provider.cooldown_minutes * 60
        cache.set(f"search-rest:{provider.name}", time.time() + seconds, seconds)


def describe_health(provider: SearchProvider) -> str:
    """Summarise the recent outcomes of `provider`; return "" before its first search."""
    if not (outcomes := cache.get(f"search-health:{provider.name}")):
        return ""
    summary = f"{provider.label}: {outcomes.count(_SUCCESS_OUTCOME)} of {len(outcomes)} recent searches worked."
    if outcomes[-1] == _SUCCESS_OUTCOME:
        return summary
    return f"{summary} {_get_cooldown_message(provider) or f'The last one failed. {outcomes[-1]}'}"


def _get_cooldown_message(provider: SearchProvider) -> str:
    seconds = cache.get(f"search-rest:{provider.name}", 0) - time.time() if provider.cooldown_minutes else 0
    if seconds <= 0:
        return ""
    return f"{provider.label} asked for a human check, so Lense skips it for {math.ceil(seconds / 60)} min."
