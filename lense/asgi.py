"""Routes each ASGI connection to the chat WebSocket, the MCP server or Django."""

from collections.abc import Awaitable, Callable
from typing import Any

from django.conf import settings

from assistant.chat.consumers import application as handle_chat_socket
from assistant.mcp_server.asgi import handle_mcp_request
from lense.web.api_handler import HttpHandler

type AsgiCallable = Callable[..., Awaitable[Any]]

http_handler = HttpHandler()


async def application(scope: Any, receive: AsgiCallable, send: AsgiCallable) -> None:
    # A reverse proxy may forward the sub-path or strip it.
    prefix = settings.SUB_PATH
    path = scope["path"].removeprefix(prefix) if f"{scope['path']}/".startswith(f"{prefix}/") else scope["path"]
    scope = {**scope, "root_path": prefix, "path": prefix + (path or "/")}
    if settings.PUBLIC_URL.startswith("https:") and scope["type"] == "http":
        scope["scheme"] = "https"
    if scope["type"] == "websocket":
        await handle_chat_socket(scope, receive, send)
    elif path in ("/mcp", "/mcp/"):
        await handle_mcp_request(scope, receive, send)
    else:
        await http_handler(scope, receive, send)
