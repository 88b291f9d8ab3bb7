"""Google's Gemini API."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Any

import httpx2
from pydantic_ai import models
from pydantic_ai.models.google import GeminiStreamedResponse, GoogleModel
from pydantic_ai.providers.google import GoogleProvider

from lense.llm import discovery
from lense.llm.messages import ModelEvent, ModelRequest, ModelResponse, ProviderSideSearch, ResendHook
from lense.llm.model_registry import LanguageModel
from lense.llm.vendors.base import VendorAdapter


class _GeminiAdapter(VendorAdapter):
    def create_client(self, model: LanguageModel, api_key: str, http_client: httpx2.AsyncClient) -> GoogleModel:
        provider = GoogleProvider(api_key=api_key, base_url=model.base_url, http_client=http_client)
        return GoogleModel(model.name, provider=provider)

    def can_require_tool_call(self, client: models.Model[Any], request: ModelRequest) -> bool:
        return not request.max_provider_searches  # only function calls would satisfy it, not provider-side search

    def finalize_response(self, response: ModelResponse, stream: models.StreamedResponse) -> ModelResponse:
        """Add the Search Suggestions, which Google's terms require and pydantic-ai does not expose."""
        grounding = stream._grounding_metadata if isinstance(stream, GeminiStreamedResponse) else None
        entry_point = grounding.search_entry_point if grounding else None
        queries = [search.query for search in response.searches]
        queries += (grounding and grounding.web_search_queries) or ()
        return replace(
            response,
            suggestions_html=(entry_point and entry_point.rendered_content) or "",
            # Each distinct query is billed once.
            searches=tuple(ProviderSideSearch(query) for query in dict.fromkeys(queries) if query),
            # The URL is Google's redirect, and the title is the site's name.
            citations=tuple(replace(citation, site=citation.title) for citation in response.citations),
        )


def stream_response(
    model: LanguageModel, request: ModelRequest, before_resend: ResendHook
) -> AsyncGenerator[ModelEvent]:
    return _GeminiAdapter().stream_response(model, request, before_resend)


async def list_models(model: LanguageModel) -> list[str]:
    url = f"{model.base_url}/v1beta/models?pageSize=1000"
    return [
        str(entry.get("name", "")).removeprefix("models/")
        for entry in await discovery.fetch_model_list(model, url, "models", {"x-goog-api-key": model.api_key})
        if "generateContent" in entry.get("supportedGenerationMethods", ())
    ]
