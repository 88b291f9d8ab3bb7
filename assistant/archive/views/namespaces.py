from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import Count, F, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from assistant.archive.access import get_readable_namespaces
from assistant.archive.deletion import delete_namespace, format_document_count
from assistant.archive.models import Document
from assistant.archive.namespaces import DEFAULT_NAMESPACE_NAME, save_namespace
from assistant.archive.views.helpers import get_page_caller_async
from lense.accounts.users import get_group_names
from lense.config.edits import get_edited_value
from lense.core.errors import ConflictError, InvalidInputError
from lense.web.access import get_page_caller


@login_required
def manage_namespaces(request: HttpRequest, namespace_id: UUID | None = None) -> HttpResponse:
    caller = get_page_caller(request)
    if request.method == "POST":
        forbids_web = get_edited_value(request.POST, "forbids_web")
        try:
            namespace, moved_count = save_namespace(
                caller,
                namespace_id,
                name=get_edited_value(request.POST, "name"),
                group=get_edited_value(request.POST, "group"),
                forbids_web=None if forbids_web is None else bool(forbids_web),
                share_attachments="share_attachments" in request.POST,
            )
        except (InvalidInputError, ConflictError) as error:
            messages.error(request, str(error))
        else:
            messages.success(request, f"“{namespace.name}” is saved.{_describe_move(moved_count)}")
        return redirect("namespaces")
    is_ready, is_owned = Q(documents__state=Document.State.READY), Q(documents__owner=F("owner"))
    namespaces = get_readable_namespaces(caller).annotate(
        count=Count("documents", filter=is_ready),
        own_count=Count("documents", filter=is_ready & is_owned),
        contributed_count=F("count") - F("own_count"),
    )
    context = {
        "namespaces": namespaces.select_related("owner", "group").order_by("name"),
        "groups": get_group_names(caller.authenticated_user),
        "default_name": DEFAULT_NAMESPACE_NAME,
    }
    return render(request, "archive/namespaces.html", context)


@require_POST
@login_required
async def remove_namespace(request: HttpRequest, namespace_id: UUID) -> HttpResponse:
    deleted_count, moved_count = await delete_namespace(await get_page_caller_async(request), namespace_id)
    summary = f"The namespace is deleted, with {format_document_count(deleted_count)}."
    messages.success(request, summary + _describe_move(moved_count))
    return redirect("namespaces")


def _describe_move(moved_count: int) -> str:
    if not moved_count:
        return ""
    return f" {format_document_count(moved_count)} that other users added moved to private namespaces of theirs."
