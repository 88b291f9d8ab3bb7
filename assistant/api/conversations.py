"""Chats, answers and approvals over the REST API."""

from collections.abc import AsyncIterator
from typing import Annotated, Literal
from uuid import UUID

from django.http import StreamingHttpResponse
from ninja import Query, Router
from pydantic import BaseModel, ConfigDict, Field

from assistant.answers import service
from assistant.answers.approvals import ApprovalResolution, ApprovalVerdict
from assistant.answers.schemas import ChatOut, ChatSummary, MessageOut, serialize_message
from assistant.answers.submission import AnswerOptions, Question
from assistant.archive.access import build_attachments
from assistant.browser.sessions import resolve_session_id
from assistant.conversations.access import find_conversation, find_message, get_user_conversations
from assistant.conversations.models import Conversation, Message, WebMode
from assistant.conversations.selectors import load_branch_details
from lense.core import database
from lense.core.caller import Caller
from lense.core.errors import LenseError
from lense.web.rest import SSE_KEEP_ALIVE, ApiRequest, Bearer, build_sse_response, format_sse_event
from lense.web.schemas import RequestBody

router = Router(auth=Bearer("chat"), tags=["Chat"])

ModelId = Annotated[str | None, Field(max_length=100)]


class StreamableIn(RequestBody):
    stream: bool = Field(False, description="Server-sent events: step, delta, restart, approval, and last done.")


class QuestionIn(StreamableIn):
    text: str
    web: Literal["auto", "always", "never"] = "auto"
    model: ModelId = Field(None, description="By default the chat's last choice. Empty for the default model.")
    attachments: list[UUID] = Field([], max_length=20, description="Ids of documents.")
    browser: UUID | bool = Field(False, description="A connected browser session's id, or true for the latest.")
    replaces: UUID | None = Field(None, description="The question that this one is an edit of.")


class AnswerOptionsIn(StreamableIn):
    """An omitted field keeps the answer's value."""

    web: Literal["auto", "always", "never"] | None = None
    model: ModelId = None

    def build_options(self) -> AnswerOptions:
        return AnswerOptions(WebMode(self.web) if self.web else None, self.model)


class VerdictIn(StreamableIn):
    model_config = ConfigDict(extra="forbid")
    approve: bool
    allow_searches: bool = Field(False, description="Also for the rest of the conversation, where that is offered.")
    query: str | None = Field(None, description="Search for this instead.")


class TitleIn(BaseModel):
    title: str


class ChatList(BaseModel):
    items: list[ChatSummary]


def _serialize_chat_summary(conversation: Conversation) -> ChatSummary:
    return ChatSummary.model_validate(conversation, from_attributes=True)


async def _stream_events(caller: Caller, answer: Message) -> AsyncIterator[str]:
    try:
        async for event in _generate_events(caller, answer):
            yield event
    except LenseError as error:  # the status line has been sent
        yield format_sse_event("error", {"detail": str(error), "code": error.outcome})


async def _generate_events(caller: Caller, answer: Message) -> AsyncIterator[str]:
    sent_text = ""
    yield format_sse_event("start", {"id": answer.id})
    async for update in service.stream_updates(caller, answer):
        match update.type:
            case "text":
                sent_text += update.text
                yield format_sse_event("delta", {"text": update.text})
            case "restart":
                sent_text = ""
                yield format_sse_event("restart", {})
            case "step":
                yield format_sse_event("step", update.step)
            case "quiet":
                yield SSE_KEEP_ALIVE
    message = serialize_message(await service.get_message_detail(caller, answer))
    if message.text.startswith(sent_text) and (remaining_text := message.text[len(sent_text) :]):
        yield format_sse_event("delta", {"text": remaining_text})
    for approval in message.approvals:
        yield format_sse_event("approval", approval.model_dump())
    yield format_sse_event("done", message.model_dump())


async def _build_answer_response(
    caller: Caller, answer: Message, *, stream: bool
) -> MessageOut | StreamingHttpResponse:
    if stream:
        return build_sse_response(_stream_events(caller, answer))
    return serialize_message(await service.wait_for_answer(caller, answer))


@router.post("/chats", response=ChatSummary)
async def create_chat(request: ApiRequest) -> ChatSummary:
    conversation = await database.run_in_writer_pool(Conversation.objects.create, owner=request.auth.authenticated_user)
    return _serialize_chat_summary(conversation)


