"""Converts pydantic-ai events and responses to Lense's types, including provider-side searches and citations."""

import re
from collections.abc import Iterator

from pydantic_ai import messages as wire

from lense.llm import error_mapping
from lense.llm.errors import ModelError
from lense.llm.messages import (
    ModelRequest,
    ModelResponse,
    ProviderSideCitation,
    ProviderSideSearch,
    ReasoningDelta,
    TextDelta,
)
from lense.llm.model_registry import LanguageModel
from lense.llm.vendors import message_conversion

_PARENTHESIZED_LINK_PATTERN = re.compile(r"\(\[[^\]]*\]\(\S+\)\)")
_TRACKING_PARAMETER_PATTERN = re.compile(r"[?&]utm_source=openai(?=#|$)")
_SEARCH_ERROR_MESSAGES = {
    "too_many_requests": "The provider's search rate limit was exceeded.",
    "max_uses_exceeded": "This answer has used all its searches.",
    "query_too_long": "The query was too long.",
}


class StreamEventConverter:
    """Text arrives in parts. Parts with a search or reasoning between them become separate paragraphs."""

    def __init__(self) -> None:
        self._has_text = self._follows_non_text_part = False

    def compute_separator(self, part: wire.ModelResponsePart) -> str:
        is_text = isinstance(part, wire.TextPart)
        separator = "\n\n" if is_text and self._has_text and self._follows_non_text_part else ""
        self._has_text, self._follows_non_text_part = self._has_text or is_text, not is_text
        return separator

    def convert_event(self, event: wire.ModelResponseStreamEvent) -> TextDelta | ReasoningDelta:
        if isinstance(event, wire.PartStartEvent):
            separator = self.compute_separator(event.part)
            if isinstance(event.part, wire.TextPart):
                return TextDelta(separator + event.part.content)
            if isinstance(event.part, wire.ThinkingPart):
                return ReasoningDelta(event.part.content)
        elif isinstance(event, wire.PartDeltaEvent):
            if isinstance(event.delta, wire.TextPartDelta):
                return TextDelta(event.delta.content_delta)
            if isinstance(event.delta, wire.ThinkingPartDelta):
                return ReasoningDelta(event.delta.content_delta or "")
        return TextDelta("")


def build_model_response(
    model: LanguageModel, request: ModelRequest, responses: list[wire.ModelResponse]
) -> ModelResponse:
    last_response = responses[-1]
    if last_response.finish_reason == "content_filter":
        raise ModelError(f"{model.name} declined to answer this. Try other words, or another model.", "declined")
    if last_response.state != "complete" or last_response.finish_reason in (None, "error"):
        raise error_mapping.build_incomplete_response_error(model)
    text, citations = _extract_text_and_citations(responses)
    calls = message_conversion.extract_tool_calls(responses)
    return ModelResponse(
        text=text,
        calls=calls,
        input_tokens=sum(response.usage.input_tokens for response in responses),
        output_tokens=sum(response.usage.output_tokens for response in responses),
        hit_length_limit=last_response.finish_reason == "length",
        replay=message_conversion.build_replay_data(model, request, responses) if calls else None,
        searches=tuple(extract_searches(responses)),
        citations=tuple(citations),
    )


def extract_searches(responses: list[wire.ModelResponse]) -> list[ProviderSideSearch]:
    """Return the executed searches. A call without a result is only planned, and opening a page is not a search."""
    parts = [part for response in responses for part in response.parts]
    results = {part.tool_call_id: part.content for part in parts if isinstance(part, wire.NativeToolReturnPart)}
    searches = []
    for part in parts:
        if isinstance(part, wire.NativeToolCallPart) and part.tool_call_id in results:
            arguments, error_message = part.args_as_dict(), _get_search_error_message(results[part.tool_call_id])
            queries = [str(query) for query in arguments.get("queries") or [arguments.get("query") or ""]]
            if "type" not in arguments:
                searches += [ProviderSideSearch(query, error_message) for query in queries]
            elif arguments["type"] == "search":  # OpenAI bills the action, however many queries it has
                searches.append(ProviderSideSearch("; ".join(queries), error_message))
    return searches


def _get_search_error_message(result: object) -> str:
    if isinstance(result, dict) and (result.get("error_code") or result.get("status") in ("failed", "incomplete")):
        return _SEARCH_ERROR_MESSAGES.get(str(result.get("error_code")), "The provider's search failed.")
    return ""


def _extract_text_and_citations(responses: list[wire.ModelResponse]) -> tuple[str, list[ProviderSideCitation]]:
    text, citations, converter = "", list[ProviderSideCitation](), StreamEventConverter()
    for part in (part for response in responses for part in response.parts):
        text += converter.compute_separator(part)
        if not isinstance(part, wire.TextPart):
            continue
        copied_offset = 0
        for start, end, citation in sorted(_iter_citation_spans(part), key=lambda span: span[1]):
            if _PARENTHESIZED_LINK_PATTERN.fullmatch(part.content, start, end):  # OpenAI's citation marker
                text += part.content[copied_offset:start].rstrip(" ")
            else:
                text += part.content[copied_offset:end]
            copied_offset = end
            for source in citation.sources:
                if isinstance(source, wire.WebCitationSource):
                    url, excerpt = _TRACKING_PARAMETER_PATTERN.sub("", source.url), " … ".join(source.excerpts)
                    citations.append(ProviderSideCitation(url, source.title or "", excerpt, len(text)))
        text += part.content[copied_offset:]
    return text, citations


def _iter_citation_spans(part: wire.TextPart) -> Iterator[tuple[int, int, wire.Citation]]:
    for citation in part.citations or ():
        anchor = citation.anchor
        yield (anchor.start, anchor.end, citation) if anchor else (0, len(part.content.rstrip()), citation)
