"""Fake OpenAI, Anthropic and Gemini servers on loopback, with their wire formats and documented request validation.

Each takes the scripted model's replies, and also `Searched`, for provider-side search.
"""

import base64
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

import pytest

from tests.fakes.model import Call, Fail, Raw, Say, ScriptedModel, split_chunks
from tests.fakes.server import FakeResponse

KEY = "vendor-key-canary"
SIGNATURES = {"openai": "sealed-by-openai", "anthropic": "signed-by-anthropic", "gemini": "c2lnbmVkLWJ5LWdvb2dsZQ"}
SUGGESTIONS = '<style>.chip{color:blue}</style><a class="chip" href="https://www.google.com/search?q=tides">tides</a>'


@dataclass(frozen=True)
class Searched:
    """The vendor searches for `query`, then writes `claim`, cited to the page, and `rest`."""

    query: str
    claim: str = ""
    rest: str = ""
    url: str = "https://example.org/tides"
    title: str = "Tide tables"
    fails: bool = False
    calls: Sequence[Call] = ()  # of Lense's tools, after the search


def require_known_fields(*providers):
    """Parametrize a test with only these `providers`."""
    return pytest.mark.parametrize("vendor_server", providers, indirect=True)


class InvalidRequestError(Exception):
    pass


def require_condition(condition, message):
    if not condition:
        raise InvalidRequestError(message)


class FakeVendor(ScriptedModel):
    provider = path = listing_path = ""
    listing: dict

    def __init__(self, **options):
        super().__init__(**options)
        self.base_url = self.url + ("/v1" if self.provider == "openai" else "")
        self.refusals = []

    def build_settings(self, prefix="ai."):
        return super().build_settings(prefix) | {f"{prefix}provider": self.provider, f"{prefix}api_key": KEY}

    def _handle_request(self, request):
        headers = request.headers
        api_keys = (headers["x-api-key"], headers["x-goog-api-key"])
        if headers["Authorization"] != f"Bearer {KEY}" and KEY not in api_keys:
            return FakeResponse({"error": {"code": 401, "type": "authentication_error", "message": "Bad key"}}, 401)
        if (request.method, request.path) == ("GET", self.listing_path):
            return FakeResponse(self.listing)
        if request.path != self.path.format(name=self.name):
            return FakeResponse({"error": {"code": 404, "message": "Not Found"}}, 404)
        try:
            self.check_request(request.json)
        except InvalidRequestError as error:
            self.refusals.append(str(error))
            return FakeResponse({"error": {"code": 400, "type": "invalid_request_error", "message": str(error)}}, 400)
        reply = self.get_next_reply(request.json)
        if isinstance(reply, Fail | FakeResponse):
            return reply.build_response() if isinstance(reply, Fail) else reply
        events = reply.events if isinstance(reply, Raw) else self.stream_events(reply)
        return FakeResponse(map(self._encode_event, events), content_type="text/event-stream")

    @staticmethod
    def _encode_event(event):
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n".encode()

    @property
    def prompt(self):
        return json.dumps(self.requests[-1], ensure_ascii=False)


