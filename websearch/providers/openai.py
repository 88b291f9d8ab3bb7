"""OpenAI's web search, used as a plain provider: the request holds the query and nothing of the conversation."""

import re
from collections.abc import Iterator
from typing import Any

from lense.config.field_types import SecretType, TextType
from lense.config.registry import Config, Setting
from lense.llm import context_window, model_registry
from lense.llm.token_counts import parse_usage
from websearch.errors import SearchFailedError
from websearch.providers import http
from websearch.providers.base import (
    ModelSearchHits,
    ProviderHit,
    SearchProvider,
    SearchQuery,
    SearchTokenUsage,
    get_required_setting,
    omit_empty_fields,
)

API_URL = "https://api.openai.com/v1"
_FALLBACK_HELP_TEXT = "Leave it empty to use that of the OpenAI model you have connected."
KEY = Setting("web.openai_key", SecretType(), "", "OpenAI API key", _FALLBACK_HELP_TEXT)
MODEL = Setting("web.openai_model", TextType(), "", "OpenAI model for searching", _FALLBACK_HELP_TEXT)

_INSTRUCTIONS = "Search the web for the user's query. Give one cited sentence from each of up to eight good pages."
_TRACKING_PARAMETER = re.compile(r"[?&]utm_source=openai(?=#|$)")


def _find_configured_model(config: Config) -> model_registry.LanguageModel | None:
    models = model_registry.get_configured_models(config)
    return next((model for model in models if model.provider == "openai" and model.is_vendor_endpoint), None)


def _get_model_name(config: Config) -> str:
    return config[MODEL] or (configured_model.name if (configured_model := _find_configured_model(config)) else "")


def search_openai(query: SearchQuery, config: Config) -> ModelSearchHits:
    configured_model = _find_configured_model(config)
    key = (
        configured_model.api_key
        if configured_model and configured_model.api_key and not config[KEY]
        else get_required_setting(config, KEY)
    )
    tool = omit_empty_fields(
        type="web_search",
        user_location=omit_empty_fields(type="approximate", country=query.region),  # the default is the United States
        filters={"allowed_domains": query.sites[:100]} if query.sites else None,
    )
    body = {
        "model": _get_model_name(config) or get_required_setting(config, MODEL),
        "instructions": _INSTRUCTIONS + (f" Prefer the past {query.time_range}." if query.time_range else ""),
        "input": query.text,
        "tools": [tool],
        "tool_choice": "required",
        "max_tool_calls": 1,
        "store": False,
    }
    response = http.send_request(
        PROVIDER, "POST", f"{API_URL}/responses", json=body, headers={"Authorization": f"Bearer {key}"}
    )
    if response.status in (400, 404):
        fix = "An admin can name one that has web search in web.openai_model."
        raise SearchFailedError(f"OpenAI would not search with this model. {fix}", "misconfigured")
    data = response.parse_json(KEY)
    parts = [part for item in data["output"] if item["type"] == "message" for part in item["content"]]
    hits = [hit for part in parts for hit in _extract_citation_hits(part)]
    has_searched = any(item["type"] == "web_search_call" and item["status"] == "completed" for item in data["output"])
    if not has_searched or not (hits or data["status"] == "completed"):
        raise SearchFailedError("OpenAI's search did not finish. Try again later.")
    usage = parse_usage(data.get("usage"), "input_tokens", "output_tokens")
    return ModelSearchHits(hits, SearchTokenUsage(*usage) if usage else _estimate_usage(body, parts))


def _estimate_usage(body: dict[str, Any], parts: list[dict[str, Any]]) -> SearchTokenUsage:
    output_text = "".join(part.get("text", "") for part in parts)
    return SearchTokenUsage(
        context_window.estimate_tokens(body["instructions"] + body["input"]),
        context_window.estimate_tokens(output_text),
    )


def _extract_citation_hits(part: dict[str, Any]) -> Iterator[ProviderHit]:
    """The text before each citation is the model's, not the page's, so the snippet is labelled as a summary."""
    start = 0
    for annotation in part.get("annotations") or ():
        if annotation["type"] == "url_citation":
            summary = part["text"][start : annotation["start_index"]].strip().rpartition("\n")[2].strip("-*.,;( ")
            url = _TRACKING_PARAMETER.sub("", annotation["url"])
            yield ProviderHit(annotation.get("title"), url, summary and f"OpenAI's summary: {summary}")
            start = annotation["end_index"]


PROVIDER = SearchProvider(
    "openai",
    "OpenAI",
    search_openai,
    (KEY, MODEL),
    price=10,
    timeout=40,
    admin_notice="Each search is a model call: it takes several seconds, and OpenAI bills its tokens on top.",
    get_model_name=_get_model_name,
)
