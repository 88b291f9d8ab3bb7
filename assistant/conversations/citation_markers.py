"""Finds citation markers in Markdown, in the formats that models write, outside code spans and code blocks."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate

from markdown_it import MarkdownIt

MAX_RANGE_LENGTH = 20
YEAR_RANGE = range(1800, 2101)  # "[2024]" is a date, in legal citations above all

_SOURCE_NUMBERS_REGEX = r"\d{1,4}(?:\s?[-–,;，、]\s?\d{1,4}){0,19}"
_MARKER_PATTERN = re.compile(
    r"(?P<skip>\\.|(?<!`)(?P<ticks>`{1,3})(?!`)(?:(?!\n\n).){1,2000}?(?<!`)(?P=ticks)(?!`))"
    rf"|\[\[(?P<double>{_SOURCE_NUMBERS_REGEX})\]\](?:\(https?://[^\s()]*\))?"
    rf"|\[(?:\^|[Ss]ources?:? )?(?P<single>{_SOURCE_NUMBERS_REGEX})\](?:\(https?://[^\s()]*\))?"
    rf"|【(?P<wide>{_SOURCE_NUMBERS_REGEX})(?:[†:][^】\n]{{0,80}})?】",
    re.DOTALL | re.ASCII,
)
_BLOCK_PARSER = MarkdownIt("js-default").disable(["reference", "inline"])


@dataclass(frozen=True)
class CitationMarker:
    start: int
    end: int
    source_numbers: tuple[int, ...]


def _parse_source_numbers(text: str) -> tuple[int, ...]:
    """Return an empty tuple if `text` is an array index, a year or a numeric range rather than a citation."""
    numbers: list[int] = []
    for part in re.split(r"[,;，、]", text):
        first, *rest = map(int, re.split(r"[-–]", part))
        last = rest[-1] if rest else first
        if first == 0 or first in YEAR_RANGE or not 0 <= last - first < MAX_RANGE_LENGTH:
            return ()
        numbers += range(first, last + 1)
    return tuple(dict.fromkeys(numbers))


def iter_prose_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the (start, end) offsets of the parts of `text` outside code blocks."""
    position = 0
    if re.search(r"```|~~~|^(?: {4}|\t)", text, re.MULTILINE):
        offsets = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        for token in _BLOCK_PARSER.parse(text.replace("\r", " ")):
            if token.type in ("fence", "code_block") and token.map:
                yield position, offsets[token.map[0]]
                position = min(offsets[token.map[1]], len(text))
    yield position, len(text)


def find_citation_markers(text: str) -> list[CitationMarker]:
    return [
        CitationMarker(*match.span(), numbers)
        for start, end in iter_prose_spans(text)
        for match in _MARKER_PATTERN.finditer(text, start, end)
        if not match["skip"] and (numbers := _parse_source_numbers(match["double"] or match["single"] or match["wide"]))
    ]


def find_cited_numbers(text: str) -> list[int]:
    return sorted({number for marker in find_citation_markers(text) for number in marker.source_numbers})


def replace_citation_markers(text: str, replacement: Callable[[CitationMarker], str]) -> str:
    parts, position = [], 0
    for marker in find_citation_markers(text):
        parts += [text[position : marker.start], replacement(marker)]
        position = marker.end
    return "".join([*parts, text[position:]])


def escape_citation_markers(text: str) -> str:
    """Replace the brackets in untrusted `text`, so that its footnote markers do not parse as citations."""
    return replace_citation_markers(
        text, lambda marker: re.sub(r"[\]】]+", ")", re.sub(r"[\[【]+", "(", text[marker.start : marker.end]))
    )
