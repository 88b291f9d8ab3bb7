from dataclasses import dataclass
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import mark_safe
from django.views.decorators.http import require_POST

from assistant.archive import deletion, file_transfer
from assistant.archive.access import (
    can_delete_document,
    find_document,
    find_namespace,
    get_readable_documents,
    get_readable_namespaces,
)
from assistant.archive.file_transfer import build_download_response
from assistant.archive.ingestion import capture_page
from assistant.archive.models import load_passages
from assistant.archive.namespaces import DEFAULT_NAMESPACE_NAME
from assistant.archive.search import ArchiveSearcher
from assistant.archive.views import helpers
from assistant.conversations.access import find_source
from assistant.conversations.models import Source
from lense.core import database
from lense.core.errors import InvalidInputError
from lense.web.access import get_page_caller
from websearch.gateway import Gateway
from websearch.passages.chunking import Passage
from websearch.reading.file_content import FILE_TYPE_LABELS

DOCUMENTS_PER_PAGE = 50
PASSAGES_PER_PAGE = 80

# Links render as plain text. Text converted from HTML has no escapes, so its asterisks and backticks are literal.
_DISABLED_MARKDOWN_RULES = ["link", "autolink", "reference", "code", "lheading"]
_markdown_renderer = helpers.create_markdown_renderer().disable(_DISABLED_MARKDOWN_RULES)
_converted_text_renderer = helpers.create_markdown_renderer(breaks=True).disable(
    [*_DISABLED_MARKDOWN_RULES, "emphasis", "backticks", "entity"]
)
_RENDERERS = {
    "markdown": _markdown_renderer,
    **dict.fromkeys(("word", "html", "page", "email"), _converted_text_renderer),
}


@dataclass(frozen=True)
class RenderedPassage:
    position: int
    html: str
    heading: str  # empty if it equals the previous passage's
    page: int | None  # None if it equals the previous passage's


@login_required
def list_documents(request: HttpRequest) -> HttpResponse:
    caller, query = get_page_caller(request), helpers.get_search_query(request)
    namespace = find_namespace(caller, namespace_id) if (namespace_id := request.GET.get("namespace")) else None
    documents = get_readable_documents(caller).select_related("namespace").order_by("-created")
    paginator = Paginator(documents.filter(namespace=namespace) if namespace else documents, DOCUMENTS_PER_PAGE)
    page = paginator.get_page(request.GET.get("page"))
    results, rows = [], []
    if query:
        searcher = ArchiveSearcher.load_for_caller(caller, namespace.id if namespace else None)
        results = helpers.build_result_rows(query, searcher.search_passages(query))
    else:
        rows = [(document, FILE_TYPE_LABELS[document.kind], can_delete_document(caller, document)) for document in page]
    context = {
        "namespaces": get_readable_namespaces(caller).select_related("group").order_by("name"),
        "namespace": namespace,
        "default_name": DEFAULT_NAMESPACE_NAME,
        "query": query,
        "results": results,
        "page": page,
        "rows": rows,
    }
    return render(request, "archive/documents.html", context)


@login_required
def show_document(request: HttpRequest, document_id: UUID) -> HttpResponse:
    caller, highlight_range = get_page_caller(request), helpers.parse_highlight_range(request)
    document = find_document(caller, document_id)
    paginator = Paginator(range(document.passage_count), PASSAGES_PER_PAGE)
    page = paginator.get_page(request.GET.get("page") or highlight_range.start // PASSAGES_PER_PAGE + 1)
    # A highlighted range that crosses the end of the page is still shown in full.
    end = max(page[-1] + 1, min(highlight_range.stop, page[-1] + PASSAGES_PER_PAGE))
    passages = load_passages(document.passages.filter(position__gte=page[0], position__lt=end))
    context = {
        "document": document,
        "file_type": FILE_TYPE_LABELS[document.kind],
        "page": page,
        "passages": _render_passages(passages, document.kind),
        "highlight_range": highlight_range,
        "can_delete": can_delete_document(caller, document),
    }
    return render(request, "archive/document.html", context)


def _render_passages(passages: list[Passage], file_type: str) -> list[RenderedPassage]:
    renderer = _RENDERERS.get(file_type)
    rendered_passages = []
    for previous, passage in zip([None, *passages], passages, strict=False):
        if renderer:
            html = mark_safe(renderer.render(passage.text))
        else:
            html = format_html('<p class="as-written">{}</p>', passage.text)
        heading = "" if previous and previous.heading == passage.heading else passage.heading
        page = None if previous and previous.page == passage.page else passage.page
        rendered_passages.append(RenderedPassage(passage.position, html, heading, page))
    return rendered_passages


@login_required
def download_document(request: HttpRequest, document_id: UUID) -> HttpResponseBase:
    return build_download_response(find_document(get_page_caller(request), document_id))


@require_POST
@login_required
async def upload_document(request: HttpRequest) -> HttpResponse:
    document = await file_transfer.receive_upload(await helpers.get_page_caller_async(request), request)
    delete_url = reverse("delete_document", args=[document.id])
    return JsonResponse({"id": document.id, "notice": document.notice, "deleteUrl": delete_url})


@require_POST
@login_required
async def delete_document(request: HttpRequest, document_id: UUID) -> HttpResponse:
    await deletion.delete_document(await helpers.get_page_caller_async(request), document_id)
    if "HX-Request" in request.headers:
        return HttpResponse(status=204, headers={"HX-Trigger": "lense:documents"})
    messages.success(request, "The document is deleted.")
    return redirect("documents")


@require_POST
@login_required
async def save_source(request: HttpRequest, conversation_id: UUID, source_number: int) -> HttpResponse:
    caller = await helpers.get_page_caller_async(request)
    source = await database.run_in_reader_pool(find_source, caller.authenticated_user, conversation_id, source_number)
    if source.kind != Source.Kind.WEB:
        raise InvalidInputError("Only a web page can be saved.")
    document = await capture_page(await Gateway.aload_for_caller(caller), source.url)
    return render(request, "archive/save_source.html#saved", {"document": document})
