"""OpenAI's Responses API."""

from collections.abc import AsyncGenerator

import httpx2
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.providers.openai import OpenAIProvider

from lense.llm.chat_completions import list_models
from lense.llm.messages import ModelEvent, ModelRequest, ResendHook
from lense.llm.model_registry import LanguageModel
from lense.llm.vendors.base import VendorAdapter

__all__ = ["list_models", "stream_response"]


class _OpenAIAdapter(VendorAdapter):
    def create_client(
        self, model: LanguageModel, api_key: str, http_client: httpx2.AsyncClient
    ) -> OpenAIResponsesModel:
        client = AsyncOpenAI(api_key=api_key, base_url=model.base_url, http_client=http_client, max_retries=0)
        client.responses  # noqa: B018 (triggers the lazy import on this thread)
        return OpenAIResponsesModel(model.name, provider=OpenAIProvider(openai_client=client))

    def build_settings(self, request: ModelRequest) -> OpenAIResponsesModelSettings:
        settings = OpenAIResponsesModelSettings(openai_store=False)
        if request.max_provider_searches:
            settings["extra_body"] = {"max_tool_calls": request.max_provider_searches}
        return settings

    def build_search_tool(self, request: ModelRequest) -> WebSearchTool:
        return WebSearchTool(
            # An empty location. If it is omitted, OpenAI assumes the United States.
            user_location={"country": None},  # type: ignore[arg-type]
            allowed_domains=list(request.allow_domains) or None,
            blocked_domains=list(request.block_domains) or None,
        )


def stream_response(
    model: LanguageModel, request: ModelRequest, before_resend: ResendHook
) -> AsyncGenerator[ModelEvent]:
    return _OpenAIAdapter().stream_response(model, request, before_resend)
