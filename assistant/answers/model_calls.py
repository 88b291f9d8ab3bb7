"""One model call, streamed to the user, and retried with a smaller prompt after a context overflow."""

import re
from contextlib import aclosing, nullcontext
from dataclasses import replace

from activity.metering import stream_model
from assistant.answers import fallback_calls, provider_search
from assistant.answers.context import AnswerContext
from assistant.answers.prompt import SEARCH_PREFIX, PromptBuilder
from assistant.answers.tool_calls import build_tool_call
from assistant.conversations.models import sanitize_text
from assistant.tools.registry import get_available_tools
from assistant.tools.web import WebSearchTool
from lense.llm import model_registry
from lense.llm.context_window import get_context_window
from lense.llm.errors import ContextOverflowError, ModelError
from lense.llm.messages import ModelRequest, ModelResponse, ReasoningDelta, TextDelta, TextRetraction
from lense.llm.model_registry import LanguageModel
from websearch.options import ALLOW_DOMAINS, BLOCK_DOMAINS

MAX_OVERFLOW_RETRY_COUNT = 3
MAX_SEARCH_PREAMBLE_LENGTH = 300  # a search line after more text than this is part of an answer

_MARKUP_CHARACTERS = " \t\n*`"
_SEARCH_LINE = re.compile(
    rf"^[{_MARKUP_CHARACTERS}]*{SEARCH_PREFIX}[{_MARKUP_CHARACTERS}]*(.*\w.*)", re.IGNORECASE | re.MULTILINE
)


def create_prompt_builder(
    context: AnswerContext,
    model: LanguageModel,
    context_window: int,
    *,
    is_last_round: bool = False,
    excluded_tool: str = "",
) -> PromptBuilder:
    """Also set `context.character_budget` to the evidence length that this prompt can hold."""
    tools = get_available_tools(context.build_tool_context()) if model.uses_tools and not is_last_round else []
    can_search = not (is_last_round or fallback_calls.has_attempted_web_call(context))
    builder = PromptBuilder(
        context,
        context_window,
        tuple(tool.spec for tool in tools if tool.name != excluded_tool),
        uses_tool_turns=model.uses_tools,
        is_last_round=is_last_round,
        search_by_text=can_search and not model.uses_tools and context.is_tool_available(WebSearchTool.name),
    )
    context.character_budget = builder.compute_character_budget()
    return builder


def _is_possible_search_line(text: str) -> bool:
    return SEARCH_PREFIX.startswith(text.lstrip(_MARKUP_CHARACTERS)[: len(SEARCH_PREFIX)].upper())


async def _stream_model_response(
    context: AnswerContext, model: LanguageModel, request: ModelRequest, *, search_by_text: bool
) -> ModelResponse:
    publisher, buffered = context.publisher, ""
    async with aclosing(stream_model(context.caller, model, request)) as events:
        response = None
        async for event in events:
            match event:
                case TextDelta(text) if not request.requires_tool_call or request.max_provider_searches:
                    buffered += sanitize_text(text)
                    if publisher.text or not (search_by_text and _is_possible_search_line(buffered)):
                        await publisher.append_text(buffered)
                        buffered = ""
                case ReasoningDelta():
                    await publisher.publish_status("Thinking")
                case TextRetraction():
                    buffered = ""
                    await publisher.reset_text()
                case ModelResponse():
                    response = event
    if response is None:
        raise ModelError("The model's reply ended early.")
    if model.uses_tools:
        return response
    match = _SEARCH_LINE.search(response.text) if search_by_text else None
    if match and match.start() <= MAX_SEARCH_PREAMBLE_LENGTH:
        search_call = build_tool_call(WebSearchTool.name, query=match[1].rstrip(_MARKUP_CHARACTERS))
        return replace(response, text="", calls=(search_call,))
    return replace(response, calls=())


def _require_configured_model(context: AnswerContext, model: LanguageModel) -> None:
    configured_models = model_registry.get_configured_models(context.config)
    if not any((other.id, other.base_url) == (model.id, model.base_url) for other in configured_models):
        raise ModelError("An admin removed or replaced this model during the answer.", "misconfigured")


async def call_model(
    context: AnswerContext, model: LanguageModel, *, require_tool_call: bool, is_last_round: bool
) -> tuple[ModelResponse, list[str]]:
    """Return the model's response, and the ids of the documents in its prompt."""
    context_window = await get_context_window(model)
    for remaining_retries in reversed(range(MAX_OVERFLOW_RETRY_COUNT + 1)):
        await context.reload_permissions()
        _require_configured_model(context, model)
        search_quota = 0 if is_last_round else await provider_search.get_provider_search_quota(context, model)
        builder = create_prompt_builder(
            context,
            model,
            context_window,
            is_last_round=is_last_round,
            excluded_tool=WebSearchTool.name if search_quota else "",
        )
        request = replace(
            builder.build_request(),
            requires_tool_call=require_tool_call and bool(builder.tools or search_quota),
            max_provider_searches=search_quota,
            allow_domains=tuple(context.config[ALLOW_DOMAINS]),
            block_domains=tuple(context.config[BLOCK_DOMAINS]),
        )
        document_ids = await context.record_prompt_documents()
        try:
            async with provider_search.track_provider_search_taint(context, model) if search_quota else nullcontext():
                response = await _stream_model_response(context, model, request, search_by_text=builder.search_by_text)
                context.conversation.outside |= bool(response.searches or response.citations)
            return response, document_ids
        except ContextOverflowError as overflow:
            if not remaining_retries:
                raise
            await context.publisher.reset_text()
            context_window = builder.get_reduced_window(request, stated_window=overflow.context_window)
    raise AssertionError("the last attempt returns or raises")
