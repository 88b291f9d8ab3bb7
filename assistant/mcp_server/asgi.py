"""The ASGI entry point of /mcp. The SDK takes 40 MB, so it is imported on the first request with a valid token."""

import asyncio
from functools import cache
from importlib import import_module
from typing import Any

from django.http import HttpResponse

from lense.accounts.tokens import authenticate_token
from lense.core import database
from lense.core.errors import LenseError
from lense.web.rest import build_exception_response, build_unauthorized_response


@cache
def _import_server_module() -> asyncio.Future[Any]:
    return asyncio.get_running_loop().run_in_executor(None, import_module, "assistant.mcp_server.server")


async def _send_response(response: HttpResponse, send: Any) -> None:
    headers = [(name.encode(), value.encode()) for name, value in response.items()]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.content})


async def handle_mcp_request(scope: Any, receive: Any, send: Any) -> None:
    scheme, _, secret = dict(scope["headers"]).get(b"authorization", b"").decode("latin-1").partition(" ")
    caller = None
    try:
        if scheme.lower() == "bearer":
            caller = await database.run_in_reader_pool(authenticate_token, secret, via="mcp")
    except LenseError as error:
        await _send_response(build_exception_response(error), send)
        return
    if caller is None:
        await _send_response(build_unauthorized_response(), send)
    else:
        server = await asyncio.shield(_import_server_module())
        await server.serve_request(caller, scope, receive, send)
