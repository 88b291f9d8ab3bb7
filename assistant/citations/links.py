"""The URLs that may become links: those of stored sources, and user-authored ones."""

import re
from collections.abc import Iterable
from functools import cached_property
from urllib.parse import quote
from uuid import UUID

from assistant.conversations.models import Message, Source
from websearch.errors import RequestRejectedError
from websearch.network.urls import ParsedUrl, find_urls, parse_url
from websearch.passages.chunking import OMISSION_MARKER

FRAGMENT_BOUNDARY_WORD_COUNT = 5

_LOCAL_PATH_PATTERN = re.compile(r"/(?![/\\])\S*")
_MARKUP_PATTERN = re.compile(r"^#{1,6} |\*\*|`+", re.MULTILINE)
_LIST_PREFIX_PATTERN = re.compile(r"^[\s>]*(?:[-*+] |\d{1,3}[.)] )?")


def _try_parse_url(url: str) -> ParsedUrl | None:
    try:
        return parse_url(url)
    except RequestRejectedError:
        return None


class LinkAllowlist:
    """URLs are parsed lazily, only if the answer contains a link."""

    def __init__(self, source_urls: Iterable[str] = (), user_authored_texts: Iterable[str] = ()) -> None:
        self._source_urls, self._user_authored_texts = list(source_urls), list(user_authored_texts)

    @classmethod
    def load_for_conversation(cls, conversation_id: UUID) -> LinkAllowlist:
        sources = Source.objects.filter(conversation=conversation_id, removed=False)
        questions = Message.objects.filter(conversation=conversation_id, role=Message.Role.USER)
        user_authored_texts = questions.exclude(via=Message.VIA_HISTORY).values_list("text", flat=True)
        return cls(sources.values_list("url", flat=True), user_authored_texts)

    @cached_property
    def _allowed_urls(self) -> set[ParsedUrl | None]:
        user_authored_urls = (url for text in self._user_authored_texts for url in find_urls(text))
        return {*map(_try_parse_url, set(self._source_urls)), *user_authored_urls}

    def get_allowed_url(self, url: str) -> ParsedUrl | None:
        """Link to the result's `url`, which omits the fragment: a page's script could read model output in it."""
        parsed_url = _try_parse_url(url)
        return parsed_url if parsed_url and parsed_url in self._allowed_urls else None


def build_source_href(source: Source, sentence: str = "") -> str:
    """Return a link to `source`, with a text fragment for `sentence` if possible, or "" if it has no target."""
    if source.removed:
        return ""
    if _LOCAL_PATH_PATTERN.fullmatch(source.url):
        return source.url
    if not (parsed_url := _try_parse_url(source.url)):
        return ""
    if re.fullmatch(r"page=\d+", parsed_url.fragment):
        return f"{parsed_url.url}#{parsed_url.fragment}"
    return parsed_url.url + (_build_text_fragment(sentence) if source.depth == Source.Depth.READ else "")


def strip_extraction_markup(passage: str) -> str:
    """Remove the Markdown that extraction added to `passage`."""
    return _MARKUP_PATTERN.sub("", passage)


def _build_text_fragment(sentence: str) -> str:
    """A text fragment cannot match across blocks, so use the longest part of `sentence` within one block."""
    run = max(re.split(rf"[|\n]|{re.escape(OMISSION_MARKER)}", strip_extraction_markup(sentence)), key=len)
    words = _LIST_PREFIX_PATTERN.sub("", run).split()
    count = FRAGMENT_BOUNDARY_WORD_COUNT
    ends = [words[:count], words[-count:]] if len(words) > 2 * count else [words]
    return "#:~:text=" + ",".join(quote(" ".join(end), safe="").replace("-", "%2D") for end in ends) if words else ""
