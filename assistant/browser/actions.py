"""Dispatch of an action to a side panel. The database row is authoritative; events only wake the waiting task."""

import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from uuid import UUID

from django.db import IntegrityError

from activity import ledger
from activity.actions import LedgerAction
from assistant.browser import sessions
from assistant.browser.domain_lists import DomainLists, build_rejection_error, filter_result, parse_host
from assistant.browser.known_hosts import ACTIVE_TAB, get_known_host, store_hosts
from assistant.browser.models import BrowserAction, BrowserSession
from assistant.browser.sessions import PanelClosedError
from lense.accounts.tokens import reload_caller
from lense.config.store import load_config
from lense.core import database, events
from lense.core.caller import Caller
from lense.core.errors import LenseError
from lense.llm.messages import Json
from websearch.errors import RequestRejectedError
from websearch.network.urls import parse_url

CLAIM_TIMEOUT_SECONDS = 20
RESPONSE_TIMEOUT_SECONDS = 180  # includes the time that the user takes to confirm
POLL_INTERVAL_SECONDS = 1

State = BrowserAction.State


class BrowserActionError(LenseError):
    """The panel rejected the action or failed to perform it. The message is untrusted."""


class ResultWithheldError(RequestRejectedError):
    """The action ran, but `result` came from a site that the domain lists exclude."""

    def __init__(self, message: str, outcome: str | None = None, *, result: Any = None) -> None:
        super().__init__(message, outcome)
        self.result = result


class BrowserTimeoutError(LenseError):
    outcome = "timed_out"
    status = 504


def get_response_topic(action_id: UUID) -> str:
    return f"browser-action.{action_id.hex}"


def get_url_host(url: object) -> str:
    with suppress(RequestRejectedError):
        return parse_url(url).host if isinstance(url, str) else ""
    return ""


@asynccontextmanager
async def record_rejections(caller: Caller, tool: str) -> AsyncIterator[None]:
    """Record a RequestRejectedError in the ledger, without the host, which may itself encode a secret."""
    try:
        yield
    except RequestRejectedError as error:
        await ledger.record_event_async(caller, LedgerAction.BROWSER_ACTION, error.outcome, detail=f"browser_{tool}")
        raise


async def perform_action(caller: Caller, session_id: UUID, tool: str, arguments: Json, *, host: str = "") -> Any:
    """Return the panel's result. `host` is the action's expected host, used if `arguments` has no URL.

    Raise RequestRejectedError if the domain lists exclude the host of the action or of its result.
    """
    async with record_rejections(caller, tool):
        lists, expected_host = await database.run_in_reader_pool(_check_target, session_id, tool, arguments, host)
    host = expected_host if "url" in arguments or "ref" in arguments else host
    async with ledger.record_call(caller, LedgerAction.BROWSER_ACTION, host=host, detail=f"browser_{tool}") as call:
        action = BrowserAction(session_id=session_id, tool=tool, arguments=json.dumps(arguments))
        response = await _dispatch_action(caller, action, lists)
        if not response["ok"]:
            if response.get("excluded_by"):
                raise build_rejection_error(response["excluded_by"], "The page, or a site that it leads to,")
            raise BrowserActionError(
                response["error"] or "The browser gave no reason.", "declined" * response["declined"]
            )
        result = response["result"]
        call.host = (isinstance(result, dict) and parse_host(result.get("url"))) or host
        try:
            return await database.run_in_reader_pool(_check_result, session_id, tool, arguments, result, expected_host)
        except RequestRejectedError as error:
            raise ResultWithheldError(str(error), error.outcome, result=result) from None


def _check_target(session_id: UUID, tool: str, arguments: Json, fallback_host: str) -> tuple[DomainLists, str]:
    """Return the current lists and the action's host, if known. Raise RequestRejectedError if it is excluded."""
    if "url" in arguments:
        host, subject = parse_host(arguments["url"]), ""
    elif "ref" in arguments:
        host, subject = get_known_host(session_id, arguments["ref"]) or fallback_host, "That element's site"
    elif tool in ("press", "import"):
        host, subject = get_known_host(session_id, ACTIVE_TAB), "The active tab's site, when last read,"
    else:
        host = subject = ""
    lists = DomainLists.from_config(load_config())
    if host:
        lists.require_host(host, subject)
    return lists, host


def _check_result(session_id: UUID, tool: str, arguments: Json, result: Any, expected_host: str) -> Any:
    store_hosts(session_id, tool, arguments, result)  # also of a withheld result, to reject later actions there
    return filter_result(DomainLists.from_config(load_config()), tool, result, expected_host)


async def _dispatch_action(caller: Caller, action: BrowserAction, lists: DomainLists) -> Json:
    response = None
    async with events.subscribe_to_topic(get_response_topic(action.id)) as subscription:
        try:
            await database.run_in_writer_pool(_enqueue_action, caller, action)
            response = await _wait_for_response(caller, action, lists, subscription)
            return response
        finally:
            row = BrowserAction.objects.filter(pk=action.id)
            await database.run_in_writer_pool(row.update, state=State.CLOSED, arguments="", reply="")
            if response is None:
                topic = sessions.get_session_topic(action.session_id)
                await events.publish_event(topic, {"type": "cancel", "id": str(action.id)})


def _enqueue_action(caller: Caller, action: BrowserAction) -> None:
    reload_caller(caller)
    sessions.require_browser_enabled()
    if not sessions.is_connected(caller, action.session_id):
        raise PanelClosedError
    try:
        action.save(force_insert=True)
    except IntegrityError:  # the session ended just now
        raise PanelClosedError from None


async def _wait_for_response(
    caller: Caller, action: BrowserAction, lists: DomainLists, subscription: events.Subscription
) -> Json:
    start_time, state = time.monotonic(), action.state
    while True:
        if state == State.WAITING:  # on every poll, because an event can be lost
            await sessions.notify_session(action.session_id)
        await subscription.receive_event(POLL_INTERVAL_SECONDS)
        state, response = await database.run_in_reader_pool(_poll_action_state, caller, action, lists)
        if state == State.ANSWERED:
            return dict(json.loads(response))
        elapsed = time.monotonic() - start_time
        if state == State.WAITING and elapsed > CLAIM_TIMEOUT_SECONDS:  # the stream ended uncleanly, as in a crash
            session = BrowserSession.objects.filter(pk=action.session_id)
            await database.run_in_writer_pool(session.update, left=action.created)
            raise PanelClosedError
        if elapsed > RESPONSE_TIMEOUT_SECONDS:
            raise BrowserTimeoutError("The browser did not answer in time. Look at the page to see whether it acted.")


def _poll_action_state(caller: Caller, action: BrowserAction, lists: DomainLists) -> tuple[str, str]:
    """Permissions are checked on every poll, because the panel's dialog may stay open for minutes."""
    reload_caller(caller)
    row = BrowserAction.objects.filter(pk=action.id).values_list("state", "reply").first()
    if row is None or (row[0] != State.ANSWERED and not sessions.is_connected(caller, action.session_id)):
        raise PanelClosedError
    if row[0] != State.ANSWERED:
        sessions.require_browser_enabled()
        if DomainLists.from_config(load_config()) != lists:
            raise RequestRejectedError(
                "The action was cancelled, because web.allow_domains or web.block_domains changed."
            )
    return row
