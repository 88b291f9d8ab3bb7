"""Provider-side searches. Their queries cannot be checked for secrets, so only untainted conversations get them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from activity import ledger
from activity.actions import LedgerAction
from activity.budgets import get_remaining_searches
from assistant.answers.context import AnswerContext
from assistant.answers.tool_calls import add_finished_step, build_tool_call
from assistant.conversations.models import Conversation, Source
from assistant.tools.base import ToolResult
from assistant.tools.web import PROVIDER_SEARCH_TOOL_NAME, WebSearchArguments, WebSearchTool
from lense.core import database
from lense.core.errors import LenseError
from lense.llm.messages import ModelResponse, ProviderSideSearch
from lense.llm.model_registry import LanguageModel
from websearch.errors import RequestRejectedError
from websearch.network.urls import parse_url
from websearch.options import HOSTED_SEARCH
from websearch.passages.tokenization import strip_invisible_characters

INTERRUPTED_OUTCOMES = ("cut_off", "timed_out", "too_long", "stopped")


async def get_provider_search_quota(context: AnswerContext, model: LanguageModel) -> int:
    is_enabled = context.config[HOSTED_SEARCH] and model.supports_provider_search
    is_tainted = context.conversation.outside or context.conversation.private
    if not is_enabled or is_tainted or not context.is_tool_available(WebSearchTool.name):
        return 0
    user_quota, answer_quota = await get_remaining_searches(context.caller), context.quota.remaining_searches
    return max(0, answer_quota if user_quota is None else min(answer_quota, user_quota))


@asynccontextmanager
async def track_provider_search_taint(context: AnswerContext, model: LanguageModel) -> AsyncIterator[None]:
    """Only a complete response shows whether the provider searched, so an interrupted one taints the conversation."""
    row = Conversation.objects.filter(pk=context.conversation.pk)
    await database.run_in_writer_pool(row.update, outside=True)
    try:
        yield
    except BaseException as error:
        context.conversation.outside = bool(context.publisher.text)
        outcome = error.outcome if isinstance(error, LenseError) else "stopped"
        if context.publisher.text or outcome in INTERRUPTED_OUTCOMES:
            await ledger.record_event_async(
                context.caller,
                LedgerAction.WEB_SEARCH,
                outcome,
                provider=model.provider,
                host=model.host,
                detail="hosted",
            )
        raise
    finally:
        if not context.conversation.outside:
            # The taint flag may now belong to a later answer, or to the process that took this one over.
            leased_row = row.filter(leaf_id=context.message.id, messages__lease=context.message.lease)
            await database.run_in_writer_pool(leased_row.update, outside=False)


def _build_cited_sources(context: AnswerContext, response: ModelResponse) -> dict[str, Source]:
    """Return sources by cited URL, without the URLs that the network rules reject."""
    sources: dict[str, Source] = {}
    for citation in response.citations:
        with suppress(RequestRejectedError):
            context.gateway.rules.check_url(parsed_url := parse_url(citation.url))
            site = strip_invisible_characters(citation.site) or parsed_url.site
            new_source = Source(
                kind=Source.Kind.WEB, depth=Source.Depth.HOSTED, url=parsed_url.url, site=site, passage=""
            )
            source = sources.setdefault(citation.url, new_source)
            source.title = strip_invisible_characters(citation.title) or site
            if (excerpt := strip_invisible_characters(citation.excerpt)) not in source.passage:
                source.passage = f"{source.passage}\n\n{excerpt}".strip()
    return sources


async def store_provider_searches(context: AnswerContext, response: ModelResponse) -> str:
    """Store the searches in `response` as steps and sources. Return its text with citation markers inserted."""
    sources = _build_cited_sources(context, response)
    searches = response.searches or (ProviderSideSearch(""),)
    context.quota.remaining_searches -= len(response.searches)
    cited_search = next((search for search in reversed(searches) if not search.error_message), searches[-1])
    numbers_by_url: dict[str, int] = {}
    for search in searches:
        query, failed = " ".join(strip_invisible_characters(search.query).split()), bool(search.error_message)
        label = "Searched the web"
        if query:
            label = WebSearchTool().format_label(WebSearchArguments(query=query), done=not failed)
        call = build_tool_call(PROVIDER_SEARCH_TOOL_NAME, query=query)
        step_sources = list(sources.values()) if search is cited_search else []
        result = ToolResult(search.error_message, step_sources, untrusted=True)
        step = await add_finished_step(context, call, label, result, failed=failed)
        numbers_by_url |= dict(zip(sources, step.source_numbers, strict=False))
    citations = [citation for citation in response.citations if citation.url in numbers_by_url]
    text = response.text
    for end, number in sorted({(citation.end, numbers_by_url[citation.url]) for citation in citations}, reverse=True):
        text = f"{text[:end]}[{number}]{text[end:]}"
    return text
