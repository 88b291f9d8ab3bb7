"""Converts Chat Completions messages to a question, and an answer to a completion."""

import json
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from assistant.answers import service
from assistant.answers.context import MAX_HISTORY_MESSAGE_COUNT
from assistant.answers.loop import TRUNCATION_NOTICE
from assistant.answers.noninteractive import (
    HistoryMessage,
    format_answer_text,
    format_incomplete_notices,
    require_successful_answer,
)
from assistant.api.openai_schemas import (
    Annotation,
    ChatMessage,
    Completion,
    CompletionChoice,
    CompletionMessage,
    CompletionUsage,
    OpenAIErrorResponse,
    UrlCitation,
)
from assistant.citations.export import format_source_list
from assistant.citations.links import build_source_href
from assistant.citations.markdown_sanitizer import escape_markdown
from assistant.citations.markdown_stream import SanitizedMarkdownStream
from assistant.citations.render import FAILED_VERDICTS, format_verdict
from assistant.conversations.citation_markers import escape_citation_markers, find_citation_markers
from assistant.conversations.models import Message
from assistant.conversations.selectors import MessageDetail
from lense.core.caller import Caller
from lense.core.errors import InvalidInputError, LenseError
from lense.web.rest import SSE_KEEP_ALIVE

SYSTEM_ROLES = ("system", "developer")


def _extract_message_text(message: ChatMessage) -> str:
    if not isinstance(message.content, list):
        return (message.content or "").strip()
    if any(part.type not in ("text", "refusal") for part in message.content):
        raise InvalidInputError("Lense takes only text here. Add files and images to your documents instead.")
    return "\n\n".join(part.text for part in message.content).strip()


def _build_history_message(message: ChatMessage) -> HistoryMessage:
    if message.role == "assistant":  # its citation numbers belong to another conversation's sources
        return HistoryMessage(Message.Role.ASSISTANT, escape_citation_markers(_extract_message_text(message)))
    return HistoryMessage(Message.Role.USER, _extract_message_text(message))


def split_question_and_history(messages: Sequence[ChatMessage]) -> tuple[str, list[HistoryMessage]]:
    """The client's system text becomes the first history message, so it cannot replace Lense's instructions."""
    turns = [message for message in messages if message.role not in SYSTEM_ROLES]
    if not turns or turns[-1].role != "user":
        raise InvalidInputError("The last message must be the user's.")
    history = [message for message in map(_build_history_message, turns[:-1]) if message.text]
    history = history[-(MAX_HISTORY_MESSAGE_COUNT - 2) :]
    system_texts = (_extract_message_text(message) for message in messages if message.role in SYSTEM_ROLES)
    if system_text := "\n\n".join(system_texts).strip():
        history.insert(0, HistoryMessage(Message.Role.USER, f"Instructions for this conversation:\n\n{system_text}"))
    return _extract_message_text(turns[-1]), history


def _get_finish_reason(detail: MessageDetail) -> Literal["stop", "length"]:
    return "length" if TRUNCATION_NOTICE in detail.message.notice else "stop"


def _build_usage(detail: MessageDetail) -> CompletionUsage:
    input_tokens, output_tokens = detail.message.input_tokens, detail.message.output_tokens
    return CompletionUsage(
        prompt_tokens=input_tokens, completion_tokens=output_tokens, total_tokens=input_tokens + output_tokens
    )


def _format_citation_warnings(detail: MessageDetail) -> str:
    """List the warnings that a non-streamed answer shows inline. Streamed text is sent before it is verified."""
    message = detail.message
    verdicts_by_sentence = {
        escape_citation_markers(message.text[claim["start"] : claim["end"]]): format_verdict(claim)
        for claim in message.claims
        if claim["verdict"] in FAILED_VERDICTS
    }
    lines = [
        f"- “{escape_markdown(sentence)}” ({escape_markdown(verdict)})"
        for sentence, verdict in verdicts_by_sentence.items()
    ]
    lines += [f"- There is no source {number}." for number in message.cited if number not in detail.sources]
    return "\n".join(["Lense checked the citations:", *lines]) if lines else ""


