"""The HTTP client under the vendors' SDKs. It sees every request, including those that an SDK sends by itself."""

from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx2

from lense.core.http_clients import get_tls_context
from lense.llm.messages import FinishedRequest, ResendHook
from lense.llm.vendors.event_repair import EventRepairer


@dataclass
class ModelCallState:
    """The state that the HTTP requests of one model call share."""

    before_resend: ResendHook
    previous_request: FinishedRequest | None = None
    hook_error: Exception | None = None  # the SDKs wrap or swallow it
    repairer: EventRepairer = field(default_factory=EventRepairer)

    async def start_request(self) -> None:
        if self.previous_request and not self.hook_error:
            try:
                await self.before_resend(self.previous_request)
            except Exception as error:
                self.hook_error = error
        if self.hook_error:
            raise self.hook_error
        self.previous_request = FinishedRequest("cut_off")  # until response headers arrive


current_call: ContextVar[ModelCallState] = ContextVar("current_call")


class VendorHttpClient(httpx2.AsyncClient):
    """Configured like lense.core.http_clients, which these SDKs cannot use because they require httpx2."""

    def __init__(self) -> None:
        super().__init__(
            verify=get_tls_context(),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            timeout=httpx2.Timeout(600, connect=10),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=16, keepalive_expiry=30),
            follow_redirects=False,
        )

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        call = current_call.get()
        await call.start_request()
        try:
            response = await super().send(request, **options)
        except httpx2.RemoteProtocolError, httpx2.ReadError, httpx2.WriteError:  # usually a stale keep-alive connection
            await call.start_request()
            response = await super().send(request, **options)
        call.previous_request = FinishedRequest("ok" if response.is_success else "rejected")
        if not (response.is_success and options.get("stream")):
            return response
        headers = response.headers.copy()
        for name in ("Content-Encoding", "Content-Length"):  # the repaired body is already decoded
            headers.pop(name, None)
        stream = _RepairedStream(response, call)
        return httpx2.Response(response.status_code, headers=headers, stream=stream, request=request)


class _RepairedStream(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, call: ModelCallState) -> None:
        self._response, self._call = response, call

    async def __aiter__(self) -> AsyncIterator[bytes]:
        buffer = bytearray()
        try:
            async for chunk in self._response.aiter_bytes():
                buffer += chunk
                if b"\n" in chunk:
                    *lines, buffer = buffer.split(b"\n")
                    yield b"".join(self._call.repairer.repair_line(bytes(line)) + b"\n" for line in lines)
        except httpx2.TransportError:
            self._call.previous_request = FinishedRequest("cut_off")
            raise
        yield self._call.repairer.repair_line(bytes(buffer))

    async def aclose(self) -> None:
        await self._response.aclose()
