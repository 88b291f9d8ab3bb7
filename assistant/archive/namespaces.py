"""Namespace lookup, creation and updates."""

from uuid import UUID

from django.contrib.auth.models import Group
from django.db import transaction

from assistant.archive.access import SCOPE, find_namespace, get_readable_namespaces
from assistant.archive.contributions import move_contributions_to_owners
from assistant.archive.models import MAX_NAME_LENGTH, Namespace
from assistant.conversations.models import Conversation, Source
from lense.core.caller import Caller
from lense.core.errors import ConflictError, ForbiddenError, InvalidInputError, NotFoundError
from lense.core.models import Installation
from websearch.passages.tokenization import strip_invisible_characters

DEFAULT_NAMESPACE_NAME = "My documents"
HELP_NAMESPACE_NAME = "Help"


def get_or_create_default_namespace(caller: Caller) -> Namespace:
    caller.require_scope(SCOPE)
    return Namespace.objects.get_or_create(owner=caller.authenticated_user, name=DEFAULT_NAMESPACE_NAME)[0]


def resolve_namespace(caller: Caller, name_or_id: str) -> Namespace:
    """Return the readable namespace with that name or id. If names collide, the one that `caller` owns wins."""
    key = _normalize_name(name_or_id).casefold()
    matches = [
        namespace
        for namespace in get_readable_namespaces(caller)
        if key in (namespace.name.casefold(), str(namespace.id), namespace.id.hex)
    ]
    matches = [namespace for namespace in matches if namespace.owner_id == caller.authenticated_user.pk] or matches
    if len(matches) > 1:
        raise ConflictError("Several namespaces shared with you have that name. Give the id of one.")
    if not matches and key != DEFAULT_NAMESPACE_NAME.casefold():
        raise NotFoundError("There is no such namespace.")
    return matches[0] if matches else get_or_create_default_namespace(caller)


def find_owned_namespace(caller: Caller, namespace_id: UUID | str) -> Namespace:
    namespace = find_namespace(caller, namespace_id)
    if namespace.owner_id != caller.authenticated_user.pk:
        raise ForbiddenError("Only its owner can change or delete a namespace.")
    return namespace


def _normalize_name(name: str) -> str:
    return " ".join(strip_invisible_characters(name).split())


@transaction.atomic
def save_namespace(
    caller: Caller,
    namespace_id: UUID | str | None = None,
    *,
    name: str | None = None,
    group: str | None = None,
    forbids_web: bool | None = None,
    share_attachments: bool = False,
) -> tuple[Namespace, int]:
    """Return the saved namespace, and the count of documents that moved to their contributors.

    Without `namespace_id`, it is created. An argument that is None keeps the stored value, and `group=""` unshares.
    """
    Installation.acquire_lock()
    user = caller.authenticated_user
    namespace = find_owned_namespace(caller, namespace_id) if namespace_id else Namespace(owner=user)
    name = _validate_name(caller, namespace, namespace.name if name is None else name)
    new_group = namespace.group if group is None else _find_group(caller, namespace, group)
    if new_group and name == DEFAULT_NAMESPACE_NAME:
        raise InvalidInputError(
            f"“{DEFAULT_NAMESPACE_NAME}” holds your chat attachments, so it stays private. Share another namespace."
        )
    if share_attachments or name == DEFAULT_NAMESPACE_NAME:
        namespace.holds_attachments = False
    if namespace.holds_attachments and new_group not in (None, namespace.group):
        raise InvalidInputError(
            f"“{namespace.name}” holds files that you attached to chats, so nothing was changed. To share them too,"
            " check “Share my chat attachments”, or send share_attachments=true."
        )
    if forbids_web:  # also in conversations that already hold its text
        namespace.forbids_web = True
        sources = Source.objects.filter(document_id__in=namespace.documents.values("pk"))
        Conversation.objects.filter(pk__in=sources.values("conversation")).update(web_forbidden_by=name)
    # Before `forbids_web` is cleared, so that the moved documents keep it.
    moved_count = move_contributions_to_owners(namespace, except_group=new_group) if new_group != namespace.group else 0
    namespace.name, namespace.group = name, new_group
    namespace.forbids_web = namespace.forbids_web if forbids_web is None else forbids_web
    namespace.save(update_fields=["name", "group", "forbids_web", "holds_attachments"] if namespace_id else None)
    return namespace, moved_count


def _validate_name(caller: Caller, namespace: Namespace, name: str) -> str:
    name = _normalize_name(name)
    name = DEFAULT_NAMESPACE_NAME if name.casefold() == DEFAULT_NAMESPACE_NAME.casefold() else name
    if namespace.name == DEFAULT_NAMESPACE_NAME and name != DEFAULT_NAMESPACE_NAME:
        raise InvalidInputError(
            f"“{DEFAULT_NAMESPACE_NAME}” holds your chat attachments, so it cannot be renamed."
            " Create another namespace."
        )
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InvalidInputError(f"A namespace needs a name of at most {MAX_NAME_LENGTH} characters.")
    others = get_readable_namespaces(caller).filter(owner=caller.authenticated_user).exclude(pk=namespace.pk)
    used_names = (*others.values_list("name", flat=True), HELP_NAMESPACE_NAME)
    if name.casefold() in {used_name.casefold() for used_name in used_names}:
        raise ConflictError(f"You already have a namespace called “{name}”.")
    return name


def _find_group(caller: Caller, namespace: Namespace, group_name: str) -> Group | None:
    """The namespace's current group stays valid after its owner has left that group."""
    if not (folded_name := _normalize_name(group_name).casefold()):
        return None
    for group in (namespace.group, *caller.authenticated_user.groups.all()):
        if group and _normalize_name(group.name).casefold() == folded_name:
            return group
    raise InvalidInputError("You can share only with a group that you are in.")
