"""Stores questions and their empty answers. Each function that starts a run is one transaction."""

import textwrap
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from activity import ledger
from activity.actions import LedgerAction
from assistant.answers import termination
from assistant.conversations.access import find_message, lock_conversation
from assistant.conversations.models import (
    APPROVAL_LIFETIME,
    MAX_USER_AUTHORED_LENGTH,
    Approval,
    Conversation,
    Message,
    Step,
    WebMode,
    sanitize_text,
)
from assistant.tools.web import SEARCH_APPROVAL_PROMPT, WebReadTool, WebSearchTool
from lense.config.store import load_config
from lense.core.caller import Caller
from lense.core.errors import ConflictError, InvalidInputError
from lense.jobs.models import build_lease_fields
from lense.llm import model_registry

MAX_QUESTION_LENGTH = 200_000
MAX_GENERATED_TITLE_LENGTH = 70


@dataclass(frozen=True)
class Question:
    text: str
    web: WebMode = WebMode.AUTO
    model: str | None = None  # None is the conversation's last choice, and "" the default model
    attachments: list[dict[str, str]] = field(default_factory=list)  # {"id", "title"} of documents the user may read
    browser_session: UUID | None = None  # must belong to the user
    interactive: bool = True
    replaced_message_id: UUID | None = None  # the question that this one is an edit of
    private: bool = False  # if True, it is private regardless of its length and Web mode
    remember_web: bool = True  # False if the user had no choice, because the composer showed Web: Off


@dataclass(frozen=True)
class AnswerOptions:
    """For retrying or regenerating an answer. A field that is None keeps that answer's value."""

    web: WebMode | None = None
    model: str | None = None
    browser_session: UUID | None = None
    remember_web: bool = True


def generate_title(text: str) -> str:
    line = " ".join(text[:1000].split())
    return line if len(line) <= MAX_GENERATED_TITLE_LENGTH else textwrap.wrap(line, MAX_GENERATED_TITLE_LENGTH)[0] + "…"


def update_title(conversation: Conversation, question: Message) -> None:
    """Regenerate an automatic title if `question` is a version of the first question. The caller saves it."""
    if question.parent_id and not Message.objects.filter(pk=question.parent_id, via=Message.VIA_HISTORY).exists():
        return
    versions = conversation.messages.filter(parent_id=question.parent_id).values_list("text", flat=True)
    if conversation.title in map(generate_title, versions):
        conversation.title = generate_title(question.text)


def _classify_sensitivity(question: Question, text: str) -> Message.Sensitivity:
    if question.private or question.web == WebMode.NEVER:
        return Message.Sensitivity.PRIVATE
    return Message.Sensitivity.PASTED if len(text) > MAX_USER_AUTHORED_LENGTH else Message.Sensitivity.PUBLIC


def _lock_idle_conversation(caller: Caller, conversation_id: UUID | str) -> Conversation:
    """Raises ConflictError while an answer is running. An answer that waits for approval is stopped."""
    conversation = lock_conversation(caller.authenticated_user, conversation_id)
    if conversation.leaf_id and (leaf := Message.objects.get(pk=conversation.leaf_id)).is_open:
        if leaf.status == Message.Status.RUNNING:
            raise ConflictError("An answer is still being written in this conversation. Wait for it, or stop it.")
        termination.terminate_answer(leaf.id, Message.Status.STOPPED, caller=caller)
    return conversation


def _build_run_fields(caller: Caller, web: WebMode, model: str, *, quoted: bool = False) -> dict[str, Any]:
    """Return the fields with which an answer starts. Raises InvalidInputError if `model` is unknown.

    An empty `model` becomes the default model's id, so that no other model replaces it if it is removed.
    """
    models = [] if quoted else model_registry.get_fallback_chain(load_config(), model)
    return {
        "status": Message.Status.RUNNING,
        "via": caller.via,
        "scopes": sorted(caller.scopes),
        "token_id": caller.token_id,
        "web": web,
        "model": models[0].id if models else model,
        "quoted": not models,
        **build_lease_fields(),
    }


def _add_answer(conversation: Conversation, question: Message, **fields: Any) -> Message:
    answer = Message.objects.create(
        conversation=conversation, parent_id=question.id, role=Message.Role.ASSISTANT, **fields
    )
    _set_conversation_leaf(conversation, answer)
    return answer


def _set_conversation_leaf(conversation: Conversation, answer: Message) -> None:
    conversation.leaf_id, conversation.updated = answer.id, timezone.now()
    conversation.save(update_fields=["leaf_id", "updated", "web", "model", "title", "private"])


@transaction.atomic
def add_question(caller: Caller, conversation_id: UUID | str | None, question: Question) -> Message:
    """Return the new, empty answer. If `conversation_id` is None, create a conversation."""
    text = sanitize_text(question.text).replace("\r\n", "\n").strip()
    if not text:
        raise InvalidInputError("The question is empty.")
    if len(text) > MAX_QUESTION_LENGTH:
        raise InvalidInputError(f"A message can have {MAX_QUESTION_LENGTH:,} characters. Attach longer text as a file.")
    if conversation_id is None:
        conversation = Conversation.objects.create(owner=caller.authenticated_user)
    else:
        conversation = _lock_idle_conversation(caller, conversation_id)
    parent_id = conversation.leaf_id
    if question.replaced_message_id:
        edited = find_message(caller.authenticated_user, question.replaced_message_id)
        if edited.conversation_id != conversation.id or edited.role != Message.Role.USER:
            raise InvalidInputError("Only a question of this conversation can be edited.")
        parent_id = edited.parent_id
        if edited.sensitivity == Message.Sensitivity.PRIVATE:
            question = replace(question, private=True)
    user_message = Message.objects.create(
        conversation=conversation,
        parent_id=parent_id,
        role=Message.Role.USER,
        text=text,
        via=caller.via,
        attachments=question.attachments,
        sensitivity=_classify_sensitivity(question, text),
    )
    if question.replaced_message_id:
        update_title(conversation, user_message)
    conversation.title = conversation.title or generate_title(text)
    # The titles of attachments reach the model.
    conversation.private |= user_message.sensitivity != Message.Sensitivity.PUBLIC or bool(question.attachments)
    fields = _build_run_fields(caller, question.web, conversation.model if question.model is None else question.model)
    conversation.model = fields["model"]
    if question.remember_web:
        conversation.web = question.web
    fields |= {"browser_session": question.browser_session, "attended": question.interactive}
    return _add_answer(conversation, user_message, **fields)


