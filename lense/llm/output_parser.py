"""Incrementally splits a model's raw text into answer text, reasoning, and tool calls written as text."""

import re
from collections.abc import Iterator
from functools import lru_cache

from lense.llm.messages import ModelEvent, ModelRequest, ReasoningDelta, TextDelta, TextRetraction, ToolCall, ToolSpec
from lense.llm.tool_calls import build_tool_call, parse_text_tool_calls

_REASONING_START_TAGS = ("<think>", "<thinking>", "<thought>", "[THINK]", "<|channel|>analysis<|message|>")
_REASONING_END_TAGS = ("</think>", "</thinking>", "</thought>", "[/THINK]", "<|end|>")
_CONTROL_TOKENS = ("<|im_end|>", "<|eot_id|>", "<end_of_turn>", "<|start|>assistant", "<|channel|>final<|message|>")
_NON_CALL_TAGS = (*_REASONING_START_TAGS, *_REASONING_END_TAGS, *_CONTROL_TOKENS)
_CALL_TAGS = ("<tool_call>", "<function_call>", "<function=", "[TOOL_CALLS]", "[TOOL_REQUEST]", "<|python_tag|>")
_CODE_FENCES = ("", "```", "```json", "```python", "```tool_code", "```tool_call")
_JSON_CALL_PREFIXES = ('{"name"', '{"tool', '{"function"', '{"type":"function"', '{"arguments"')
_MARKER_START_PATTERN = re.compile(r"[<\[{`]|^[a-z]", re.M)
_LOOKAHEAD_LENGTH = 80


@lru_cache(maxsize=32)
def _build_markers(tool_names: tuple[str, ...]) -> tuple[tuple[str, ...], frozenset[str]]:
    """Return the markers that can start non-answer text, without whitespace, and all their proper prefixes."""
    call_prefixes = [*_JSON_CALL_PREFIXES, *(f"{name}(" for name in tool_names)] if tool_names else []
    untagged_markers = [
        fence + wrapper + prefix
        for fence in _CODE_FENCES
        for wrapper in ("", "[", "print(")
        for prefix in call_prefixes
    ]
    markers = (*_NON_CALL_TAGS, *_CALL_TAGS, *untagged_markers)
    return markers, frozenset(marker[:end] for marker in markers for end in range(1, len(marker)))


class ModelOutputParser:
    def __init__(self, request: ModelRequest) -> None:
        self.text = self.reasoning = ""
        self.calls: list[ToolCall] = []
        # A model that has seen a call may write another even when no tools are offered.
        self._tools: dict[str, ToolSpec | None] = {call.name: None for turn in request.turns for call in turn.calls}
        self._tools.update({tool.name: tool for tool in request.tools})
        self._markers, self._marker_prefixes = _build_markers(tuple(self._tools))
        self._raw_text, self._consumed_offset = "", 0
        self._in_reasoning = self._has_closed_reasoning = self._in_call = False

    def feed_text(self, text: str, *, final: bool = False) -> Iterator[ModelEvent]:
        self._raw_text += text
        offset = self._consumed_offset
        while not self._in_call and (candidate := _MARKER_START_PATTERN.search(self._raw_text, offset)):
            start, offset = candidate.span()
            lookahead = "".join(self._raw_text[start : start + _LOOKAHEAD_LENGTH].split())
            if not final and lookahead in self._marker_prefixes and start + _LOOKAHEAD_LENGTH > len(self._raw_text):
                yield from self._emit_text(start)
                return
            if lookahead[:2] in self._marker_prefixes and lookahead.startswith(self._markers):
                yield from self._emit_text(start)
                yield from self._handle_marker(start, lookahead)
                offset = max(offset, self._consumed_offset)
        if not self._in_call:
            yield from self._emit_text(len(self._raw_text))

    def finish_stream(self) -> Iterator[ModelEvent]:
        yield from self.feed_text("", final=True)
        while self._in_call:
            buffered_text = self._raw_text[self._consumed_offset :]
            if not self._has_closed_reasoning and any(tag in buffered_text for tag in _REASONING_END_TAGS[:-1]):
                self.calls = []  # the call is inside reasoning that had no start tag
            elif buffered_text.startswith(_CALL_TAGS):
                tool_name = next((name for name in self._tools if name in buffered_text), "unknown")
                self.calls = parse_text_tool_calls(buffered_text, self._tools) or [build_tool_call(tool_name, None)]
            else:
                calls = [call for call in parse_text_tool_calls(buffered_text, self._tools) if call.name in self._tools]
                self.calls = calls or self._parse_malformed_call(buffered_text)
            if self.calls:
                return  # any text after a call is a hallucinated result
            self._in_call = False
            self._markers = (*_NON_CALL_TAGS, *_CALL_TAGS)
            yield from self._emit_text(self._consumed_offset + 1)
            yield from self.feed_text("", final=True)

    def _parse_malformed_call(self, buffered_text: str) -> list[ToolCall]:
        match = re.search(r'"(?:name|tool)":\s*"(\w+)"', buffered_text[:_LOOKAHEAD_LENGTH])
        return [build_tool_call(match[1], None)] if match and match[1] in self._tools else []

    def _handle_marker(self, start: int, lookahead: str) -> Iterator[ModelEvent]:
        tag = next((tag for tag in _NON_CALL_TAGS if self._raw_text.startswith(tag, start)), "")
        if not self._in_reasoning and self._is_inside_code():
            return
        if not tag:
            self._in_call = not self._in_reasoning and not lookahead.startswith(_NON_CALL_TAGS)
            return
        self._consumed_offset = start + len(tag)
        if tag in _REASONING_START_TAGS:
            self._in_reasoning = True
        elif tag in _REASONING_END_TAGS and (self._in_reasoning or tag != "<|end|>"):  # <|end|> also ends a turn
            if not (self._in_reasoning or self._has_closed_reasoning) and self.text:
                self.reasoning, self.text = self.reasoning + self.text, ""
                yield TextRetraction()
                yield ReasoningDelta(self.reasoning)
            self._in_reasoning, self._has_closed_reasoning = False, True

    def _is_inside_code(self) -> bool:
        line = self.text[self.text.rfind("\n") + 1 :]
        return bool(self.text.count("```") % 2 or line.replace("```", "").count("`") % 2)

    def _emit_text(self, end: int) -> Iterator[ModelEvent]:
        fragment, self._consumed_offset = self._raw_text[self._consumed_offset : end], end
        if self._in_reasoning and fragment:
            self.reasoning += fragment
            yield ReasoningDelta(fragment)
        elif fragment := fragment if self.text else fragment.lstrip():
            self.text += fragment
            yield TextDelta(fragment)
