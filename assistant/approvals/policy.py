"""Decides which outbound queries and URLs need approval. The model cannot influence the decision."""

from dataclasses import dataclass
from enum import StrEnum

MAX_PRIVATE_RESULT_FETCH_COUNT = 3
MAX_UNTRUSTED_LINK_FETCH_COUNT = 2

PRIVATE_REASON_PREFIX = "This conversation holds private text, and "
UNTRUSTED_REASON_PREFIX = "The assistant has read text from the web that could be steering it, and "


class ArgumentOrigin(StrEnum):
    """Where a query or a URL came from."""

    USER_AUTHORED = "typed"  # the user's URL or words
    SEARCH_RESULT = "search_result"
    PAGE_LINK = "page_link"
    INITIAL_QUERY = "opening_query"  # written before this answer retrieved any text, and names no site
    OTHER_QUERY = "other_query"
    TARGETED_QUERY = "targeted_query"  # has a URL, a host or `site:`, so that site's owner may see it
    OTHER_URL = "other_address"


@dataclass(frozen=True)
class PolicyDecision:
    reason: str = ""  # why approval is required; if empty, the call runs
    grantable: bool = False


NO_APPROVAL_REQUIRED = PolicyDecision()


def evaluate_policy(
    origin: ArgumentOrigin,
    *,
    untrusted: bool,
    private: bool,
    previous_call_count: int = 0,
    searches_allowed: bool = False,
) -> PolicyDecision:
    """Decide whether a call needs approval in a conversation with the taint flags `untrusted` and `private`.

    `previous_call_count` counts this answer's calls with the same `origin`. `searches_allowed` is the
    conversation-wide approval of searches.
    """
    if origin is ArgumentOrigin.USER_AUTHORED or not (untrusted or private):
        return NO_APPROVAL_REQUIRED
    prefix = PRIVATE_REASON_PREFIX if private else UNTRUSTED_REASON_PREFIX
    match origin:
        case ArgumentOrigin.SEARCH_RESULT if private and previous_call_count >= MAX_PRIVATE_RESULT_FETCH_COUNT:
            return PolicyDecision(prefix + "the choice of so many results could give some of it away.")
        case ArgumentOrigin.PAGE_LINK if private or previous_call_count >= MAX_UNTRUSTED_LINK_FETCH_COUNT:
            return PolicyDecision(prefix + "this link comes from a page, whose owner will see it opened.")
        case ArgumentOrigin.INITIAL_QUERY | ArgumentOrigin.OTHER_QUERY | ArgumentOrigin.TARGETED_QUERY if private:
            return PolicyDecision(prefix + "this search has words that could come from it.")
        case ArgumentOrigin.OTHER_QUERY if not searches_allowed:
            return PolicyDecision(prefix + "this search has words that you did not type.", grantable=True)
        case ArgumentOrigin.TARGETED_QUERY:
            return PolicyDecision(prefix + "this search names a site and has words that you did not type.")
        case ArgumentOrigin.OTHER_URL if private:
            return PolicyDecision(prefix + "this URL could give some of it away.")
        case ArgumentOrigin.OTHER_URL:
            return PolicyDecision(prefix + "this URL is neither one that you typed nor a search result.")
        case (
            ArgumentOrigin.SEARCH_RESULT
            | ArgumentOrigin.PAGE_LINK
            | ArgumentOrigin.INITIAL_QUERY
            | ArgumentOrigin.OTHER_QUERY
        ):
            return NO_APPROVAL_REQUIRED
