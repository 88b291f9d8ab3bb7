"""Code shared by the Documents and Help views."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from django.http import HttpRequest
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore

from assistant.archive.help_index import HelpHit
from assistant.archive.namespaces import HELP_NAMESPACE_NAME
from assistant.archive.retrieval import build_document_path
from assistant.archive.search import MAX_QUERY_LENGTH, ArchiveHit
from lense.core.caller import Caller
from lense.web.access import get_page_caller
from websearch.passages.chunking import split_chunk_spans
from websearch.passages.tokenization import UNSPACED_SCRIPT, WORD, extract_terms

MAX_RESULT_COUNT = 30
MAX_EXCERPT_LENGTH = 260

_WORD_PATTERN = re.compile(f"({WORD.pattern}|{UNSPACED_SCRIPT.pattern})")
_TABLE_RULE_PATTERN = re.compile(r"^\|[ |:-]+$", re.MULTILINE)


@dataclass(frozen=True)
class SearchResultRow:
    title: str
    location: str
    url: str
    excerpt: list[tuple[str, bool]]  # each segment, and whether it matches the query


async def get_page_caller_async(request: HttpRequest) -> Caller:
    """`get_page_caller`, for async views."""
    request.user = await request.auser()
    return get_page_caller(request)


def get_search_query(request: HttpRequest) -> str:
    return request.GET.get("q", "").strip()[:MAX_QUERY_LENGTH]


def parse_highlight_range(request: HttpRequest) -> range:
    """Return the passage positions in `?at=3` or `?at=3-5`."""
    match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", request.GET.get("at", ""))
    return range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)


def build_result_rows(query: str, hits: Sequence[ArchiveHit | HelpHit]) -> list[SearchResultRow]:
    query_terms = set(extract_terms(query))
    return [_build_result_row(query_terms, hit) for hit in hits[:MAX_RESULT_COUNT]]


def _build_result_row(query_terms: set[str], hit: ArchiveHit | HelpHit) -> SearchResultRow:
    passage, text = hit.passage, _TABLE_RULE_PATTERN.sub("", hit.passage.text)
    parts = (text[start:end] for start, end in split_chunk_spans(text, MAX_EXCERPT_LENGTH))
    excerpt = max(parts, key=lambda part: len(query_terms.intersection(extract_terms(part))), default="")
    location_parts = [
        hit.document.namespace.name if isinstance(hit, ArchiveHit) else HELP_NAMESPACE_NAME,
        f"page {passage.page}" if passage.page else "",
        passage.heading if passage.heading != hit.document.title else "",
    ]
    return SearchResultRow(
        hit.document.title,
        " · ".join(filter(None, location_parts)),
        build_document_path(hit.document, passage.position, passage.position),
        [(segment, not query_terms.isdisjoint(extract_terms(segment))) for segment in _WORD_PATTERN.split(excerpt)],
    )


def create_markdown_renderer(**options: bool) -> MarkdownIt:
    """Return a renderer with tables, and without raw HTML, images or the inline styles that the CSP forbids."""

    def set_attributes(state: StateCore) -> None:
        for token in state.tokens:
            token.attrs.pop("style", None)
            if token.type in ("fence", "code_block", "table_open"):
                token.attrSet("tabindex", "0")  # so that a keyboard can scroll it

    renderer = MarkdownIt("commonmark", {"html": False, **options}).enable("table").disable("image")
    renderer.core.ruler.push("set_attributes", set_attributes)
    return renderer
