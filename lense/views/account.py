from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from lense.accounts import options, users
from lense.accounts.passwords import check_password
from lense.accounts.tokens import create_token, revoke_token
from lense.config.store import load_config
from lense.core.caller import SCOPES
from lense.core.errors import LimitExceededError
from lense.web.access import get_base_url, get_page_caller

SCOPE_PRESETS = {"all": list(SCOPES), "mcp": ["web", "ask"]}


@login_required
def show_account(request: HttpRequest) -> HttpResponse:
    user, field_error = get_page_caller(request).authenticated_user, None
    if request.method == "POST":
        try:
            _change_password(request)
        except users.InvalidFieldError as error:
            field_error = error
        else:
            messages.success(request, "Your password is changed, and your other browsers are signed out.")
            return redirect("account")
    context = {
        "problem": field_error,
        "role": users.get_role(user),
        "groups": users.get_group_names(user),
        "provider": options.get_provider_name(load_config()),
        "identities": user.identities.all(),
    }
    return render(request, "accounts/account.html", context, status=422 if field_error else 200)


def _change_password(request: HttpRequest) -> None:
    caller = get_page_caller(request)
    try:
        verified_user = check_password(request, caller.authenticated_user.username, request.POST.get("current", ""))
    except LimitExceededError as error:
        raise users.InvalidFieldError("current", str(error)) from None
    if verified_user != caller.authenticated_user:
        raise users.InvalidFieldError("current", "That is not your current password.")
    users.set_password(caller.authenticated_user, request.POST.get("password", ""), caller=caller)
    update_session_auth_hash(request, caller.authenticated_user)


@login_required
def list_tokens(request: HttpRequest) -> HttpResponse:
    user, secret = get_page_caller(request).authenticated_user, ""
    if request.method == "POST":
        scopes = SCOPE_PRESETS.get(request.POST.get("preset", ""), request.POST.getlist("scopes"))
        secret = create_token(user, name=request.POST.get("name", ""), scopes=scopes)
    context = {
        "secret": secret,
        "tokens": user.tokens.order_by("-created"),
        "scopes": SCOPES,
        "address": get_base_url(request),
    }
    return render(request, "accounts/tokens.html", context)


@require_POST
@login_required
def delete_token(request: HttpRequest, token_id: int) -> HttpResponse:
    revoke_token(token_id, caller=get_page_caller(request))
    messages.success(request, "The token is revoked.")
    return redirect("tokens")
