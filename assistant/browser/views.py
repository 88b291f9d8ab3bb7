"""Downloading, pairing and unpairing the extension."""

from asgiref.sync import async_to_sync
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from assistant.browser import pairing, sessions
from assistant.browser.extension_bundle import build_extension_zip
from assistant.browser.options import BROWSER_ENABLED
from lense.config.store import load_config
from lense.web.access import get_base_url, get_page_caller


@login_required
def show_extension_page(request: HttpRequest) -> HttpResponse:
    user = get_page_caller(request).authenticated_user
    pairings = pairing.get_user_pairings(user).select_related("token").order_by("-token__created")
    context = {"pairings": pairings, "is_enabled": load_config()[BROWSER_ENABLED]}
    return render(request, "browser/extension.html", context)


@login_required
def download_extension(request: HttpRequest) -> HttpResponse:
    headers = {"Content-Disposition": 'attachment; filename="lense-extension.zip"'}
    return HttpResponse(build_extension_zip(get_base_url(request)), content_type="application/zip", headers=headers)


@login_required
def pair_extension(request: HttpRequest, extension_id: str) -> HttpResponse:
    pairing.build_extension_origin(extension_id)
    if confirmed := request.method == "POST":
        pairing.confirm_pairing(request.session, extension_id)
    return render(request, "browser/pair.html", {"extension_id": extension_id, "confirmed": confirmed})


@require_POST
@login_required
def unpair_extension(request: HttpRequest, token_id: int) -> HttpResponse:
    for session_id in pairing.revoke_pairing(get_page_caller(request), token_id):
        async_to_sync(sessions.notify_session)(session_id)
    messages.success(request, "The extension is unpaired, and its token revoked.")
    return redirect("extension")


@csrf_exempt  # only the confirmed origin changes anything here, and no web page can read the response
@require_POST
def handle_extension_handshake(request: HttpRequest) -> HttpResponse:
    """Return the signed-in user's id, and the extension's token once that user has confirmed the pairing."""
    if not request.user.is_authenticated:
        return JsonResponse({"person": None, "token": None})
    token = pairing.issue_pairing_token(get_page_caller(request), request.session, request.headers.get("Origin", ""))
    return JsonResponse({"person": request.user.pk, "token": token})
