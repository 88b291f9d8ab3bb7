import getpass
import sys
from argparse import ArgumentParser
from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User

from lense.accounts import users
from lense.core.caller import CONSOLE
from lense.core.errors import InvalidInputError
from lense.management.base import LenseCommand


class Command(LenseCommand):
    help = "Add, list and remove users, and set their passwords."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="print all users, with their roles")
        add_parser = actions.add_parser("add", help="add a user")
        add_parser.add_argument("--admin", action="store_true", help="let them change settings and manage users")
        password_parser = actions.add_parser("password", help="give a user a new password")
        remove_parser = actions.add_parser("remove", help="delete a user, with their conversations and documents")
        remove_parser.add_argument("--dry-run", action="store_true", help="print what would be deleted and kept")
        for subparser in (add_parser, password_parser, remove_parser):
            subparser.add_argument("name")
        for subparser in (add_parser, password_parser):
            subparser.add_argument("--password-stdin", action="store_true", help="read the password from stdin")

    def can_create_installation(self, options: Mapping[str, Any]) -> bool:
        return bool(options["action"] == "add")

    def handle(self, *, action: str, name: str = "", password_stdin: bool = False, **options: Any) -> None:
        if action == "list":
            for user in User.objects.order_by("username").prefetch_related("groups"):
                suffix = "" if user.is_active else "\tdeactivated"
                self.stdout.write(f"{user.username}\t{users.get_role(user)}{suffix}")
        elif action == "add":
            role = "admin" if options["admin"] else "member"
            user = users.add_user(name, password=_read_password(password_stdin), role=role, caller=CONSOLE)
            hint = "" if user.has_usable_password() else f" To let them sign in: lense user password {user.username}"
            self.stdout.write(f"Added {user.username} ({role}).{hint}")
        elif action == "password":
            user = users.get_user_by_name(name)
            if (password := _read_password(password_stdin)) is None:
                raise InvalidInputError("There is no terminal to ask in. Pipe the password in, with --password-stdin.")
            users.set_password(user, password, caller=CONSOLE)
            self.stdout.write(f"{user.username} has a new password.")
        elif options["dry_run"]:
            user = users.get_user_by_name(name)
            heading = f"Nothing was changed. If {user.username} is removed:"
            self.stdout.write("\n".join([heading, *users.describe_deletion(user)]))
        else:
            user = users.get_user_by_name(name)
            summary = users.delete_user(user, caller=CONSOLE)
            self.stdout.write("\n".join([f"Removed {user.username}.", *summary]))


def _read_password(from_stdin: bool) -> str | None:
    if from_stdin:
        return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    if not sys.stdin.isatty():
        return None
    if (password := getpass.getpass()) != getpass.getpass("Once more: "):
        raise InvalidInputError("The two passwords differ. Nothing was changed.")
    return password
