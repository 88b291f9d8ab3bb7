"""Documents and namespaces over REST."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.http import HttpResponseBase
from ninja import Field, Query, Router, Schema, Status

from assistant.archive import deletion, file_transfer, ingestion
from assistant.archive.access import SCOPE, find_document, get_readable_documents, get_readable_namespaces
from assistant.archive.file_transfer import build_download_response
from assistant.archive.models import Document, Namespace
from assistant.archive.namespaces import find_owned_namespace, resolve_namespace, save_namespace
from assistant.archive.retrieval import build_document_path
from assistant.archive.search import MAX_CANDIDATE_COUNT, MAX_QUERY_LENGTH, ArchiveSearcher
from lense.core import database
from lense.core.caller import Caller
from lense.core.errors import InvalidInputError
from lense.web.rest import ApiRequest, Bearer
from lense.web.schemas import RequestBody

router = Router(auth=Bearer(SCOPE), tags=["Archive"])

_UPLOAD_FIELDS = {
    "file": {"type": "string", "format": "binary"},
    "namespace": {"type": "string", "description": "Its name or id."},
    "held": {"type": "boolean", "description": "Keep it hidden until it is released."},
}
# Declared by hand, because Ninja would parse 100 MB of form on the event loop.
_UPLOAD_FORM = {"schema": {"type": "object", "properties": _UPLOAD_FIELDS, "required": ["file"]}}


class DocumentOut(Schema):
    id: UUID
    title: str
    kind: str
    namespace_id: UUID
    url: str
    notice: str = Field(description="Which part of the file is not searchable, if any.")
    size: int
    passage_count: int
    created: datetime


class DocumentListIn(Schema):
    namespace: str = Field("", description="Its name or id.")
    limit: int = Field(100, ge=1, le=500)
    offset: int = Field(0, ge=0, le=10**9)


class DocumentList(Schema):
    items: list[DocumentOut]
    count: int


class SearchIn(RequestBody):
    query: str = Field(max_length=MAX_QUERY_LENGTH)
    namespace: str = Field("", description="Its name or id.")
    limit: int = Field(10, ge=1, le=MAX_CANDIDATE_COUNT)


class PassageOut(Schema):
    document_id: UUID
    title: str
    namespace: str
    url: str
    page: int | None
    heading: str
    passage: str
    score: float


class SearchOut(Schema):
    results: list[PassageOut]


class NamespaceIn(RequestBody):
    name: str
    group: str = Field("", description="One of your groups, whose members may then read it and add to it.")
    forbids_web: bool = False


class NamespacePatch(RequestBody):
    name: str | None = None
    group: str | None = Field(None, description="An empty string unshares it.")
    forbids_web: bool | None = None
    share_attachments: bool = Field(False, description="Required to share it while `holds_attachments` is true.")


class NamespacePut(NamespacePatch):
    name: str


class NamespaceOut(NamespaceIn):
    id: UUID
    owner: str
    readers: list[str] = Field(description="The active users who can read it: its owner and its group's members.")
    owner_in_group: bool = Field(description="The owner reads it even when this is false.")
    holds_attachments: bool = Field(description="It is yours, and may be a renamed “My documents”.")


class NamespaceList(Schema):
    items: list[NamespaceOut]


def _serialize_namespace(caller: Caller, namespace: Namespace) -> dict[str, Any]:
    return vars(namespace) | {
        "group": namespace.group.name if namespace.group else "",
        "owner": namespace.owner.username,
        "readers": namespace.readers,
        "owner_in_group": namespace.owner_in_group,
        "holds_attachments": namespace.holds_attachments and namespace.owner_id == caller.authenticated_user.pk,
    }


def _save_and_serialize_namespace(caller: Caller, namespace_id: str | None, fields: dict[str, Any]) -> dict[str, Any]:
    namespace, _ = save_namespace(caller, namespace_id, **fields)
    return _serialize_namespace(caller, namespace)


@router.post(
    "/documents",
    response=DocumentOut,
    openapi_extra={"requestBody": {"required": True, "content": {"multipart/form-data": _UPLOAD_FORM}}},
)
async def add_document(request: ApiRequest) -> Document:
    """Responds once the document is searchable."""
    return await file_transfer.receive_upload(request.auth, request)


@router.get("/documents", response=DocumentList)
async def list_documents(request: ApiRequest, params: Query[DocumentListIn]) -> dict[str, Any]:
    """Lists documents, newest first."""

    def load_document_page() -> dict[str, Any]:
        documents = get_readable_documents(request.auth).order_by("-created")
        if params.namespace:
            documents = documents.filter(namespace=resolve_namespace(request.auth, params.namespace))
        return {"items": list(documents[params.offset : params.offset + params.limit]), "count": documents.count()}

    return await database.run_in_reader_pool(load_document_page)


@router.post("/documents/search", response=SearchOut)
async def search_documents(request: ApiRequest, body: SearchIn) -> dict[str, Any]:
    """Returns the matching passages, best first."""

    def search_passages() -> list[PassageOut]:
        namespace_id = resolve_namespace(request.auth, body.namespace).id if body.namespace else None
        searcher = ArchiveSearcher.load_for_caller(request.auth, namespace_id)
        return [
            PassageOut(
                document_id=hit.document.id,
                title=hit.document.title,
                namespace=hit.document.namespace.name,
                url=build_document_path(hit.document, hit.passage.position, hit.passage.position),
                page=hit.passage.page,
                heading=hit.passage.heading,
                passage=hit.passage.text,
                score=round(hit.score, 3),
            )
            for hit in searcher.search_passages(body.query)[: body.limit]
        ]

    return {"results": await database.run_in_reader_pool(search_passages)}


@router.get("/documents/{document_id}", response=DocumentOut)
async def get_document(request: ApiRequest, document_id: str) -> Document:
    return await database.run_in_reader_pool(find_document, request.auth, document_id)


@router.get("/documents/{document_id}/file")
async def download_document(request: ApiRequest, document_id: str) -> HttpResponseBase:
    """Returns the original file."""
    return build_download_response(await database.run_in_reader_pool(find_document, request.auth, document_id))


@router.post("/documents/{document_id}/release", response=DocumentOut)
async def release_document(request: ApiRequest, document_id: str) -> Document:
    return await ingestion.publish_document(request.auth, document_id)


@router.delete("/documents/{document_id}", response={204: None})
async def delete_document(request: ApiRequest, document_id: str) -> Status[None]:
    await deletion.delete_document(request.auth, document_id)
    return Status(204, None)


@router.get("/namespaces", response=NamespaceList)
async def list_namespaces(request: ApiRequest) -> dict[str, Any]:
    namespaces = get_readable_namespaces(request.auth).select_related("owner", "group").order_by("name")
    items = await database.run_in_reader_pool(lambda: [_serialize_namespace(request.auth, row) for row in namespaces])
    return {"items": items}


@router.post("/namespaces", response=NamespaceOut)
async def add_namespace(request: ApiRequest, body: NamespaceIn) -> dict[str, Any]:
    return await database.run_in_writer_pool(_save_and_serialize_namespace, request.auth, None, body.model_dump())


@router.put("/namespaces/{namespace_id}", response=NamespaceOut)
async def change_namespace(request: ApiRequest, namespace_id: str, body: NamespacePut) -> dict[str, Any]:
    """Omitting `group` unshares it. Omitting `forbids_web` keeps the stored value."""

    def replace_namespace() -> dict[str, Any]:
        namespace = find_owned_namespace(request.auth, namespace_id)
        if body.group is None and namespace.group and not namespace.owner_in_group:
            raise InvalidInputError(
                f'You have left “{namespace.group.name}”, so you could not share with it again. Send group="'
                f'{namespace.group.name}" to keep sharing, or group="" to unshare.'
            )
        fields = body.model_dump() | {"group": body.group or ""}
        return _save_and_serialize_namespace(request.auth, namespace_id, fields)

    return await database.run_in_writer_pool(replace_namespace)


@router.patch("/namespaces/{namespace_id}", response=NamespaceOut)
async def patch_namespace(request: ApiRequest, namespace_id: str, body: NamespacePatch) -> dict[str, Any]:
    """Changes only the fields in the body."""
    fields = body.model_dump()
    return await database.run_in_writer_pool(_save_and_serialize_namespace, request.auth, namespace_id, fields)


@router.delete("/namespaces/{namespace_id}", response={204: None})
async def delete_namespace(request: ApiRequest, namespace_id: str) -> Status[None]:
    """Also deletes its owner's documents. Documents that other users added move to their private namespaces."""
    await deletion.delete_namespace(request.auth, namespace_id)
    return Status(204, None)
