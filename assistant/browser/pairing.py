"""Extension pairing. The user confirms on a page; the extension then fetches its token, which no page sees."""

import re
import time
from uuid import UUID

from django.contrib.auth.models import User
from django.contrib.sessions.backends.base import SessionBase
from django.db import transaction
from django.db.models import QuerySet

from assistant.browser.models import Pairing
from assistant.browser.sessions import get_user_sessions
from lense.accounts.tokens import authenticate_token, create_token, revoke_token
from lense.core.caller import Caller
from lense.core.errors import InvalidInputError, NotFoundError

SCOPES = ("browser", "archive")  # the chat itself uses the user's session cookie
CONFIRMATION_TTL_SECONDS = 600
_CONFIRMATION_SESSION_KEY = "confirmed_extension"


def build_extension_origin(extension_id: str) -> str:
    if not re.fullmatch(r"[a-p]{32}", extension_id):
        raise InvalidInputError("This link names no extension. Open Lense's side panel, and choose Pair there.")
    return f"chrome-extension://{extension_id}"


def get_user_pairings(user: User) -> QuerySet[Pairing]:
    return Pairing.objects.filter(token__owner=user)


def confirm_pairing(session: SessionBase, extension_id: str) -> None:
    session[_CONFIRMATION_SESSION_KEY] = [build_extension_origin(extension_id), time.time() + CONFIRMATION_TTL_SECONDS]


@transaction.atomic
def issue_pairing_token(caller: Caller, session: SessionBase, origin: str) -> str | None:
    """Return a new token, once, if `origin` was confirmed in `session` and the confirmation has not expired."""
    confirmed_origin, expiry_time = session.get(_CONFIRMATION_SESSION_KEY, (None, 0))
    if confirmed_origin != origin or time.time() > expiry_time:
        return None
    del session[_CONFIRMATION_SESSION_KEY]
    secret = create_token(caller.authenticated_user, name="Browser extension", scopes=SCOPES, caller=caller)
    if (token_caller := authenticate_token(secret)) and token_caller.token_id:
        Pairing.objects.create(token_id=token_caller.token_id, origin=origin)
    return secret


@transaction.atomic
def revoke_pairing(caller: Caller, token_id: int | None) -> list[UUID]:
    """Revoke the pairing's token, and return the ids of the browser sessions that end with it."""
    if token_id is None or not get_user_pairings(caller.authenticated_user).filter(pk=token_id).exists():
        raise NotFoundError("There is no such paired extension.")
    session_ids = list(get_user_sessions(caller).filter(token=token_id).values_list("id", flat=True))
    revoke_token(token_id, caller=caller)
    return session_ids
