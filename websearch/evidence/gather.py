"""Evidence for a claim: search, fetch the results, and quote the relevant passages."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest

from activity.actions import LedgerAction
from lense.core.errors import LenseError, LimitExceededError
from websearch.errors import RequestRejectedError, SearchFailedError
from websearch.evidence.fetch import FetchBatch, require_fetch_method
from websearch.evidence.llm_reranking import rerank_with_model
from websearch.evidence.schemas import EvidenceItem, GatherRequest, GatherResponse, GatherStage, StageFailure
from websearch.gateway import FetchedPage, Gateway, SearchQuery, WebSearchResult
from websearch.network.urls import parse_url
from websearch.options import MAX_QUERY_LENGTH, MAX_QUERY_WORD_COUNT
from websearch.passages.ranking import PassageMatch, rank_passages
from websearch.passages.tokenization import STOP_WORDS
from websearch.providers.options import get_configured_providers
from websearch.providers.results import get_deduplication_key, matches_site_filters

FULL_PAGE_RESULT_COUNT = 9  # a provider that returns fewer results has no next page
MAX_RESULT_PAGE_COUNT = 5
TOTAL_CHAR_BUDGET = 200_000  # divided between the pages; a longer page is first reduced to its best passages
MAX_DERIVED_QUERY_WORDS = 30


async def gather_claim_evidence(gateway: Gateway, request: GatherRequest) -> GatherResponse:
    """Raise RequestRejectedError or LimitExceededError if nothing may be sent. Stages report other failures."""
    start_time = time.monotonic()
    await require_fetch_method(gateway, request.fetch_method)
    async with gateway.record_rejections(LedgerAction.WEB_SEARCH):
        queries = [
            gateway.validate_search_query(text) for text in request.search_queries or [derive_query(request.claim)]
        ]
    fetch_page = partial(
        gateway.fetch_page,
        find=request.claim,
        max_chars=TOTAL_CHAR_BUDGET // request.max_search_results,
        method=request.fetch_method,
        allow_fallback=request.auto_fallback,
        selection_mode="all",
        in_batch=True,
    )
    async with FetchBatch(fetch_page) as batch:
        results, search_stage = await _run_search_stage(gateway, list(dict.fromkeys(queries)), request, batch)
        pages, fetch_stage = await _run_fetch_stage(batch, results, request)
    evidence, evidence_stage = await _run_evidence_stage(gateway, pages, request)
    return GatherResponse(
        claim=request.claim,
        evidence=evidence,
        stages=[search_stage, fetch_stage, evidence_stage],
        execution_time_ms=round((time.monotonic() - start_time) * 1000),
    )


def derive_query(claim: str) -> str:
    """Return `claim`, or its first content words if it exceeds the query limits."""
    words = claim.split()
    if len(words) > MAX_QUERY_WORD_COUNT or len(" ".join(words)) > MAX_QUERY_LENGTH:
        content_words = [word for word in dict.fromkeys(words) if word.casefold().strip(".,;:") not in STOP_WORDS]
        words = (content_words or words)[:MAX_DERIVED_QUERY_WORDS]
    while len(words) > 1 and len(" ".join(words)) > MAX_QUERY_LENGTH:
        words.pop()  # whole words, because secret detection would miss a truncated key
    return " ".join(words)[:MAX_QUERY_LENGTH]


async def _run_search_stage(
    gateway: Gateway, query_texts: Sequence[str], request: GatherRequest, batch: FetchBatch
) -> tuple[list[WebSearchResult], GatherStage]:
    """Interleave the queries' results. Further result pages, each a separate search, fill the remaining slots."""
    max_results = request.max_search_results
    base_query = SearchQuery(
        "", request.time_range, tuple(request.site_allowlist), tuple(request.site_blocklist), count=max_results
    )
    page_count = MAX_RESULT_PAGE_COUNT if get_configured_providers(gateway.config)[0].supports_pagination else 1
    results_by_key: dict[object, WebSearchResult] = {}
    errors: dict[str, LenseError] = {}
    pending_texts, has_succeeded = list(query_texts), False
    for page in range(1, page_count + 1):
        outcomes = await asyncio.gather(
            *(_search_or_return_error(gateway, replace(base_query, text=text, page=page)) for text in pending_texts)
        )
        outcomes_by_text = dict(zip(pending_texts, outcomes, strict=True))
        errors |= {text: outcome for text, outcome in outcomes_by_text.items() if isinstance(outcome, LenseError)}
        results_by_text = {text: outcome for text, outcome in outcomes_by_text.items() if isinstance(outcome, tuple)}
        previous_count, has_succeeded = len(results_by_key), has_succeeded or bool(results_by_text)
        for result in filter(None, chain.from_iterable(zip_longest(*results_by_text.values()))):
            results_by_key.setdefault(get_deduplication_key(parse_url(result.url)), result)
        pending_texts = [text for text, results in results_by_text.items() if len(results) >= FULL_PAGE_RESULT_COUNT]
        if not pending_texts or len(results_by_key) == previous_count or len(results_by_key) >= max_results:
            break
        for result in results_by_key.values():  # these are final, so fetch them while requesting the next result page
            batch.start_fetch(result.url)
    if not has_succeeded and isinstance(limit_error := errors[query_texts[0]], LimitExceededError):
        raise limit_error
    failures = [_build_stage_failure(text, error) for text, error in errors.items()]
    results = list(results_by_key.values())[:max_results]
    return results, GatherStage(stage="search", success=has_succeeded, items_processed=len(results), failures=failures)


