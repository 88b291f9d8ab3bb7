import gzip
from collections.abc import Awaitable, Callable
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.csp import ContentSecurityPolicyMiddleware
from django.utils.decorators import async_only_middleware

type AsyncRequestHandler = Callable[[HttpRequest], Awaitable[HttpResponseBase]]

SECURITY_HEADERS = {
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Cache-Control": "no-store",
}
COMPRESSIBLE_CONTENT_TYPES = ("text/css", "text/javascript", "image/svg+xml")


class AsyncContentSecurityPolicyMiddleware(ContentSecurityPolicyMiddleware):
    """Runs Django's two hooks on the event loop. Neither blocks, and MiddlewareMixin would switch threads for each."""

    sync_capable = False
    get_response: Callable[[HttpRequest], Awaitable[HttpResponse]]

    async def __acall__(self, request: HttpRequest) -> HttpResponseBase:
        self.process_request(request)
        return self.process_response(request, await self.get_response(request))


@async_only_middleware
def build_security_headers_middleware(get_response: AsyncRequestHandler) -> AsyncRequestHandler:
    async def add_security_headers(request: HttpRequest) -> HttpResponseBase:
        response = await get_response(request)
        for name, value in SECURITY_HEADERS.items():
            response.setdefault(name, value)
        return response

    return add_security_headers


@async_only_middleware
def build_asset_compression_middleware(get_response: AsyncRequestHandler) -> AsyncRequestHandler:
    """Gzip static assets, since ServeStatic compresses only collected files.

    Pages are not compressed: they mix secrets with untrusted text (BREACH).
    """
    gzip_cache: dict[str, bytes] = {}

    async def compress_asset(request: HttpRequest) -> HttpResponseBase:
        response: Any = await get_response(request)
        is_asset = response.streaming and response.get("Content-Type", "").startswith(COMPRESSIBLE_CONTENT_TYPES)
        accepts_gzip = request.method == "GET" and "gzip" in request.headers.get("Accept-Encoding", "")
        if not (is_asset and accepts_gzip and response.status_code == 200 and "ETag" in response):
            return response  # type: ignore[no-any-return]
        body = b"".join([chunk async for chunk in response.streaming_content])
        if request.path not in gzip_cache:
            gzip_cache[request.path] = gzip.compress(body)
        compressed_body = gzip_cache[request.path]
        headers = {"Content-Encoding": "gzip", "Content-Length": len(compressed_body), "Vary": "Accept-Encoding"}
        return HttpResponse(compressed_body, headers={**response.headers, **headers})

    return compress_asset
