"""The Chat Completions protocol, implemented directly on httpx because nearly every answer uses it."""

import asyncio
import base64
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

import httpx

from lense.core.http_clients import acquire_async_service_client
from lense.llm import capability_cache, discovery, error_mapping
from lense.llm.batching import BATCH_INTERVAL_SECONDS, iter_batches
from lense.llm.chunks import ChunkParser
from lense.llm.messages import FinishedRequest, Json, ModelEvent, ModelRequest, ModelTurn, ResendHook
from lense.llm.model_registry import LanguageModel

TIMEOUT = httpx.Timeout(None, connect=10)  # client.stream_response() applies the read timeouts
MAX_ERROR_BODY_BYTES = 16_000
REJECTED_FIELD_TTL_SECONDS = 3600
_OPTIONAL_FIELDS = {  # field name -> pattern of an error message that rejects it
    "max_tokens": r"[Uu]se .max_completion_tokens",
    "stream_options": "stream_options",
    "tool_choice": "tool_choice",
}
_TEXT_DELTA_PATTERN = re.compile(rb'(?:content|reasoning)": ?"[^"]')
_STREAM_END_PATTERN = re.compile(rb'finish_reason": ?"\w|\[DONE\]')


async def list_models(model: LanguageModel) -> list[str]:
    url = f"{model.base_url}/models"
    entries = await discovery.fetch_model_list(model, url, "data", discovery.build_auth_headers(model))
    return [str(entry.get("id", "")) for entry in entries]


async def stream_response(
    model: LanguageModel, request: ModelRequest, before_resend: ResendHook
) -> AsyncGenerator[ModelEvent]:
    parser = ChunkParser(model, had_tools=bool(request.tools))
    try:
        async with (
            acquire_async_service_client() as client,
            aclosing(await _send_request(client, model, request, before_resend)) as response,
            aclosing(iter_batches(_iter_coalesced_bytes(response))) as batches,
        ):
            async for chunks in batches:
                for event in parser.feed_bytes(b"".join(chunks)):
                    yield event
                if parser.has_ended:
                    await _drain_stream(batches)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        if not parser.has_ended:
            raise error_mapping.map_connection_error(model, error) from None
    for event in parser.finish_stream():
        yield event


async def _drain_stream(batches: AsyncGenerator[list[bytes]]) -> None:
    """Read to the end so that the connection can be reused, with a timeout because a server may leave it open."""
    try:
        async with asyncio.timeout(0.1):
            async for _ in batches:
                pass
    except TimeoutError:
        return


async def _send_request(
    client: httpx.AsyncClient, model: LanguageModel, request: ModelRequest, before_resend: ResendHook
) -> httpx.Response:
    body, url = _build_request_body(model, request), f"{model.base_url}/chat/completions"
    headers = {**discovery.build_auth_headers(model), "Content-Type": "application/json"}
    for field in _OPTIONAL_FIELDS:
        if field in body and capability_cache.get_cached_capability("rejects", field, model.base_url, model.name):
            _omit_field(body, field)
    rejected_fields: list[str] = []
    has_reconnected = False
    while True:
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        http_request = client.build_request("POST", url, content=content, headers=headers, timeout=TIMEOUT)
        try:
            response = await client.send(http_request, stream=True)
        except httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError:  # usually a stale keep-alive connection
            if has_reconnected:
                raise
            has_reconnected = True
            await before_resend(FinishedRequest("cut_off"))
            continue
        if response.status_code == 200:
            break
        async with aclosing(response):
            error_text = (await discovery.read_body(response, MAX_ERROR_BODY_BYTES)).decode(errors="replace")
        if response.status_code not in (400, 404, 422) or not (field := _find_rejected_field(body, error_text)):
            had_tools = bool(request.tools)
            raise error_mapping.map_error_response(model, response.status_code, error_text, had_tools=had_tools)
        _omit_field(body, field)
        rejected_fields.append(field)
        await before_resend(FinishedRequest("rejected"))
    for field in rejected_fields:  # only after a success: an unrelated error may quote the request body
        capability_cache.cache_capability(
            True, "rejects", field, model.base_url, model.name, ttl_seconds=REJECTED_FIELD_TTL_SECONDS
        )
    return response


def _find_rejected_field(body: Json, error_text: str) -> str:
    """Return the optional field of `body` that `error_text` rejects, or an empty string."""
    return next(
        (field for field, pattern in _OPTIONAL_FIELDS.items() if field in body and re.search(pattern, error_text)), ""
    )


def _omit_field(body: Json, field: str) -> None:
    value = body.pop(field)
    if field == "max_tokens":
        body["max_completion_tokens"] = value


async def _iter_coalesced_bytes(response: httpx.Response) -> AsyncIterator[bytes]:
    """Yield the body, delaying each socket read while text is streaming, so that one read returns many tokens."""
    connection = response.extensions["network_stream"]
    read, last_chunk = connection.read, b""

    async def read_after_delay(max_bytes: int, timeout: float | None = None) -> bytes:  # noqa: ASYNC109
        if _TEXT_DELTA_PATTERN.search(last_chunk) and not _STREAM_END_PATTERN.search(last_chunk):
            await asyncio.sleep(BATCH_INTERVAL_SECONDS)
        return bytes(await read(max_bytes, timeout))

    connection.read = read_after_delay
    try:
        async for last_chunk in response.aiter_bytes():
            yield last_chunk
    finally:
        del connection.read


def _build_request_body(model: LanguageModel, request: ModelRequest) -> Json:
    body: Json = {
        "model": model.name,
        "messages": [_serialize_turn(turn) for turn in request.turns],
        "max_tokens": request.max_tokens,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if request.tools:
        body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
        if request.requires_tool_call:
            body["tool_choice"] = "required"
    return body


def _serialize_turn(turn: ModelTurn) -> Json:
    message: Json = {"role": turn.role, "content": turn.text}
    if turn.role == "tool":
        message["tool_call_id"] = turn.calls[0].id
    elif turn.calls:
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments or {}, ensure_ascii=False)},
            }
            for call in turn.calls
        ]
    elif turn.images:
        urls = (f"data:image/png;base64,{base64.b64encode(image).decode()}" for image in turn.images)
        image_parts = ({"type": "image_url", "image_url": {"url": url}} for url in urls)
        message["content"] = [{"type": "text", "text": turn.text}, *image_parts]
    return message
