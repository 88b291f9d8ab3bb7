"""Authentication and authorization of page requests."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse

from lense.core.caller import Caller
from lense.core.errors import ForbiddenError

type View = Callable[..., HttpResponse]


def get_page_caller(request: HttpRequest) -> Caller:
    if not isinstance(request.user, User):
        raise ForbiddenError("Sign in first.")
    return Caller(request.user, "page")


def require_admin(view: View) -> View:
    @wraps(view)
    def call_view_if_admin(request: HttpRequest, **arguments: Any) -> HttpResponse:
        get_page_caller(request).require_admin()
        return view(request, **arguments)

    return login_required(call_view_if_admin)


def get_base_url(request: HttpRequest) -> str:
    """Return the public base URL, without a trailing slash."""
    return settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")