class OpenAI(FakeVendor):
    provider, name, path, listing_path = "openai", "gpt-5.5", "/v1/responses", "/v1/models"
    listing = {"data": [{"id": name}]}

    def get_tool_names(self, body):
        return [tool["name"] for tool in body.get("tools", ()) if tool["type"] == "function"]

    def has_provider_search(self, body):
        return any(tool["type"] == "web_search" for tool in body.get("tools", ()))

    def check_request(self, body):
        items = body["input"]
        call_ids = sorted(item["call_id"] for item in items if item.get("type") == "function_call")
        output_ids = sorted(item["call_id"] for item in items if item.get("type") == "function_call_output")
        require_condition(call_ids == output_ids, "No tool output found for function call")
        for item in items:
            if item.get("type") == "reasoning":
                require_condition(item.get("encrypted_content") == "sealed-by-openai", "Items are not persisted")
            if item.get("type") == "function_call" and item.get("id"):
                require_condition(item["id"].startswith("fc"), "Expected an ID that begins with 'fc'")

    def stream_events(self, reply):
        response = {"id": "resp_1", "object": "response", "created_at": 1, "model": self.name, "output": []}
        yield {"type": "response.created", "response": response | {"status": "in_progress"}}
        items = list(self._iter_items(reply))
        for index, item in enumerate(items):
            yield from self._iter_item_events(item, {"output_index": index, "item_id": item["id"]})
        finish = getattr(reply, "finish", "stop")
        usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
        response |= {"output": items, "usage": usage, "status": "completed"}
        if finish == "length":
            response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        if finish:
            yield {"type": f"response.{response['status']}", "response": response}

    def _iter_items(self, reply):
        number, annotations = next(self._ids), []
        if isinstance(reply, Searched):
            search = {"type": "web_search_call", "status": "failed" if reply.fails else "completed"}
            yield search | {"id": f"ws_{number}", "action": {"type": "search", "query": reply.query}}
            yield search | {"id": f"ws_{number}b", "action": {"type": "open_page", "url": reply.url}}
            url = f"{reply.url}?utm_source=openai"
            cited = f"{reply.claim} ([example.org]({url}))" if reply.claim else ""
            span = {"start_index": len(reply.claim) + 1, "end_index": len(cited)}
            annotations = [{"type": "url_citation", "url": url, "title": reply.title, **span}] if cited else []
            reply = Say(cited + reply.rest, reply.calls)
        summary = [{"type": "summary_text", "text": reply.reasoning}] if reply.reasoning else []
        yield {"type": "reasoning", "id": f"rs_{number}", "summary": summary, "encrypted_content": "sealed-by-openai"}
        if reply.text:
            content = [{"type": "output_text", "text": reply.text, "annotations": annotations}]
            yield {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
        for call in reply.calls:
            ids = {"id": f"fc_{next(self._ids)}", "call_id": f"call_{next(self._ids)}"}
            yield {"type": "function_call", "name": call.name, "arguments": json.dumps(call.arguments), **ids}

    def _iter_item_events(self, item, position):
        empty_fields = {key: type(item[key])() for key in ("content", "arguments", "summary") if key in item}
        yield {"type": "response.output_item.added", "item": item | empty_fields, **position}
        for part in item.get("summary", ()):
            yield {
                "type": "response.reasoning_summary_text.delta",
                "delta": part["text"],
                "summary_index": 0,
                **position,
            }
        for part in item.get("content", ()):
            position |= {"content_index": 0}
            for chunk in split_chunks(part["text"]):
                yield {"type": "response.output_text.delta", "delta": chunk, **position}
            for annotation in part["annotations"]:
                yield {
                    "type": "response.output_text.annotation.added",
                    "annotation": annotation,
                    "annotation_index": 0,
                    **position,
                }
            yield {"type": "response.output_text.done", "text": part["text"], **position}
        if "arguments" in item:
            yield {"type": "response.function_call_arguments.delta", "delta": item["arguments"], **position}
        yield {"type": "response.output_item.done", "item": item, **position}


class Anthropic(FakeVendor):
    provider, name, path, listing_path = "anthropic", "claude-sonnet-4-6", "/v1/messages", "/v1/models"
    listing = {"data": [{"id": name}]}
    pauses = False  # whether a `Searched` reply stops before its result, and continues in the next request

    def get_tool_names(self, body):
        return [tool["name"] for tool in body.get("tools", ()) if "input_schema" in tool]

    def has_provider_search(self, body):
        return any(tool.get("type", "").startswith("web_search_") for tool in body.get("tools", ()))

    def check_request(self, body):
        require_condition(not {"temperature", "top_p", "top_k"} & set(body), "Sampling parameters are not accepted")
        names = [tool["name"] for tool in body.get("tools", ())]
        require_condition(len(names) == len(set(names)), "Tool names must be unique")
        for tool in body.get("tools", ()):
            require_condition(
                not (tool.get("allowed_domains") and tool.get("blocked_domains")), "Allow or block, not both"
            )
        pending = set()
        for message in body["messages"]:
            blocks = message["content"] if isinstance(message["content"], list) else []
            require_condition(message["content"], "Messages must have content")
            results = {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"}
            require_condition(results == pending, "Each tool_use must have a tool_result in the next message")
            pending = {block["id"] for block in blocks if block["type"] == "tool_use"}
            require_condition(
                all(re.fullmatch(r"[\w-]+", use_id) for use_id in pending), "tool_use.id must match the pattern"
            )
            require_condition(names or not pending, "Requests with tool_use blocks must define tools")
            for block in blocks:
                require_condition(
                    block.get("signature", "signed-by-anthropic") == "signed-by-anthropic", "Invalid signature"
                )
                require_condition(
                    block["type"] != "server_tool_use" or self.has_provider_search(body), "No such server tool"
                )

    def stream_events(self, reply):
        usage = {"input_tokens": 100, "output_tokens": 1}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": self.name, "content": []}
        yield {"type": "message_start", "message": message | {"usage": usage}}
        if isinstance(reply, Searched):
            blocks, stop = [*self._iter_search_blocks(reply), *self._iter_blocks(Say(calls=reply.calls))], "end_turn"
            stop = "tool_use" if reply.calls else stop
            if self.pauses and self.requests[-1]["messages"][-1]["role"] == "user":
                blocks, stop = blocks[:1], "pause_turn"
            elif self.pauses:
                blocks = blocks[1:]
        else:
            blocks = list(self._iter_blocks(reply))
            stop = {"stop": "tool_use" if reply.calls else "end_turn", "length": "max_tokens"}.get(reply.finish)
        for index, (block, *deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        if stop:
            yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 20}}
            yield {"type": "message_stop"}

    def _iter_blocks(self, say):
        if say.reasoning or say.calls:
            yield (
                {"type": "thinking", "thinking": "", "signature": ""},
                {"type": "thinking_delta", "thinking": say.reasoning},
                {"type": "signature_delta", "signature": "signed-by-anthropic"},
            )
        if say.text:
            yield self._build_text_block(say.text)
        for call in say.calls:
            yield self._build_tool_use("tool_use", f"toolu_{next(self._ids)}", call.name, call.arguments)

    def _iter_search_blocks(self, reply):
        yield self._build_tool_use("server_tool_use", "srvtoolu_1", "web_search", {"query": reply.query})
        page = {"url": reply.url, "title": reply.title}
        results = [{"type": "web_search_result", "encrypted_content": "sealed", "page_age": None, **page}]
        error = {"type": "web_search_tool_result_error", "error_code": "too_many_requests"}
        content = error if reply.fails else results
        yield ({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": content},)
        if reply.claim:
            citation = {"type": "web_search_result_location", "cited_text": reply.claim, "encrypted_index": "i", **page}
            yield (*self._build_text_block(reply.claim), {"type": "citations_delta", "citation": citation})
        if reply.rest:
            yield self._build_text_block(reply.rest)

    @staticmethod
    def _build_text_block(text):
        return {"type": "text", "text": ""}, *({"type": "text_delta", "text": chunk} for chunk in split_chunks(text))

    @staticmethod
    def _build_tool_use(block_type, use_id, name, arguments):
        block = {"type": block_type, "id": use_id, "name": name, "input": {}}
        return block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}


class Gemini(FakeVendor):
    provider, name = "gemini", "gemini-3.5-flash"
    path, listing_path = "/v1beta/models/{name}:streamGenerateContent", "/v1beta/models"
    listing = {
        "models": [
            {"name": f"models/{name}", "supportedGenerationMethods": ["generateContent"]},
            {"name": "models/an-embedder", "supportedGenerationMethods": ["embedContent"]},
        ]
    }
    REDIRECT = "https://vertexaisearch.cloud.google.com/grounding-api-redirect/abc"

    def get_tool_names(self, body):
        return [function["name"] for tool in body.get("tools", ()) for function in tool.get("functionDeclarations", ())]

    def has_provider_search(self, body):
        return any("googleSearch" in tool for tool in body.get("tools", ()))

    def check_request(self, body):
        if self.has_provider_search(body) and self.get_tool_names(body):
            require_condition(
                body["toolConfig"].get("includeServerSideToolInvocations"), "Built-in tools cannot be combined"
            )
        pending = 0
        for content in body["contents"]:
            require_condition(
                sum("functionResponse" in part for part in content["parts"]) == pending, "Unanswered calls"
            )
            calls = [part for part in content["parts"] if "functionCall" in part]
            if pending := len(calls):
                signature = base64.urlsafe_b64decode(calls[0].get("thoughtSignature", ""))
                require_condition(
                    signature in (b"signed-by-google", b"skip_thought_signature_validator"), "No thought_signature"
                )

    def stream_events(self, reply):
        final_fields = {"finishReason": "STOP"}
        if isinstance(reply, Searched):
            final_fields["groundingMetadata"] = self._build_grounding(reply)
            reply = Say(reply.claim + reply.rest, reply.calls)
        parts = [{"text": reply.reasoning, "thought": True}] if reply.reasoning else []
        parts += [{"text": chunk} for chunk in split_chunks(reply.text)]
        calls = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in reply.calls]
        if calls:
            calls[0]["thoughtSignature"] = base64.b64encode(b"signed-by-google").decode()
        yield from (self._build_chunk(part) for part in parts + calls)
        if reply.finish:
            final_fields |= {"finishReason": "MAX_TOKENS"} if reply.finish == "length" else {}
            usage = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}
            yield self._build_chunk({"text": ""}, **final_fields) | {"usageMetadata": usage}

    def _build_grounding(self, reply):
        segment = {"endIndex": len(reply.claim.encode()), "text": reply.claim}
        return {
            "webSearchQueries": [reply.query, reply.query, ""],
            "searchEntryPoint": {"renderedContent": SUGGESTIONS},
            "groundingChunks": [{"web": {"uri": self.REDIRECT, "title": "example.org"}}],
            "groundingSupports": [{"segment": segment, "groundingChunkIndices": [0]}],
        }

    def _build_chunk(self, part, **fields):
        candidate = {"content": {"role": "model", "parts": [part]}, **fields}
        return {"candidates": [candidate], "modelVersion": self.name, "responseId": "r1"}


VENDORS = {vendor.provider: vendor for vendor in (OpenAI, Anthropic, Gemini)}
