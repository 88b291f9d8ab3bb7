"""One model call through pydantic-ai's direct API. Each vendor module subclasses VendorAdapter."""

import asyncio
import json
import logging
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import replace
from typing import Any

import httpx2
from pydantic_ai import direct, exceptions, models
from pydantic_ai import messages as wire
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from lense.llm import error_mapping
from lense.llm.batching import BATCH_INTERVAL_SECONDS, iter_batches
from lense.llm.errors import ModelError
from lense.llm.messages import (
    FinishedRequest,
    ModelEvent,
    ModelRequest,
    ModelResponse,
    ReasoningDelta,
    ResendHook,
    TextDelta,
)
from lense.llm.model_registry import LanguageModel
from lense.llm.vendors import message_conversion, response_conversion
from lense.llm.vendors.http_client import ModelCallState, VendorHttpClient, current_call

MAX_PAUSE_COUNT = 5
logger = logging.getLogger(__name__)
_client_cache: dict[str, tuple[object, models.Model[Any]]] = {}  # by slot id, to reuse connections


class VendorAdapter:
    def create_client(self, model: LanguageModel, api_key: str, http_client: httpx2.AsyncClient) -> models.Model[Any]:
        raise NotImplementedError

    def build_settings(self, request: ModelRequest) -> ModelSettings:
        return {}

    def build_search_tool(self, request: ModelRequest) -> WebSearchTool:
        return WebSearchTool()

    def can_require_tool_call(self, client: models.Model[Any], request: ModelRequest) -> bool:
        flags = ("supports_forced_tool_choice", "supports_forced_tool_choice_with_thinking")
        return all(client.profile.get(flag, True) for flag in flags)

    def finalize_response(self, response: ModelResponse, stream: models.StreamedResponse) -> ModelResponse:
        return response

    async def stream_response(
        self, model: LanguageModel, request: ModelRequest, before_resend: ResendHook
    ) -> AsyncGenerator[ModelEvent]:
        call = ModelCallState(before_resend)
        async with aclosing(iter_batches(self._stream_events(model, request, call))) as batches:
            async for events in batches:
                if reasoning := "".join(event.text for event in events if isinstance(event, ReasoningDelta)):
                    yield ReasoningDelta(reasoning)
                yield TextDelta(text := "".join(event.text for event in events if isinstance(event, TextDelta)))
                if isinstance(events[-1], ModelResponse):
                    yield events[-1]
                elif text or reasoning:
                    await asyncio.sleep(BATCH_INTERVAL_SECONDS)

    async def _stream_events(
        self, model: LanguageModel, request: ModelRequest, call: ModelCallState
    ) -> AsyncGenerator[ModelEvent]:
        current_call.set(call)  # `iter_batches` runs this generator in a separate task
        responses: list[wire.ModelResponse] = []
        converter = response_conversion.StreamEventConverter()
        try:
            client, history = await self._get_client(model), message_conversion.convert_turns(model, request)
            while not responses or responses[-1].state == "suspended":  # a long search pauses the turn
                if len(responses) > MAX_PAUSE_COUNT:
                    raise ModelError(f"{model.name} kept searching without answering. Try a narrower question.")
                async with self._open_stream(client, history, request, responses) as stream:
                    async for event in stream:
                        yield converter.convert_event(event)
                responses.append(stream.get())
                usage = responses[-1].usage
                call.previous_request = FinishedRequest("ok", usage.input_tokens, usage.output_tokens)
            response = response_conversion.build_model_response(model, request, responses)
            response = self.finalize_response(response, stream)
        except Exception as error:
            if call.hook_error:
                raise call.hook_error from None
            if isinstance(error, ModelError):
                raise
            raise _map_vendor_error(model, request, error) from None
        yield replace(response, input_tokens=0, output_tokens=0) if call.repairer.has_invalid_usage else response

    def _open_stream(
        self,
        client: models.Model[Any],
        history: list[wire.ModelMessage],
        request: ModelRequest,
        paused_responses: list[wire.ModelResponse],
    ) -> AbstractAsyncContextManager[models.StreamedResponse]:
        if paused_responses and request.max_provider_searches:
            # The vendor applies the limit per request, and the paused search itself needs one.
            used_count = len(response_conversion.extract_searches(paused_responses))
            request = replace(request, max_provider_searches=max(1, request.max_provider_searches - used_count))
        settings = self.build_settings(request)
        settings["max_tokens"] = request.max_tokens
        tools = request.tools
        requires_call = request.requires_tool_call and tools and not paused_responses
        if requires_call and self.can_require_tool_call(client, request):
            settings["tool_choice"] = "required"
        elif not tools and not request.max_provider_searches:
            tools = message_conversion.build_used_tool_specs(request)  # vendors reject past calls to undeclared tools
            if tools:
                settings["tool_choice"] = "none"
        parameters = models.ModelRequestParameters(
            function_tools=[
                ToolDefinition(
                    name=tool.name, description=tool.description, parameters_json_schema=tool.parameters, strict=False
                )
                for tool in tools
            ],
            native_tools=[self.build_search_tool(request)] if request.max_provider_searches else [],
        )
        return direct.model_request_stream(
            client,
            [*history, *paused_responses],
            model_settings=settings,
            model_request_parameters=parameters,
            instrument=False,
        )

    async def _get_client(self, model: LanguageModel) -> models.Model[Any]:
        identity = (asyncio.get_running_loop(), model.provider, model.name, model.base_url, model.api_key)
        cached_identity, client = _client_cache.get(model.id, (None, None))
        if client is None or cached_identity != identity:
            # Without a key, the SDKs would read one from the environment and send it to `model.base_url`.
            api_key = model.api_key or "none"
            client = await asyncio.to_thread(lambda: self.create_client(model, api_key, VendorHttpClient()))
            _client_cache[model.id] = (identity, client)
        return client


def _map_vendor_error(model: LanguageModel, request: ModelRequest, error: Exception) -> ModelError:
    if isinstance(error, exceptions.ModelConnectionError | httpx2.TransportError):
        return error_mapping.map_connection_error(model, error)
    if isinstance(error, exceptions.ModelAPIError) and (error.body or isinstance(error, exceptions.ModelHTTPError)):
        body = error.body if isinstance(error.body, str) else json.dumps(error.body, default=str)
        status_code = getattr(error, "status_code", 200)
        return error_mapping.map_error_response(model, status_code, body, had_tools=bool(request.tools))
    status = getattr(error.__cause__, "status_code", None) or getattr(error.__cause__, "code", None)
    if isinstance(status, int):  # a redirect, which pydantic-ai does not count as an HTTP error
        return error_mapping.map_error_response(model, status, "")
    logger.warning("Could not parse a model response", exc_info=error)
    return ModelError(f"Lense could not parse the response from {model.name}. Check the provider and the URL.")
