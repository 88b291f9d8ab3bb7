"""Stores the user's decisions. Each approval is resolved once, in one transaction with its ledger entry."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from activity import ledger
from activity.actions import LedgerAction
from assistant.answers import termination
from assistant.answers.context import build_answer_caller
from assistant.conversations.access import find_approval, lock_conversation
from assistant.conversations.models import Approval, Conversation, Message, Step
from assistant.tools.web import WebSearchArguments, WebSearchTool
from lense.core.caller import Caller
from lense.core.errors import ConflictError, InvalidInputError
from lense.jobs.models import build_lease_fields
from lense.llm.tool_calls import generate_call_id

DECLINED_NOTE = "The user declined this. Do not try it another way: answer from what you have, and say what is missing."
EDITED_NOTE = "The user changed this query before it was sent; their version follows."
EXPIRED_NOTICE = "The request for approval expired."


class ApprovalVerdict(StrEnum):
    APPROVE = "approve"
    DECLINE = "decline"
    ALLOW_SEARCHES = "allow_searches"


@dataclass(frozen=True)
class ApprovalResolution:
    """The user's decision on one call."""

    verdict: ApprovalVerdict
    query: str | None = None  # an edited query, to be sent instead


@transaction.atomic
def store_resolutions(caller: Caller, resolutions: Mapping[UUID, ApprovalResolution]) -> Message:
    messages = {find_approval(caller.authenticated_user, approval_id).step.message for approval_id in resolutions}
    if len(messages) != 1:
        raise InvalidInputError("Resolve the approvals of one answer at a time.")
    [message] = messages
    conversation = lock_conversation(caller.authenticated_user, message.conversation_id)
    answer = Message.objects.select_for_update().get(pk=message.id)
    allows_searches = False
    for approval_id, resolution in resolutions.items():
        approval = find_approval(caller.authenticated_user, approval_id)  # again, now that the rows are locked
        _apply_verdict(caller, approval, resolution.verdict, resolution.query)
        allows_searches |= resolution.verdict is ApprovalVerdict.ALLOW_SEARCHES and approval.grantable
    if allows_searches:
        grantable_approvals = Approval.objects.filter(
            step__message=answer, state=Approval.State.PENDING, grantable=True
        )
        for approval in grantable_approvals.select_related("step"):
            _apply_verdict(caller, approval, ApprovalVerdict.APPROVE, None)
    answer.conversation = conversation
    answer.lease = None  # only the request that resolves the last approval launches the answer
    if answer.status == Message.Status.WAITING and not answer.steps.filter(status=Step.Status.WAITING).exists():
        answer.status = Message.Status.RUNNING
        answer.lease, answer.lease_until = build_lease_fields().values()
        answer.save(update_fields=["status", "lease", "lease_until"])
    return answer


def _apply_verdict(caller: Caller, approval: Approval, verdict: ApprovalVerdict, query: str | None) -> None:
    step = approval.step
    is_edited = query is not None and query != approval.arguments.get("query")
    state = Approval.State.DECLINED if verdict is ApprovalVerdict.DECLINE else Approval.State.APPROVED
    state = Approval.State.EDITED if is_edited else state
    if approval.state == state:
        return  # a duplicate request
    if approval.state != Approval.State.PENDING:
        raise ConflictError(f"This request was already {approval.state}.")
    if approval.expires <= timezone.now():
        raise ConflictError(f"{EXPIRED_NOTICE} Ask again.", "expired")
    if (step.tool, step.arguments) != (approval.tool, approval.arguments):
        raise ConflictError("The call is no longer the one that you were shown.")
    if is_edited and approval.tool != WebSearchTool.name:
        raise InvalidInputError("Only a search can be edited.")

    approval.state = state
    approval.save(update_fields=["state"])
    if state == Approval.State.APPROVED:
        step.status = Step.Status.APPROVED
    else:
        step.status, step.note = Step.Status.DECLINED, EDITED_NOTE if is_edited else DECLINED_NOTE
    step.was_approved = state == Approval.State.APPROVED
    step.save(update_fields=["status", "was_approved", "note"])
    if query is not None and is_edited:
        _add_edited_search(step, query)
    allows_searches = verdict is ApprovalVerdict.ALLOW_SEARCHES and approval.grantable
    if allows_searches:
        Conversation.objects.filter(pk=step.message.conversation_id).update(searches_allowed=True)
    outcome = "allowed_searches" if allows_searches else state.value
    ledger.record_event(caller, LedgerAction.APPROVAL, outcome, detail=approval.tool)


def _add_edited_search(original: Step, query: str) -> None:
    arguments = {**original.arguments, "query": query}
    Step.objects.create(
        message_id=original.message_id,
        round=Step.objects.filter(message=original.message_id).latest("round").round + 1,
        position=original.position,
        call_id=generate_call_id(),
        tool=original.tool,
        arguments=arguments,
        status=Step.Status.APPROVED,
        was_approved=True,
        document_ids=original.document_ids,
        label=WebSearchTool().format_label(WebSearchArguments(**arguments)),
    )


def expire_overdue_approvals() -> list[Message]:
    overdue = Approval.objects.filter(state=Approval.State.PENDING, expires__lte=timezone.now())
    answers = list({approval.step.message for approval in overdue.select_related("step__message__conversation__owner")})
    for answer in answers:
        termination.terminate_answer(
            answer.id,
            Message.Status.STOPPED,
            caller=build_answer_caller(answer),
            notice=EXPIRED_NOTICE,
            approval_state=Approval.State.EXPIRED,
        )
    return answers
