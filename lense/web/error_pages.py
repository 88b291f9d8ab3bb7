"""Error pages, or plain text for htmx. Django's default handlers use templates/400.html, 500.html and so on."""

import math

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.template.loader import render_to_string
from django.utils.decorators import async_only_middleware
from django.utils.deprecation import MiddlewareMixin

from lense.core.availability import build_outage_error, is_outage
from lense.core.errors import LenseError, LimitExceededError
from lense.web.middleware import AsyncRequestHandler

HEADINGS_BY_STATUS = {403: "Not allowed", 404: "Not found", 429: "Limit reached"}
SET_PUBLIC_URL_HINT = "set LENSE_URL to the URL in the browser's address bar and start Lense again."


def render_error_page(request: HttpRequest, status: int, message: str, heading: str = "") -> HttpResponse:
    if "HX-Request" in request.headers:
        return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")
    context = {"heading": heading or HEADINGS_BY_STATUS.get(status, "That did not work"), "message": message}
    return HttpResponse(render_to_string("error.html", context), status=status)


class ErrorPageMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        exception = build_outage_error() if is_outage(exception) else exception
        if not isinstance(exception, LenseError):
            return None
        response = render_error_page(request, exception.status, str(exception))
        if isinstance(exception, LimitExceededError):
            response["Retry-After"] = max(1, math.ceil(exception.retry_after))
        return response


@async_only_middleware
def build_allowed_hosts_middleware(get_response: AsyncRequestHandler) -> AsyncRequestHandler:
    async def validate_host(request: HttpRequest) -> HttpResponseBase:
        try:
            request.get_host()
        except DisallowedHost:
            message = f"Lense serves only its configured host names. If you run it, {SET_PUBLIC_URL_HINT}"
            return render_error_page(request, 400, message, "Lense does not know this URL")
        return await get_response(request)

    return validate_host


def render_csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    requirements = "cookies are allowed" + (" and the URL starts with https" if settings.CSRF_COOKIE_SECURE else "")
    message = f"Reload the page and try again. If that fails, check that {requirements}, or {SET_PUBLIC_URL_HINT}"
    return render_error_page(request, 403, message, "Lense could not tell that this came from its own page")


async def handle_unknown_endpoint(request: HttpRequest) -> HttpResponse:
    detail = "There is no such endpoint. /api/v1/openapi.json lists them all."
    return JsonResponse({"detail": detail, "code": "not_found"}, status=404)
