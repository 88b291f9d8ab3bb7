"""Passage retrieval for answers: for the archive_search tool, and as a prefetch before the first model call."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest

from django.conf import settings

from assistant.archive.access import get_readable_documents
from assistant.archive.help_index import HelpHit, HelpPage, get_help_index
from assistant.archive.models import Document, StoredPassage, load_passages
from assistant.archive.relevance import RelevanceThreshold, extract_subject_terms
from assistant.archive.search import ArchiveHit, ArchiveSearcher
from lense.core.caller import Caller
from websearch.passages.chunking import Passage

MAX_SEARCH_HIT_COUNT, MAX_SEARCH_CHARS = 8, 8000
MAX_PREFETCH_HIT_COUNT, MAX_PREFETCH_CHARS = 5, 4500
MAX_LEADING_PASSAGE_COUNT = 100
MAX_ATTACHMENT_COUNT = 20
MIN_RELATIVE_SCORE = 0.6  # of the best hit's score
PASSAGE_OVERHEAD_CHARS = 60  # a passage's prompt length beyond its text and heading
MAX_LISTED_DOCUMENT_COUNT, MAX_PREVIEW_LENGTH = 25, 200

NO_MATCH_NOTE = "Nothing in the user's documents matches."
PARTIAL_ATTACHMENT_NOTE = "Only part of the attached text is shown. archive_search finds other parts."

type Hits = list[ArchiveHit | HelpHit]


@dataclass(frozen=True)
class RetrievalResult:
    hits: Hits
    note: str = ""  # for the model
    from_attachments: bool = False


def build_document_path(document: Document | HelpPage, first: int, last: int) -> str:
    """Return the path that highlights passages `first` to `last`. `reverse` omits the sub-path outside a request."""
    path = f"documents/{document.id}" if isinstance(document, Document) else f"help/{document.slug}"
    return f"{settings.SUB_PATH}/{path}?at={first}{f'-{last}' * (last > first)}#at"


def estimate_hit_length(hit: ArchiveHit | HelpHit) -> int:
    return len(hit.passage.text) + len(hit.passage.heading) + PASSAGE_OVERHEAD_CHARS


def select_top_hits(hits: Sequence[ArchiveHit | HelpHit], limit: int) -> Hits:
    """Return up to `limit` hits, without low scores and without duplicates, as from a file added twice."""
    top_hits = [hit for hit in hits if hit.score >= MIN_RELATIVE_SCORE * hits[0].score]
    first_hits = {(hit.passage.heading, hit.passage.text): hit for hit in reversed(top_hits)}
    return [hit for hit in top_hits if first_hits[hit.passage.heading, hit.passage.text] is hit][:limit]


def fit_hits_to_budget(budget: int, hits: Iterable[ArchiveHit | HelpHit]) -> Hits:
    """Return the leading hits that fit in `budget` characters, and at least one, which the prompt can truncate."""
    selected_hits: Hits = []
    for hit in hits:
        budget -= estimate_hit_length(hit)
        if budget < 0 and selected_hits:
            break
        selected_hits.append(hit)
    return selected_hits


def search_archive_for_model(caller: Caller, query: str, budget: int) -> RetrievalResult:
    hits = ArchiveSearcher.load_for_caller(caller).search_passages(query, RelevanceThreshold.MODERATE)
    budget = min(budget, MAX_SEARCH_CHARS)
    if not (hits or extract_subject_terms(query)):
        return _list_newest_documents(caller, budget)
    candidates = hits or get_help_index().search_passages(query, RelevanceThreshold.MODERATE)
    selected_hits = fit_hits_to_budget(budget, select_top_hits(candidates, MAX_SEARCH_HIT_COUNT))
    return RetrievalResult(selected_hits, "" if selected_hits else NO_MATCH_NOTE)


def _list_newest_documents(caller: Caller, budget: int) -> RetrievalResult:
    """List them as sources, not in the note, so that deleting a document also removes it from the conversation."""
    readable = get_readable_documents(caller)
    documents = list(readable.select_related("namespace").order_by("-created")[:MAX_LISTED_DOCUMENT_COUNT])
    rows = StoredPassage.objects.filter(document__in=documents, position=0)
    previews = {row.document_id: _truncate_passage(Passage(row.text, row.heading, 0, row.page)) for row in rows}
    candidates = [ArchiveHit(document, previews[document.id]) for document in documents if document.id in previews]
    hits = fit_hits_to_budget(budget, candidates)
    note = f"Documents in all: {readable.count()}. These are the newest {len(hits)}, as they begin."
    return RetrievalResult(hits, note)


def _truncate_passage(passage: Passage) -> Passage:
    return replace(passage, text=passage.text[:MAX_PREVIEW_LENGTH] + "…" * (len(passage.text) > MAX_PREVIEW_LENGTH))


@dataclass(frozen=True)
class RetrievalRequest:
    query: str
    threshold: RelevanceThreshold
    attachment_chars: int
    attachment_ids: list[str] = field(default_factory=list)  # document ids
    previous_attachment_ids: list[str] = field(default_factory=list)
    can_ignore_passages: bool = False  # whether the answer can still use the web if the passages are irrelevant


def prefetch_passages(caller: Caller, searcher: ArchiveSearcher, request: RetrievalRequest) -> RetrievalResult:
    attachment_hits, note = (
        _retrieve_attachment_passages(caller, searcher, request) if searcher.namespaces else ([], "")
    )
    hits = select_top_hits(searcher.search_passages(request.query, request.threshold), MAX_PREFETCH_HIT_COUNT)
    if not request.attachment_ids:
        help_hits = get_help_index().search_passages(request.query, RelevanceThreshold.STRICT)
        hits += select_top_hits(help_hits, MAX_PREFETCH_HIT_COUNT)
    return RetrievalResult(attachment_hits + fit_hits_to_budget(MAX_PREFETCH_CHARS, hits), note, bool(attachment_hits))


def _retrieve_attachment_passages(
    caller: Caller, searcher: ArchiveSearcher, request: RetrievalRequest
) -> tuple[Hits, str]:
    document_ids = list(dict.fromkeys([*request.attachment_ids, *request.previous_attachment_ids]))[
        :MAX_ATTACHMENT_COUNT
    ]
    if not document_ids:
        return [], ""
    readable = get_readable_documents(caller).filter(pk__in=document_ids).select_related("namespace")
    documents_by_id = {str(document.id): document for document in readable}
    documents = [documents_by_id[document_id] for document_id in document_ids if document_id in documents_by_id]
    if not documents:
        return [], ""
    budget = request.attachment_chars if request.attachment_ids else request.attachment_chars // 2
    if not (request.attachment_ids or request.can_ignore_passages) and extract_subject_terms(request.query):
        matches = searcher.search_passages(request.query, RelevanceThreshold.MODERATE, document_filter=documents)
        return fit_hits_to_budget(budget, select_top_hits(matches, MAX_SEARCH_HIT_COUNT)), ""
    rankings = [_rank_attachment_passages(searcher, document, request.query) for document in documents]
    interleaved_hits = [hit for hit in chain.from_iterable(zip_longest(*rankings)) if hit]
    min_budget = sum(map(estimate_hit_length, interleaved_hits[: len(documents)]))
    hits = fit_hits_to_budget(max(budget, min_budget), interleaved_hits)
    return hits, PARTIAL_ATTACHMENT_NOTE if len(hits) < sum(document.passage_count for document in documents) else ""


def _rank_attachment_passages(searcher: ArchiveSearcher, document: Document, query: str) -> Hits:
    """Return the passages of `document` that best match `query`, followed by its leading passages."""
    top_hits = select_top_hits(searcher.search_passages(query, document_filter=[document]), 2 * MAX_SEARCH_HIT_COUNT)
    used_positions = {hit.passage.position for hit in top_hits}
    leading_passages = load_passages(document.passages.filter(position__lt=MAX_LEADING_PASSAGE_COUNT))
    unused_passages = (passage for passage in leading_passages if passage.position not in used_positions)
    return [*top_hits, *(ArchiveHit(document, passage) for passage in unused_passages)]
