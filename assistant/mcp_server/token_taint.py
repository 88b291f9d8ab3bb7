"""A token's private taint flag, and the web access that the approval policy allows a tainted token.

An agent writes all of its arguments, so none counts as user-authored.
"""

import hashlib
from collections.abc import Iterable

from django.core.cache import cache

from activity import ledger
from activity.actions import LedgerAction
from assistant.approvals.policy import MAX_PRIVATE_RESULT_FETCH_COUNT, ArgumentOrigin, evaluate_policy
from lense.accounts.models import Token
from lense.core import database
from lense.core.caller import TAINTED_TOKEN_MESSAGE, Caller
from lense.core.errors import ForbiddenError

# The taint flag is in the database. The cache holds only permitted URLs, so losing it fails closed.
RESULT_TTL_SECONDS = 3600
COUNTER_TTL_SECONDS = 2 * RESULT_TTL_SECONDS


def _build_result_cache_key(caller: Caller, url: str) -> str:
    return f"token-result:{caller.token_id}:{hashlib.sha256(url.encode()).hexdigest()}"


def _build_counter_cache_key(caller: Caller) -> str:
    return f"token-results-read:{caller.token_id}"


def set_private_taint(caller: Caller, *, web_forbidden: bool) -> None:
    """Call this before private text is returned to `caller`."""
    Token.objects.filter(pk=caller.token_id or 0).update(private=True)
    if web_forbidden:
        cache.set(_build_counter_cache_key(caller), MAX_PRIVATE_RESULT_FETCH_COUNT, COUNTER_TTL_SECONDS)


def cache_result_urls(caller: Caller, urls: Iterable[str]) -> None:
    cache.set_many({_build_result_cache_key(caller, url): True for url in urls}, RESULT_TTL_SECONDS)


def _classify_and_count_fetch(caller: Caller, url: str) -> tuple[ArgumentOrigin, int]:
    """Count the fetch of `url`, and return its origin and the number of previous fetches with that origin."""
    if not cache.get(_build_result_cache_key(caller, url)):
        return ArgumentOrigin.OTHER_URL, 0
    cache.add(_build_counter_cache_key(caller), 0, COUNTER_TTL_SECONDS)
    return ArgumentOrigin.SEARCH_RESULT, cache.incr(_build_counter_cache_key(caller)) - 1


async def _enforce_approval_policy(
    caller: Caller, action: LedgerAction, tool: str, origin: ArgumentOrigin, previous_call_count: int = 0
) -> None:
    if evaluate_policy(
        origin, untrusted=False, private=caller.is_tainted, previous_call_count=previous_call_count
    ).reason:
        await ledger.record_event_async(caller, action, "declined", detail=tool)
        raise ForbiddenError(f"Nothing was sent. {TAINTED_TOKEN_MESSAGE}", "declined")


async def require_search_permission(caller: Caller, tool: str) -> None:
    await _enforce_approval_policy(caller, LedgerAction.WEB_SEARCH, tool, ArgumentOrigin.OTHER_QUERY)


async def require_fetch_permission(caller: Caller, tool: str, url: str) -> None:
    if caller.is_tainted:
        origin, previous_call_count = await database.run_in_reader_pool(_classify_and_count_fetch, caller, url)
        await _enforce_approval_policy(caller, LedgerAction.WEB_READ, tool, origin, previous_call_count)
