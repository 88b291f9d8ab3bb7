"""Splitting Markdown into passages, and joining selected passages."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from websearch.passages.tokenization import find_sentence_spans

MAX_PASSAGE_LENGTH = 1500  # nearly all paragraphs are shorter
CHUNK_LENGTH = 900  # the chunk size for a longer block
MAX_HEADING_LENGTH = 200
OMISSION_MARKER = "[…]"

_MAX_LABEL_LENGTH = 100  # a line this short that is not a sentence needs its context
_MAX_LABEL_GROUP_LENGTH = 400
_BLOCK_BOUNDARY = re.compile(
    r"\n(?: {0,3}(?:(?P<level>#{1,6})[ \t]|(?P<fence>`{3,}(?=[^`\n]*$)|~{3,}))|[ \t\r]*$)", re.M
)
_TABLE_HEADER = re.compile(r"(\|[^\n]*)\n\|? ?:?-")
_SENTENCE_END = re.compile('[.!。！।۔"”\u0e01-\u0eff]')  # Thai and Lao have no full stop
_ALPHANUMERIC = re.compile(r"[^\W_]")

type TextSpan = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Passage:
    text: str  # an exact slice of the page's text
    heading: str = ""
    position: int = 0  # the index among the page's passages
    page: int | None = None  # of a PDF, from 1
    start: int = 0  # the offset of the slice
    cut_before: bool = False  # set if the passage was truncated to fit a budget
    cut_after: bool = False


def split_passages(text: str) -> list[Passage]:
    """Return one passage per paragraph, list, table or code block, with its section heading."""
    passages: list[Passage] = []
    page_texts = text.split("\f")
    offset = 0
    heading = ""
    for number, page_text in enumerate(page_texts, 1):
        page = number if len(page_texts) > 1 else None
        for title, spans in _iterate_sections(page_text):
            heading = title or heading
            for start, end, columns in _iterate_passage_spans(page_text, spans):
                passage_heading = _join_headings(heading, columns) if columns else heading
                passages.append(Passage(page_text[start:end], passage_heading, len(passages), page, offset + start))
        offset += len(page_text) + 1
    return passages


def join_passages(passages: Iterable[Passage]) -> str:
    """Format one page's passages as Markdown, with their headings and OMISSION_MARKER for omitted text."""
    parts = []
    previous = None
    for passage in passages:
        suffix = f" {OMISSION_MARKER}" if passage.cut_after else ""
        parts.append(format_separator(previous, passage) + passage.text + suffix)
        previous = passage
    return "".join(parts)


def format_separator(previous: Passage | None, passage: Passage) -> str:
    """Return the text that `join_passages` writes before `passage`."""
    lines = [""] if previous else []
    if passage.position != (previous.position + 1 if previous else 0) or passage.cut_before:
        lines.append(OMISSION_MARKER)
    if passage.page and passage.page != (previous.page if previous else None):
        lines.append(f"(page {passage.page})")
    if passage.heading and passage.heading != (previous.heading if previous else ""):
        lines.append(f"## {passage.heading}")
    return "".join(f"{line}\n\n" for line in lines)


def split_chunk_spans(text: str, size: int) -> list[TextSpan]:
    """Return spans of at most `size` characters, split at a sentence end, or else at a line or word boundary."""
    spans: list[TextSpan] = []
    for sentence in find_sentence_spans(text):
        for start, end in _split_long_span(text, *sentence, size):
            if spans and end - spans[-1][0] <= size:
                spans[-1] = (spans[-1][0], end)
            else:
                spans.append((start, end))
    return spans


def _split_long_span(text: str, start: int, end: int, size: int) -> Iterator[TextSpan]:
    while start < end:
        stop = min(start + size, end)
        if stop < end:
            breaks = (text.rfind(separator, start + size // 2, stop) + 1 for separator in ("\n", " ", "，", "、"))
            stop = next(filter(None, breaks), stop)
        yield from _trim_span(text, start, stop)
        start = stop


def _trim_span(text: str, start: int, end: int) -> Iterator[TextSpan]:
    block = text[start:end].lstrip()
    if block:
        yield end - len(block), end - len(block) + len(block.rstrip())


def _iterate_blocks(text: str) -> Iterator[tuple[int, TextSpan]]:
    """Yield each heading with its level, and each other block with level 0."""
    lines = f"\n{text}\n"  # the index of a line break here is the index in `text` of the line that follows it
    start = cursor = 0
    while boundary := _BLOCK_BOUNDARY.search(lines, cursor):
        yield from ((0, span) for span in _trim_span(text, start, min(boundary.start(), len(text))))
        start = boundary.start()
        fence_end = lines.find(boundary["fence"], boundary.end()) if boundary["fence"] else -1
        cursor = lines.find("\n", max(fence_end, boundary.end()))
        if cursor < 0:
            return
        end = min(cursor - 1, len(text))
        level = len(boundary["level"] or "") if end - start <= MAX_HEADING_LENGTH else 0
        yield from ((level, span) for span in _trim_span(text, start, end))
        start = end


def _iterate_sections(text: str) -> Iterator[tuple[str, list[TextSpan]]]:
    """Yield each heading's text and blocks. A heading with no blocks counts as text, as in a listing."""
    title, depth, heading_span = "", 0, (0, 0)
    spans: list[TextSpan] = []
    for level, (start, end) in _iterate_blocks(text):
        if not level:
            spans.append((start, end))
            continue
        heading_text = text[start:end].lstrip("#").strip()
        if not spans and 0 < depth < level and len(title) + len(heading_text) < MAX_HEADING_LENGTH - 3:
            title = _join_headings(title, heading_text)
        else:
            yield title, spans or [heading_span] * bool(depth)
            title, spans = heading_text, []
        depth, heading_span = level, (start, end)
    yield title, spans or [heading_span] * bool(depth)


def _join_headings(outer: str, inner: str) -> str:
    return (f"{outer} › {inner}" if outer else inner)[:MAX_HEADING_LENGTH]


def _iterate_passage_spans(text: str, blocks: list[TextSpan]) -> Iterator[tuple[int, int, str]]:
    """Yield (start, end, table header). Only the continuation chunks of a long table have a header."""
    for start, end in _merge_label_spans(text, blocks):
        if end - start <= MAX_PASSAGE_LENGTH:
            yield start, end, ""
            continue
        table_header = _TABLE_HEADER.search(text, start, start + _MAX_LABEL_GROUP_LENGTH + MAX_HEADING_LENGTH)
        for chunk_start, chunk_end in split_chunk_spans(text[start:end], CHUNK_LENGTH):
            yield (
                start + chunk_start,
                start + chunk_end,
                table_header[1].strip() if table_header and chunk_start else "",
            )


def _merge_label_spans(text: str, blocks: list[TextSpan]) -> list[TextSpan]:
    """Keep a question with its answer, a lead-in with its list, and a run of short labels together."""
    spans: list[TextSpan] = []
    follows_lead_in = follows_label = False
    for start, end in blocks:
        if not _ALPHANUMERIC.search(text, start, end):
            continue  # a horizontal rule or decoration
        is_short = end - start <= _MAX_LABEL_LENGTH
        is_label = is_short and not _SENTENCE_END.match(text, end - 1)
        if (follows_lead_in or (follows_label and is_label)) and start - spans[-1][0] <= _MAX_LABEL_GROUP_LENGTH:
            spans[-1] = (spans[-1][0], end)
        else:
            spans.append((start, end))
        follows_lead_in, follows_label = (
            is_short and text.endswith((":", "：", "?", "？", "؟", "**"), start, end),
            is_label,
        )
    return spans
