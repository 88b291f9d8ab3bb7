"""Queries an OpenAI-compatible server for its models and their context window sizes."""

import asyncio
import json
from typing import Any

import httpx

from lense.core.http_clients import acquire_async_service_client
from lense.llm import error_mapping
from lense.llm.errors import ModelError
from lense.llm.messages import Json
from lense.llm.model_registry import LanguageModel

MODEL_LIST_TIMEOUT_SECONDS = 15
CONTEXT_WINDOW_TIMEOUT_SECONDS = 2  # short, because it delays an answer
MAX_RESPONSE_BYTES = 10_000_000
OLLAMA_DEFAULT_CONTEXT_WINDOW = 4096


def build_auth_headers(model: LanguageModel) -> dict[str, str]:
    return {"Authorization": f"Bearer {model.api_key}"} if model.api_key else {}


async def read_body(response: httpx.Response, max_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > max_bytes:
            break
    return bytes(body)


async def fetch_model_list(
    model: LanguageModel,
    url: str,
    field: str,
    headers: dict[str, str],
    timeout_seconds: float = MODEL_LIST_TIMEOUT_SECONDS,
) -> list[Json]:
    entries = (await _fetch_json(model, url, headers, timeout_seconds)).get(field)
    if not isinstance(entries, list):
        raise error_mapping.build_invalid_endpoint_error(model)
    return [entry for entry in entries if isinstance(entry, dict)]


async def _fetch_json(model: LanguageModel, url: str, headers: dict[str, str], timeout_seconds: float) -> Json:
    try:
        async with (
            asyncio.timeout(timeout_seconds),
            acquire_async_service_client() as client,
            client.stream("GET", url, headers=headers, timeout=None) as response,
        ):
            body = await read_body(response, MAX_RESPONSE_BYTES)
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
        raise error_mapping.map_connection_error(model, error) from None
    if response.status_code != 200:
        raise error_mapping.map_error_response(model, response.status_code, body.decode(errors="replace"))
    try:
        return dict(json.loads(body))
    except ValueError, TypeError:
        raise error_mapping.build_invalid_endpoint_error(model) from None


async def query_context_window(model: LanguageModel) -> int | None:
    """vLLM and hosted services report it in the model list. Other servers each have an endpoint outside /v1."""
    url, headers = f"{model.base_url}/models", build_auth_headers(model)
    entries = await fetch_model_list(model, url, "data", headers, CONTEXT_WINDOW_TIMEOUT_SECONDS)
    entry = next((entry for entry in entries if entry.get("id") == model.name), {})
    if tokens := _find_valid_window_size(map(entry.get, ("max_model_len", "context_length", "context_window"))):
        return tokens
    if not model.base_url.endswith("/v1"):
        return None
    window_sizes = await asyncio.gather(*(_query_window_endpoint(model, path) for path in _CONTEXT_WINDOW_PARSERS))
    return _find_valid_window_size(window_sizes)


async def _query_window_endpoint(model: LanguageModel, path: str) -> object:
    url = model.base_url.removesuffix("/v1") + path
    try:
        payload = await _fetch_json(model, url, build_auth_headers(model), CONTEXT_WINDOW_TIMEOUT_SECONDS)
        return _CONTEXT_WINDOW_PARSERS[path](payload, model.name)
    except ModelError, LookupError, TypeError, AttributeError:
        return None


def _parse_llama_cpp_context_window(payload: Json, model_name: str) -> object:
    return payload["default_generation_settings"]["n_ctx"]


def _parse_ollama_context_window(payload: Json, model_name: str) -> object:
    """Only loaded models are listed. Ollama silently truncates the prompt, so otherwise assume its minimum."""
    names = (model_name, f"{model_name}:latest")
    window_sizes = (entry.get("context_length") for entry in payload["models"] if entry["name"] in names)
    return _find_valid_window_size(window_sizes) or OLLAMA_DEFAULT_CONTEXT_WINDOW


def _parse_lm_studio_context_window(payload: Json, model_name: str) -> object:
    entries = (entry for entry in payload["data"] if entry["id"] == model_name)
    return _find_valid_window_size(entry.get("loaded_context_length") for entry in entries)


_CONTEXT_WINDOW_PARSERS = {
    "/props": _parse_llama_cpp_context_window,
    "/api/ps": _parse_ollama_context_window,
    "/api/v0/models": _parse_lm_studio_context_window,
}


def _find_valid_window_size(values: Any) -> int | None:
    return next((value for value in values if isinstance(value, int) and value >= 256), None)
