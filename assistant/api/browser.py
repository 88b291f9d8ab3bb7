"""Browser sessions and their actions over REST."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from django.http import StreamingHttpResponse
from ninja import Field, Router, Schema, Status

from assistant.archive import access as archive
from assistant.archive.ingestion import UploadTooLargeError
from assistant.archive.pending_uploads import find_pending_upload
from assistant.browser import action_delivery, actions, pairing, sessions
from assistant.browser.domain_lists import DomainLists, parse_host
from assistant.browser.models import BrowserSession
from assistant.tools import browser as browser_tools
from assistant.tools.browser_arguments import format_url_with_fragment, validate_browser_url
from lense.config.store import load_config_async
from lense.core import database
from lense.core.errors import InvalidInputError
from lense.web.rest import ApiRequest, Bearer, build_sse_response
from lense.web.schemas import RequestBody

router = Router(auth=Bearer(sessions.SCOPE), tags=["Browser"])

_TOOLS = {tool.name.removeprefix("browser_"): tool for tool in browser_tools.TOOLS}
_EVENT_STREAM_OPENAPI = {
    "responses": {200: {"description": "OK", "content": {"text/event-stream": {"schema": {"type": "string"}}}}}
}


class SessionIn(RequestBody):
    label: str = Field("", max_length=100)


class SessionOut(Schema):
    id: UUID
    label: str
    created: datetime


class SessionList(Schema):
    items: list[SessionOut]


class ReplyIn(RequestBody):
    ok: bool
    result: Any = None
    error: str | None = None
    declined: bool = Field(False, description="The user declined the action.")
    excluded_by: Literal["web.allow_domains", "web.block_domains"] | None = Field(
        None, description="The domain list that made the panel reject the action."
    )


class DomainCheckIn(RequestBody):
    url: str = Field(max_length=2000)


class DomainListsOut(Schema):
    allow: list[str]
    block: list[str]


class RunIn(RequestBody):
    tool: Literal["tabs", "open", "read", "click", "type", "press", "import"]
    args: dict[str, Any] = Field({})


class RunOut(Schema):
    ok: bool
    result: Any = None
    error: str | None = None


@router.post("/browser/sessions", response=SessionOut)
async def connect_browser(request: ApiRequest, body: SessionIn) -> BrowserSession:
    return await database.run_in_writer_pool(sessions.start_session, request.auth, body.label)


@router.get("/browser/sessions", response=SessionList)
async def list_browser_sessions(request: ApiRequest) -> dict[str, Any]:
    """Lists the connected sessions, newest first."""
    return {"items": await database.run_in_reader_pool(list, sessions.get_connected_sessions(request.auth))}


@router.delete("/browser/sessions/{session_id}", response={204: None})
async def end_browser_session(request: ApiRequest, session_id: str) -> Status[None]:
    await sessions.end_session(request.auth, session_id)
    return Status(204, None)


@router.get("/browser/sessions/{session_id}/actions", openapi_extra=_EVENT_STREAM_OPENAPI)
async def follow_browser_actions(request: ApiRequest, session_id: str, once: bool = False) -> StreamingHttpResponse:
    """Server-sent events: `action` {id, tool, args, domains}, and `cancel` {id} when one is no longer awaited."""
    session = await database.run_in_reader_pool(sessions.find_session, request.auth, session_id)
    if once:
        return build_sse_response(action_delivery.poll_waiting_actions(session.id))
    return build_sse_response(action_delivery.stream_actions(request.auth, session.id))


@router.post("/browser/actions/{action_id}", response=dict[str, bool])
async def answer_browser_action(request: ApiRequest, action_id: str, body: ReplyIn) -> dict[str, bool]:
    if len(request.body) > action_delivery.MAX_RESPONSE_BYTES:
        error_message = f"A result can have {action_delivery.MAX_RESPONSE_BYTES:,} bytes."
        error_response = {"ok": False, "error": error_message, "declined": False}
        await action_delivery.submit_action_response(request.auth, action_id, error_response)
        raise UploadTooLargeError(error_message)
    await action_delivery.submit_action_response(request.auth, action_id, body.model_dump())
    return {"ok": True}


@router.post("/browser/sessions/{session_id}/run", response=RunOut, exclude_unset=True)
async def run_browser_action(request: ApiRequest, session_id: str, body: RunIn) -> dict[str, Any]:
    """Runs one action and waits for its result. An import stays held until `POST /documents/{id}/release`."""
    caller = request.auth
    session = await database.run_in_reader_pool(sessions.find_session, caller, session_id)
    parsed_arguments = _TOOLS[body.tool].parse_arguments(body.args)
    arguments = parsed_arguments.model_dump(mode="json", exclude_defaults=True, exclude={"upload"})
    if "url" in arguments:
        async with actions.record_rejections(caller, body.tool):
            url = validate_browser_url(arguments["url"], await load_config_async())
            arguments["url"] = format_url_with_fragment(url)
    if body.tool == "import":
        caller.require_scope(archive.SCOPE)
    try:
        result = await browser_tools.run_browser_action(caller, session.id, body.tool, arguments)
    except (actions.BrowserActionError, actions.BrowserTimeoutError) as error:
        return {"ok": False, "error": str(error)}
    if body.tool == "import":
        await database.run_in_reader_pool(find_pending_upload, caller, result)
    return {"ok": True, "result": result}


@router.post("/browser/domain-check", response=DomainListsOut)
async def check_browser_domain(request: ApiRequest, body: DomainCheckIn) -> DomainLists:
    """For a panel that reads a page on the user's own request. Returns the domain lists, or 403 if they exclude it."""
    if not (host := parse_host(body.url)):
        raise InvalidInputError("url must be an absolute URL with a valid host.")
    domain_lists = DomainLists.from_config(await load_config_async())
    async with actions.record_rejections(request.auth, "read"):
        domain_lists.require_host(host)
    return domain_lists


@router.delete("/browser/pairing", response={204: None})
async def unpair_browser(request: ApiRequest) -> Status[None]:
    """Revokes the calling token, if it belongs to a paired extension."""
    for session_id in await database.run_in_writer_pool(pairing.revoke_pairing, request.auth, request.auth.token_id):
        await sessions.notify_session(session_id)
    return Status(204, None)
