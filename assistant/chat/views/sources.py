"""An answer's evidence: a citation's passage, a step's results, and the re-check of a source."""

import re
from uuid import UUID

from asgiref.sync import async_to_sync
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.csp import CSP
from django.views.decorators.csp import csp_override
from django.views.decorators.http import require_POST, require_safe

from assistant.browser.pairing import get_user_pairings
from assistant.chat.view_models import load_message_views
from assistant.citations import recheck
from assistant.citations.links import build_source_href, strip_extraction_markup
from assistant.citations.render import format_verdict, get_supporting_span
from assistant.conversations.access import find_conversation, find_message, find_source
from assistant.conversations.models import Source
from lense.core.errors import NotFoundError
from lense.web.access import get_page_caller

# The provider's HTML may use inline styles and open links. It has no scripts, no subresources and an opaque origin.
SUGGESTIONS_CSP: dict[str, list[str]] = {
    "default-src": [CSP.NONE],
    "style-src": [CSP.UNSAFE_INLINE],
    "img-src": ["data:"],
    "form-action": [CSP.NONE],
    "sandbox": ["allow-popups", "allow-popups-to-escape-sandbox"],
}
_OUTER_HEADING = re.compile(r"^#{1,6} (.+?)(?: › |\n+)", re.MULTILINE)


def _strip_title_heading(text: str, source: Source) -> str:
    """Remove a heading that the card's title repeats. A title is usually the first heading plus the site name."""
    text = _OUTER_HEADING.sub(lambda match: "" if source.title.startswith(match[1]) else match[0], text)
    return strip_extraction_markup(text)


@require_safe
def show_passage(request: HttpRequest, message_id: UUID, source_number: int) -> HttpResponse:
    """The query parameter `at` is the offset of the citation marker whose supporting sentence is highlighted."""
    user = get_page_caller(request).authenticated_user
    message = find_message(user, message_id)
    source = find_source(user, message.conversation_id, source_number)
    marker_offset = request.GET.get("at", "")
    claim = next((claim for claim in message.claims if marker_offset in map(str, claim["marks"])), None)
    start, end = get_supporting_span(claim, source)
    context = {
        "source": source,
        "claim": claim,
        "verdict": format_verdict(claim) if claim else "",
        "href": build_source_href(source, source.passage[start:end]),
        "before": _strip_title_heading(source.passage[:start], source),
        "sentence": strip_extraction_markup(source.passage[start:end]),
        "after": _strip_title_heading(source.passage[end:], source),
    }
    return render(request, "chat/passage.html", context)


@require_safe
def show_step(request: HttpRequest, message_id: UUID, step_id: UUID) -> HttpResponse:
    message = find_message(get_page_caller(request).authenticated_user, message_id)
    if not (step := message.steps.filter(pk=step_id).first()):
        raise NotFoundError("There is no such step.")
    sources = message.conversation.sources.filter(n__in=step.source_numbers)
    return render(request, "chat/step.html", {"message": message, "step": step, "sources": sources})


@require_safe
def list_uncited_sources(request: HttpRequest, message_id: UUID) -> HttpResponse:
    message = find_message(get_page_caller(request).authenticated_user, message_id)
    [message_view] = load_message_views(message.conversation_id, [message.id])
    return render(request, "chat/sources.html", {"message": message, "cards": message_view.uncited_cards})


@require_POST
def recheck_source(request: HttpRequest, conversation_id: UUID, source_number: int) -> HttpResponse:
    caller = get_page_caller(request)
    conversation = find_conversation(caller.authenticated_user, conversation_id)
    source = find_source(caller.authenticated_user, conversation_id, source_number)
    result = async_to_sync(recheck.recheck_source)(caller, conversation, source)
    return render(request, "chat/recheck.html", {"result": result})


@require_safe
def show_search_suggestions(request: HttpRequest, message_id: UUID) -> HttpResponse:
    user = get_page_caller(request).authenticated_user
    message = find_message(user, message_id)
    ancestors = [CSP.SELF, *get_user_pairings(user).values_list("origin", flat=True)]
    page = f'<!doctype html><meta charset="utf-8"><base target="_blank">{message.search_suggestions}'

    @csp_override({**SUGGESTIONS_CSP, "frame-ancestors": ancestors})
    def build_response(request: HttpRequest) -> HttpResponse:
        return HttpResponse(page, headers={"Referrer-Policy": "no-referrer"})

    return build_response(request)
