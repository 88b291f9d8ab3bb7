"""Document ingestion. Rows are written in short batches, and a document is invisible until the last one commits."""

import asyncio
import re
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING
from uuid import UUID

from django.db import IntegrityError, transaction
from django.db.models import F

from activity import ledger
from activity.actions import LedgerAction
from assistant.archive import deletion
from assistant.archive.access import find_document, find_namespace, get_readable_namespaces
from assistant.archive.models import Document, FilePart, Namespace, StoredPassage
from assistant.archive.namespaces import get_or_create_default_namespace
from lense.core import database
from lense.core.caller import Caller
from lense.core.errors import ConflictError, InvalidInputError
from lense.core.models import Installation
from websearch.errors import ReadFailed
from websearch.gateway import Gateway
from websearch.network.urls import parse_url
from websearch.passages.tokenization import strip_invisible_characters
from websearch.reading import pool
from websearch.reading.page import MAX_CHARS, Page

if TYPE_CHECKING:
    from assistant.archive.preprocessing import PassageRow, PreparedDocument

MAX_FILE_BYTES = 100 * 2**20
MAX_TITLE_LENGTH = 255
PARSE_TIMEOUT_SECONDS = 300
PART_BYTES = 2**19
PASSAGE_BATCH_SIZE = 100

State = Document.State

# Uploads queue here, so that they exhaust neither the parser pool nor the event loop's default executor.
_parser_executor = ThreadPoolExecutor(3, "archive-parse")


class UploadTooLargeError(InvalidInputError):
    outcome = "too_large"
    status = 413


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UploadTooLargeError(
            f"This file is larger than {MAX_FILE_BYTES // 2**20} MB. Split it, and add the parts."
        )


async def add_document(
    caller: Caller,
    *,
    name: str,
    content: bytes,
    content_type: str = "",
    namespace_id: UUID | str | None = None,
    url: str = "",
    pending: bool = False,
) -> Document:
    """With `url`, `name` is a page title. A `pending` document is invisible until `publish_document`."""
    check_file_size(len(content))
    document = await _build_unsaved_document(caller, name if url else re.split(r"[\\/]", name)[-1], url, namespace_id)
    source = ("" if url else document.title, content_type, content)
    return await _ingest_document(caller, document, content, source, pending=pending)


async def capture_page(gateway: Gateway, url: str, *, namespace_id: UUID | None = None) -> Document:
    """Fetch `url` through `gateway`, and store its text as a document."""
    document = await _build_unsaved_document(gateway.caller, "", url, namespace_id)
    page = await gateway.fetch_page(url, max_chars=MAX_CHARS, selection_mode="verbatim")
    document.title, document.url = _normalize_title(page.title), page.url
    notice = "The page is too long to capture whole, so its end is missing." if page.truncated else ""
    text = "\n\n".join(passage.text for passage in page.passages)
    return await _ingest_document(gateway.caller, document, text.encode(), Page("", "", text, "page", notice=notice))


async def publish_document(caller: Caller, document_id: UUID | str) -> Document:
    """Make a pending document visible. Idempotent."""
    return await database.run_in_writer_pool(_publish_pending_document, caller, document_id)


async def stream_original_file(document: Document) -> AsyncIterator[bytes]:
    parts = document.parts.values_list("content", flat=True)
    for position in range(-(-document.size // PART_BYTES)):
        yield bytes(await database.run_in_reader_pool(parts.get, position=position))


def _normalize_title(name: str) -> str:
    line = " ".join(strip_invisible_characters(name).split()) or "Untitled"
    return line if len(line) <= MAX_TITLE_LENGTH else f"{line[: MAX_TITLE_LENGTH - 11]}…{line[-10:]}"


async def _build_unsaved_document(caller: Caller, name: str, url: str, namespace_id: UUID | str | None) -> Document:
    if namespace_id:
        namespace = await database.run_in_reader_pool(find_namespace, caller, namespace_id)
    else:
        namespace = await database.run_in_writer_pool(get_or_create_default_namespace, caller)
    return Document(
        namespace=namespace,
        owner=caller.authenticated_user,
        title=_normalize_title(name),
        url=url and parse_url(url).url,
    )


async def _ingest_document(
    caller: Caller,
    document: Document,
    body: bytes,
    source: Page | tuple[str, str, bytes],
    *,
    pending: bool = False,
) -> Document:
    job = partial(
        pool.run_parser,
        "assistant.archive.preprocessing:prepare_document",
        source,
        title=document.title,
        namespace_id=document.namespace_id,
        document_id=document.id,
        timeout=PARSE_TIMEOUT_SECONDS,
    )
    try:
        prepared: PreparedDocument = await asyncio.get_running_loop().run_in_executor(_parser_executor, job)
    except ReadFailed as error:
        await ledger.record_event_async(caller, LedgerAction.ARCHIVE_IMPORT, error.outcome, count=0)
        raise InvalidInputError(str(error), error.outcome) from None
    document.kind, document.subject, document.notice = prepared.file_type, prepared.subject, prepared.notice
    document.size, document.passage_count = len(body), len(prepared.passage_rows)
    try:
        await _write_document_rows(document, body, prepared)
        await database.run_in_writer_pool(_finish_upload, caller, document, State.HELD if pending else State.READY)
    except BaseException as error:
        await asyncio.shield(deletion.discard_incomplete_document(document.id))
        if isinstance(error, IntegrityError):
            raise ConflictError("The namespace was deleted while this file was being added.") from None
        raise
    return document


async def _write_document_rows(document: Document, body: bytes, prepared: PreparedDocument) -> None:
    await database.run_in_writer_pool(document.save, force_insert=True)
    for position, start in enumerate(range(0, len(body), PART_BYTES)):
        part = body[start : start + PART_BYTES]
        await database.run_in_writer_pool(FilePart.objects.create, document=document, position=position, content=part)
    for start in range(0, len(prepared.passage_rows), PASSAGE_BATCH_SIZE):
        batch = prepared.passage_rows[start : start + PASSAGE_BATCH_SIZE]
        await database.run_in_writer_pool(_insert_passages, document, batch)


def _insert_passages(document: Document, rows: list[PassageRow]) -> None:
    StoredPassage.objects.bulk_create(
        StoredPassage(document_id=document.id, position=position, page=page, heading=heading, text=text, keys=keys)
        for position, page, heading, text, keys in rows
    )


@transaction.atomic
def _finish_upload(caller: Caller, document: Document, state: State) -> None:
    Installation.acquire_lock()
    if not Document.objects.filter(pk=document.pk, state=State.WRITING).exists():
        raise ConflictError("The document was deleted while it was being added.")
    if not get_readable_namespaces(caller).filter(pk=document.namespace_id).exists():
        raise ConflictError(
            "The namespace is no longer shared with you, so this file was not added. Add it to another."
        )
    _set_state(caller, document, state)


@transaction.atomic
def _publish_pending_document(caller: Caller, document_id: UUID | str) -> Document:
    Installation.acquire_lock()
    document = find_document(caller, document_id, include_pending=True)
    if document.state == State.HELD:
        _set_state(caller, document, State.READY)
    return document


def _set_state(caller: Caller, document: Document, state: State) -> None:
    document.state = state
    document.save(update_fields=["state"])
    if state == State.READY:
        namespace = Namespace.objects.filter(pk=document.namespace_id)
        namespace.update(passage_count=F("passage_count") + document.passage_count)
        ledger.record_event(caller, LedgerAction.ARCHIVE_IMPORT, "ok", count=1)