@dataclass(frozen=True)
class CompletionResponder:
    caller: Caller
    answer: Message
    model: str  # the name in the client's request
    origin: str

    @property
    def _common_fields(self) -> dict[str, Any]:
        return {
            "id": f"chatcmpl-{self.answer.id}",
            "created": int(self.answer.created.timestamp()),
            "model": self.model,
        }

    async def build_completion(self) -> Completion:
        detail = require_successful_answer(await service.wait_for_answer(self.caller, self.answer))
        text = format_answer_text(detail, self.caller, origin=self.origin)
        message = CompletionMessage(content=text, annotations=self._build_annotations(detail, text))
        choice = CompletionChoice(message=message, finish_reason=_get_finish_reason(detail))
        return Completion(**self._common_fields, choices=[choice], usage=_build_usage(detail))

    async def stream_events(self, *, include_usage: bool) -> AsyncIterator[str]:
        stream = SanitizedMarkdownStream()
        yield self._format_chunk(role="assistant", content="")
        try:
            async for update in service.stream_updates(self.caller, self.answer):
                if update.type == "quiet":
                    yield SSE_KEEP_ALIVE
                elif text := stream.restart_draft() if update.type == "restart" else stream.append_text(update.text):
                    yield self._format_chunk(content=text)
            detail = require_successful_answer(await service.get_message_detail(self.caller, self.answer))
        except LenseError as error:
            error_response = OpenAIErrorResponse.build_from_status(error.status, error.outcome, str(error))
            yield f"data: {error_response.model_dump_json()}\n\n"
            return
        yield self._format_chunk(content=self._build_remaining_text(stream, detail))
        if annotations := self._build_annotations(detail, stream.sent_text, stream.draft_offset):
            yield self._format_chunk(annotations=[annotation.model_dump() for annotation in annotations])
        yield self._format_chunk(_get_finish_reason(detail))
        if include_usage:  # only on request, since many clients expect a choice in every chunk
            yield self._format_event(choices=[], usage=_build_usage(detail).model_dump())
        yield "data: [DONE]\n\n"

    def _build_remaining_text(self, stream: SanitizedMarkdownStream, detail: MessageDetail) -> str:
        if not stream.has_sent_draft:
            return stream.finish_draft(format_answer_text(detail, self.caller, origin=self.origin))
        text = detail.message.text
        unsent_text = stream.append_text(text[len(stream.draft) :]) if text.startswith(stream.draft) else ""
        notes = [
            _format_citation_warnings(detail),
            escape_markdown(detail.message.notice),
            format_source_list(detail, origin=self.origin),
            format_incomplete_notices(detail, self.caller),
        ]
        return unsent_text + stream.finish_draft("\n\n".join(filter(None, notes)))

    def _format_chunk(self, finish_reason: str | None = None, **delta: Any) -> str:
        return self._format_event(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    def _format_event(self, **fields: Any) -> str:
        return f"data: {json.dumps({**self._common_fields, 'object': 'chat.completion.chunk', **fields})}\n\n"

    def _build_annotations(self, detail: MessageDetail, text: str, start: int = 0) -> list[Annotation]:
        """Annotate each citation marker from `start` on. A cited source with none is annotated in the source list."""
        cited_sources = {source.n: source for source in detail.cited_sources if build_source_href(source)}
        source_list_offset = text.rfind(format_source_list(detail, origin=self.origin))
        annotations, annotated_numbers = [], set()
        for marker in find_citation_markers(text):
            number = marker.source_numbers[0]
            is_duplicate = marker.start >= source_list_offset and number in annotated_numbers
            if marker.start >= start and number in cited_sources and not is_duplicate:
                annotated_numbers.add(number)
                source = cited_sources[number]
                href = build_source_href(source)
                url = self.origin + href if href.startswith("/") else href
                citation = UrlCitation(url=url, title=source.title, start_index=marker.start, end_index=marker.end)
                annotations.append(Annotation(url_citation=citation))
        return annotations
