"""Relevance scoring of passages.

Query terms are located with str.find. That is several times faster than indexing pages that are ranked only once,
and it also finds a term inside a compound word or after a prefix.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from websearch.passages.chunking import Passage
from websearch.passages.tokenization import MAX_WORD_LENGTH, UNSPACED_SCRIPT, WORD, extract_terms, fold_text, stem_token

MAX_TERM_COUNT = 96
_RELATED_PREFIX_LENGTH = 5  # words that share this many letters are usually related, in any language
_RELATED_TERM_WEIGHT = 0.5  # the weight of a related word; an exact match has 1
_BM25_K1 = 0.9
_BM25_B = 0.75
_PROXIMITY_WINDOW_CHARS = 150  # about one sentence
_SHORT_PASSAGE_LENGTH = 60  # a shorter passage may repeat the query, but seldom answers it
# Weights of the other signals; BM25 has 1:
_PROXIMITY_WEIGHT = 0.5  # the terms are close together
_LEADING_TEXT_WEIGHT = 0.25  # they are in the passage's first words
_HEADING_WEIGHT = 0.4  # they are in its heading
_TOTAL_WEIGHT = 1 + _PROXIMITY_WEIGHT + _LEADING_TEXT_WEIGHT + _HEADING_WEIGHT
_ADJACENT_PASSAGE_WEIGHT = 0.15  # the passage before or after matches too

type TermHit = tuple[int, int, float]  # offset in the folded text, the term's index, how exact the match is


@dataclass(slots=True)
class ScoredPassage:
    index: int  # in the `passages` argument of `score_passages`
    folded_text: str
    hits: list[TermHit] = field(default_factory=list)
    score: float = 0.0


def score_passages(query: str, passages: Sequence[Passage]) -> list[ScoredPassage]:
    """Return the passages that match `query`, best first. A score is a fraction of the maximum possible score."""
    terms = list(dict.fromkeys(extract_terms(query)))[:MAX_TERM_COUNT]
    if not terms or not passages:
        return []
    texts = [fold_text(passage.text) for passage in passages]
    headings = list({passage.heading for passage in passages})
    text_hits = _find_term_hits(terms, texts)
    hits_by_index = _find_term_hits(terms, list(map(fold_text, headings)))
    heading_hits = {headings[index]: hits for index, hits in hits_by_index.items()}
    weights = _compute_term_weights(len(terms), len(texts), text_hits)
    heading_coverage = {heading: _compute_term_coverage(hits, weights) for heading, hits in heading_hits.items()}
    mean_length = sum(map(len, texts)) / len(texts) or 1
    scored = []
    for index, passage in enumerate(passages):
        hits = text_hits.get(index, [])
        if not hits and passage.heading not in heading_hits:
            continue
        hits.sort()
        all_hits = hits + heading_hits.get(passage.heading, [])
        leading_hits = [hit for hit in hits if hit[0] < _PROXIMITY_WINDOW_CHARS]
        total = (
            _compute_bm25(all_hits, weights, len(texts[index]) / mean_length)
            + _PROXIMITY_WEIGHT * _compute_proximity_score(hits, weights)
            + _LEADING_TEXT_WEIGHT * _compute_term_coverage(leading_hits, weights)
            + _HEADING_WEIGHT * heading_coverage.get(passage.heading, 0)
        )
        length_factor = min(1, (1 + len(texts[index]) / _SHORT_PASSAGE_LENGTH) / 2)
        scored.append(ScoredPassage(index, texts[index], hits, length_factor * total / _TOTAL_WEIGHT))
    _boost_adjacent_passages(scored, passages)
    return sorted(scored, key=lambda result: -result.score)


def _boost_adjacent_passages(scored: list[ScoredPassage], passages: Sequence[Passage]) -> None:
    """The subject of a paragraph is often named only in adjacent paragraphs."""
    base_scores = [current.score for current in scored]
    for index, (current, following) in enumerate(pairwise(scored)):
        if (
            following.index - current.index
            == 1
            == passages[following.index].position - passages[current.index].position
        ):
            current.score += _ADJACENT_PASSAGE_WEIGHT * base_scores[index + 1] * (1 - current.score)
            following.score += _ADJACENT_PASSAGE_WEIGHT * base_scores[index] * (1 - following.score)


def _find_term_hits(terms: list[str], texts: list[str]) -> dict[int, list[TermHit]]:
    joined_text = "\n".join(texts)
    starts = list(accumulate((len(text) + 1 for text in texts), initial=0))
    hits = defaultdict(list)
    for term_index, term in enumerate(terms):
        for offset, exactness in _find_occurrences(term, joined_text):
            index = bisect_right(starts, offset) - 1
            hits[index].append((offset - starts[index], term_index, exactness))
    return hits


def _find_occurrences(term: str, text: str) -> Iterator[tuple[int, float]]:
    # Hebrew and Arabic attach prefixes to words.
    matches_substring = bool(UNSPACED_SCRIPT.match(term)) or "\u0590" <= term[0] <= "\u06ff"
    matches_prefix = len(term) >= _RELATED_PREFIX_LENGTH - 1 and term.isalpha()
    prefix = term[:-1] if len(term) > 2 and term.endswith("i") else term  # the stem "citi" must match "city"
    needle = prefix[:_RELATED_PREFIX_LENGTH]
    offset = text.find(needle)
    while offset >= 0:
        if matches_substring:
            yield offset, 1.0
        elif offset and WORD.match(text, offset - 1, offset):
            if len(term) >= _RELATED_PREFIX_LENGTH and text.startswith(term, offset):
                yield offset, _RELATED_TERM_WEIGHT
        elif (word := WORD.match(text, offset, offset + MAX_WORD_LENGTH)) and stem_token(word[0]) == term:
            yield offset, 1.0
        elif matches_prefix and text.startswith(term[:_RELATED_PREFIX_LENGTH], offset):
            yield offset, _RELATED_TERM_WEIGHT
        offset = text.find(needle, offset + len(needle))


def _compute_term_weights(term_count: int, passage_count: int, text_hits: dict[int, list[TermHit]]) -> list[float]:
    """Return each term's inverse document frequency, normalized to a sum of 1."""
    counts = [0] * term_count
    for hits in text_hits.values():
        for term in {hit[1] for hit in hits}:
            counts[term] += 1
    rarity = [math.log(1 + (passage_count + 1) / (max(count, 1) + 0.5)) for count in counts]
    total = sum(rarity)
    return [value / total for value in rarity]


