"""`web_search` and `web_read`."""

from collections.abc import Sequence
from itertools import groupby
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from pydantic.json_schema import SkipJsonSchema

from activity.actions import LedgerAction
from assistant.approvals.provenance import split_words
from assistant.conversations.models import Source
from assistant.tools.base import Tool, ToolArguments, ToolPlan, ToolResult
from assistant.tools.context import ToolContext
from assistant.tools.results import format_single_line
from lense.llm.messages import Json
from websearch.evidence.search_and_fetch import FetchedSearchResult, search_and_fetch
from websearch.gateway import FetchedPage, Gateway, SearchQuery
from websearch.network.urls import parse_url
from websearch.options import EVIDENCE_CHARS, READ_CHARS
from websearch.passages.chunking import Passage, join_passages

PROVIDER_SEARCH_TOOL_NAME = "hosted_search"  # `Step.tool` of a provider-side search
MAX_EXTRA_SNIPPET_COUNT = 2  # in addition to the fetched results
MAX_LABEL_URL_LENGTH = 70
SEARCH_APPROVAL_PROMPT = "Search the web for this?"


def _normalize_time_range(value: Any) -> Any:
    word = value.strip().lower() if isinstance(value, str) else value
    return None if word in ("any", "all", "none", "null") else word


class WebSearchArguments(ToolArguments):
    query: str = Field(description="A few keywords")
    time_range: Annotated[
        Literal["day", "week", "month", "year"] | SkipJsonSchema[None], BeforeValidator(_normalize_time_range)
    ] = None


class WebReadArguments(ToolArguments):
    url: str
    find: str = Field("", description="Keep only the paragraphs about this")


def _build_page_sources(page: FetchedPage, passages: Sequence[Passage], title: str = "") -> list[Source]:
    """Return one source, or one for each page of a PDF, so that a citation opens the right page."""
    return [
        Source(
            kind=Source.Kind.WEB,
            depth=Source.Depth.TRANSCRIBED if page.method == "vision" else Source.Depth.READ,
            title=page.title or title or page.site,
            url=f"{page.url}#page={page_number}" if page_number else page.url,
            site=page.site,
            published=page.date or "",
            passage=join_passages(page_passages),
        )
        for page_number, page_passages in groupby(passages, lambda passage: passage.page)
    ]


def _build_snippet_source(hit: FetchedSearchResult) -> Source:
    result = hit.result
    return Source(
        kind=Source.Kind.WEB,
        depth=Source.Depth.SNIPPET,
        title=result.title or result.site,
        url=result.url,
        site=result.site,
        published=result.date or "",
        passage=result.snippet,
    )


async def search_web(
    gateway: Gateway, arguments: WebSearchArguments, *, character_budget: int = 10**9, question: str = ""
) -> ToolResult:
    query = SearchQuery(arguments.query, arguments.time_range)
    budget = min(gateway.config[EVIDENCE_CHARS], character_budget)
    search = await search_and_fetch(gateway, query, budget=budget, question=question)
    if not search.results:
        return ToolResult(search.response.message)
    fetched = [hit for hit in search.results if hit.page and hit.passages]
    snippet_count = MAX_EXTRA_SNIPPET_COUNT + 3 - len(fetched) + 3 * (not fetched)
    unfetched = [hit for hit in search.results if hit not in fetched][:snippet_count]
    sources = [
        source
        for hit in fetched
        if hit.page
        for source in _build_page_sources(hit.page, hit.passages, hit.result.title)
    ]
    failures = [
        f"{hit.result.site} could not be read: {format_single_line(hit.error_message)}"
        for hit in unfetched
        if hit.error_message
    ]
    return ToolResult(
        "\n".join(failures),
        sources + [_build_snippet_source(hit) for hit in unfetched],
        result_urls=[hit.result.url for hit in search.results] + [hit.page.url for hit in fetched if hit.page],
        untrusted=True,
    )


async def fetch_web_page(gateway: Gateway, arguments: WebReadArguments, *, character_budget: int = 10**9) -> ToolResult:
    max_chars = min(gateway.config[READ_CHARS], character_budget)
    page = await gateway.fetch_page(arguments.url, find=arguments.find, max_chars=max_chars)
    links = [(link.text, link.url) for link in page.links]
    if page.url != arguments.url:
        links = [("This page", page.url), *links[:49]]
    note = "The page was cut to fit; […] marks what is left out. `find` brings other parts." if page.truncated else ""
    return ToolResult(note, _build_page_sources(page, page.passages), links=links, untrusted=True)


class WebSearchTool(Tool[WebSearchArguments]):
    name = "web_search"
    description = "Search the web. Gives results, and the best passages of the top pages."
    ledger_action = LedgerAction.WEB_SEARCH
    has_untrusted_errors = True
    arguments_type = WebSearchArguments

    def is_available(self, context: ToolContext) -> bool:
        return context.can_use_web and context.gateway.can_search

    def format_label(self, arguments: WebSearchArguments, *, done: bool = False) -> str:
        return f"{'Searched' if done else 'Search'} the web for “{arguments.query}”"

    def get_deduplication_key(self, arguments: Json) -> object:
        return set(split_words(arguments["query"]))

    async def plan_call(self, context: ToolContext, arguments: WebSearchArguments) -> ToolPlan[WebSearchArguments]:
        query = context.gateway.validate_search_query(arguments.query)
        origin = context.policy.classify_query(query)
        arguments = arguments.model_copy(update={"query": query})
        return ToolPlan(arguments, context.policy.evaluate_origin(origin), origin, SEARCH_APPROVAL_PROMPT, query)

    async def execute_call(self, context: ToolContext, arguments: WebSearchArguments) -> ToolResult:
        return await search_web(
            context.gateway,
            arguments,
            character_budget=context.character_budget,
            question=context.question.ranking_query,
        )


class WebReadTool(Tool[WebReadArguments]):
    name = "web_read"
    description = "Read a web page or an online PDF."
    ledger_action = LedgerAction.WEB_READ
    has_untrusted_errors = True
    arguments_type = WebReadArguments

    def is_available(self, context: ToolContext) -> bool:
        return context.can_use_web and context.gateway.can_read

    def format_label(self, arguments: WebReadArguments, *, done: bool = False) -> str:
        url = arguments.url.partition("://")[2].removeprefix("www.").removesuffix("/") or arguments.url
        return f"Read {url if len(url) <= MAX_LABEL_URL_LENGTH else url[:MAX_LABEL_URL_LENGTH] + '…'}"

    def get_deduplication_key(self, arguments: Json) -> object:
        return arguments["url"]

    async def plan_call(self, context: ToolContext, arguments: WebReadArguments) -> ToolPlan[WebReadArguments]:
        requested_url = parse_url(arguments.url)
        origin, resolved_url = context.policy.classify_url(requested_url)
        url = resolved_url.url
        context.gateway.validate_fetch_url(url)
        is_unchanged = resolved_url.query == requested_url.query
        note = "" if is_unchanged else f"The added parameters were dropped: {url} was opened."
        arguments = arguments.model_copy(update={"url": url})
        return ToolPlan(arguments, context.policy.evaluate_origin(origin), origin, "Open this URL?", url, note)

    async def execute_call(self, context: ToolContext, arguments: WebReadArguments) -> ToolResult:
        return await fetch_web_page(context.gateway, arguments, character_budget=context.character_budget)
