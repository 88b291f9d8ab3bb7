from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from lense.accounts import identities, oidc, options
from lense.accounts.passwords import check_password, set_device_cookie
from lense.accounts.setup import needs_setup
from lense.config.store import load_config
from lense.core.errors import ForbiddenError, LimitExceededError
from lense.web.access import get_base_url, get_page_caller

PURPOSE_SESSION_KEY = "oidc_purpose"


def handle_login(request: HttpRequest) -> HttpResponse:
    if "HX-Request" in request.headers:  # the session expired on an open page; a reload redirects here
        return HttpResponseClientRefresh()
    next_url = request.GET.get("next", "")
    error_message, status = "", 200
    if request.method == "POST":
        try:
            if user := check_password(request, request.POST.get("username", ""), request.POST.get("password", "")):
                return complete_login(request, user, next_url)
            error_message = "That name and password do not match. An admin can reset your password."
        except LimitExceededError as error:
            error_message, status = str(error), error.status
    context = {
        "refusal": error_message,
        "next": next_url,
        "needs_setup": needs_setup(),
        "provider": options.get_provider_name(load_config()),
    }
    return render(request, "accounts/sign_in.html", context, status=status)


def complete_login(request: HttpRequest, user: User, next_url: str = "") -> HttpResponse:
    """Log `user` in and redirect to `next_url` if it is a local path, or else to the home page."""
    login(request, user)
    if not (next_url.startswith("/") and url_has_allowed_host_and_scheme(next_url, allowed_hosts=None)):
        next_url = settings.LOGIN_REDIRECT_URL
    response = (HttpResponseClientRedirect if "HX-Request" in request.headers else HttpResponseRedirect)(next_url)
    set_device_cookie(response, user)
    return response


def redirect_admin_login(request: HttpRequest) -> HttpResponse:
    """Replaces the login view of Django's admin, which has no rate limit."""
    if request.user.is_authenticated and not request.user.is_staff:
        raise ForbiddenError("Only admins and auditors can open this.")
    return redirect_to_login(request.GET.get("next", request.path.removesuffix("login/")))


def start_oidc_login(request: HttpRequest) -> HttpResponse:
    request.session[PURPOSE_SESSION_KEY] = {"next": request.GET.get("next", "")}
    return HttpResponseRedirect(oidc.build_authorization_url(request, get_base_url(request), load_config()))


@require_POST
def start_oidc_link(request: HttpRequest) -> HttpResponse:
    """Requested by htmx, because the CSP's form-action blocks a form that redirects to another origin."""
    user = get_page_caller(request).authenticated_user
    identities.require_local_password(user)
    request.session[PURPOSE_SESSION_KEY] = {"link": user.pk}
    return HttpResponseClientRedirect(oidc.build_authorization_url(request, get_base_url(request), load_config()))


@require_POST
def unlink_oidc_identities(request: HttpRequest) -> HttpResponse:
    identities.unlink_identities(get_page_caller(request))
    messages.success(request, "Single sign-on is unlinked from your account.")
    return redirect("account")


def handle_oidc_callback(request: HttpRequest) -> HttpResponse:
    config, purpose = load_config(), request.session.pop(PURPOSE_SESSION_KEY, {})
    profile = oidc.fetch_verified_profile(request, config)
    if request.user.is_authenticated and purpose.get("link") == request.user.pk:
        identities.link_identity(profile, get_page_caller(request))
        messages.success(request, "You can now sign in to this account with single sign-on.")
        return redirect("account")
    return complete_login(request, identities.authenticate_profile(profile, config), purpose.get("next", ""))
