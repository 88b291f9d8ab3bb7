"""At-most-once delivery of actions to a side panel, and storage of the panel's responses."""

import json
import time
import uuid
from collections.abc import AsyncIterator
from dataclasses import asdict
from datetime import timedelta
from uuid import UUID

from django.core.exceptions import ValidationError
from django.utils import timezone

from assistant.browser.actions import CLAIM_TIMEOUT_SECONDS, get_response_topic
from assistant.browser.domain_lists import DomainLists
from assistant.browser.models import BrowserAction, BrowserSession
from assistant.browser.sessions import get_session_topic, get_user_sessions, notify_session
from lense.accounts.tokens import is_caller_valid
from lense.config.store import load_config
from lense.core import database, events
from lense.core.caller import Caller
from lense.core.errors import ConflictError, NotFoundError
from lense.llm.messages import Json
from lense.web.rest import SSE_KEEP_ALIVE, format_sse_event

KEEP_ALIVE_SECONDS = 20
AUTHORIZATION_CHECK_SECONDS = 55  # without Redis, a change by a `lense` command sends no event to this process
MAX_STREAM_SECONDS = 3600  # then the panel reconnects, which authenticates its token again
MAX_RESPONSE_BYTES = 2_000_000

State = BrowserAction.State


def _claim_waiting_actions(session_id: UUID) -> list[str]:
    """Return an SSE event for each claimed action. The conditional update lets only one stream claim an action."""
    cutoff = timezone.now() - timedelta(seconds=CLAIM_TIMEOUT_SECONDS)
    waiting_actions = BrowserAction.objects.filter(session=session_id, state=State.WAITING, created__gt=cutoff)
    domains = asdict(DomainLists.from_config(load_config()))
    return [
        format_sse_event(
            "action", {"id": action.id, "tool": action.tool, "args": json.loads(action.arguments), "domains": domains}
        )
        for action in waiting_actions.order_by("created")
        if waiting_actions.filter(pk=action.id).update(state=State.TAKEN)
    ]


async def poll_waiting_actions(session_id: UUID) -> AsyncIterator[str]:
    session = BrowserSession.objects.filter(pk=session_id)
    await database.run_in_writer_pool(session.update, seen=timezone.now(), left=None)
    for event in await database.run_in_writer_pool(_claim_waiting_actions, session_id):
        yield event


async def stream_actions(caller: Caller, session_id: UUID) -> AsyncIterator[str]:
    """Yield SSE events until the session ends, a newer stream replaces this one, or `caller` loses authorization."""
    stream_id, deadline = uuid.uuid4(), time.monotonic() + MAX_STREAM_SECONDS
    session = BrowserSession.objects.filter(pk=session_id)
    owned_session = session.filter(stream=stream_id)

    def claim_actions() -> list[str] | None:
        return _claim_waiting_actions(session_id) if owned_session.exists() and is_caller_valid(caller) else None

    async with events.subscribe_to_topic(get_session_topic(session_id)) as subscription:
        try:
            await database.run_in_writer_pool(session.update, stream=stream_id, seen=timezone.now(), left=None)
            await notify_session(session_id)
            yield SSE_KEEP_ALIVE
            next_check = time.monotonic() + AUTHORIZATION_CHECK_SECONDS
            while time.monotonic() < deadline:
                event = await subscription.receive_event(KEEP_ALIVE_SECONDS)
                if event is None:
                    if time.monotonic() >= next_check:
                        if not await database.run_in_reader_pool(is_caller_valid, caller):
                            return
                        next_check = time.monotonic() + AUTHORIZATION_CHECK_SECONDS
                    yield SSE_KEEP_ALIVE
                elif event["type"] == "cancel":
                    yield format_sse_event("cancel", {"id": event["id"]})
                elif (action_events := await database.run_in_writer_pool(claim_actions)) is None:
                    return
                elif action_events:
                    yield "".join(action_events)
        finally:
            await database.run_in_writer_pool(owned_session.update, stream=None, left=timezone.now())


def _store_response(caller: Caller, action_id: str, response: Json) -> UUID:
    try:
        action = BrowserAction.objects.filter(pk=action_id, session__in=get_user_sessions(caller))
    except ValidationError:
        action = BrowserAction.objects.none()
    if action.filter(state__in=(State.WAITING, State.TAKEN)).update(state=State.ANSWERED, reply=json.dumps(response)):
        return UUID(action_id)
    if action.exists():
        raise ConflictError("This action was already answered, stopped or given up.")
    raise NotFoundError("There is no such action.")


async def submit_action_response(caller: Caller, action_id: str, response: Json) -> None:
    stored_id = await database.run_in_writer_pool(_store_response, caller, action_id, response)
    await events.publish_event(get_response_topic(stored_id), {"type": "look"})
