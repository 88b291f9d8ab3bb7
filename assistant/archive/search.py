"""Passage search over the documents that a user may read.

The index returns each term's postings, up to a limit, so that common terms cost no more than rare ones. The passages
that cover most of the query are then loaded, and ranked like the passages of web pages.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from uuid import UUID

from assistant.archive import index, index_terms
from assistant.archive.access import get_readable_namespaces
from assistant.archive.models import Document, Namespace, StoredPassage
from assistant.archive.relevance import (
    MAX_TERM_COUNT,
    RelevanceThreshold,
    TermWeights,
    extract_subject_terms,
    extract_title_terms,
    meets_threshold,
)
from lense.core.caller import Caller
from websearch.passages.chunking import Passage
from websearch.passages.ranking import rank_passages
from websearch.passages.tokenization import extract_terms

MAX_POSTINGS_PER_TERM = 1000
MAX_COMMON_TERM_COUNT = 6
MAX_CANDIDATE_COUNT = 40
PROMINENCE_BOOST = 0.01  # enough to break a tie
MAX_QUERY_LENGTH = 1000


@dataclass(frozen=True)
class ArchiveHit:
    document: Document
    passage: Passage
    score: float = 0


@dataclass(frozen=True)
class ArchiveSearcher:
    """Searches the non-empty namespaces that a user may read."""

    namespaces: dict[UUID, Namespace]

    @classmethod
    def load_for_caller(cls, caller: Caller, namespace_id: UUID | None = None) -> ArchiveSearcher:
        namespaces = (namespace for namespace in get_readable_namespaces(caller) if namespace.passage_count)
        return cls({namespace.id: namespace for namespace in namespaces if namespace_id in (None, namespace.id)})

    def search_passages(
        self,
        query: str,
        threshold: RelevanceThreshold = RelevanceThreshold.ANY,
        *,
        document_filter: Sequence[Document] = (),
    ) -> list[ArchiveHit]:
        """Return the hits that meet `threshold`, best first. A non-empty `document_filter` restricts the search."""
        query = query[:MAX_QUERY_LENGTH]
        terms = extract_subject_terms(query)
        if not (terms or threshold is RelevanceThreshold.STRICT or document_filter):
            terms = extract_terms(query)[:MAX_TERM_COUNT]
        if not (terms and self.namespaces):
            return []
        reader = _IndexReader(self, document_filter)
        postings = dict(zip(terms, reader.run_lookups([[[term]] for term in terms]), strict=True))
        scopes: Sequence[Document | Namespace] = document_filter or list(self.namespaces.values())
        passage_count = sum(scope.passage_count for scope in scopes)
        counts = {
            term: len(ids) if len(ids) < MAX_POSTINGS_PER_TERM else max(MAX_POSTINGS_PER_TERM, passage_count // 10)
            for term, ids in postings.items()
        }
        weights = TermWeights.build_from_counts(counts, passage_count)
        postings = {term: ids for term, ids in postings.items() if ids}
        if not postings or weights.compute_coverage(set(postings)) < threshold.value:
            return []
        candidates = _select_candidates(reader, postings, weights, threshold)
        return self._rank_candidates(query, threshold, weights, candidates)

    def _rank_candidates(
        self, query: str, threshold: RelevanceThreshold, weights: TermWeights, candidates: dict[int, float]
    ) -> list[ArchiveHit]:
        if not candidates:
            return []
        fields = ("id", "document", "text", "heading", "position", "page")
        rows = list(StoredPassage.objects.filter(pk__in=candidates).values_list(*fields))
        documents = {
            document.id: document
            for document in Document.objects.filter(pk__in={row[1] for row in rows})
            if document.state == Document.State.READY and document.namespace_id in self.namespaces
        }
        title_terms = {}
        for document in documents.values():
            document.namespace = self.namespaces[document.namespace_id]
            title_terms[document.id] = extract_title_terms(document.title, document.subject)
        hits = [
            ArchiveHit(documents[document_id], Passage(*passage), candidates[passage_id])
            for passage_id, document_id, *passage in rows
            if document_id in documents
            and meets_threshold(threshold, weights, Passage(*passage), title_terms[document_id])
        ]
        pages = [[replace(hit.passage, heading=f"{hit.document.title} {hit.passage.heading}")] for hit in hits]
        scores = {match.page_index: match.score for match in rank_passages(query, pages, dedupe=False)}
        # `rank_passages` sees only the candidates, so its score is averaged with the archive-wide coverage.
        hits = [replace(hit, score=(min(hit.score, 1) + scores.get(i, 0)) / 2) for i, hit in enumerate(hits)]
        return sorted(hits, key=lambda hit: (-hit.score, -hit.document.created.timestamp(), hit.passage.position))


class _IndexReader:
    """Looks up terms in the searcher's namespaces, or only in `documents` if there are any."""

    def __init__(self, searcher: ArchiveSearcher, documents: Sequence[Document]) -> None:
        self.namespace_ids = {document.namespace_id for document in documents} or set(searcher.namespaces)
        document_keys = [index_terms.build_document_key(document.id) for document in documents]
        self.document_filter = [document_keys] if document_keys else []
        self.excluded_keys: list[str] = []

    def run_lookups(
        self, lookups: Sequence[Sequence[Sequence[str]]], limit: int = MAX_POSTINGS_PER_TERM
    ) -> list[set[int]]:
        key_lookups = [[*map(self._build_term_keys, lookup), *self.document_filter] for lookup in lookups]
        return index.find_passage_ids(key_lookups, excluded_keys=self.excluded_keys, limit=limit)

    def exclude_hidden_documents(self) -> bool:
        """Exclude documents that are not READY, which could fill the candidate list. Return whether there are any."""
        hidden_states = [state for state in Document.State if state != Document.State.READY]
        documents = Document.objects.filter(namespace__in=self.namespace_ids, state__in=hidden_states)
        self.excluded_keys = list(map(index_terms.build_document_key, documents.values_list("id", flat=True)))
        return bool(self.excluded_keys)

    def _build_term_keys(self, terms: Sequence[str]) -> list[str]:
        return [index_terms.build_term_key(namespace_id, term) for term in terms for namespace_id in self.namespace_ids]


