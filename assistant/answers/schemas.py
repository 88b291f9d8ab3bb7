"""The JSON form of conversations, for the API, the CLI and the export."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel

from assistant.answers.streaming import get_current_text, serialize_step
from assistant.conversations.selectors import MessageDetail


class StepOut(BaseModel):
    id: UUID
    tool: str
    arguments: dict[str, Any]
    status: str
    label: str
    note: str
    sources: list[int]


class SourceOut(BaseModel):
    n: int
    kind: str
    title: str
    url: str
    site: str
    passage: str
    cited: bool
    depth: str
    read_at: datetime


class ApprovalOut(BaseModel):
    id: UUID
    tool: str
    arguments: dict[str, Any]
    reason: str
    can_allow_searches: bool
    expires: datetime


class ClaimOut(BaseModel):
    text: str
    verdict: Literal["found", "partial", "not_found", "not_checked"]
    missing: list[str]


class MessageOut(BaseModel):
    id: UUID
    chat_id: UUID
    role: str
    status: str
    text: str
    notice: str
    model: str
    quoted: bool
    created: datetime
    steps: list[StepOut]
    sources: list[SourceOut]
    approvals: list[ApprovalOut]
    claims: list[ClaimOut]


class ChatSummary(BaseModel):
    id: UUID
    title: str
    updated: datetime


class ChatOut(ChatSummary):
    messages: list[MessageOut]


def serialize_message(detail: MessageDetail) -> MessageOut:
    message = detail.message
    return MessageOut(
        id=message.id,
        chat_id=message.conversation_id,
        role=message.role,
        status=message.status,
        text=get_current_text(message),
        notice=message.notice,
        model=message.written_by,
        quoted=message.quoted,
        created=message.created,
        steps=[StepOut(**serialize_step(step)) for step in detail.steps],
        sources=[
            SourceOut.model_validate({**vars(source), "cited": source.n in message.cited})
            for source in detail.sources.values()
        ],
        approvals=[
            ApprovalOut.model_validate({**vars(approval), "can_allow_searches": approval.grantable})
            for approval in detail.approvals
        ],
        claims=[ClaimOut(text=message.text[claim["start"] : claim["end"]], **claim) for claim in message.claims],
    )
