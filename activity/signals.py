"""Records the signals of the `lense` app, which cannot import this package."""

from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.signals import user_logged_in, user_logged_out, user_login_failed
from django.dispatch import receiver

from activity import ledger
from activity.actions import LedgerAction
from lense.accounts.signals import account_changed
from lense.accounts.users import get_group_names, get_role
from lense.config.store import settings_changed
from lense.core.caller import Caller

_ACCOUNT_OUTCOMES = {
    "person.add": "person_added",
    "person.change": "person_changed",
    "person.password": "password_changed",
    "person.activate": "person_activated",
    "person.deactivate": "person_deactivated",
    "person.remove": "person_removed",
    "token.create": "token_created",
    "token.revoke": "token_revoked",
    "identity.link": "identity_linked",
    "identity.unlink": "identity_unlinked",
}


def _record_authentication_event(user: User | None, outcome: str) -> None:
    ledger.record_event(Caller(user, "page"), LedgerAction.ACCOUNT, outcome)


@receiver(settings_changed)
def _record_settings_change(caller: Caller, keys: list[str], **_: Any) -> None:
    ledger.record_event(caller, LedgerAction.SETTINGS_CHANGE, "ok", detail=", ".join(keys), count=len(keys))


@receiver(user_logged_in)
def _record_login(user: User, **_: Any) -> None:
    _record_authentication_event(user, "signed_in")


@receiver(user_logged_out)
def _record_logout(user: User | None, **_: Any) -> None:
    if user:
        _record_authentication_event(user, "signed_out")


@receiver(user_login_failed)
def _record_login_failure(**_: Any) -> None:
    _record_authentication_event(None, "sign_in_failed")  # never the submitted username, often a password


def _format_user_roles(user: User) -> str:
    """Return text such as `name: auditor, Research`."""
    return f"{user.username}: {', '.join([get_role(user), *get_group_names(user)])}"


@receiver(account_changed)
def _record_account_change(caller: Caller, event: str, user: User, **_: Any) -> None:
    detail = _format_user_roles(user) if event in ("person.add", "person.change") else user.username
    ledger.record_event(caller, LedgerAction.ACCOUNT, _ACCOUNT_OUTCOMES.get(event, event), detail=detail)
