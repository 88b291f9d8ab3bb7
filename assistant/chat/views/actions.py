"""The chat page's actions. Results reach the page as ordinary updates, so most responses are empty."""

from typing import Any
from uuid import UUID

from asgiref.sync import async_to_sync
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect, replace_url, trigger_client_event

from assistant.answers import service, streaming
from assistant.answers.submission import AnswerOptions, Question
from assistant.archive.access import build_attachments
from assistant.browser.sessions import resolve_session_id
from assistant.chat import synchronization
from assistant.chat.conversation_list import load_conversation_page
from assistant.chat.forms import AnswerOptionsForm, QuestionForm, parse_resolutions, validate_form
from assistant.conversations.access import find_message
from assistant.conversations.models import Conversation, WebMode
from lense.web.access import get_page_caller


def _build_accepted_response() -> HttpResponse:
    return trigger_client_event(HttpResponse(status=204), "lense:changed")


def _render_conversation_titles(request: HttpRequest, conversation: Conversation) -> str:
    conversation_page = load_conversation_page(get_page_caller(request).authenticated_user)
    context = {"conversation": conversation, "conversation_page": conversation_page}
    return render_to_string("chat/titles.html", context, request)


def _find_browser_session(request: HttpRequest, form_data: dict[str, Any]) -> UUID | None:
    return resolve_session_id(get_page_caller(request), form_data["browser"]) if form_data["browser"] else None


def _build_question(request: HttpRequest, form_data: dict[str, Any], **question_fields: Any) -> Question:
    return Question(
        request.POST.get("text", ""),
        form_data["web"] or WebMode.AUTO,
        form_data["model"],
        browser_session=_find_browser_session(request, form_data),
        remember_web=form_data["remember_web"],
        **question_fields,
    )


def _parse_answer_options(request: HttpRequest) -> AnswerOptions:
    form_data = validate_form(AnswerOptionsForm, request.POST)
    session_id = _find_browser_session(request, form_data)
    return AnswerOptions(form_data["web"], form_data["model"], session_id, form_data["remember_web"])


@require_POST
def submit_question(request: HttpRequest) -> HttpResponse:
    caller, form_data = get_page_caller(request), validate_form(QuestionForm, request.POST)
    attachments = build_attachments(caller, form_data["attachments"]) if form_data["attachments"] else []
    question = _build_question(request, form_data, attachments=attachments)
    conversation = async_to_sync(service.submit_question)(caller, form_data["conversation"], question).conversation
    if "HX-Request" not in request.headers:  # sent before the page's scripts had loaded
        return redirect("conversation", conversation.id)
    if form_data["conversation"]:
        return _build_accepted_response()
    changes = synchronization.render_changes(caller.authenticated_user, conversation.id, "")
    response = HttpResponse(changes.html + _render_conversation_titles(request, conversation))
    return replace_url(response, reverse("conversation", args=[conversation.id]))


@require_http_methods(["GET", "POST"])
def edit_question(request: HttpRequest, message_id: UUID) -> HttpResponse:
    caller = get_page_caller(request)
    message = find_message(caller.authenticated_user, message_id)
    if request.method == "GET":
        return render(request, "chat/edit.html", {"message": message})
    form_data = validate_form(AnswerOptionsForm, request.POST)
    question = _build_question(request, form_data, attachments=message.attachments, replaced_message_id=message.id)
    async_to_sync(service.submit_question)(caller, message.conversation_id, question)
    return _build_accepted_response()


@require_POST
def regenerate_answer(request: HttpRequest, message_id: UUID) -> HttpResponse:
    async_to_sync(service.regenerate_answer)(get_page_caller(request), message_id, _parse_answer_options(request))
    return _build_accepted_response()


@require_POST
def retry_answer(request: HttpRequest, message_id: UUID) -> HttpResponse:
    async_to_sync(service.retry_answer)(get_page_caller(request), message_id, _parse_answer_options(request))
    return _build_accepted_response()


@require_POST
def create_extractive_answer(request: HttpRequest, message_id: UUID) -> HttpResponse:
    async_to_sync(service.create_extractive_answer)(get_page_caller(request), message_id)
    return _build_accepted_response()


@require_POST
def stop_answer(request: HttpRequest, message_id: UUID) -> HttpResponse:
    async_to_sync(service.stop_answer)(get_page_caller(request), message_id)
    return _build_accepted_response()


@require_POST
def show_version(request: HttpRequest, message_id: UUID) -> HttpResponse:
    caller = get_page_caller(request)
    service.select_version(caller, message_id)
    async_to_sync(streaming.publish_answer_status)(find_message(caller.authenticated_user, message_id))
    return _build_accepted_response()


@require_POST
def resolve_approvals(request: HttpRequest) -> HttpResponse:
    caller = get_page_caller(request)
    async_to_sync(service.resolve_approvals)(caller, parse_resolutions(request.POST, caller.authenticated_user))
    return _build_accepted_response()


@require_POST
def rename_conversation(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    conversation = service.rename_conversation(get_page_caller(request), conversation_id, request.POST.get("title", ""))
    return HttpResponse(_render_conversation_titles(request, conversation))


@require_POST
def delete_conversation(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    async_to_sync(service.delete_conversation)(get_page_caller(request), conversation_id)
    return HttpResponseClientRedirect(reverse("chat"))