def _select_candidates(
    reader: _IndexReader, postings: dict[str, set[int]], weights: TermWeights, threshold: RelevanceThreshold
) -> dict[int, float]:
    """Return the ids of the passages that cover most of the query, each with its coverage."""
    if reader.exclude_hidden_documents():
        postings = dict(zip(postings, reader.run_lookups([[[term]] for term in postings]), strict=True))
    _extend_common_term_postings(reader, postings)
    coverages: defaultdict[int, float] = defaultdict(float)
    for term, ids in postings.items():
        for passage_id in ids:
            coverages[passage_id] += weights.by_term[term]
    candidates = {passage_id: coverage for passage_id, coverage in coverages.items() if coverage >= threshold.value}
    if len(candidates) > MAX_CANDIDATE_COUNT:
        rarest_terms = sorted(postings, key=lambda term: -weights.by_term[term])[:3]
        lookups = [
            [[index_terms.build_prominent_term(term)], *([other] for other in rarest_terms if other != term)]
            for term in rarest_terms
        ]
        rarest_coverage = weights.compute_coverage(set(rarest_terms))
        for ids in reader.run_lookups(lookups, MAX_CANDIDATE_COUNT):
            for passage_id in ids:
                candidates[passage_id] = max(candidates.get(passage_id, 0), rarest_coverage) + PROMINENCE_BOOST
    return dict(heapq.nlargest(MAX_CANDIDATE_COUNT, candidates.items(), key=lambda entry: (entry[1], -entry[0])))


def _extend_common_term_postings(reader: _IndexReader, postings: dict[str, set[int]]) -> None:
    """Add to `postings` the passages beyond a common term's limit that also have a rare term or other common ones."""
    rare_terms = [term for term, ids in postings.items() if len(ids) < MAX_POSTINGS_PER_TERM]
    common_terms = [term for term in postings if term not in rare_terms][:MAX_COMMON_TERM_COUNT]
    if rare_terms:
        results = reader.run_lookups([[[term], rare_terms] for term in common_terms], 2 * MAX_POSTINGS_PER_TERM)
        for term, ids in zip(common_terms, results, strict=True):
            postings[term] |= ids
    for size in range(len(common_terms), max(len(common_terms) - 2, 1), -1):
        groups = list(combinations(common_terms, size))
        results = reader.run_lookups([[[term] for term in group] for group in groups], 5 * MAX_CANDIDATE_COUNT)
        for group, ids in zip(groups, results, strict=True):
            for term in group:
                postings[term] |= ids
        if any(results):
            break
