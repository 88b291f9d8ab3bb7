"""The REST API: routers, request parsing, exception handlers and OpenAPI documentation."""

import asyncio
import gzip
import json
import logging
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.http import HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParserError
from django.template.loader import render_to_string
from django.utils.csp import CSP
from django.utils.datastructures import MultiValueDict
from django.views.decorators.csp import csp_override
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.parser import Parser

from lense.core.availability import build_outage_error, is_outage
from lense.core.errors import LenseError
from lense.web.api_handler import build_internal_error_response
from lense.web.rest import (
    JSON_DEPTH_MESSAGE,
    MalformedRequestError,
    build_error_response,
    build_exception_response,
    build_unauthorized_response,
    validate_json_value,
)

logger = logging.getLogger(__name__)

ROUTER_PATHS = [
    "assistant.api.router",
    "websearch.api.router",
    "activity.api.router",
    "lense.views.settings_api.router",
]
ERROR_DESCRIPTIONS = {
    400: "The request cannot be read.",
    401: "The token is missing, wrong or revoked.",
    403: "The token lacks the scope, or Lense refuses to do this.",
    404: "The resource does not exist, or belongs to another user.",
    409: "This cannot be done in the present state.",
    413: "The request is too large.",
    422: "A value is wrong.",
    429: "A rate limit or a usage limit is reached. Retry-After gives the seconds to wait.",
    500: "An internal error. The server log has the X-Request-ID.",
    502: "Something that Lense depends on failed.",
    503: "The database, Redis or a worker is not available. Nothing was lost; try again.",
}
ERROR_SCHEMA = {
    "type": "object",
    "required": ["detail", "code"],
    "properties": {
        "detail": {"type": "string", "description": "A human-readable message."},
        "code": {"type": "string", "description": "A machine-readable error code."},
    },
}
DOCS_CONTENT_SECURITY_POLICY: dict[str, list[str]] = {
    "default-src": [CSP.NONE],
    "script-src": [CSP.SELF],
    "style-src": [CSP.SELF],
    "connect-src": [CSP.SELF],
    "img-src": [CSP.SELF, "data:"],
    "base-uri": [CSP.NONE],
    "form-action": [CSP.NONE],
    "frame-ancestors": [CSP.NONE],
}


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        try:
            body: dict[str, Any] = json.loads(request.body)
        except json.JSONDecodeError as error:
            raise MalformedRequestError(
                f"The body is not JSON. {error.msg}: line {error.lineno}, column {error.colno}."
            ) from None
        except RecursionError:
            raise MalformedRequestError(JSON_DEPTH_MESSAGE) from None
        except ValueError:
            raise MalformedRequestError("The body is not UTF-8, or holds a number of thousands of digits.") from None
        validate_json_value(body)
        return body

    def parse_querydict(
        self, data: MultiValueDict[str, Any], list_fields: list[str], request: HttpRequest
    ) -> dict[str, Any]:
        fields = super().parse_querydict(data, list_fields, request)
        validate_json_value(fields)
        return fields


class LenseApi(NinjaAPI):
    _cached_schema: Any = None  # generation is slow, and the endpoint needs no token

    def get_openapi_schema(self, **options: Any) -> Any:
        self._cached_schema = self._cached_schema or _add_common_responses(super().get_openapi_schema(**options))
        return self._cached_schema


def _can_stream(schema: Any, operation: Any) -> bool:
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    fields = schema["components"]["schemas"].get(body.get("$ref", "").rpartition("/")[2], {}).get("properties", {})
    return "stream" in fields or any(parameter["name"] == "stream" for parameter in operation["parameters"])


def _add_common_responses(schema: Any) -> Any:
    """Add the error responses and the event-stream content type that all routers share."""
    schema["components"]["schemas"]["Error"] = ERROR_SCHEMA
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    for path in schema["paths"].values():
        for operation in path.values():
            operation["tags"] = [tag[0].upper() + tag[1:] for tag in operation.get("tags", ["Other"])]
            if _can_stream(schema, operation):
                operation["responses"][200]["content"]["text/event-stream"] = {}
            if 401 not in operation["responses"]:  # an operation that declares 401 has its own error schema
                for status, description in ERROR_DESCRIPTIONS.items():
                    operation["responses"].setdefault(status, {"description": description, "content": content})
    return schema


api = LenseApi(
    title="Lense",
    version="1",
    description="Make a token under Settings › API tokens, and enter it under Authorize.",
    urls_namespace="api",
    docs_url=None,
    parser=StrictParser(),
)
for router_path in ROUTER_PATHS:
    api.add_router("", router_path)


@api.get("/docs", include_in_schema=False)
@csp_override(DOCS_CONTENT_SECURITY_POLICY)
async def render_docs(request: HttpRequest) -> HttpResponse:
    return HttpResponse(render_to_string("api/docs.html"))


@cache
def _read_swagger_file(name: str, *, compressed: bool) -> bytes:
    body = files("ninja").joinpath("static", "ninja", name).read_bytes()
    return gzip.compress(body, 6) if compressed else body


@api.get("/docs/{name}", include_in_schema=False)
async def docs_file(request: HttpRequest, name: Literal["swagger-ui.css", "swagger-ui-bundle.js"]) -> HttpResponse:
    """Serve from django-ninja's package. Adding it to INSTALLED_APPS would slow the start of every command."""
    accepts_gzip = "gzip" in request.headers.get("Accept-Encoding", "")
    return HttpResponse(
        await asyncio.to_thread(_read_swagger_file, name, compressed=accepts_gzip),
        content_type=f"text/{'css' if name.endswith('.css') else 'javascript'}; charset=utf-8",
        headers={"Cache-Control": "max-age=3600", "Vary": "Accept-Encoding"}
        | ({"Content-Encoding": "gzip"} if accepts_gzip else {}),
    )


@api.exception_handler(LenseError)
def _handle_lense_error(request: HttpRequest, error: LenseError) -> HttpResponse:
    return build_exception_response(error)


@api.exception_handler(ValidationError)
def _handle_validation_error(request: HttpRequest, error: ValidationError) -> HttpResponse:
    messages = []
    for detail in error.errors[:10]:
        field_path = ".".join(map(str, detail["loc"][2:] or detail["loc"][-1:]))
        messages.append(f"{field_path[:100]}: {detail['msg']}")
    return build_error_response(422, "invalid", "; ".join(messages))


@api.exception_handler(AuthenticationError)
def _handle_authentication_error(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    return build_unauthorized_response()


@api.exception_handler(HttpError)
def _handle_http_error(request: HttpRequest, error: HttpError) -> HttpResponse:
    if isinstance(error.__cause__, MalformedRequestError):  # django-ninja wraps whatever the parser raises
        return build_exception_response(error.__cause__)
    return build_error_response(error.status_code, "bad_request", str(error))


@api.exception_handler(Exception)
def _handle_unexpected_error(request: HttpRequest, error: Exception) -> HttpResponse:
    if isinstance(error, RequestDataTooBig):
        limit_megabytes = settings.DATA_UPLOAD_MAX_MEMORY_SIZE / 2**20
        return build_error_response(
            413, "too_large", f"Apart from its files, a request can have {limit_megabytes:g} MB."
        )
    if isinstance(error, MultiPartParserError | SuspiciousOperation):
        return build_error_response(400, "bad_request", "The form is malformed, or has too many fields or files.")
    if is_outage(error):
        logger.warning("An API call found the database or Redis unavailable.", exc_info=error)
        return build_exception_response(build_outage_error())
    return build_internal_error_response(request, error)
