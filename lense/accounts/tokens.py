"""API token creation, revocation and authentication."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import replace

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from lense.accounts.models import Token
from lense.accounts.signals import send_account_changed
from lense.config.field_types import IntegerType
from lense.config.registry import Setting
from lense.config.store import load_config
from lense.core.caller import SCOPES, Caller
from lense.core.errors import ForbiddenError, InvalidInputError, NotFoundError
from lense.core.rate_limit import enforce_rate_limit

TOKEN_PREFIX = "lense_"

REQUESTS_PER_MINUTE = Setting(
    "api.requests_per_minute",
    IntegerType(),
    120,
    "API requests a minute",
    "For each user, over all their tokens. 0 is no limit.",
)


def _hash_token(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def create_token(owner: User, *, name: str, scopes: Iterable[str] = SCOPES, caller: Caller | None = None) -> str:
    """Return the plaintext token, which cannot be retrieved later."""
    requested_scopes = sorted(set(scopes))
    if not requested_scopes or not SCOPES.keys() >= set(requested_scopes):
        raise InvalidInputError(f"Choose one or more of these scopes: {', '.join(SCOPES)}.")
    if not name.strip() or not name.isprintable():
        raise InvalidInputError("Give the token a name of one line, so that you can tell it from the others.")
    secret = TOKEN_PREFIX + secrets.token_urlsafe(32)
    Token.objects.create(owner=owner, name=name.strip()[:100], digest=_hash_token(secret), scopes=requested_scopes)
    send_account_changed(caller or Caller(owner, "page"), "token.create", owner)
    return secret


@transaction.atomic
def revoke_token(token_id: int, *, caller: Caller) -> None:
    deleted_count, _ = caller.authenticated_user.tokens.filter(pk=token_id).delete()
    if not deleted_count:
        raise NotFoundError("There is no such token. It may have been revoked already.")
    send_account_changed(caller, "token.revoke", caller.authenticated_user)


def _filter_valid_user(caller: Caller) -> QuerySet[User]:
    users = User.objects.filter(pk=caller.authenticated_user.pk, is_active=True)
    return users.filter(tokens=caller.token_id) if caller.token_id else users


def is_caller_valid(caller: Caller) -> bool:
    """Return whether the user is still active, and the token, if `caller` has one, is not revoked."""
    return _filter_valid_user(caller).exists()


def reload_caller(caller: Caller) -> Caller:
    """Return `caller` with the user's current row. Raise ForbiddenError if it is no longer valid."""
    if user := next(iter(_filter_valid_user(caller)), None):
        return replace(caller, user=user)
    is_active = is_caller_valid(replace(caller, token_id=None))
    raise ForbiddenError("The API token has been revoked." if is_active else "This account has been deactivated.")


def authenticate_token(secret: str, *, via: str = "api") -> Caller | None:
    """Return the caller for a valid token, or None. Counts the request against the user's rate limit."""
    token = Token.objects.select_related("owner").filter(digest=_hash_token(secret.strip())).first()
    if token is None or not token.owner.is_active:
        return None
    limit = load_config()[REQUESTS_PER_MINUTE]
    message = f"You have made as many requests this minute as api.requests_per_minute allows: {limit}."
    enforce_rate_limit(f"api:{token.owner_id}", limit=limit, window_seconds=60, error_message=message)
    if token.last_used != (today := timezone.localdate()):
        Token.objects.filter(pk=token.pk).update(last_used=today)
    return Caller(token.owner, via, frozenset(token.scopes), token.pk, token.private)
