from argparse import ArgumentParser
from typing import Any

from lense.accounts.tokens import create_token
from lense.accounts.users import get_user_by_name
from lense.core.caller import CONSOLE, SCOPES
from lense.core.errors import ForbiddenError
from lense.management.base import LenseCommand


class Command(LenseCommand):
    help = "Print a new API token for a user."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the user it acts as")
        parser.add_argument("--scopes", nargs="+", default=list(SCOPES), help=f"default: {' '.join(SCOPES)}")
        parser.add_argument("--label", default="Command line", help="its name in their list of tokens")

    def handle(self, *, name: str, scopes: list[str], label: str, **options: Any) -> None:
        user = get_user_by_name(name)
        if not user.is_active:
            raise ForbiddenError(f"{user.username} is deactivated, so a token would not work. Activate the user first.")
        requested_scopes = " ".join(scopes).lower().replace(",", " ").split()
        self.stdout.write(create_token(user, name=label, scopes=requested_scopes, caller=CONSOLE))