def _lock_answer(caller: Caller, message_id: UUID | str) -> tuple[Conversation, Message, Message]:
    """Return the locked conversation, the question and the answer."""
    conversation = _lock_idle_conversation(caller, find_message(caller.authenticated_user, message_id).conversation_id)
    answer = Message.objects.get(pk=message_id)
    if answer.role != Message.Role.ASSISTANT or answer.parent_id is None:
        raise InvalidInputError("That message is not an answer.")
    return conversation, Message.objects.get(pk=answer.parent_id), answer


def _apply_options(
    caller: Caller, conversation: Conversation, question: Message, answer: Message, options: AnswerOptions
) -> dict[str, Any]:
    """Return the fields of the new run, and set the user's choices on `conversation`, unsaved."""
    web = options.web or WebMode(answer.web)
    fields = _build_run_fields(caller, web, answer.model if options.model is None else options.model)
    if options.web and options.remember_web:
        conversation.web = web
    if options.model is not None or not conversation.model:
        conversation.model = fields["model"]
    if web == WebMode.NEVER:
        conversation.private, question.sensitivity = True, Message.Sensitivity.PRIVATE
        question.save(update_fields=["sensitivity"])
    return fields | {"browser_session": options.browser_session or answer.browser_session}


@transaction.atomic
def add_answer_version(caller: Caller, message_id: UUID | str, options: AnswerOptions) -> Message:
    """Add another answer to the same question."""
    conversation, question, previous_answer = _lock_answer(caller, message_id)
    update_title(conversation, question)
    fields = _apply_options(caller, conversation, question, previous_answer, options)
    return _add_answer(conversation, question, **fields)


@transaction.atomic
def add_extractive_version(caller: Caller, message_id: UUID | str) -> Message:
    """Add another answer to the same question, which searches the web and quotes the results with no model."""
    conversation, question, previous_answer = _lock_answer(caller, message_id)
    fields = _build_run_fields(caller, WebMode.ALWAYS, previous_answer.model, quoted=True)
    return _add_answer(conversation, question, browser_session=previous_answer.browser_session, **fields)


@transaction.atomic
def reopen_answer(caller: Caller, message_id: UUID | str, options: AnswerOptions) -> Message:
    """Resume a failed or stopped answer from its steps, reusing the results of those that finished."""
    conversation, question, answer = _lock_answer(caller, message_id)
    if conversation.leaf_id != answer.id or answer.status not in (Message.Status.FAILED, Message.Status.STOPPED):
        raise ConflictError("Only the last answer can be retried, and only if it failed or was stopped.")
    fields = _apply_options(caller, conversation, question, answer, options)
    fields |= {"text": "", "previous_text": answer.text, "notice": "", "cited": [], "takeovers": 0}
    fields |= _reset_steps(caller, answer, may_search=fields["web"] != WebMode.NEVER and answer.attended)
    Message.objects.filter(pk=answer.id).update(**fields)
    _set_conversation_leaf(conversation, answer)
    return find_message(caller.authenticated_user, answer.id)


def _reset_steps(caller: Caller, answer: Message, *, may_search: bool) -> dict[str, int]:
    """Remove the steps that have no result, so that they can run again. Return the quota that remains used."""
    steps = list(answer.steps.all())
    web_tool_names = (WebSearchTool.name, WebReadTool.name)
    failed = [step for step in steps if step.status == Step.Status.FAILED and step.tool in web_tool_names]
    unfinished_statuses = (Step.Status.STOPPED, Step.Status.REFUSED, Step.Status.REPEATED)
    for step in failed + [step for step in steps if step.status in unfinished_statuses]:
        if may_search and step.tool == WebSearchTool.name and step.was_approved:
            _renew_approval_request(caller, step)
        else:
            step.delete()
    return {
        "searches_used": max(0, answer.searches_used - sum(step.tool == WebSearchTool.name for step in failed)),
        "reads_used": max(0, answer.reads_used - sum(step.tool == WebReadTool.name for step in failed)),
    }


def _renew_approval_request(caller: Caller, step: Step) -> None:
    """Keep the step and request approval again, because no model would repeat a query that the user edited."""
    step.status, step.note = Step.Status.WAITING, ""
    step.save(update_fields=["status", "note"])
    Approval.objects.filter(step=step).delete()
    Approval.objects.create(
        step=step,
        tool=step.tool,
        arguments=step.arguments,
        question=SEARCH_APPROVAL_PROMPT,
        subject=step.arguments["query"],
        reason="You approved this search, but it did not finish, and an approval covers one attempt.",
        expires=timezone.now() + APPROVAL_LIFETIME,
    )
    ledger.record_event(caller, LedgerAction.APPROVAL, "asked", detail=step.tool)
