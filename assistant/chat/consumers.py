"""The chat page's WebSocket. It is push-only: client messages are ignored."""

import asyncio
import logging
import time
from importlib import import_module
from typing import Any
from uuid import UUID

from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import URLRouter
from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest, QueryDict
from django.http.cookie import parse_cookie
from django.http.request import split_domain_port
from django.urls import path, re_path

from assistant.browser.framing import decrypt_ticket
from assistant.chat.live_updates import push_conversation_updates
from assistant.chat.signals import get_account_topic, hash_session_key
from assistant.conversations.access import find_conversation
from lense.core import database, events
from lense.core.errors import NotFoundError

logger = logging.getLogger(__name__)

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")
SESSION_CHECK_SECONDS = 10  # checked only when there is HTML to send
MAX_SOCKET_SECONDS = 3600  # then the page reconnects, which renews its subscriptions


def is_allowed_origin(origin: str, host: str) -> bool:
    """Allow PUBLIC_ORIGIN, if set, and direct plain HTTP to a loopback `host`."""
    if settings.PUBLIC_ORIGIN and host == settings.PUBLIC_ORIGIN.partition("://")[2]:
        return origin == settings.PUBLIC_ORIGIN
    is_direct = split_domain_port(host)[0] in LOOPBACK_HOSTS and origin == f"http://{host}"
    return is_direct or (bool(origin) and origin == settings.PUBLIC_ORIGIN)


def _get_session_user(session_key: str | None) -> User | None:
    request = HttpRequest()
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    user = auth.get_user(request)
    return user if isinstance(user, User) else None


def _authenticate_owner(session_key: str | None, conversation_id: UUID) -> User | None:
    try:
        user = _get_session_user(session_key)
        return user if user and find_conversation(user, conversation_id) else None
    except NotFoundError:
        return None


async def _wait_for_logout(user: User, session_key: str | None) -> None:
    async with events.subscribe_to_topic(get_account_topic(user)) as subscription:
        while await database.run_in_reader_pool(_get_session_user, session_key):
            event = await subscription.receive_event(MAX_SOCKET_SECONDS)
            if not event or event["ended"] == hash_session_key(session_key):
                return


class ChatConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    channel_layer_alias = None  # it subscribes through lense.events
    _update_task: asyncio.Task[None] | None = None
    _session_key: str | None = None
    _session_checked_at = 0.0

    async def connect(self) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in self.scope["headers"]}
        cookie = parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME)
        ticket = next(iter(self.scope.get("subprotocols", ())), None)
        self._session_key = decrypt_ticket(ticket) if ticket else cookie
        conversation_id = self.scope["url_route"]["kwargs"].get("conversation_id")
        is_allowed = conversation_id and is_allowed_origin(headers.get("origin", ""), headers.get("host", ""))
        user = is_allowed and await database.run_in_reader_pool(_authenticate_owner, self._session_key, conversation_id)
        if not user:
            await self.close()
            return
        await self.accept(ticket)
        self._session_checked_at = time.monotonic()
        self._update_task = asyncio.create_task(self._serve_updates(user, conversation_id))

    async def _serve_updates(self, user: User, conversation_id: UUID) -> None:
        client_fingerprint = QueryDict(self.scope["query_string"]).get("shown", "")
        try:
            async with asyncio.TaskGroup() as group:
                updates = push_conversation_updates(user, conversation_id, client_fingerprint, self._send_html)
                push_task = group.create_task(updates)
                await _wait_for_logout(user, self._session_key)
                push_task.cancel()
        except* NotFoundError:
            pass
        except* Exception:
            logger.exception("A chat socket failed. Its page will catch up by polling.")
        await self.close()

    async def _send_html(self, html: str) -> None:
        # No event is published when a session expires, or when a command in another process ends it.
        if html and time.monotonic() - self._session_checked_at > SESSION_CHECK_SECONDS:
            if not await database.run_in_reader_pool(_get_session_user, self._session_key):
                raise NotFoundError("The session has ended.")
            self._session_checked_at = time.monotonic()
        await self.send(html or " ")  # Daphne drops an empty frame

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            if self._update_task:
                self._update_task.cancel()


_consumer = ChatConsumer.as_asgi()
application = URLRouter([path("c/<uuid:conversation_id>/updates", _consumer), re_path("", _consumer)])
