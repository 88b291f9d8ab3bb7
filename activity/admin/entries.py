"""The ledger's views. The default change list uses COUNT and OFFSET, which are too slow for a million rows."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern
from django.utils import timezone
from django.utils.http import content_disposition_header

from activity import export, ledger, queries, verification
from activity.actions import LedgerAction
from activity.admin.base import CustomViewAdmin, build_caller
from activity.filters import LedgerFilterForm, parse_page_cursor
from activity.models import Entry
from activity.permissions import can_audit
from lense.core import database
from lense.core.errors import InvalidInputError, LenseError


def _build_download_headers(name: str, extension: str) -> dict[str, str | None]:
    filename = f"lense-{name}-{timezone.now():%Y-%m-%d}.{extension}"
    return {"Content-Disposition": content_disposition_header(True, filename)}


async def _iterate_in_threads(chunks: Iterator[str]) -> AsyncIterator[str]:
    """Under ASGI, Django would buffer a synchronous iterator into a list before streaming it."""
    while (chunk := await database.run_in_reader_pool(lambda: next(chunks, None))) is not None:
        yield chunk


class EntryAdmin(CustomViewAdmin):
    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return can_audit(request.user)

    def get_urls(self) -> list[URLPattern]:
        return [
            self.build_url_pattern("", self.list_entries, "changelist"),
            self.build_url_pattern("<int:row_id>/change/", self.show_entry, "change"),
            self.build_url_pattern("export.<slug:extension>", self.export_entries, "export"),
            self.build_url_pattern("verify/", self.show_verification, "verify"),
            self.build_url_pattern("checkpoint/", self.download_checkpoint, "checkpoint"),
        ]

    def list_entries(self, request: HttpRequest) -> HttpResponse:
        form, before = LedgerFilterForm(request.GET), parse_page_cursor(request.GET.get("before"))
        page = queries.get_page(form.ledger_filter, before=before) if form.is_valid() else None
        is_filtered = any(request.GET.get(name) for name in form.fields)
        return self.render_page(request, "ledger", title="Ledger", form=form, page=page, is_filtered=is_filtered)

    def show_entry(self, request: HttpRequest, row_id: int) -> HttpResponse:
        entry = get_object_or_404(Entry, pk=row_id)
        rows = Entry.objects.filter(call=entry.call).order_by("id") if entry.call else [entry]
        return self.render_page(request, "ledger_row", title=f"{entry.action_label}, row {row_id}", rows=rows)

    def export_entries(self, request: HttpRequest, extension: str) -> StreamingHttpResponse:
        if not (export_format := export.EXPORT_FORMATS.get(extension)):
            raise Http404
        if not (form := LedgerFilterForm(request.GET)).is_valid():
            raise InvalidInputError(form.error_summary)
        ledger.record_event(build_caller(request), LedgerAction.LEDGER_EXPORT, "ok", detail=extension)
        chunks = _iterate_in_threads(export.iter_export_chunks(form.ledger_filter, export_format))
        headers = _build_download_headers("ledger", extension)
        return StreamingHttpResponse(chunks, export_format.content_type, headers=headers)

    def show_verification(self, request: HttpRequest) -> HttpResponse:
        summary = error_message = ""
        if request.method == "POST":
            try:
                upload = request.FILES.get("checkpoint")
                content = upload.read(verification.MAX_CHECKPOINT_BYTES) if upload else None
                checkpoint = None if content is None else verification.parse_checkpoint(content)
                summary = verification.verify_ledger(checkpoint)
            except LenseError as error:
                error_message = str(error)
        context = {"title": "Verify the ledger", "verdict": summary, "problem": error_message}
        return self.render_page(request, "ledger_verify", **context)

    def download_checkpoint(self, request: HttpRequest) -> HttpResponse:
        headers = _build_download_headers("checkpoint", "json")
        return HttpResponse(verification.create_checkpoint(), "application/json", headers=headers)
