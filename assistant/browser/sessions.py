"""The lifecycle of browser sessions. Another user's session is not found, even by an admin."""

import asyncio
from datetime import timedelta
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from assistant.browser.models import BrowserAction, BrowserSession
from assistant.browser.options import BROWSER_ENABLED
from lense.config.store import load_config
from lense.core import database, events
from lense.core.caller import Caller
from lense.core.errors import ConflictError, ForbiddenError, NotFoundError
from websearch.passages.tokenization import strip_invisible_characters

SCOPE = "browser"
MAX_SESSION_COUNT = 20
RECONNECT_GRACE_PERIOD = timedelta(seconds=4)
IDLE_SESSION_TTL = timedelta(days=1)
ACTION_TTL = timedelta(minutes=10)


class PanelClosedError(ConflictError):
    outcome = "panel_closed"

    def __init__(self) -> None:
        super().__init__("The browser's side panel is closed. Open it, and ask again.")


def get_session_topic(session_id: UUID) -> str:
    return f"browser.{session_id.hex}"


def require_browser_enabled() -> None:
    if not load_config()[BROWSER_ENABLED]:
        raise ForbiddenError("Using the browser is switched off. An admin can turn on ai.browser.", "switched_off")


def get_user_sessions(caller: Caller) -> QuerySet[BrowserSession]:
    caller.require_scope(SCOPE)
    return BrowserSession.objects.filter(owner=caller.authenticated_user).order_by("-seen")


def get_connected_sessions(caller: Caller) -> QuerySet[BrowserSession]:
    return get_user_sessions(caller).exclude(left__lt=timezone.now() - RECONNECT_GRACE_PERIOD)


def find_session(caller: Caller, session_id: UUID | str) -> BrowserSession:
    try:
        return get_user_sessions(caller).get(pk=session_id)
    except BrowserSession.DoesNotExist, ValidationError:
        raise NotFoundError("There is no such browser session.") from None


def is_connected(caller: Caller, session_id: UUID) -> bool:
    return get_connected_sessions(caller).filter(pk=session_id).exists()


def resolve_session_id(caller: Caller, session_id: UUID | str | bool) -> UUID:
    """Return the id of the caller's connected session `session_id`, or of the latest one if it is True."""
    if isinstance(session_id, bool):
        session = get_connected_sessions(caller).first()
    else:
        session = find_session(caller, session_id)
    if session is None or not is_connected(caller, session.id):
        raise PanelClosedError
    return session.id


@transaction.atomic
def start_session(caller: Caller, label: str) -> BrowserSession:
    require_browser_enabled()
    excess_ids = [session.pk for session in get_user_sessions(caller)[MAX_SESSION_COUNT - 1 :]]
    BrowserSession.objects.filter(pk__in=excess_ids).delete()
    label = " ".join(strip_invisible_characters(label).split()) or "Browser"
    return BrowserSession.objects.create(owner=caller.authenticated_user, token_id=caller.token_id, label=label)


async def end_session(caller: Caller, session_id: UUID | str) -> None:
    session = await database.run_in_reader_pool(find_session, caller, session_id)
    await database.run_in_writer_pool(BrowserSession.objects.filter(pk=session.id).delete)
    await notify_session(session.id)


async def notify_session(session_id: UUID) -> None:
    """Make the session's stream check its authorization and claim waiting actions."""
    await events.publish_event(get_session_topic(session_id), {"type": "look"})


def notify_session_on_commit(session_id: UUID) -> None:
    """`notify_session`, for sync code in a transaction."""
    transaction.on_commit(lambda: events.publish_event_threadsafe(get_session_topic(session_id), {"type": "look"}))


def delete_expired_sessions() -> None:
    """Also delete the action rows left by a process that crashed during an action."""
    BrowserAction.objects.filter(created__lt=timezone.now() - ACTION_TTL).delete()
    BrowserSession.objects.filter(seen__lt=timezone.now() - IDLE_SESSION_TTL).delete()


async def run_session_cleanup_loop() -> None:
    await asyncio.sleep(60)  # avoids competing with start-up
    while True:
        await database.run_in_writer_pool(delete_expired_sessions)
        await asyncio.sleep(3600)
