"""Exports of an answer or a conversation: plain text, Markdown, JSON and the print page."""

from uuid import UUID

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_safe

from assistant.answers.schemas import ChatOut, serialize_message
from assistant.chat.view_models import load_message_views
from assistant.citations import export
from assistant.conversations.access import find_conversation, find_message
from assistant.conversations.models import Conversation
from assistant.conversations.selectors import load_branch_details, load_message_details
from assistant.conversations.tree import MessageTree
from lense.web.access import get_base_url, get_page_caller


def _get_origin(request: HttpRequest) -> str:
    """Return the base URL without the sub-path, which a document's path already includes."""
    return "/".join(get_base_url(request).split("/")[:3])


def _build_export_response(conversation: Conversation, content: str, content_type: str, extension: str) -> HttpResponse:
    filename = f"{slugify(conversation.title, allow_unicode=True)[:60] or 'conversation'}.{extension}"
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return HttpResponse(content, content_type=f"{content_type}; charset=utf-8", headers=headers)


@require_safe
def export_answer_text(request: HttpRequest, message_id: UUID) -> HttpResponse:
    [detail] = load_message_details([find_message(get_page_caller(request).authenticated_user, message_id)])
    text = export.format_plain_text(detail, origin=_get_origin(request))
    return HttpResponse(text, content_type="text/plain; charset=utf-8")


@login_required
@require_safe
def export_markdown(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    conversation = find_conversation(get_page_caller(request).authenticated_user, conversation_id)
    content = export.export_markdown(conversation, load_branch_details(conversation), origin=_get_origin(request))
    return _build_export_response(conversation, content, "text/markdown", "md")


@login_required
@require_safe
def export_json(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    conversation = find_conversation(get_page_caller(request).authenticated_user, conversation_id)
    messages = [serialize_message(detail) for detail in load_branch_details(conversation)]
    chat = ChatOut(id=conversation.id, title=conversation.title, updated=conversation.updated, messages=messages)
    return _build_export_response(conversation, chat.model_dump_json(indent=2), "application/json", "json")


@login_required
@require_safe
def show_print_page(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    conversation = find_conversation(get_page_caller(request).authenticated_user, conversation_id)
    branch = MessageTree(conversation.id).get_branch(conversation.leaf_id)
    message_views = load_message_views(conversation.id, branch)
    context = {"conversation": conversation, "message_views": message_views, "origin": _get_origin(request)}
    return render(request, "chat/print.html", context)
