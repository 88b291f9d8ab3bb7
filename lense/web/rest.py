"""Shared by the API routers: token authentication, error responses, JSON validation and server-sent events."""

import json
import math
import re
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.http import HttpRequest, JsonResponse, StreamingHttpResponse
from ninja.security import HttpBearer

from lense.accounts.tokens import authenticate_token
from lense.core import database
from lense.core.caller import TAINTED_TOKEN_MESSAGE, Caller
from lense.core.errors import ForbiddenError, LenseError, LimitExceededError

MAX_JSON_DEPTH = 32
JSON_DEPTH_MESSAGE = f"The JSON is nested more than {MAX_JSON_DEPTH} levels deep."
_EGRESS_SCOPES = frozenset({"web", "browser"})
_INVALID_CHARACTER_PATTERN = re.compile("[\0\ud800-\udfff]")


class MalformedRequestError(LenseError):
    outcome = "bad_request"
    status = 400


class ApiRequest(HttpRequest):
    auth: Caller


class Bearer(HttpBearer):
    """Use as `Router(auth=Bearer("chat"))`. Sets `request.auth` to the Caller."""

    def __init__(self, scope: str | None = None) -> None:
        super().__init__()
        self.scope = scope

    async def authenticate(self, request: HttpRequest, token: str) -> Caller | None:
        caller = await database.run_in_reader_pool(authenticate_token, token)
        if caller and self.scope:
            caller.require_scope(self.scope)
        if caller and caller.is_tainted and self.scope != "ask":  # answers enforce the approval policy
            if self.scope in _EGRESS_SCOPES and request.method != "GET":
                raise ForbiddenError(TAINTED_TOKEN_MESSAGE, "declined")
            return replace(caller, scopes=caller.scopes - _EGRESS_SCOPES)  # chats and imports can reach the web too
        return caller


def build_error_response(status: int, code: str, detail: str) -> JsonResponse:
    return JsonResponse({"detail": detail, "code": code}, status=status)


def build_exception_response(error: LenseError) -> JsonResponse:
    response = build_error_response(error.status, error.outcome, str(error))
    if isinstance(error, LimitExceededError):
        response["Retry-After"] = max(1, math.ceil(error.retry_after))
    return response


def build_unauthorized_response() -> JsonResponse:
    response = build_error_response(401, "unauthorised", "Send a valid token as “Authorization: Bearer TOKEN”.")
    response["WWW-Authenticate"] = "Bearer"
    return response


def validate_json_value(value: Any, depth: int = 0) -> None:
    """Reject values that parse as JSON but cannot be stored, logged or serialized."""
    if isinstance(value, str) and _INVALID_CHARACTER_PATTERN.search(value):
        raise MalformedRequestError(
            "Text cannot hold a NUL character (\\u0000) or half of a surrogate pair (\\ud800 to \\udfff)."
        )
    if isinstance(value, float) and not math.isfinite(value):
        raise MalformedRequestError("Numbers must be finite.")
    if isinstance(value, dict | list):
        if depth >= MAX_JSON_DEPTH:
            raise MalformedRequestError(JSON_DEPTH_MESSAGE)
        for child in [*value, *value.values()] if isinstance(value, dict) else value:
            validate_json_value(child, depth + 1)


SSE_KEEP_ALIVE = ": keep-alive\n\n"


def format_sse_event(name: str, data: Any) -> str:
    return f"event: {name}\ndata: {json.dumps(data, cls=DjangoJSONEncoder)}\n\n"


def build_sse_response(events: AsyncIterator[str]) -> StreamingHttpResponse:
    return StreamingHttpResponse(events, content_type="text/event-stream", headers={"X-Accel-Buffering": "no"})
