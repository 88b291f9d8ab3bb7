"""Multipart upload and download of a document's original file, shared by the API and the pages."""

import asyncio
from typing import Any

from django.http import HttpRequest, StreamingHttpResponse
from django.http.multipartparser import MultiPartParserError
from django.utils.csp import CSP
from django.utils.http import content_disposition_header
from django.views.decorators.csp import csp_override

from assistant.archive.ingestion import add_document, check_file_size, stream_original_file
from assistant.archive.models import Document
from assistant.archive.namespaces import resolve_namespace
from lense.core import database
from lense.core.caller import Caller
from lense.core.errors import InvalidInputError

MISSING_FILE_MESSAGE = "Send one file, as the field “file” of a multipart form."
TRUE_VALUES, FALSE_VALUES = ("1", "true", "yes", "on"), ("", "0", "false", "no", "off")
CAPTURED_SUFFIXES = {"pdf": ".pdf", "word": ".docx", "html": ".html", "markdown": ".md", "page": ".md"}
DOWNLOAD_CSP: dict[str, Any] = {"sandbox": True, "default-src": [CSP.NONE], "frame-ancestors": [CSP.NONE]}


def _read_uploaded_file(request: HttpRequest) -> tuple[str, str, bytes]:
    try:
        files = request.FILES.getlist("file")
    except MultiPartParserError:
        raise InvalidInputError(MISSING_FILE_MESSAGE) from None
    if len(files) != 1:
        raise InvalidInputError(MISSING_FILE_MESSAGE)
    [file] = files
    check_file_size(file.size or 0)
    charset = f"; charset={file.charset.decode('ascii', 'ignore')}" if isinstance(file.charset, bytes) else ""
    return file.name or "", f"{file.content_type or ''}{charset}", file.read()


async def receive_upload(caller: Caller, request: HttpRequest) -> Document:
    name, content_type, content = await asyncio.to_thread(_read_uploaded_file, request)
    held = request.POST.get("held", "").strip().lower()
    if held not in TRUE_VALUES + FALSE_VALUES:
        raise InvalidInputError("held is true or false.")
    name_or_id = request.POST.get("namespace", "").strip()
    namespace = await database.run_in_writer_pool(resolve_namespace, caller, name_or_id) if name_or_id else None
    return await add_document(
        caller,
        name=name,
        content=content,
        content_type=content_type,
        namespace_id=namespace.id if namespace else None,
        pending=held in TRUE_VALUES,
    )


@csp_override(DOWNLOAD_CSP)
def build_download_response(document: Document, /) -> StreamingHttpResponse:
    """Always an application/octet-stream attachment, so that uploaded HTML never runs on this origin."""
    name = document.title + (CAPTURED_SUFFIXES.get(document.kind, ".txt") if document.url else "")
    headers = {
        "Content-Disposition": content_disposition_header(True, name),
        "Content-Length": str(document.size),
    }
    content = stream_original_file(document)
    return StreamingHttpResponse(content, content_type="application/octet-stream", headers=headers)