@router.get("/chats", response=ChatList)
async def list_chats(
    request: ApiRequest,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> ChatList:
    """Lists chats, most recently used first."""
    page = get_user_conversations(request.auth.authenticated_user)[offset : offset + limit]
    return ChatList(items=await database.run_in_reader_pool(lambda: list(map(_serialize_chat_summary, page))))


@router.get("/chats/{chat_id}", response=ChatOut)
async def get_chat(request: ApiRequest, chat_id: UUID) -> ChatOut:
    """Returns the chat with the messages of its selected branch."""

    def load_chat() -> ChatOut:
        conversation = find_conversation(request.auth.authenticated_user, chat_id)
        messages = [serialize_message(detail) for detail in load_branch_details(conversation)]
        return ChatOut(**dict(_serialize_chat_summary(conversation)), messages=messages)

    return await database.run_in_reader_pool(load_chat)


@router.patch("/chats/{chat_id}", response=ChatSummary)
async def rename_chat(request: ApiRequest, chat_id: UUID, body: TitleIn) -> ChatSummary:
    conversation = await database.run_in_writer_pool(service.rename_conversation, request.auth, chat_id, body.title)
    return _serialize_chat_summary(conversation)


@router.delete("/chats/{chat_id}", response={204: None})
async def delete_chat(request: ApiRequest, chat_id: UUID) -> None:
    await service.delete_conversation(request.auth, chat_id)


@router.post("/chats/{chat_id}/messages", response=MessageOut)
async def submit_question(request: ApiRequest, chat_id: UUID, body: QuestionIn) -> MessageOut | StreamingHttpResponse:
    """Responds once the answer is done, failed, stopped, or waiting for approval."""
    caller, attachments, session_id = request.auth, [], None
    if body.attachments:
        attachments = await database.run_in_reader_pool(build_attachments, caller, body.attachments)
    if body.browser:
        session_id = await database.run_in_reader_pool(resolve_session_id, caller, body.browser)
    question = Question(
        body.text,
        WebMode(body.web),
        body.model,
        attachments=attachments,
        browser_session=session_id,
        replaced_message_id=body.replaces,
    )
    answer = await service.submit_question(caller, chat_id, question)
    return await _build_answer_response(caller, answer, stream=body.stream)


@router.get("/messages/{message_id}", response=MessageOut)
async def get_message(
    request: ApiRequest, message_id: UUID, stream: bool = False
) -> MessageOut | StreamingHttpResponse:
    """Returns the message's current state or, with `stream`, its events from the first word on."""
    message = await database.run_in_reader_pool(find_message, request.auth.authenticated_user, message_id)
    if stream:
        return build_sse_response(_stream_events(request.auth, message))
    return serialize_message(await service.get_message_detail(request.auth, message))


@router.post("/messages/{message_id}/stop", response=MessageOut)
async def stop_answer(request: ApiRequest, message_id: UUID) -> MessageOut:
    answer = await service.stop_answer(request.auth, message_id)
    return serialize_message(await service.get_message_detail(request.auth, answer))


@router.post("/messages/{message_id}/retry", response=MessageOut)
async def retry_answer(
    request: ApiRequest, message_id: UUID, body: AnswerOptionsIn | None = None, stream: bool = False
) -> MessageOut | StreamingHttpResponse:
    """Resumes a failed or stopped answer, reusing what it has read."""
    body = body or AnswerOptionsIn.model_validate({})
    answer = await service.retry_answer(request.auth, message_id, body.build_options())
    return await _build_answer_response(request.auth, answer, stream=stream or body.stream)


@router.post("/messages/{message_id}/regenerate", response=MessageOut)
async def regenerate_answer(
    request: ApiRequest, message_id: UUID, body: AnswerOptionsIn | None = None, stream: bool = False
) -> MessageOut | StreamingHttpResponse:
    """Creates another version of an answer."""
    body = body or AnswerOptionsIn.model_validate({})
    answer = await service.regenerate_answer(request.auth, message_id, body.build_options())
    return await _build_answer_response(request.auth, answer, stream=stream or body.stream)


@router.post("/messages/{message_id}/search-and-quote", response=MessageOut)
async def search_and_quote(
    request: ApiRequest, message_id: UUID, stream: bool = False
) -> MessageOut | StreamingHttpResponse:
    """Creates another version of an answer, which searches the web and quotes the results without a model."""
    answer = await service.create_extractive_answer(request.auth, message_id)
    return await _build_answer_response(request.auth, answer, stream=stream)


@router.post("/approvals/{approval_id}", response=MessageOut)
async def resolve_approval(
    request: ApiRequest, approval_id: UUID, body: VerdictIn
) -> MessageOut | StreamingHttpResponse:
    """Approves or declines one call. The answer resumes once none of its approvals is pending."""
    verdict = ApprovalVerdict.DECLINE
    if body.approve:
        verdict = ApprovalVerdict.ALLOW_SEARCHES if body.allow_searches else ApprovalVerdict.APPROVE
    answer = await service.resolve_approvals(request.auth, {approval_id: ApprovalResolution(verdict, body.query)})
    return await _build_answer_response(request.auth, answer, stream=body.stream)
