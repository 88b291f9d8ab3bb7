"""Parses a Chat Completions response, in the dialects of the various servers."""

import json
from dataclasses import dataclass

from lense.llm import error_mapping
from lense.llm.characters import CharacterJoiner, join_characters
from lense.llm.errors import ModelError
from lense.llm.messages import Json, ModelEvent, ModelResponse, ReasoningDelta, TextDelta
from lense.llm.model_registry import LanguageModel
from lense.llm.token_counts import parse_usage
from lense.llm.tool_calls import build_tool_call

MAX_STREAM_BYTES = 50_000_000  # each token has about 250 bytes of framing


@dataclass
class _PartialCall:
    index: int | None
    id: str
    name: str = ""
    arguments: str = ""


class ChunkParser:
    def __init__(self, model: LanguageModel, *, had_tools: bool) -> None:
        self.has_ended = False
        self._model, self._had_tools = model, had_tools
        self._buffer, self._byte_count = bytearray(), 0
        self._is_stream = False
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[_PartialCall] = []
        self._text_joiner, self._reasoning_joiner = CharacterJoiner(), CharacterJoiner()
        self._usage: object = None
        self._finish_reason = ""

    def feed_bytes(self, data: bytes) -> list[ModelEvent]:
        self._buffer += data
        self._byte_count += len(data)
        if self._byte_count > MAX_STREAM_BYTES:
            raise ModelError(f"{self._model.name} exceeded the response size limit and was stopped.", "too_long")
        self._is_stream = self._is_stream or self._buffer[:20].lstrip().startswith((b"data:", b"event:", b":", b"id:"))
        if not self._is_stream or b"\n" not in data:
            return []
        *lines, self._buffer = self._buffer.split(b"\n")
        payloads = [line.partition(b":")[2].strip() for line in lines if line.startswith((b"data:", b"error:"))]
        for payload in filter(None, payloads):
            if payload == b"[DONE]":
                self.has_ended = True
                break
            self._parse_chunk(payload)
        return self._flush_events() if payloads else []

    def finish_stream(self) -> list[ModelEvent]:
        """Return the remaining events. The last is a ModelResponse without `text` and `reasoning`."""
        if self._is_stream or not self._byte_count:
            events = [] if self.has_ended else self.feed_bytes(b"\n")
            if not self._finish_reason:
                raise error_mapping.build_incomplete_response_error(self._model)
        else:  # some servers ignore `stream`
            self._parse_chunk(self._buffer)
            if not self._finish_reason:
                raise error_mapping.build_invalid_endpoint_error(self._model)
            events = self._flush_events()
        input_tokens, output_tokens = parse_usage(self._usage, "prompt_tokens", "completion_tokens") or (0, 0)
        calls = (call for call in self._calls if call.name)
        response = ModelResponse(
            calls=tuple(
                build_tool_call(join_characters(call.name), join_characters(call.arguments), call.id) for call in calls
            ),
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            hit_length_limit=self._finish_reason == "length",
        )
        return [*events, response]

    def _flush_events(self) -> list[ModelEvent]:
        """Always includes a TextDelta, which may be empty and then serves as a heartbeat."""
        reasoning = self._reasoning_joiner.feed_text("".join(self._reasoning))
        events: list[ModelEvent] = [ReasoningDelta(reasoning)] if reasoning else []
        events.append(TextDelta(self._text_joiner.feed_text("".join(self._text))))
        self._text, self._reasoning = [], []
        return events

    def _parse_chunk(self, payload: bytearray) -> None:
        payload_text = payload.decode(errors="surrogateescape")  # the next event may complete a character
        try:
            chunk = json.loads(payload_text)
            if chunk.get("error") or ("choices" not in chunk and "message" in chunk):
                raise error_mapping.map_error_response(self._model, 200, payload_text, had_tools=self._had_tools)
            self._usage = chunk.get("usage") or self._usage
            for choice in (chunk.get("choices") or ())[:1]:
                self._parse_delta(choice.get("delta") or choice.get("message") or {})
                self._finish_reason = choice.get("finish_reason") or self._finish_reason
        except ValueError, TypeError, AttributeError, LookupError, RecursionError:
            if self._is_stream:
                raise error_mapping.build_incomplete_response_error(self._model) from None
            raise error_mapping.build_invalid_endpoint_error(self._model) from None
        if self._finish_reason in ("error", "abort"):
            raise error_mapping.build_incomplete_response_error(self._model)

    def _parse_delta(self, delta: Json) -> None:
        if content := delta.get("content") or delta.get("refusal"):
            text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
            self._text.append(text)
        if isinstance(reasoning := delta.get("reasoning_content") or delta.get("reasoning"), str) and reasoning:
            self._reasoning.append(reasoning)
        for fragment in delta.get("tool_calls") or ():
            function = fragment.get("function") or {}
            call_id = join_characters(str(fragment.get("id") or ""))
            call = self._get_or_create_call(fragment.get("index"), call_id, function.get("name"))
            if function.get("name") != call.name:  # servers either split the name or repeat it in each fragment
                call.name += function.get("name") or ""
            arguments = function.get("arguments") or ""
            call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)

    def _get_or_create_call(self, index: int | None, call_id: str, name: str | None) -> _PartialCall:
        """Servers may omit `index` or `call_id`, or use the same value for every call."""
        call = next((call for call in reversed(self._calls) if index in (None, call.index)), None)
        has_new_id = call and call_id and call.id and call_id != call.id and name
        follows_complete_call = call and name and call.name and call.arguments.rstrip().endswith("}")
        if call is None or has_new_id or follows_complete_call:
            self._calls.append(call := _PartialCall(index, call_id))
        return call
