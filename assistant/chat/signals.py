"""Notifies a user's open sockets when a session ends or the account changes."""

import hashlib
from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.signals import user_logged_out
from django.db import transaction
from django.http import HttpRequest

from lense.accounts.signals import account_changed, user_deleting


def get_account_topic(user: User) -> str:
    return f"account.{user.pk}"


def hash_session_key(session_key: str | None) -> str:
    """Hash `session_key`, so that the key itself never crosses the channel layer."""
    return hashlib.sha256((session_key or "").encode()).hexdigest()


def _publish_account_event(user: User, session_hash: str = "") -> None:
    from lense.core import events

    events.publish_event_threadsafe(get_account_topic(user), {"type": "account", "ended": session_hash})


def _handle_logout(request: HttpRequest, user: User | None, **_: Any) -> None:
    if user:
        _publish_account_event(user, hash_session_key(request.session.session_key))


def _handle_account_change(user: User, **_: Any) -> None:
    snapshot = User(pk=user.pk)  # deleting an instance clears its pk before the commit
    transaction.on_commit(lambda: _publish_account_event(snapshot))


def _lock_conversations(user: User, **_: Any) -> None:
    """Prevent a deadlock: the cascade locks messages, then conversations, and a running answer does the reverse."""
    list(user.conversations.select_for_update().order_by("pk").values_list("pk"))


def connect_signals() -> None:
    user_logged_out.connect(_handle_logout)
    account_changed.connect(_handle_account_change)
    user_deleting.connect(_lock_conversations)
