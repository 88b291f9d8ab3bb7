"""Document deletion. One short transaction hides a document and blanks its sources; its rows are purged in batches."""

import asyncio
from datetime import timedelta
from uuid import UUID

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, Q, QuerySet, Sum
from django.template.defaultfilters import pluralize
from django.utils import timezone

from activity import ledger
from activity.actions import LedgerAction
from assistant.archive.access import can_delete_document, find_document
from assistant.archive.contributions import get_contributions, move_contributions_to_owners
from assistant.archive.models import Document, FilePart, Namespace, StoredPassage
from assistant.archive.namespaces import find_owned_namespace
from assistant.conversations.models import Source
from lense.core import database
from lense.core.caller import Caller
from lense.core.errors import ForbiddenError
from lense.core.models import Installation

PENDING_DOCUMENT_TTL = timedelta(days=1)
CLEANUP_INTERVAL_SECONDS = 3600
DELETE_BATCH_SIZES = {StoredPassage: 100, FilePart: 2}

State = Document.State


async def delete_document(caller: Caller, document_id: UUID | str) -> None:
    await _purge_documents(await database.run_in_writer_pool(_authorize_and_soft_delete_document, caller, document_id))


async def delete_namespace(caller: Caller, namespace_id: UUID | str) -> tuple[int, int]:
    """Return the counts of documents that were deleted, and that moved to their contributors."""
    namespace, document_ids, moved_count = await database.run_in_writer_pool(_empty_namespace, caller, namespace_id)
    await _purge_documents(document_ids)
    await database.run_in_writer_pool(_delete_namespace_row, namespace.pk)
    return len(document_ids), moved_count


async def discard_incomplete_document(document_id: UUID) -> None:
    documents = Document.objects.filter(pk=document_id, state=State.WRITING)
    await _purge_documents(await database.run_in_writer_pool(_soft_delete_and_record_documents, documents))


async def purge_stale_documents() -> None:
    """Purge expired pending documents, and the rows left by an interrupted upload or deletion."""
    is_expired = Q(state__in=(State.HELD, State.WRITING), created__lt=timezone.now() - PENDING_DOCUMENT_TTL)
    documents = Document.objects.filter(is_expired | Q(state=State.DELETING))
    if await database.run_in_reader_pool(documents.exists):
        await _purge_documents(await database.run_in_writer_pool(_soft_delete_and_record_documents, documents))


async def run_document_cleanup_loop() -> None:
    await asyncio.sleep(60)  # avoids competing with start-up
    while True:
        await purge_stale_documents()
        await asyncio.sleep(CLEANUP_INTERVAL_SECONDS)


@transaction.atomic
def soft_delete_documents(documents: QuerySet[Document]) -> list[UUID]:
    """Hide `documents`, blank their sources, and return their ids."""
    document_ids = list(documents.select_for_update().order_by("pk").values_list("pk", flat=True))
    passage_counts = documents.filter(state=State.READY).values_list("namespace").annotate(Sum("passage_count"))
    for namespace_id, passage_count in passage_counts:
        Namespace.objects.filter(pk=namespace_id).update(passage_count=F("passage_count") - passage_count)
    Source.objects.filter(document_id__in=documents.values("pk")).update(passage="", removed=True)
    documents.update(state=State.DELETING)
    return document_ids


def describe_user_deletion(user: User) -> list[str]:
    """Return one sentence for each effect that deleting `user` has on documents, with counts but no names."""
    owned_documents = Document.objects.filter(owner=user, namespace__owner=user, state=State.READY)
    owned_count, shared_count = owned_documents.count(), owned_documents.exclude(namespace__group=None).count()
    contributions = get_contributions().filter(state=State.READY)
    retained = contributions.filter(namespace__owner=user)
    shared_clause = f", of which {shared_count} {pluralize(shared_count, 'is,are')} shared with a group"
    owned_summary = f"Deleted: {format_document_count(owned_count)} of theirs in their own namespaces"
    lines = [f"{owned_summary}{shared_clause if shared_count else ''}."]
    if added_count := contributions.filter(owner=user).count():
        lines.append(f"Deleted: {format_document_count(added_count)} that they added to other users' namespaces.")
    if user_count := retained.values("owner").distinct().count():
        lines.append(
            f"Kept: {format_document_count(retained.count())} that {user_count} other user{pluralize(user_count)} added"
            " to their namespaces. Each moves to a private namespace of the user who added it."
        )
    return lines


def format_document_count(count: int) -> str:
    return f"{count:,} document{pluralize(count)}"


@transaction.atomic
def _authorize_and_soft_delete_document(caller: Caller, document_id: UUID | str) -> list[UUID]:
    Installation.acquire_lock()  # of two concurrent deletions, the second finds no document
    document = find_document(caller, document_id, include_pending=True)
    if not can_delete_document(caller, document):
        raise ForbiddenError("Only the user who added a document, or the owner of its namespace, can delete it.")
    return _soft_delete_and_record_documents(Document.objects.filter(pk=document.pk), caller)


@transaction.atomic
def _empty_namespace(caller: Caller, namespace_id: UUID | str) -> tuple[Namespace, list[UUID], int]:
    Installation.acquire_lock()
    namespace = find_owned_namespace(caller, namespace_id)
    moved_count = move_contributions_to_owners(namespace)
    Namespace.objects.filter(pk=namespace.pk).update(group=None)  # no contribution arrives while its rows are purged
    document_ids = _soft_delete_and_record_documents(namespace.documents.exclude(state=State.DELETING), caller)
    return namespace, document_ids, moved_count


@transaction.atomic
def _delete_namespace_row(namespace_id: UUID) -> None:
    Installation.acquire_lock()
    for namespace in Namespace.objects.filter(pk=namespace_id):
        move_contributions_to_owners(namespace)  # its owner may have shared it again during the purge
        namespace.delete()


@transaction.atomic
def _soft_delete_and_record_documents(documents: QuerySet[Document], caller: Caller | None = None) -> list[UUID]:
    """Return the ids of `documents`. With `caller`, record their deletion in the same transaction."""
    Installation.acquire_lock()
    document_ids = soft_delete_documents(documents)
    if caller and document_ids:
        ledger.record_event(caller, LedgerAction.ARCHIVE_DELETE, "ok", count=len(document_ids))
    return document_ids


async def _purge_documents(document_ids: list[UUID]) -> None:
    for document_id in document_ids:
        while await database.run_in_writer_pool(_delete_row_batch, document_id):
            pass


def _delete_row_batch(document_id: UUID) -> bool:
    """Delete one batch of the document's rows. Return False once the document itself is deleted."""
    for model, batch_size in DELETE_BATCH_SIZES.items():
        rows = model._default_manager
        if rows.filter(pk__in=rows.filter(document=document_id).values("pk")[:batch_size]).delete()[0]:
            return True
    Document.objects.filter(pk=document_id).delete()
    return False
