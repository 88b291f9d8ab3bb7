import asyncio
import threading

import pytest
from asgiref.testing import ApplicationCommunicator
from django.contrib.sessions.models import Session
from django.db.backends.utils import CursorWrapper

from assistant.answers import streaming
from assistant.browser.framing import create_ticket
from assistant.conversations.models import Message
from lense.accounts import users
from lense.core.caller import CONSOLE
from tests.assistant.chat.factories import create_conversation
from tests.fakes.model import Say

HOST = "127.0.0.1:8000"


class WebSocketClient:
    """A client of Lense's ASGI application that runs on the server's event loop, with arbitrary headers."""

    def __init__(self, lense, path, headers, subprotocols):
        self._run = lense.run_coroutine
        encoded = [(name.encode(), value.encode()) for name, value in headers.items() if value]
        scope = {"type": "websocket", "path": path, "query_string": b"", "headers": encoded}
        self._run(self._open_socket(scope | {"subprotocols": subprotocols}))
        self.accepted = self.receive_message()["type"] == "websocket.accept"

    async def _open_socket(self, scope):
        from lense.asgi import application

        self._communicator = ApplicationCommunicator(application, scope)
        await self._communicator.send_input({"type": "websocket.connect"})

    def receive_message(self, timeout=20):
        return self._run(self._communicator.receive_output(timeout))

    def receive_until(self, text):
        frames = [self.receive_message()["text"]]
        while text not in frames[-1]:
            frames.append(self.receive_message()["text"])
        return frames

    async def close_socket(self):
        await self._communicator.send_input({"type": "websocket.disconnect", "code": 1000})
        await asyncio.wait([self._communicator.future])


@pytest.fixture
def conversation(user):
    return create_conversation(user, ("Hello", "Good morning."))


@pytest.fixture
def session(create_page_client, user):
    return create_page_client(user)


@pytest.fixture
def open_socket(lense, conversation, session):
    sockets = []

    def create_client(path=f"/c/{conversation.id}/updates", client=session, tickets=(), **headers):
        cookie = f"lense_session={client.cookies['lense_session']}"
        default_headers = {"host": HOST, "origin": f"http://{HOST}", "cookie": cookie}
        sockets.append(WebSocketClient(lense, path, default_headers | headers, tickets))
        return sockets[-1]

    yield create_client
    for socket in sockets:
        lense.run_coroutine(socket.close_socket())


def test_a_socket_needs_lenses_own_origin(open_socket):
    assert "Good morning." in open_socket().receive_message()["text"]
    for origin in ("", "null", "http://other.example", "http://127.0.0.1:8001", f"https://{HOST}"):
        assert not open_socket(origin=origin).accepted
    assert not open_socket(host="rebound.example", origin="http://rebound.example").accepted


def test_behind_a_proxy_a_socket_needs_the_public_origin(open_socket, settings, conversation):
    settings.PUBLIC_ORIGIN, settings.SUB_PATH = "https://example.org", "/lense"
    socket = open_socket(f"/lense/c/{conversation.id}/updates", host="example.org", origin="https://example.org")
    assert f'hx-post="/lense/m/{conversation.leaf_id}/regenerate"' in socket.receive_message()["text"]
    assert open_socket(origin="https://example.org").accepted
    for origin in ("http://example.org", "https://example.org:8443", ""):
        assert not open_socket(host="example.org", origin=origin).accepted


def test_a_socket_needs_the_owners_session(open_socket, create_page_client, admin):
    assert open_socket().accepted
    assert not open_socket(cookie="").accepted
    assert not open_socket(client=create_page_client(admin)).accepted
    assert not open_socket("/elsewhere").accepted


def test_logout_closes_that_sessions_sockets_and_deactivation_all(
    open_socket, session, create_page_client, user, conversation
):
    other_session = create_page_client(user)
    first, second = open_socket(), open_socket(client=other_session)
    first.receive_message(), second.receive_message()
    session.post("/logout")
    assert first.receive_message(5)["type"] == "websocket.close"
    other_session.post(f"/m/{conversation.leaf_id}/stop")
    assert second.receive_message()["type"] == "websocket.send"
    users.set_user_active(user, False, caller=CONSOLE)
    assert second.receive_message(5)["type"] == "websocket.close"


def test_a_ticket_replaces_only_the_cookie(open_socket, session, create_page_client, admin):
    owner_ticket, other_ticket = (
        create_ticket(client.cookies["lense_session"]) for client in (session, create_page_client(admin))
    )
    socket = open_socket(cookie="", tickets=[owner_ticket])
    assert "Good morning." in socket.receive_message()["text"]
    assert not open_socket(cookie="", tickets=[owner_ticket], origin="http://other.example").accepted
    assert not open_socket(cookie="", tickets=[other_ticket]).accepted
    assert not open_socket(cookie="", tickets=["made-up"]).accepted
    session.post("/logout")
    assert socket.receive_message()["type"] == "websocket.close"
    assert not open_socket(cookie="", tickets=[owner_ticket]).accepted


@pytest.mark.parametrize("status", ["done", "waiting"])
def test_an_idle_socket_makes_no_queries(open_socket, conversation, monkeypatch, status):
    Message.objects.filter(pk=conversation.leaf_id).update(status=status)
    monkeypatch.setattr("assistant.chat.live_updates.KEEP_ALIVE_SECONDS", 0.02)
    monkeypatch.setattr("assistant.chat.consumers.SESSION_CHECK_SECONDS", 0)
    socket = open_socket()
    for _ in range(20):
        socket.receive_message()
    queries, execute = [], CursorWrapper._execute
    monkeypatch.setattr(CursorWrapper, "_execute", lambda *args: queries.append(args[1]) or execute(*args))
    assert {socket.receive_message()["text"] for _ in range(20)} == {" "}
    assert not [query for query in queries if "django_session" in query or 'FROM "assistant_conversation"' in query]


def test_a_session_that_ended_without_an_event_receives_nothing_more(open_socket, lense, conversation, monkeypatch):
    monkeypatch.setattr("assistant.chat.consumers.SESSION_CHECK_SECONDS", 0)
    monkeypatch.setattr("assistant.chat.consumers._wait_for_logout", lambda *_: asyncio.Event().wait())
    socket = open_socket()
    socket.receive_message()
    Session.objects.all().delete()
    Message.objects.filter(pk=conversation.leaf_id).update(text="Something new.")
    lense.run_coroutine(streaming.publish_answer_status(Message.objects.get(pk=conversation.leaf_id)))
    assert socket.receive_message()["type"] == "websocket.close"


def test_a_finalized_paragraph_is_sent_once(open_socket, session, conversation, model):
    hold = threading.Event()
    model.script = [Say("Opening words.\n\nSecond part.\n" + "more " * 20 + "last", pause=0.01, hold=hold)]
    socket = open_socket()
    socket.receive_message()
    session.post("/c/ask", data={"conversation": conversation.id, "text": "Go on"})
    frames = socket.receive_until("last")
    assert "Good morning" not in "".join(frames)
    assert "Opening words" in "".join(frames)
    assert "Opening words" not in frames[-1]
    hold.set()
    assert "Opening words" in socket.receive_until('data-status="done"')[-1]
