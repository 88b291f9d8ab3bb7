"""The provider-independent model client. Call it through activity.metering, which writes the ledger."""

import asyncio
import importlib
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from dataclasses import replace
from types import ModuleType

from lense.llm import capability_cache, context_window
from lense.llm.error_mapping import MODEL_SETTINGS_LABEL
from lense.llm.errors import ContextOverflowError, ModelError, ToolsRejectedError
from lense.llm.messages import (
    FinishedRequest,
    ModelEvent,
    ModelRequest,
    ModelResponse,
    ReasoningDelta,
    ResendHook,
    TextDelta,
    ToolCall,
)
from lense.llm.model_registry import LanguageModel
from lense.llm.output_parser import ModelOutputParser
from lense.llm.providers import PROVIDERS
from lense.llm.tool_calls import flatten_tool_calls, generate_call_id

FIRST_TOKEN_TIMEOUT_SECONDS = 300  # a local server may have to load the model, and then process the prompt on a CPU
IDLE_TIMEOUT_SECONDS = 120
MAX_RESPONSE_LENGTH = 400_000  # characters
MAX_TOOL_CALL_COUNT = 32
_protocol_modules: dict[str, ModuleType] = {}


async def _allow_resend(previous_request: FinishedRequest) -> None:
    """The default `before_resend` hook, for callers that write no ledger rows."""


async def stream_response(
    model: LanguageModel, request: ModelRequest, before_resend: ResendHook = _allow_resend
) -> AsyncGenerator[ModelEvent]:
    """Yield deltas and retractions as they arrive, then one ModelResponse. Raises ModelError.

    `before_resend` is awaited before each HTTP request after the first.
    """
    # A vendor endpoint sends text without control tokens, and its citation offsets require the text unchanged.
    parser = None if model.is_vendor_endpoint else ModelOutputParser(request)
    request = _adapt_request(model, request)
    text = reasoning = ""
    async with aclosing(_stream_with_timeout(model, request, before_resend)) as events:
        async for event in events:
            if isinstance(event, ModelResponse):
                response = event
            elif isinstance(event, ReasoningDelta):
                reasoning += event.text
                yield event
            elif isinstance(event, TextDelta) and event.text:
                text += event.text
                for part in parser.feed_text(event.text) if parser else [event]:
                    yield part
            if len(text) + len(reasoning) > MAX_RESPONSE_LENGTH:
                raise ModelError(f"{model.name} exceeded the response length limit and was stopped.", "too_long")
    response = _fill_token_counts(replace(response, text=response.text or text, reasoning=reasoning), request)
    if parser:
        for part in parser.finish_stream():
            yield part
        calls = response.calls or tuple(parser.calls)
        response = replace(response, text=parser.text, reasoning=reasoning + parser.reasoning, calls=calls)
    yield replace(response, calls=_assign_unique_call_ids(response.calls[:MAX_TOOL_CALL_COUNT], request))


async def list_models(model: LanguageModel) -> list[str]:
    names: list[str] = await (await _load_protocol_module(model)).list_models(model)
    return sorted({name for name in names if 0 < len(name) <= 200 and name.isprintable()})


async def _load_protocol_module(model: LanguageModel) -> ModuleType:
    provider = PROVIDERS[model.provider]
    if provider.requires_api_key and not model.api_key and model.base_url == provider.default_base_url:
        message = f"{provider.label} needs an API key. An admin can enter one in {MODEL_SETTINGS_LABEL}."
        raise ModelError(message, "bad_key")
    if provider.module not in _protocol_modules:  # a vendor SDK takes seconds to import
        _protocol_modules[provider.module] = await asyncio.to_thread(importlib.import_module, provider.module)
    return _protocol_modules[provider.module]


def _adapt_request(model: LanguageModel, request: ModelRequest) -> ModelRequest:
    if not model.supports_provider_search:
        request = replace(request, max_provider_searches=0)
    if request.max_provider_searches:
        request = replace(request, tools=tuple(tool for tool in request.tools if tool.name != "web_search"))
    cache_key = ("no tools", model.base_url, model.name)
    rejects_tools = not model.uses_tools or capability_cache.get_cached_capability(*cache_key)
    if rejects_tools and not request.tools:
        request = replace(request, turns=flatten_tool_calls(request.turns))
    return request


async def _stream_with_timeout(
    model: LanguageModel, request: ModelRequest, before_resend: ResendHook
) -> AsyncGenerator[ModelEvent]:
    """Yield the protocol's events: unparsed TextDeltas (empty for a heartbeat) and a ModelResponse, maybe textless."""
    timeout = FIRST_TOKEN_TIMEOUT_SECONDS
    try:
        protocol = await _load_protocol_module(model)
        async with aclosing(protocol.stream_response(model, request, before_resend)) as events:
            while True:
                async with asyncio.timeout(timeout):
                    event = await anext(events, None)
                if event is None:
                    return
                if event.text:
                    timeout = IDLE_TIMEOUT_SECONDS
                yield event
    except TimeoutError:
        message = (
            f"{model.name} sent nothing within the {timeout:g} s timeout. Its server may be overloaded; try again."
        )
        raise ModelError(message, "timed_out") from None
    except ToolsRejectedError:
        capability_cache.cache_capability(True, "no tools", model.base_url, model.name)
        raise
    except ContextOverflowError as overflow:
        if overflow.context_window:
            capability_cache.cache_capability(overflow.context_window, "window", model.base_url, model.name)
        raise


def _fill_token_counts(response: ModelResponse, request: ModelRequest) -> ModelResponse:
    if response.input_tokens:
        return response
    call_text = "".join(f"{call.name}{call.arguments}" for call in response.calls)
    return replace(
        response,
        input_tokens=context_window.estimate_request_tokens(request),
        output_tokens=context_window.estimate_tokens(response.text + response.reasoning + call_text),
        tokens_estimated=True,
    )


def _assign_unique_call_ids(calls: Iterable[ToolCall], request: ModelRequest) -> tuple[ToolCall, ...]:
    """Some servers restart call ids from zero in every response, or use one id for all calls."""
    used_ids, unique_calls = {call.id for turn in request.turns for call in turn.calls}, []
    for call in calls:
        unique_calls.append(replace(call, id=generate_call_id()) if call.id in used_ids else call)
        used_ids.add(call.id)
    return tuple(unique_calls)
