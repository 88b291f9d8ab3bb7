"""Converts ModelTurns to pydantic-ai messages."""

import hashlib
import re
from contextlib import suppress

from pydantic_ai import messages as wire

from lense.llm.messages import Json, ModelRequest, ModelTurn, ToolCall, ToolSpec
from lense.llm.model_registry import LanguageModel
from lense.llm.tool_calls import build_tool_call, flatten_tool_calls


def convert_turns(model: LanguageModel, request: ModelRequest) -> list[wire.ModelMessage]:
    turns = request.turns
    if request.max_provider_searches and any(tool.name == "web_search" for tool in build_used_tool_specs(request)):
        turns = flatten_tool_calls(turns)  # the name conflicts with the vendor's search tool
    messages: list[wire.ModelMessage] = []
    for turn in turns:
        if turn.role == "assistant":
            fingerprint = _compute_replay_fingerprint(model, request)
            messages += _load_replayed_responses(turn, fingerprint) or _synthesize_responses(turn)
        elif messages and isinstance(messages[-1], wire.ModelRequest):  # tool results must share one message
            messages[-1].parts = [*messages[-1].parts, *_build_request_parts(turn)]
        else:
            messages.append(wire.ModelRequest(_build_request_parts(turn)))
    return messages


def build_used_tool_specs(request: ModelRequest) -> tuple[ToolSpec, ...]:
    names = dict.fromkeys(_sanitize_identifier(call.name) for turn in request.turns for call in turn.calls)
    return tuple(ToolSpec(name, "No longer available.", {"type": "object", "properties": {}}) for name in names)


def extract_tool_calls(responses: list[wire.ModelResponse]) -> tuple[ToolCall, ...]:
    parts = (part for response in responses for part in response.parts if isinstance(part, wire.ToolCallPart))
    return tuple(build_tool_call(part.tool_name, part.args or {}, part.tool_call_id) for part in parts)


def build_replay_data(model: LanguageModel, request: ModelRequest, responses: list[wire.ModelResponse]) -> Json:
    """Serialize `responses`, including signed reasoning, which the vendor requires back with its tool calls."""
    messages = wire.ModelMessagesTypeAdapter.dump_python(list(responses), mode="json")
    return {"for": _compute_replay_fingerprint(model, request), "messages": messages}


def _compute_replay_fingerprint(model: LanguageModel, request: ModelRequest) -> str:
    """Replay data is valid only for the same model and API key, and while provider-side search stays on or off.

    A provider-side search that is replayed after that tool was withheld would be rejected, or would be executed.
    """
    fields = (model.provider, model.base_url, model.name, model.api_key, bool(request.max_provider_searches))
    return hashlib.sha256(repr(fields).encode()).hexdigest()[:16]


def _load_replayed_responses(turn: ModelTurn, fingerprint: str) -> list[wire.ModelResponse]:
    if turn.replay and turn.replay.get("for") == fingerprint:
        with suppress(ValueError):  # stored by another version of the library
            messages = wire.ModelMessagesTypeAdapter.validate_python(turn.replay["messages"])
            responses = [message for message in messages if isinstance(message, wire.ModelResponse)]
            if extract_tool_calls(responses) == turn.calls and all(call.arguments is not None for call in turn.calls):
                return responses
    return []


def _synthesize_responses(turn: ModelTurn) -> list[wire.ModelResponse]:
    parts: list[wire.ModelResponsePart] = [wire.TextPart(turn.text)] if turn.text.strip() else []
    parts += [
        wire.ToolCallPart(_sanitize_identifier(call.name), call.arguments or {}, _sanitize_identifier(call.id))
        for call in turn.calls
    ]
    return [wire.ModelResponse(parts)] if parts else []


def _build_request_parts(turn: ModelTurn) -> list[wire.ModelRequestPart]:
    images = [wire.BinaryContent(image, media_type="image/png") for image in turn.images]
    if turn.role == "system":
        return [wire.SystemPromptPart(turn.text)]
    if turn.role == "tool":
        call = turn.calls[0]
        return [wire.ToolReturnPart(_sanitize_identifier(call.name), turn.text, _sanitize_identifier(call.id))]
    return [wire.UserPromptPart([turn.text, *images] if images else turn.text)]


def _sanitize_identifier(name: str) -> str:
    """Vendors accept only these characters in ids and names; another model may have used others."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]
