from typing import Any

from django.contrib.auth.models import User
from django.db.models.signals import post_delete

from assistant.browser.models import BrowserSession
from assistant.browser.options import SECTION
from lense.accounts.signals import account_changed
from lense.config.registry import register_section
from lense.core.background_tasks import register_service
from lense.web.navigation import register_link


def _notify_stream(instance: BrowserSession, **_: Any) -> None:
    from assistant.browser import sessions  # imported late, so that commands start sooner

    sessions.notify_session_on_commit(instance.id)


def _notify_user_streams(user: User, **_: Any) -> None:
    """Each stream then checks that its user is active and its token valid."""
    for session in BrowserSession.objects.filter(owner=user.pk).exclude(stream=None):
        _notify_stream(session)


def connect_signals() -> None:
    post_delete.connect(_notify_stream, BrowserSession)
    account_changed.connect(_notify_user_streams)
    register_section(SECTION)
    register_link("You", "Browser extension", "extension", order=92)
    register_service("assistant.browser.sessions.run_session_cleanup_loop")
