"""Anthropic's Messages API."""

from collections.abc import AsyncGenerator

import httpx2
from anthropic import AsyncAnthropic
from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.providers.anthropic import AnthropicProvider

from lense.llm import discovery
from lense.llm.messages import ModelEvent, ModelRequest, ResendHook
from lense.llm.model_registry import LanguageModel
from lense.llm.vendors.base import VendorAdapter


class _AnthropicAdapter(VendorAdapter):
    def create_client(self, model: LanguageModel, api_key: str, http_client: httpx2.AsyncClient) -> AnthropicModel:
        client = AsyncAnthropic(api_key=api_key, base_url=model.base_url, http_client=http_client, max_retries=0)
        client.beta.messages  # noqa: B018 (triggers the lazy import on this thread)
        return AnthropicModel(model.name, provider=AnthropicProvider(anthropic_client=client))

    def build_settings(self, request: ModelRequest) -> AnthropicModelSettings:
        if not request.max_provider_searches:
            return {}
        # Searches run from its code sandbox come back without citations.
        return AnthropicModelSettings(citations=True, anthropic_web_tools_allowed_callers=["direct"])

    def build_search_tool(self, request: ModelRequest) -> WebSearchTool:
        return WebSearchTool(
            max_uses=request.max_provider_searches,
            allowed_domains=list(request.allow_domains) or None,
            blocked_domains=None if request.allow_domains else list(request.block_domains) or None,  # never both
        )


def stream_response(
    model: LanguageModel, request: ModelRequest, before_resend: ResendHook
) -> AsyncGenerator[ModelEvent]:
    return _AnthropicAdapter().stream_response(model, request, before_resend)


async def list_models(model: LanguageModel) -> list[str]:
    headers = {"x-api-key": model.api_key, "anthropic-version": "2023-06-01"}
    entries = await discovery.fetch_model_list(model, f"{model.base_url}/v1/models?limit=1000", "data", headers)
    return [str(entry.get("id", "")) for entry in entries]
