"""Signals that notify the other apps of account changes."""

from django.contrib.auth.models import User
from django.dispatch import Signal

from lense.core.caller import Caller

# Sent inside the transaction, with `caller`, `event` (a constant such as "person.add") and `user`.
account_changed = Signal()
# Sent with `user` inside the transaction. `pre_delete` is too late to keep a row: the cascade is collected by then.
user_deleting = Signal()
# Sent with `user`. Each receiver returns sentences that state what deleting the user does to its data.
user_deletion_previewed = Signal()


def send_account_changed(caller: Caller, event: str, user: User) -> None:
    account_changed.send(User, caller=caller, event=event, user=user)