async def _search_or_return_error(gateway: Gateway, query: SearchQuery) -> tuple[WebSearchResult, ...] | LenseError:
    try:
        return (await gateway.search_web(query)).results
    except (SearchFailedError, LimitExceededError) as error:
        return error


async def _run_fetch_stage(
    batch: FetchBatch, results: Sequence[WebSearchResult], request: GatherRequest
) -> tuple[list[FetchedPage], GatherStage]:
    urls = [result.url for result in results]
    outcomes = await batch.collect_results(urls)
    pages_by_url, failures = {}, []
    for url, outcome in zip(urls, outcomes, strict=True):
        if isinstance(outcome, FetchedPage):
            outcome = _apply_site_filters(outcome, request)
        if isinstance(outcome, FetchedPage):
            pages_by_url[outcome.url] = outcome
        else:
            failures.append(_build_stage_failure(url, outcome))
    pages = list(pages_by_url.values())
    return pages, GatherStage(stage="fetch", success=bool(pages), items_processed=len(pages), failures=failures)


def _apply_site_filters(page: FetchedPage, request: GatherRequest) -> FetchedPage | LenseError:
    if matches_site_filters(parse_url(page.url), request.site_allowlist, request.site_blocklist):
        return page
    return RequestRejectedError(f"It redirects to {page.site}, which the request's site lists leave out.")


async def _run_evidence_stage(
    gateway: Gateway, pages: Sequence[FetchedPage], request: GatherRequest
) -> tuple[list[EvidenceItem], GatherStage]:
    passages_by_page = [page.passages for page in pages]
    matches = await asyncio.to_thread(rank_passages, request.claim, passages_by_page, dedupe=request.dedupe)
    failures = []
    if request.extract_snippets and matches:
        try:
            matches = await rerank_with_model(gateway, request.claim, matches)
        except LenseError as error:
            reason = f"{error} The quotes were ranked by their words instead."
            failures.append(StageFailure(item="model", reason=reason, outcome=error.outcome))
    evidence = [_build_evidence_item(pages[match.page_index], match) for match in matches[: request.max_evidence_items]]
    return evidence, GatherStage(
        stage="evidence", success=bool(pages), items_processed=len(evidence), failures=failures
    )


def _build_evidence_item(page: FetchedPage, match: PassageMatch) -> EvidenceItem:
    passage = match.passage
    return EvidenceItem(
        url=page.url,
        title=page.title,
        snippet=passage.text,
        relevance_score=round(match.score, 4),
        heading=passage.heading,
        page=passage.page,
        date=page.date,
        method=page.method,
    )


def _build_stage_failure(item: str, error: LenseError) -> StageFailure:
    return StageFailure(item=item, reason=str(error), outcome=error.outcome)
