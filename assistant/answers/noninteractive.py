"""Questions from programs: each gets a new conversation, no approval prompts, and a plain-text answer."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from django.db import transaction

from assistant.answers import runner, service, streaming
from assistant.answers.submission import Question, add_question
from assistant.citations.export import format_plain_text
from assistant.citations.markdown_sanitizer import escape_markdown
from assistant.conversations.models import Conversation, Message, Step
from assistant.conversations.selectors import MessageDetail
from lense.core.caller import TAINTED_TOKEN_MESSAGE, Caller
from lense.core.errors import LenseError

DECLINED_STEPS_NOTICE = "Lense declined these steps, because they need your approval, which cannot be asked for here:"
APPROVAL_HINT = "To approve them, ask the question in Lense's chat."

_stop_tasks: set[asyncio.Task[None]] = set()


@dataclass(frozen=True)
class HistoryMessage:
    """One message of a client-supplied history."""

    role: Message.Role
    text: str


@transaction.atomic
def _store_question_with_history(caller: Caller, question: Question, history: Sequence[HistoryMessage]) -> Message:
    if not (history or caller.is_tainted):
        return add_question(caller, None, question)
    conversation = Conversation(owner=caller.authenticated_user, outside=True, private=True)
    messages = []
    for entry in history:
        tree_fields = {"conversation": conversation, "parent_id": conversation.leaf_id}
        messages.append(Message(role=entry.role, text=entry.text, via=Message.VIA_HISTORY, **tree_fields))
        conversation.leaf_id = messages[-1].id
    conversation.save(force_insert=True)
    Message.objects.bulk_create(messages)
    # A tainted token's question may contain archive text, so it must not count as user-authored.
    return add_question(caller, conversation.id, replace(question, private=caller.is_tainted))


async def _stop_answer_if_running(caller: Caller, start_task: asyncio.Task[Message]) -> None:
    with suppress(LenseError):
        answer = await start_task
        if (publisher := streaming.active_publishers.get(answer.id)) and not publisher.is_finalizing:
            await service.stop_answer(caller, answer.id)


async def submit_noninteractive_question(
    caller: Caller, question: Question, history: Sequence[HistoryMessage] = ()
) -> Message:
    """Return the running answer. It is stopped when the calling task ends, as on a client disconnect."""
    question = replace(question, interactive=False)
    start = runner.start_answer(caller, _store_question_with_history, caller, question, history)
    start_task = asyncio.create_task(start)

    def schedule_stop(_: object) -> None:
        task = asyncio.create_task(_stop_answer_if_running(caller, start_task))
        _stop_tasks.add(task)
        task.add_done_callback(_stop_tasks.discard)

    if request_task := asyncio.current_task():
        request_task.add_done_callback(schedule_stop)
    return await asyncio.shield(start_task)


def require_successful_answer(detail: MessageDetail) -> MessageDetail:
    """Raise LenseError if the answer failed."""
    if detail.message.status == Message.Status.FAILED:
        raise LenseError(detail.message.notice)
    return detail


def format_incomplete_notices(detail: MessageDetail, caller: Caller) -> str:
    """Report a stopped answer and its declined steps, because the model may not mention them."""
    declined = [f"- {escape_markdown(step.label)}" for step in detail.steps if step.status == Step.Status.DECLINED]
    parts = ["This answer was stopped before its end."] * (detail.message.status == Message.Status.STOPPED)
    if declined:
        hint = TAINTED_TOKEN_MESSAGE if caller.is_tainted else APPROVAL_HINT
        parts += [DECLINED_STEPS_NOTICE, "\n".join(declined), hint]
    return "\n\n".join(parts)


def format_answer_text(detail: MessageDetail, caller: Caller, *, origin: str) -> str:
    parts = [format_plain_text(detail, origin=origin), format_incomplete_notices(detail, caller)]
    return "\n\n".join(filter(None, parts))
