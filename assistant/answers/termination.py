"""Ends an answer early, leaving each tool call with exactly one result."""

from uuid import UUID

from django.db import transaction
from django.db.models import Case, F, When
from django.db.models.functions import Length
from django.db.models.lookups import GreaterThan

from activity import ledger
from activity.actions import LedgerAction
from assistant.conversations.models import Approval, Message, Step
from lense.core.caller import Caller


@transaction.atomic
def terminate_answer(
    message_id: UUID,
    status: Message.Status,
    *,
    caller: Caller,
    notice: str = "",
    approval_state: Approval.State = Approval.State.CANCELLED,
) -> None:
    open_answer = Message.objects.filter(pk=message_id, status__in=(Message.Status.RUNNING, Message.Status.WAITING))
    text = Case(When(GreaterThan(Length("previous_text"), Length("text")), then=F("previous_text")), default=F("text"))
    if not open_answer.update(status=status, notice=notice, text=text, lease_until=None):
        return
    for approval in Approval.objects.filter(step__message=message_id, state=Approval.State.PENDING):
        approval.state = approval_state
        approval.save(update_fields=["state"])
        ledger.record_event(caller, LedgerAction.APPROVAL, approval_state.value, detail=approval.tool)
    Step.objects.filter(message=message_id, status__in=Step.OPEN_STATUSES).update(
        status=Step.Status.STOPPED, note="Stopped before it finished."
    )
