"""Uploads from the side panel, which stay pending and hidden until the user approves the import."""

from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError

from assistant.archive.access import get_readable_documents
from assistant.archive.deletion import delete_document
from assistant.archive.models import Document
from lense.core import database
from lense.core.caller import Caller
from lense.core.errors import ForbiddenError, NotFoundError


def find_pending_upload(caller: Caller, result: Any) -> Document:
    """Return the pending document that an import's `result` names, as `{"id": …}` or as the id alone."""
    document_id = result.get("id") if isinstance(result, dict) else result
    try:
        return get_readable_documents(caller, Document.State.HELD).get(pk=str(document_id))
    except Document.DoesNotExist, ValidationError:
        raise NotFoundError("The browser named no upload of yours that is waiting to be saved.") from None


async def discard_upload(caller: Caller, result: Any) -> None:
    """Delete the pending document that `result` names, if there is one."""
    with suppress(NotFoundError, ForbiddenError):
        await delete_document(caller, (await database.run_in_reader_pool(find_pending_upload, caller, result)).id)
