"""Ranking the passages of several pages, and selecting those that fit a character budget."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from websearch.passages.chunking import OMISSION_MARKER, Passage, format_separator, join_passages, split_chunk_spans
from websearch.passages.duplicates import find_duplicate_indexes
from websearch.passages.scoring import score_passages

WEAK_MATCH_THRESHOLD = 0.2  # below this score, a passage shares only a word or two with the query
_MIN_EXCERPT_LENGTH = 20
_MIN_EXCERPT_BUDGET = 200  # with a smaller budget, a page that has a passage gets no further excerpt


@dataclass(frozen=True, slots=True)
class PassageMatch:
    page_index: int
    passage: Passage
    score: float  # 0 to 1


def rank_passages(query: str, pages: Sequence[Sequence[Passage]], *, dedupe: bool = True) -> list[PassageMatch]:
    """Return the passages that match `query`, best first. `dedupe` keeps only the best of near-duplicates."""
    matches, duplicates = _rank_and_find_duplicates(query, pages, dedupe=dedupe)
    return [match for match in matches if (match.page_index, match.passage.position) not in duplicates]


def select_passages(query: str, pages: Sequence[Sequence[Passage]], budget: int) -> list[list[Passage]]:
    """Return each page's selected passages, in page order. Joined, they total at most `budget` characters.

    Half of `budget` is divided equally between pages, and the rest goes to the best matches. A page with only weak
    matches, or none, contributes its opening passages.
    """
    matches, duplicates = _rank_and_find_duplicates(query, pages, dedupe=True)
    strong_pages = {match.page_index for match in matches if match.score >= WEAK_MATCH_THRESHOLD}
    candidates = [(match.page_index, match.passage) for match in matches]
    openings = [(index, passage) for index, page in enumerate(pages) if index not in strong_pages for passage in page]
    candidates += sorted(openings, key=lambda candidate: candidate[1].start)
    candidates = [(index, passage) for index, passage in candidates if (index, passage.position) not in duplicates]
    matched = {(match.page_index, match.passage.position) for match in matches}

    by_page: dict[int, list[Passage]] = {}
    for page_index, passage in candidates:
        by_page.setdefault(page_index, []).append(passage)
    selections = [_PageSelection(query) for _ in pages]
    remaining = budget
    for pending_count, (page_index, passages) in zip(range(len(by_page), 0, -1), by_page.items(), strict=True):
        max_chars = min(max(remaining // pending_count, _MIN_EXCERPT_BUDGET), remaining)
        fair_share = budget // (2 * len(by_page))
        remaining -= selections[page_index].add_initial_passages(passages, max_chars=max_chars, fair_share=fair_share)

    finished_openings = set()  # an opening stops at the first passage that does not fit
    for page_index, passage in candidates:
        is_opening = (page_index, passage.position) not in matched
        if remaining < _MIN_EXCERPT_LENGTH or (is_opening and page_index in finished_openings):
            continue
        cost = selections[page_index].add_passage(passage, remaining)
        if cost is None and is_opening:
            finished_openings.add(page_index)
            if remaining >= _MIN_EXCERPT_BUDGET:
                cost = selections[page_index].add_excerpt(passage, remaining)
        remaining -= cost or 0
    return [selection.passages for selection in selections]


def _rank_and_find_duplicates(
    query: str, pages: Sequence[Sequence[Passage]], *, dedupe: bool
) -> tuple[list[PassageMatch], set[tuple[int, int]]]:
    """Return all matches, and the (page index, position) of each duplicate."""
    page_indexes = [page_index for page_index, page in enumerate(pages) for _ in page]
    passages = [passage for page in pages for passage in page]
    ranked = score_passages(query, passages)
    duplicate_indexes = find_duplicate_indexes(ranked) if dedupe else set()
    duplicates = {(page_indexes[index], passages[index].position) for index in duplicate_indexes}
    matches = [PassageMatch(page_indexes[scored.index], passages[scored.index], scored.score) for scored in ranked]
    return matches, duplicates


class _PageSelection:
    """One page's selected passages. Each method returns the number of characters that it adds to the joined text."""

    def __init__(self, query: str) -> None:
        self.query = query
        self.passages: list[Passage] = []
        self.positions: list[int] = []

    def add_initial_passages(self, passages: Iterable[Passage], *, max_chars: int, fair_share: int) -> int:
        """Add the first passage, truncated to `max_chars`, then more while the total is within `fair_share`."""
        first, *others = passages
        used_chars = self.add_passage(first, max_chars) or self.add_excerpt(first, max_chars)
        for passage in others:
            cost = self.add_passage(passage, min(fair_share, max_chars) - used_chars)
            if cost is None:
                break
            used_chars += cost
        return used_chars

    def add_passage(self, passage: Passage, max_chars: int) -> int | None:
        """Return None if `passage` needs more than `max_chars`."""
        index = bisect_left(self.positions, passage.position)
        before = self.passages[index - 1] if index else None
        after = self.passages[index] if index < len(self.passages) else None
        if after and after.position == passage.position:
            return 0
        suffix_length = len(OMISSION_MARKER) + 1 if passage.cut_after else 0
        cost = len(format_separator(before, passage)) + len(passage.text) + suffix_length
        if after:
            cost += len(format_separator(passage, after)) - len(format_separator(before, after))
        if cost > max_chars:
            return None
        self.passages.insert(index, passage)
        self.positions.insert(index, passage.position)
        return cost

    def add_excerpt(self, passage: Passage, max_chars: int) -> int:
        """Add the best-matching chunk of `passage`, or else its first chunk."""
        if len(passage.heading) > max_chars // 3:
            passage = replace(passage, heading="")
        overhead = len(join_passages([replace(passage, text="", cut_before=True, cut_after=True)])) + len("\n\n")
        excerpt_length = max_chars - overhead
        if excerpt_length < _MIN_EXCERPT_LENGTH or not (spans := split_chunk_spans(passage.text, excerpt_length)):
            return 0
        excerpts = [
            replace(
                passage,
                text=passage.text[start:end],
                start=passage.start + start,
                cut_before=start > 0,
                cut_after=end < len(passage.text),
            )
            for start, end in spans
        ]
        ranked = score_passages(self.query, excerpts)
        return self.add_passage(excerpts[ranked[0].index if ranked else 0], max_chars) or 0
