"""Fetches a web source again, and reports whether the page still contains the stored passage."""

import re
import uuid
from dataclasses import dataclass

from assistant.citations.check import check_claim
from assistant.conversations.models import Conversation, Source
from lense.core.caller import Caller
from lense.core.errors import InvalidInputError
from websearch import gateway
from websearch.errors import ReadFailed, RequestRejectedError
from websearch.passages.chunking import OMISSION_MARKER

MAX_PAGE_LENGTH = 1_000_000

_INSERTED_TEXT_PATTERN = re.compile(rf"^#+ .*|^\(page \d+\)$|{re.escape(OMISSION_MARKER)}|…|\.\.\.", re.MULTILINE)


@dataclass(frozen=True)
class RecheckResult:
    outcome: str  # same, changed or gone
    detail: str


def can_recheck(source: Source) -> bool:
    """A provider's terms may forbid fetching provider-side search results, and transcriptions are not repeatable."""
    return source.kind == Source.Kind.WEB and source.depth in (Source.Depth.READ, Source.Depth.SNIPPET)


def _contains_passage(page_text: str, source: Source) -> bool:
    lines = [" ".join(line.split()) for line in _INSERTED_TEXT_PATTERN.sub("\n", source.passage).split("\n")]
    normalized_text = " ".join(page_text.split())
    if all(line in normalized_text for line in lines):
        return True
    # A search provider trims and restyles its snippets.
    return source.depth == Source.Depth.SNIPPET and check_claim(source.passage, [page_text]).verdict == "found"


async def recheck_source(caller: Caller, conversation: Conversation, source: Source) -> RecheckResult:
    if not can_recheck(source):
        raise InvalidInputError("Only a page that Lense found or read on the web can be checked again.")
    if conversation.web_forbidden_by:
        raise RequestRejectedError(f"This conversation uses “{conversation.web_forbidden_by}”, which forbids the web.")
    cache_partition = f"recheck:{uuid.uuid4()}"  # a new partition, to bypass cached pages
    try:
        web_gateway = await gateway.Gateway.aload_for_caller(caller, cache_partition=cache_partition)
        page = await web_gateway.fetch_page(source.url, max_chars=MAX_PAGE_LENGTH)
    except ReadFailed as error:
        if error.outcome != "gone":
            raise
        return RecheckResult("gone", str(error))
    finally:
        gateway.invalidate_cache(cache_partition)
    if _contains_passage(page.text, source):
        return RecheckResult("same", "The page still has this passage.")
    if page.truncated:
        raise ReadFailed("The page is too long to read whole, and the passage is not in the part that was read.")
    return RecheckResult("changed", "The page no longer has all of this passage.")
