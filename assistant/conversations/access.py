"""Look-ups limited to one user's conversations. Another user's row raises NotFoundError, even for an admin."""

from uuid import UUID

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet

from assistant.conversations.models import Approval, Conversation, Message, Source
from lense.core.errors import NotFoundError


def _get_row_or_raise[Row: Model](rows: QuerySet[Row], **lookup: object) -> Row:
    try:
        return rows.get(**lookup)
    except rows.model.DoesNotExist, ValidationError:  # type: ignore[attr-defined]
        raise NotFoundError(f"There is no such {rows.model._meta.verbose_name}.") from None


def get_user_conversations(user: User) -> QuerySet[Conversation]:
    return Conversation.objects.filter(owner=user).order_by("-updated")


def find_conversation(user: User, conversation_id: UUID | str) -> Conversation:
    return _get_row_or_raise(Conversation.objects.all(), owner=user, pk=conversation_id)


def lock_conversation(user: User, conversation_id: UUID | str) -> Conversation:
    """Lock the row until the transaction ends. To avoid deadlocks, writers take this lock before any message's."""
    return _get_row_or_raise(Conversation.objects.select_for_update(no_key=True), owner=user, pk=conversation_id)


def find_message(user: User, message_id: UUID | str) -> Message:
    return _get_row_or_raise(Message.objects.select_related("conversation"), conversation__owner=user, pk=message_id)


def find_source(user: User, conversation_id: UUID | str, number: int) -> Source:
    return _get_row_or_raise(Source.objects.all(), conversation__owner=user, conversation=conversation_id, n=number)


def find_approval(user: User, approval_id: UUID | str) -> Approval:
    rows = Approval.objects.select_related("step__message__conversation")
    return _get_row_or_raise(rows, step__message__conversation__owner=user, pk=approval_id)
