"""Request handling for /api/v1: every response has a request ID, and every error is JSON."""

import logging
import re
import time
import uuid
from collections.abc import Mapping
from inspect import iscoroutinefunction
from typing import IO, Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.exceptions import BadRequest, SuspiciousOperation
from django.core.handlers.asgi import ASGIHandler
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.urls import resolve
from django.utils.decorators import async_only_middleware

from lense.web.middleware import AsyncRequestHandler
from lense.web.rest import build_error_response

logger = logging.getLogger(__name__)

API_PREFIX = "/api/v1/"
MALFORMED_REQUEST_ERROR = ("bad_request", "The URL or a header of this request is malformed.")
ERRORS_BY_STATUS = {
    404: ("not_found", "There is no such endpoint. /api/v1/docs lists them all."),
    405: ("method_not_allowed", "This endpoint does not accept that method. See the Allow header."),
    500: ("internal_error", "Lense had an internal error. The server log has the details, under this X-Request-ID."),
}


def _build_status_response(status: int) -> HttpResponse:
    return build_error_response(status, *ERRORS_BY_STATUS.get(status, MALFORMED_REQUEST_ERROR))


def build_internal_error_response(request: HttpRequest, error: Exception) -> HttpResponse:
    """Log `error` under the request ID, and return a response that does not reveal it."""
    log_fields = {"request_id": request.META.get("HTTP_X_REQUEST_ID")}
    logger.error("An API call failed.", exc_info=error, extra={"facts": log_fields})
    return _build_status_response(500)


async def _call_api_view(request: HttpRequest) -> HttpResponseBase:
    """Also converts errors from outside any operation to JSON. django-ninja returns those as HTML or plain text."""
    if "\0" in request.path:
        return _build_status_response(400)
    try:
        match = request.resolver_match = resolve(request.path_info)
        view = match.func if iscoroutinefunction(match.func) else sync_to_async(match.func)
        response: HttpResponseBase = await view(request, *match.args, **match.kwargs)
    except Http404:
        return _build_status_response(404)
    except BadRequest, SuspiciousOperation:
        return _build_status_response(400)
    except Exception as error:
        return build_internal_error_response(request, error)
    if response.status_code < 400 or response.get("Content-Type", "").startswith("application/json"):
        return response
    json_response = _build_status_response(response.status_code)
    if "Allow" in response:
        json_response["Allow"] = response["Allow"]
    return json_response


@async_only_middleware
def build_api_middleware(get_response: AsyncRequestHandler) -> AsyncRequestHandler:
    """Call API views directly. They use only tokens, so they skip the cookie middleware and its thread switches."""

    async def dispatch_request(request: HttpRequest) -> HttpResponseBase:
        if not request.path_info.startswith(API_PREFIX):
            return await get_response(request)
        start_time, request_id = time.monotonic(), request.META.get("HTTP_X_REQUEST_ID", "")
        if not re.fullmatch(r"[\w.-]{1,64}", request_id, re.ASCII):
            request_id = request.META["HTTP_X_REQUEST_ID"] = uuid.uuid4().hex
        response = await _call_api_view(request)
        response["X-Request-ID"] = request_id
        log_fields = {
            "request_id": request_id,
            "route": request.resolver_match and request.resolver_match.route,
            "status": response.status_code,
            "ms": round((time.monotonic() - start_time) * 1000),
        }
        level = logging.WARNING if response.status_code >= 500 else logging.DEBUG
        logger.log(level, "API call", extra={"facts": log_fields})
        return response

    return dispatch_request


class HttpHandler(ASGIHandler):
    """Returns a JSON error for an API request that Django cannot parse, which never reaches any middleware."""

    def create_request(self, scope: Mapping[str, Any], body_file: IO[bytes]) -> Any:
        if not scope["path"].startswith(settings.SUB_PATH + API_PREFIX):
            return super().create_request(scope, body_file)
        try:
            request = self.request_class(scope, body_file)
            request.GET  # noqa: B018  (parses the query string with the client's charset)
        except ValueError, LookupError, BadRequest, SuspiciousOperation:
            return None, _build_status_response(400)
        return request, None
