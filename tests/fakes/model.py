"""A scripted model behind an OpenAI-compatible server.

A reply is text, a `call(...)`, a list of calls, or one of `Say`, `Fail` and `Raw`.
"""

import itertools
import json
import re
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tests.fakes.server import FakeResponse, Server


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict | str  # text is sent as it is, so it can be broken JSON


def build_call(name, /, **arguments):
    return Call(name, arguments)


@dataclass(frozen=True)
class Say:
    text: str | Sequence[str] = ""  # a string is sent word by word; a sequence gives the chunks
    calls: Sequence[Call] = ()
    reasoning: str = ""
    reasoning_field: str = "reasoning_content"
    hold: threading.Event | None = None  # the stream waits for it after `text`...
    then: str = ""  # ...and continues with this text
    pause: float = 0  # seconds between chunks
    finish: str | None = "stop"  # "length"; None ends the stream without a finish_reason
    usage: tuple[int, int] | None = (100, 20)


@dataclass(frozen=True)
class Fail:
    status: int = 500
    body: dict | str = "Something went wrong."  # text is wrapped as OpenAI wraps it

    def build_response(self):
        return FakeResponse({"error": {"message": self.body}} if isinstance(self.body, str) else self.body, self.status)


@dataclass(frozen=True)
class Raw:
    """Exactly these server-sent events: a dict as JSON, text as it is."""

    events: Iterable[dict | str]


REJECT_TOOLS = Fail(400, "registry.ollama.ai/library/tiny:latest does not support tools")


def build_overflow_error(context_tokens):
    message = "the request exceeds the available context size, try increasing it"
    error = {"code": 400, "message": message, "type": "exceed_context_size_error", "n_ctx": context_tokens}
    return Fail(400, {"error": error | {"n_prompt_tokens": context_tokens + 1}})


def build_delta(finish=None, **fields):
    return {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def normalize_reply(reply):
    if isinstance(reply, str):
        return Say(reply)
    if isinstance(reply, Call | list | tuple):
        return Say(calls=[reply] if isinstance(reply, Call) else reply)
    return reply


def split_chunks(text):
    return re.findall(r"\s*\S+|\s+", text) if isinstance(text, str) else text


class ScriptedModel:
    """Set `script` to the replies in order, or `respond` to a function of the request's JSON.

    `requests` holds the JSON of each chat request, and `exchanges` every HTTP request.
    """

    name = "scripted"

    def __init__(self, **options):
        self.server = Server(self._handle_request, **options)
        self.url, self.base_url = self.server.url, f"{self.server.url}/v1"
        self.script, self.respond = [], None
        self.requests, self.exchanges = [], self.server.requests
        self.pages = {"/v1/models": {"object": "list", "data": [{"id": self.name, "max_model_len": 32768}]}}
        self._ids = itertools.count(1)

    def __enter__(self):
        self.server.__enter__()
        return self

    def __exit__(self, *exception):
        self.server.close()

    def build_settings(self, prefix="ai."):
        values = {"provider": "openai-compatible", "base_url": self.base_url, "model": self.name}
        return {prefix + key: value for key, value in values.items()}

    @property
    def prompt(self):
        """All the text of the latest request's messages."""
        return "\n".join(str(message["content"]) for message in self.requests[-1]["messages"])

    def get_next_reply(self, body):
        self.requests.append(body)
        if self.respond:
            return normalize_reply(self.respond(body))
        return normalize_reply(self.script.pop(0)) if self.script else Fail(500, "The script has no more replies.")

    def _handle_request(self, request):
        if request.method == "GET" and request.path in self.pages:
            return FakeResponse(self.pages[request.path])
        if (request.method, request.path) != ("POST", "/v1/chat/completions"):
            return FakeResponse("404 page not found", 404)
        reply = self.get_next_reply(request.json)
        if isinstance(reply, FakeResponse):
            return reply
        if isinstance(reply, Fail):
            return reply.build_response()
        events = reply.events if isinstance(reply, Raw) else self._generate_events(reply)
        lines = (f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode() for event in events)
        return FakeResponse(lines, content_type="text/event-stream")

    def _generate_events(self, say):
        yield build_delta(role="assistant", content="")
        yield from (build_delta(**{say.reasoning_field: chunk}) for chunk in split_chunks(say.reasoning))
        for chunk in split_chunks(say.text):
            yield build_delta(content=chunk)
            time.sleep(say.pause)
        while say.hold and not (say.hold.wait(0.05) or self.server.closed.is_set()):
            pass
        yield from (build_delta(content=chunk) for chunk in split_chunks(say.then))
        for index, tool_call in enumerate(say.calls):
            arguments = tool_call.arguments if isinstance(tool_call.arguments, str) else json.dumps(tool_call.arguments)
            header = {"id": f"call_{next(self._ids)}", "type": "function", "function": {"name": tool_call.name}}
            yield build_delta(tool_calls=[{"index": index, **header}])
            for chunk in (arguments[:5], arguments[5:]):
                yield build_delta(tool_calls=[{"index": index, "function": {"arguments": chunk}}])
        if say.finish:
            yield build_delta("tool_calls" if say.calls and say.finish == "stop" else say.finish)
            if say.usage:
                usage = dict(zip(("prompt_tokens", "completion_tokens"), say.usage, strict=True))
                yield {"choices": [], "usage": usage}
            yield "[DONE]"
