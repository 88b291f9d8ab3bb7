"""Documents that users added to another user's namespace. When its sharing ends, each contributor keeps their own."""

import itertools

from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import F, QuerySet, Sum, Value
from django.db.models.functions import Replace

from assistant.archive import index_terms
from assistant.archive.models import MAX_NAME_LENGTH, Document, Namespace, StoredPassage
from lense.core.models import Installation

State = Document.State


def get_contributions() -> QuerySet[Document]:
    """Return the complete documents whose owner is not the owner of their namespace."""
    return Document.objects.filter(state__in=(State.READY, State.HELD)).exclude(owner=F("namespace__owner"))


@transaction.atomic
def move_contributions_to_owners(namespace: Namespace, *, except_group: Group | None = None) -> int:
    """Move each contributor's documents to a new private namespace of theirs, and return the ready document count.

    The documents of members of `except_group` stay.
    """
    Installation.acquire_lock()
    documents = get_contributions().filter(namespace=namespace)
    if except_group:
        documents = documents.exclude(owner__groups=except_group)
    document_count = documents.filter(state=State.READY).count()
    for contributor in list(User.objects.filter(pk__in=documents.values("owner"))):
        name = _find_unused_name(contributor, namespace)
        target = Namespace.objects.create(owner=contributor, name=name, forbids_web=namespace.forbids_web)
        _move_documents(documents.filter(owner=contributor), namespace, target)
    return document_count


def _find_unused_name(contributor: User, source: Namespace) -> str:
    used_names = {name.casefold() for name in contributor.namespaces.values_list("name", flat=True)}
    origin = f" (from {source.owner.username[:40]})"
    suffixes = itertools.chain([origin], (f"{origin} {number}" for number in itertools.count(2)))
    names = (source.name[: MAX_NAME_LENGTH - len(suffix)].rstrip() + suffix for suffix in suffixes)
    return next(name for name in names if name.casefold() not in used_names)


def _move_documents(documents: QuerySet[Document], source: Namespace, target: Namespace) -> None:
    passage_count = documents.filter(state=State.READY).aggregate(total=Sum("passage_count", default=0))["total"]
    Namespace.objects.filter(pk=source.pk).update(passage_count=F("passage_count") - passage_count)
    Namespace.objects.filter(pk=target.pk).update(passage_count=passage_count)
    # The document's key comes first, so a space precedes every term key.
    old_prefix = Value(f" {index_terms.get_namespace_prefix(source.id)}")
    new_prefix = Value(f" {index_terms.get_namespace_prefix(target.id)}")
    StoredPassage.objects.filter(document__in=documents).update(keys=Replace("keys", old_prefix, new_prefix))
    documents.update(namespace=target)
