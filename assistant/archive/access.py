"""Access control for namespaces and documents. Those that a user cannot read are not found, even by an admin."""

from uuid import UUID

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from assistant.archive.models import Document, Namespace
from lense.core.caller import Caller
from lense.core.errors import NotFoundError

SCOPE = "archive"


def get_readable_namespaces(caller: Caller) -> QuerySet[Namespace]:
    """Return the namespaces that `caller` owns or shares through a group. Every other read check builds on this."""
    caller.require_scope(SCOPE)
    is_owned = Q(owner=caller.authenticated_user)
    is_shared = Q(group__in=User.groups.through.objects.filter(user=caller.authenticated_user).values("group"))
    return Namespace.objects.filter(is_owned | is_shared)


def get_readable_documents(caller: Caller, state: Document.State = Document.State.READY) -> QuerySet[Document]:
    documents = Document.objects.filter(namespace__in=get_readable_namespaces(caller), state=state)
    return documents if state == Document.State.READY else documents.filter(owner=caller.authenticated_user)


def find_namespace(caller: Caller, namespace_id: UUID | str) -> Namespace:
    try:
        return get_readable_namespaces(caller).get(pk=namespace_id)
    except Namespace.DoesNotExist, ValidationError:
        raise NotFoundError("There is no such namespace.") from None


def find_document(caller: Caller, document_id: UUID | str, *, include_pending: bool = False) -> Document:
    documents = get_readable_documents(caller)
    if include_pending:
        documents |= get_readable_documents(caller, Document.State.HELD)
    try:
        return documents.select_related("namespace").get(pk=document_id)
    except Document.DoesNotExist, ValidationError:
        raise NotFoundError("There is no such document. It may have been deleted.") from None


def can_delete_document(caller: Caller, document: Document) -> bool:
    return caller.authenticated_user.pk in (document.owner_id, document.namespace.owner_id)


def build_attachments(caller: Caller, document_ids: list[UUID]) -> list[dict[str, str]]:
    """Return `Question.attachments` for `document_ids`. Raise NotFoundError if `caller` cannot read one."""
    documents = [find_document(caller, document_id) for document_id in dict.fromkeys(document_ids)]
    return [{"id": str(document.id), "title": document.title} for document in documents]
