"""An in-memory index of docs/. It is built from the installed files and never stored, so it cannot become stale."""

import asyncio
import re
import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path

from django.conf import settings

from assistant.archive.relevance import RelevanceThreshold, TermWeights, extract_subject_terms, extract_title_terms
from lense.core.errors import NotFoundError
from websearch.passages.chunking import Passage, split_passages
from websearch.passages.ranking import rank_passages
from websearch.passages.tokenization import extract_terms, tokenize_text
from websearch.reading.tables import format_record, split_cells

INDEX_SLUG, FAQ_SLUG = "README", "questions"
MIN_QUERY_COVERAGE = 0.8  # fraction of the query's term weight
MAX_HIT_COUNT = 20

_MARKUP_PATTERN = re.compile(
    r"\[([^\[\]]+)\]\([^()\s]+\)|\*\*|(?<!\S)\*(?=\w)|(?<=\w)\*(?!\w)|^```.*\n?|`", re.MULTILINE
)
_ENTRY_START_PATTERN = re.compile(r"^(?:- |\|(?! ?:?--))", re.MULTILINE)
_TABLE_HEADER_PATTERN = re.compile(r"^(\|.*)\n\| ?:?--", re.MULTILINE)
_CODE_OR_BOLD_PATTERN = re.compile(r"`[^`\n]+`|\*\*[^*]+\*\*")
_PRODUCT_NAME_PATTERN = re.compile(r"\blense\b", re.IGNORECASE)
_HOW_TO_PATTERN = re.compile(
    r"\b(?:how (?:do|does|can|could|should|would) (?:i|we|you)|how to|(?:can|do|should) (?:i|we)|can you)\b",
    re.IGNORECASE,
)
_SET_UP_PATTERN = re.compile(r"\bset up\b", re.IGNORECASE)
_SETTING_KEY_PATTERN = re.compile(r"\b(?:(?:web|ai|api)\.[a-z_]{3,}|LENSE_[A-Z_]+)\b")
_GENERIC_ACTION_TERMS = frozenset(
    extract_terms("lense add change choose configure connect create enable make run set setup start switch turn work")
)


@dataclass(frozen=True, eq=False)
class HelpPage:
    slug: str
    text: str

    @cached_property
    def id(self) -> uuid.UUID:
        return uuid.uuid5(uuid.NAMESPACE_URL, f"lense:help/{self.slug}")

    @cached_property
    def title(self) -> str:
        heading = re.search(r"^# +(.+)", self.text, re.MULTILINE)
        return _strip_markdown(heading[1]) if heading else self.slug

    @cached_property
    def passages(self) -> list[Passage]:
        """One passage for each bullet and table row, because adjacent ones in the docs cover different subjects."""
        parts = [part for passage in split_passages(self.text) for part in _split_bullets_and_rows(passage)]
        return [replace(passage, position=position) for position, passage in enumerate(parts)]

    def format_passage(self, passage: Passage) -> Passage:
        """Strip Markdown syntax from `passage`, and label a table row's cells with their column names."""
        text = passage.text.removeprefix("- ")
        if text.startswith("|") and (headers := _TABLE_HEADER_PATTERN.findall(self.text, 0, passage.start)):
            text = format_record(split_cells(headers[-1]), split_cells(text))
        heading = _strip_markdown(passage.heading.partition(" › |")[0])
        return replace(passage, text=_strip_markdown(text), heading=heading)

    def get_line_range(self, passage: Passage) -> range:
        first_line = self.text.count("\n", 0, passage.start)
        return range(first_line, first_line + passage.text.count("\n") + 1)


@dataclass(frozen=True)
class HelpHit:
    document: HelpPage
    passage: Passage  # without Markdown syntax
    score: float = 0


def _strip_markdown(markdown: str) -> str:
    return _MARKUP_PATTERN.sub(lambda match: match[1] or "", markdown).strip()


def _normalize_question(question: str) -> frozenset[str]:
    """Return the same terms for “How do I back up?” and “How can we back up Lense?”."""
    return frozenset(set(extract_terms(_PRODUCT_NAME_PATTERN.sub("", question))) or tokenize_text(question))


def _split_bullets_and_rows(passage: Passage) -> Iterator[Passage]:
    starts = [] if "```" in passage.text else [entry.start() for entry in _ENTRY_START_PATTERN.finditer(passage.text)]
    for start, end in pairwise(sorted({0, *starts, len(passage.text)})):
        if not _TABLE_HEADER_PATTERN.match(text := passage.text[start:end].rstrip()):
            yield replace(passage, text=text, start=passage.start + start)


