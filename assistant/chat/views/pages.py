"""The chat page, and its lazily loaded fragments."""

from typing import Any
from uuid import UUID

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from assistant.browser.framing import allow_extension_framing
from assistant.chat import synchronization
from assistant.chat.conversation_list import load_conversation_page
from assistant.chat.forms import PaginationForm, validate_form
from assistant.conversations.access import find_conversation, find_message, get_user_conversations
from assistant.conversations.models import Conversation, Message, WebMode
from assistant.conversations.tree import MessageTree
from lense.config.registry import Config
from lense.llm import capability_cache, model_registry
from lense.web.access import get_page_caller
from websearch.errors import RequestRejectedError
from websearch.gateway import Gateway
from websearch.options import WEB_ENABLED


def _get_web_unavailable_reason(gateway: Gateway, conversation: Conversation | None) -> str:
    if conversation and conversation.web_forbidden_by:
        return f"This conversation uses “{conversation.web_forbidden_by}”, which forbids the web."
    if not gateway.config[WEB_ENABLED]:
        return "Web search is off, so answers do not use the web."
    try:
        if not gateway.can_read:
            gateway.require_search_access()
    except RequestRejectedError as error:
        return str(error)
    return ""


def _is_untested(config: Config, model: model_registry.LanguageModel) -> bool:
    return capability_cache.get_stored_capability(config, "no tools", model.base_url, model.name) is None


def _find_last_interactive_conversation(user: User) -> Conversation | None:
    """Skip API and CLI conversations, so that a script's Web: Always does not become the user's default."""
    interactive_leaf = Message.objects.filter(pk=OuterRef("leaf_id"), via__in=("page", "panel"))
    return get_user_conversations(user).filter(Exists(interactive_leaf)).first()


def _render_chat_page(
    request: HttpRequest, user: User, conversation: Conversation | None, **context: Any
) -> HttpResponse:
    gateway = Gateway.load_for_caller(get_page_caller(request))
    defaults = conversation or _find_last_interactive_conversation(user) or Conversation()
    models = model_registry.get_configured_models(gateway.config)
    context |= {
        "conversation": conversation,
        "conversation_page": load_conversation_page(user),
        "models": models,
        "model_removed": defaults.model not in ("", *(model.id for model in models)),
        "model_untested": bool(models) and _is_untested(gateway.config, models[0]),
        "defaults": defaults,
        "web_choices": WebMode.choices,
        "web_enabled": gateway.config[WEB_ENABLED],
        "web_unavailable_reason": _get_web_unavailable_reason(gateway, conversation),
    }
    return render(request, "chat/page.html", context)


@allow_extension_framing
@login_required
@require_safe
def show_chat(request: HttpRequest) -> HttpResponse:
    return _render_chat_page(request, get_page_caller(request).authenticated_user, None)


@allow_extension_framing
@login_required
@require_safe
def show_conversation(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    user = get_page_caller(request).authenticated_user
    conversation = find_conversation(user, conversation_id)
    message_page = synchronization.load_message_page(conversation, MessageTree(conversation.id), conversation.leaf_id)
    return _render_chat_page(request, user, conversation, message_page=message_page)


@require_safe
def list_conversations(request: HttpRequest) -> HttpResponse:
    before = validate_form(PaginationForm, request.GET)["before"]
    user, search = get_page_caller(request).authenticated_user, request.GET.get("q", "")
    return render(request, "chat/list.html", {"conversation_page": load_conversation_page(user, search, before)})


@require_safe
def poll_updates(request: HttpRequest, conversation_id: UUID) -> HttpResponse:
    """The fallback for a page whose WebSocket cannot connect."""
    user = get_page_caller(request).authenticated_user
    return HttpResponse(synchronization.render_changes(user, conversation_id, request.GET.get("shown", "")).html)


@require_safe
def list_earlier_messages(request: HttpRequest, message_id: UUID) -> HttpResponse:
    message = find_message(get_page_caller(request).authenticated_user, message_id)
    tree = MessageTree(message.conversation_id)
    message_page = synchronization.load_message_page(message.conversation, tree, message.parent_id)
    return render(request, "chat/messages.html", {"message_page": message_page})
