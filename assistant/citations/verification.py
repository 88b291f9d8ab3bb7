"""Checks each cited sentence of a finished answer against its sources."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from assistant.citations.check import check_claim
from assistant.conversations.citation_markers import (
    CitationMarker,
    find_citation_markers,
    iter_prose_spans,
    replace_citation_markers,
)
from assistant.conversations.models import Source
from websearch.passages.tokenization import extract_terms, find_sentence_spans

MIN_AUTO_CITATION_TERM_COUNT = 3  # a shorter sentence is "found" in almost any passage
MAX_AUTO_CITATION_SENTENCE_COUNT = 100
MIN_AUTO_CITATION_SCORE = 0.65  # inserting a marker needs stronger evidence than verifying one

_LINK_PATTERN = re.compile(r"\[([^\[\]]*)\]\([^()\s]*\)")
_MARKUP_PATTERN = re.compile(r"^[\s>#]*(?:[-*+] |\d{1,3}[.)] )?|\*+|`+|~~|\||\\(?=\W)")
_SENTENCE_END_PATTERN = re.compile(r"[.!?。！？]*[\s|]*$")


@dataclass(frozen=True)
class CheckedClaim:
    """A cited sentence. It stores offsets, not source text, so that no text remains after a document is deleted."""

    start: int
    end: int
    marks: list[int]  # the start offset of each citation marker
    verdict: str  # found, partial, not_found or not_checked
    missing: list[str]
    quotes: dict[str, tuple[int, int]]  # by source number: the supporting sentence's span in the passage


def _find_sentence_spans(text: str) -> list[tuple[int, int]]:
    masked_text = replace_citation_markers(text, lambda marker: " " * (marker.end - marker.start))
    return [
        (offset + start, offset + end)
        for offset, stop in iter_prose_spans(text)
        for start, end in find_sentence_spans(masked_text[offset:stop])
    ]


def _strip_markup(sentence: str) -> str:
    text = _LINK_PATTERN.sub(r"\1", replace_citation_markers(sentence, lambda marker: ""))
    return " ".join(_MARKUP_PATTERN.sub(" ", text).split())


def _check_sentence(
    text: str, span: tuple[int, int], markers: list[CitationMarker], sources: Mapping[int, Source]
) -> CheckedClaim:
    source_numbers = dict.fromkeys(number for marker in markers for number in marker.source_numbers)
    cited = [sources[number] for number in source_numbers if number in sources]
    statement, marker_offsets = _strip_markup(text[span[0] : span[1]]), [marker.start for marker in markers]
    sources_with_text = [source for source in cited if source.passage]
    if not sources_with_text:
        return CheckedClaim(*span, marker_offsets, "not_checked", [], {})
    passages = [f"{source.title}\n\n{source.passage}" for source in sources_with_text]
    result = check_claim(statement, passages)
    quotes = {}
    for source, quote in zip(sources_with_text, result.quotes, strict=False):
        if quote and (start := source.passage.find(quote)) >= 0:
            quotes[str(source.n)] = (start, start + len(quote))
    # Provider-side search returns only a fragment of what the model read, so a failed check is inconclusive.
    if result.verdict != "found" and any(source.depth == Source.Depth.HOSTED for source in cited):
        return CheckedClaim(*span, marker_offsets, "not_checked", [], quotes)
    return CheckedClaim(*span, marker_offsets, result.verdict, list(result.missing), quotes)


def _insert_citation_markers(text: str, sources: Sequence[Source]) -> str:
    passages = [source.passage for source in sources]
    for start, end in reversed(_find_sentence_spans(text)[:MAX_AUTO_CITATION_SENTENCE_COUNT]):
        statement = _strip_markup(text[start:end])
        if (
            len(extract_terms(statement)) < MIN_AUTO_CITATION_TERM_COUNT
            or text[start] == "#"
            or statement.endswith(("?", ":"))
        ):
            continue
        result = check_claim(statement, passages)
        best_index = result.passage
        if len(passages) > 1 and result.verdict in ("found", "partial"):  # the cited source alone must suffice
            result = check_claim(statement, [passages[best_index]])
        if result.verdict == "found" and result.score >= MIN_AUTO_CITATION_SCORE:
            sentence_end = _SENTENCE_END_PATTERN.search(text, max(start, end - 10), end)
            offset = sentence_end.start() if sentence_end else end
            text = f"{text[:offset].rstrip(' ')} [{sources[best_index].n}]{text[offset:]}"
    return text


def verify_answer(
    text: str, sources: Mapping[int, Source], *, auto_citation_sources: Sequence[Source] = ()
) -> tuple[str, list[CheckedClaim]]:
    """If `text` has no citation marker, first insert markers for sentences that `auto_citation_sources` support."""
    if auto_citation_sources and not find_citation_markers(text):
        text = _insert_citation_markers(text, auto_citation_sources)
    spans = _find_sentence_spans(text)
    starts = [start for start, _ in spans]
    markers_by_sentence: defaultdict[int, list[CitationMarker]] = defaultdict(list)
    for marker in find_citation_markers(text) if spans else ():
        markers_by_sentence[max(bisect_right(starts, marker.start) - 1, 0)].append(marker)
    return text, [
        _check_sentence(text, spans[index], markers, sources) for index, markers in markers_by_sentence.items()
    ]