class HelpIndex:
    def __init__(self, directory: Path) -> None:
        self.pages: dict[str, HelpPage] = {}
        for path in sorted(directory.rglob("*.md")):
            slug = path.relative_to(directory).with_suffix("").as_posix()
            self.pages[slug] = HelpPage(slug, path.read_text(encoding="utf-8"))
        self._entries: list[HelpHit] = []
        self._term_postings: defaultdict[str, set[int]] = defaultdict(set)
        self._heading_postings: defaultdict[str, set[int]] = defaultdict(set)
        self._name_postings: defaultdict[str, set[int]] = defaultdict(set)  # in a heading, a setting, a command or bold
        self._faq_answers: dict[frozenset[str], HelpHit] = {}
        for page in self.pages.values():
            if page.slug != INDEX_SLUG:
                self._index_page(page)

    def _index_page(self, page: HelpPage) -> None:
        title_terms = extract_title_terms(page.slug, page.title)
        for raw_passage in page.passages:
            passage = page.format_passage(raw_passage)
            if page.slug == FAQ_SLUG:
                passage = replace(passage, heading=passage.heading.rpartition(" › ")[2])
                self._faq_answers[_normalize_question(passage.heading)] = HelpHit(page, passage, 1)
            heading_terms = title_terms | set(extract_terms(passage.heading))
            for term in heading_terms.union(extract_terms(" ".join(_CODE_OR_BOLD_PATTERN.findall(raw_passage.text)))):
                self._name_postings[term].add(len(self._entries))
            for term in heading_terms:
                self._heading_postings[term].add(len(self._entries))
            for term in heading_terms.union(extract_terms(passage.text)):
                self._term_postings[term].add(len(self._entries))
            self._entries.append(HelpHit(page, passage))

    def get_page(self, slug: str) -> HelpPage:
        if slug not in self.pages:
            raise NotFoundError("There is no such Help page.")
        return self.pages[slug]

    def _find_faq_answer(self, query: str) -> HelpHit | None:
        """Return the FAQ entry with the terms of `query`, or for a how-to query the closest entry that covers them."""
        query_terms = _normalize_question(query)
        if query_terms in self._faq_answers or not _HOW_TO_PATTERN.search(query):
            return self._faq_answers.get(query_terms)
        subject_terms = set(extract_subject_terms(query)) - _GENERIC_ACTION_TERMS
        candidates = [
            faq_terms
            for faq_terms, answer in self._faq_answers.items()
            if subject_terms & faq_terms
            and query_terms <= faq_terms | _GENERIC_ACTION_TERMS | set(extract_terms(answer.passage.text))
        ]
        if not candidates:
            return None
        return self._faq_answers[max(candidates, key=lambda faq_terms: len(query_terms & faq_terms) / len(faq_terms))]

    def search_passages(self, query: str, threshold: RelevanceThreshold = RelevanceThreshold.ANY) -> list[HelpHit]:
        """Return hits, best first. Above ANY, `query` must be about Lense, because the docs use many common words."""
        query = _SET_UP_PATTERN.sub("setup", query)  # or "up" would count as its subject
        if threshold is not RelevanceThreshold.ANY and (answer := self._find_faq_answer(query)):
            return [answer]
        is_about_lense = threshold is RelevanceThreshold.ANY or bool(
            _PRODUCT_NAME_PATTERN.search(query) or _SETTING_KEY_PATTERN.search(query)
        )
        if threshold is RelevanceThreshold.STRICT and not (is_about_lense or _HOW_TO_PATTERN.search(query)):
            return []
        subject_terms = extract_subject_terms(query)
        terms = [term for term in subject_terms if term not in _GENERIC_ACTION_TERMS]
        if is_about_lense and not terms:
            terms = subject_terms
        if not is_about_lense and self._name_postings.keys().isdisjoint(terms):
            return []
        postings = {term: self._term_postings.get(term, set()) for term in terms}
        weights = TermWeights.build_from_counts({term: len(ids) for term, ids in postings.items()}, len(self._entries))
        min_coverage = RelevanceThreshold.MODERATE.value if is_about_lense else MIN_QUERY_COVERAGE
        hits = []
        for entry_id in set().union(*postings.values()):
            coverage, name_coverage, heading_coverage = (
                weights.compute_coverage({term for term in terms if entry_id in field_postings.get(term, ())})
                for field_postings in (postings, self._name_postings, self._heading_postings)
            )
            if threshold is RelevanceThreshold.ANY or coverage >= min_coverage:
                score = (3 * coverage + name_coverage + heading_coverage) / 5
                hits.append(replace(self._entries[entry_id], score=score))
        hits = sorted(hits, key=lambda hit: (-hit.score, hit.passage.position))[:MAX_HIT_COUNT]
        matches = rank_passages(query, [[hit.passage] for hit in hits], dedupe=False)
        scores = {match.page_index: match.score for match in matches}
        hits = [replace(hit, score=(2 * hit.score + scores.get(index, 0)) / 3) for index, hit in enumerate(hits)]
        return sorted(hits, key=lambda hit: -hit.score)


_load_help_index = lru_cache(maxsize=1)(HelpIndex)


def get_help_index() -> HelpIndex:
    return _load_help_index(settings.ASSETS_DIR / "docs")


async def preload_help_index() -> None:
    await asyncio.sleep(1)  # after the first page is served, and before the first question
    await asyncio.to_thread(get_help_index)
