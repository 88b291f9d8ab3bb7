"""The Daphne server, which also runs the embedded worker and the background services."""

from daphne import server as daphne  # isort: skip  (installs Twisted's asyncio reactor, which must come first)

import asyncio
import socket
from collections.abc import Callable
from importlib import import_module

from daphne.endpoints import build_endpoint_description_strings
from daphne.http_protocol import WebRequest
from django.conf import settings

from lense.core.background_tasks import run_services
from lense.core.errors import InvalidInputError
from lense.worker.embedded import ensure_worker

LISTEN_BACKLOG = 1024


class SizeLimitedRequest(WebRequest):  # type: ignore[misc]
    """Enforces MAX_REQUEST_BYTES here, because Daphne buffers the whole body before calling the application."""

    _received_bytes = 0

    def __init__(self, *args: object, **kwargs: object) -> None:
        # Twisted would otherwise parse each upload on the event loop, and the result is unused.
        super().__init__(*args, **kwargs, parsePOSTFormSubmission=False)

    def gotLength(self, length: int | None) -> None:  # noqa: N802
        super().gotLength(length)
        self._enforce_size_limit(length or 0)

    def handleContentChunk(self, data: bytes) -> None:  # noqa: N802
        self._received_bytes += len(data)
        super().handleContentChunk(data)
        self._enforce_size_limit(self._received_bytes)

    def _enforce_size_limit(self, size: int) -> None:
        if size > settings.MAX_REQUEST_BYTES:
            body = b'{"detail": "The request is over the limit of 100 MB.", "code": "too_large"}'
            head = b"HTTP/1.1 413 Content Too Large\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
            self.channel.transport.write(head % len(body) + body)
            self.channel.loseConnection()


class LenseServer(daphne.Server):  # type: ignore[misc]
    """`run()` serves until `stop()`. `on_listening` is called with the bound port."""

    def __init__(self, host: str, port: int, on_listening: Callable[[int], None]) -> None:
        import_module(settings.ROOT_URLCONF)  # preloaded, so that the first request is not delayed
        application = import_module("lense.asgi").application
        endpoint = build_endpoint_description_strings(host=host, port=port)[0]
        super().__init__(
            application, [f"{endpoint}:backlog={LISTEN_BACKLOG}"], signal_handlers=False, request_buffer_size=2**18
        )
        self.loop: asyncio.AbstractEventLoop = daphne.twisted_loop
        self._host_and_port, self._on_listening = (host, port), on_listening
        self._shutdown_event = asyncio.Event()
        self._listen_error_message = ""

    def run(self) -> None:
        super().run()
        if self._listen_error_message:
            raise InvalidInputError(self._listen_error_message)

    def listen_success(self, port: object) -> None:
        super().listen_success(port)
        self.http_factory.buildProtocol = self._wrap_protocol_factory(self.http_factory.buildProtocol)
        settings.LISTENING_ON.extend(self.listening_addresses)
        self._services_task = self.loop.create_task(self._run_services_until_shutdown())

    @staticmethod
    def _wrap_protocol_factory(factory: Callable[[object], object]) -> Callable[[object], object]:
        def build_protocol(address: object) -> object:
            protocol = factory(address)
            protocol.requestFactory = SizeLimitedRequest  # type: ignore[attr-defined]
            return protocol

        return build_protocol

    def protocol_connected(self, protocol: WebRequest) -> None:
        super().protocol_connected(protocol)
        # Nagle's algorithm would delay each small chunk of a stream until the previous one is acknowledged.
        if get_socket := getattr(getattr(protocol, "transport", None), "getHandle", None):
            get_socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    async def handle_reply(self, protocol: WebRequest, message: dict[str, object]) -> None:
        """Apply backpressure: Daphne would buffer a whole stream for a slow client."""
        await super().handle_reply(protocol, message)
        while message.get("more_body") and getattr(protocol.channel, "_waitingForTransport", False):  # noqa: ASYNC110
            await asyncio.sleep(0.005)

    def listen_error(self, failure: object) -> None:
        reason = getattr(getattr(failure.value, "socketError", None), "strerror", None)  # type: ignore[attr-defined]
        host, port = self._host_and_port
        self._listen_error_message = f"Cannot listen on {host}:{port}: {reason}. Choose another --host or --port."
        self.stop()

    async def _run_services_until_shutdown(self) -> None:
        ensure_worker()
        async with run_services():
            self._on_listening(self.listening_addresses[0][1])
            await self._shutdown_event.wait()
        self.stop()

    def stop_server(self) -> None:
        """Safe to call from a signal handler or another thread."""
        self.loop.call_soon_threadsafe(self._shutdown_event.set)
