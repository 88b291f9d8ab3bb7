"""Creates the first admin through a one-time link that is printed only on the server's console."""

from collections.abc import Mapping

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.crypto import constant_time_compare

from lense.accounts.users import add_user
from lense.config.store import save_settings
from lense.core.caller import CONSOLE, Caller
from lense.core.errors import NotFoundError
from lense.core.keys import read_key
from lense.core.models import Installation


def needs_setup() -> bool:
    return not (
        Installation.objects.filter(has_had_admin=True).exists() or User.objects.filter(is_superuser=True).exists()
    )


def get_setup_path() -> str:
    """Return the setup page's path relative to the base URL, or an empty string if an admin has ever existed."""
    return f"/setup/{read_key('setup')}" if needs_setup() else ""


def validate_setup_token(token: str) -> None:
    if not needs_setup():
        raise NotFoundError("Lense has already been set up, and this link works only once. Sign in instead.")
    if not constant_time_compare(token, read_key("setup")):
        raise NotFoundError(
            "This is not the setup link. Open the whole link that “lense serve” printed when it started."
        )


@transaction.atomic
def complete_setup(token: str, *, name: str, password: str, settings: Mapping[str, object]) -> User:
    Installation.acquire_lock()
    validate_setup_token(token)
    admin = add_user(name, password=password, role="admin", caller=CONSOLE)
    save_settings(settings, caller=Caller(admin, "page"))
    return admin