def _compute_bm25(hits: list[TermHit], weights: list[float], relative_length: float) -> float:
    counts: dict[int, float] = {}
    for _, term, exactness in hits:
        counts[term] = counts.get(term, 0) + exactness
    damping = _BM25_K1 * (1 - _BM25_B + _BM25_B * relative_length)
    return sum([weights[term] * count / (count + damping) for term, count in counts.items()])


def _compute_term_coverage(hits: list[TermHit], weights: list[float]) -> float:
    return sum([weights[term] for term in {hit[1] for hit in hits}])


def _compute_proximity_score(hits: list[TermHit], weights: list[float]) -> float:
    """Return the largest sum of term weights within _PROXIMITY_WINDOW_CHARS."""
    window_counts = [0] * len(weights)
    best_coverage = coverage = 0.0
    window_start = 0
    for offset, term, _ in hits:
        if not window_counts[term]:
            coverage += weights[term]
        window_counts[term] += 1
        while hits[window_start][0] < offset - _PROXIMITY_WINDOW_CHARS:
            dropped_term = hits[window_start][1]
            window_counts[dropped_term] -= 1
            if not window_counts[dropped_term]:
                coverage -= weights[dropped_term]
            window_start += 1
        best_coverage = max(best_coverage, coverage)
    return best_coverage
