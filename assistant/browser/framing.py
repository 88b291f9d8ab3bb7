"""Lets a user's paired extensions frame the chat page. No other page of Lense can be framed."""

import base64
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponseBase
from django.utils.crypto import salted_hmac
from django.views.decorators.csp import csp_override

from assistant.browser.pairing import get_user_pairings

TICKET_SALT = "assistant.browser.tickets"  # changing it invalidates the tickets of open side panels


def allow_extension_framing[View: Callable[..., HttpResponseBase]](view: View) -> View:
    """Decorate a sync view. If the response may be framed, `request.panel_ticket` is set for its templates."""

    @wraps(view)
    def apply_frame_policy(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        origins: set[str] = set()
        # Browsers send this header only over HTTPS and to localhost.
        if isinstance(request.user, User) and request.headers.get("Sec-Fetch-Dest", "iframe") == "iframe":
            origins = set(get_user_pairings(request.user).values_list("origin", flat=True))
        if not origins:
            return view(request, *args, **kwargs)
        vars(request)["panel_ticket"] = create_ticket(request.session.session_key or "")
        policy: dict[str, Any] = {**settings.SECURE_CSP, "frame-ancestors": sorted(origins)}
        return csp_override(policy)(view)(request, *args, **kwargs)

    return cast(View, apply_frame_policy)


def _create_cipher() -> Fernet:
    key = salted_hmac(TICKET_SALT, "ticket", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


def create_ticket(session_key: str) -> str:
    """Encrypt `session_key` for the WebSocket subprotocol, which proxies do not log and which cannot contain "="."""
    return _create_cipher().encrypt(session_key.encode()).hex()


def decrypt_ticket(ticket: str) -> str | None:
    try:
        return _create_cipher().decrypt(bytes.fromhex(ticket)).decode()
    except InvalidToken, ValueError:
        return None
