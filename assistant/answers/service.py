"""A user's actions on conversations: the entry point for the chat, the API, the CLI and agents."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing
from uuid import UUID

from django.db import transaction

from assistant.answers import approvals, runner, streaming, submission, termination
from assistant.answers.approvals import ApprovalResolution, ApprovalVerdict
from assistant.answers.submission import AnswerOptions, Question
from assistant.conversations.access import find_message, lock_conversation
from assistant.conversations.models import Conversation, Message, sanitize_text
from assistant.conversations.selectors import MessageDetail, load_message_detail
from assistant.conversations.tree import ConversationDeletedError, MessageTree
from lense.accounts.tokens import reload_caller
from lense.core import database
from lense.core.caller import Caller
from lense.core.errors import ConflictError, InvalidInputError
from websearch import gateway

CALLER_CHECK_SECONDS = 0.25
MAX_TITLE_LENGTH = 200


async def submit_question(caller: Caller, conversation_id: UUID | str | None, question: Question) -> Message:
    """Return the running answer. Follow it with `stream_updates` or `wait_for_answer`."""
    return await runner.start_answer(caller, submission.add_question, caller, conversation_id, question)


def _load_authorized_message(caller: Caller, message_id: UUID) -> MessageDetail:
    reload_caller(caller)
    if detail := load_message_detail(message_id):
        return detail
    raise ConversationDeletedError


async def get_message_detail(caller: Caller, message: Message) -> MessageDetail:
    """Raises ForbiddenError if the user was deactivated, or the token revoked, since the request began."""
    return await database.run_in_reader_pool(_load_authorized_message, caller, message.id)


async def stream_updates(caller: Caller, answer: Message) -> AsyncIterator[streaming.AnswerUpdate]:
    """Yield the updates of `answer`. Raises ForbiddenError once `caller` is no longer valid."""
    checked_at = time.monotonic()
    async with aclosing(streaming.stream_answer_updates(answer)) as updates:
        async for update in updates:
            if time.monotonic() - checked_at > CALLER_CHECK_SECONDS:
                await database.run_in_reader_pool(reload_caller, caller)
                checked_at = time.monotonic()
            yield update


async def wait_for_answer(caller: Caller, answer: Message) -> MessageDetail:
    async for _ in streaming.stream_answer_updates(answer):
        pass
    return await get_message_detail(caller, answer)


async def regenerate_answer(caller: Caller, message_id: UUID | str, options: AnswerOptions) -> Message:
    return await runner.start_answer(caller, submission.add_answer_version, caller, message_id, options)


async def create_extractive_answer(caller: Caller, message_id: UUID | str) -> Message:
    return await runner.start_answer(caller, submission.add_extractive_version, caller, message_id)


async def retry_answer(caller: Caller, message_id: UUID | str, options: AnswerOptions) -> Message:
    return await runner.start_answer(caller, submission.reopen_answer, caller, message_id, options)


async def resolve_approvals(caller: Caller, resolutions: Mapping[UUID, ApprovalResolution]) -> Message:
    """Resolve approvals of one answer, by id. The answer resumes once none is pending."""
    validated = {}
    for approval_id, resolution in resolutions.items():
        query = None if resolution.verdict is ApprovalVerdict.DECLINE else resolution.query
        if query is not None:
            query = (await gateway.Gateway.aload_for_caller(caller)).validate_search_query(query)
        validated[approval_id] = ApprovalResolution(resolution.verdict, query)
    return await runner.start_answer(caller, approvals.store_resolutions, caller, validated)


async def stop_answer(caller: Caller, message_id: UUID | str) -> Message:
    """Stop the answer and keep its partial text. An answer that has ended does not change."""
    answer = await database.run_in_reader_pool(find_message, caller.authenticated_user, message_id)
    await database.run_in_writer_pool(termination.terminate_answer, answer.id, Message.Status.STOPPED, caller=caller)
    await runner.answer_runner.cancel_task(answer.id)
    await streaming.publish_answer_status(answer)
    return answer


@transaction.atomic
def rename_conversation(caller: Caller, conversation_id: UUID | str, title: str) -> Conversation:
    conversation = lock_conversation(caller.authenticated_user, conversation_id)
    conversation.title = " ".join(sanitize_text(title).split())
    if not 0 < len(conversation.title) <= MAX_TITLE_LENGTH:
        raise InvalidInputError(f"A title must have 1 to {MAX_TITLE_LENGTH} characters.")
    conversation.save(update_fields=["title"])
    return conversation


@transaction.atomic
def select_version(caller: Caller, message_id: UUID | str) -> Conversation:
    """Make the newest branch through `message_id` the active one."""
    message = find_message(caller.authenticated_user, message_id)
    conversation = lock_conversation(caller.authenticated_user, message.conversation_id)
    if Message.objects.get(pk=str(conversation.leaf_id)).is_open:
        raise ConflictError("Finish or stop the current answer before switching versions.")
    conversation.leaf_id = MessageTree(conversation.id).find_latest_leaf(message.id)
    if message.role == Message.Role.USER:
        submission.update_title(conversation, message)
    conversation.save(update_fields=["leaf_id", "title"])
    return conversation


@transaction.atomic
def _delete_conversation_if_idle(caller: Caller, conversation_id: UUID | str) -> UUID | None:
    """Return the id of the open answer that prevents the deletion, if there is one."""
    conversation = lock_conversation(caller.authenticated_user, conversation_id)
    if conversation.leaf_id and Message.objects.get(pk=conversation.leaf_id).is_open:
        return conversation.leaf_id
    gateway.invalidate_cache(conversation.cache_partition)
    conversation.delete()
    return None


async def delete_conversation(caller: Caller, conversation_id: UUID | str) -> None:
    while answer_id := await database.run_in_writer_pool(_delete_conversation_if_idle, caller, conversation_id):
        await stop_answer(caller, answer_id)


async def expire_approvals() -> None:
    """A background service that stops the answers whose approvals have expired."""
    while True:
        for answer in await database.run_in_reader_pool(approvals.expire_overdue_approvals):
            await streaming.publish_answer_status(answer)
        await asyncio.sleep(60)
