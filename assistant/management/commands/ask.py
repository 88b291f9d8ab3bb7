import asyncio
import sys
from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User

from lense.accounts.users import get_user_by_name
from lense.core.caller import Caller
from lense.core.errors import InvalidInputError, LenseError
from lense.management.base import LenseCommand, terminate_process


def _get_default_user() -> User:
    active_users = User.objects.filter(is_active=True).order_by("pk")
    if user := active_users.first() if active_users.count() == 1 else active_users.filter(is_superuser=True).first():
        return user
    raise InvalidInputError("Name a user with --user, or add one with `lense user add NAME --admin`.")


class Command(LenseCommand):
    help = "Ask a question and print the answer with its sources."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("words", nargs="+", metavar="QUESTION")
        modes = parser.add_mutually_exclusive_group()
        web_help = "always search the web (default: the model decides)"
        modes.add_argument("--web", action="store_const", const="always", default="auto", help=web_help)
        no_web_help = "never use the web, and treat the question as private"
        modes.add_argument("--no-web", action="store_const", const="never", dest="web", help=no_web_help)
        parser.add_argument("--model", metavar="ID", help="main, second, third or fourth (default: the chat's last)")
        parser.add_argument("--json", action="store_true", help="print the API's message")
        parser.add_argument("--user", help="ask as this user (default: the only user, or the first admin)")
        parser.add_argument("--chat", metavar="ID", help="continue this conversation")

    def handle(
        self, *, words: list[str], web: str, model: str | None, json: bool, user: str | None, chat: str | None, **_: Any
    ) -> None:
        from assistant.answers.submission import Question
        from assistant.conversations.models import WebMode
        from assistant.management.terminal import run_terminal_question

        account = get_user_by_name(user) if user else _get_default_user()
        if not account.is_active:
            raise InvalidInputError(f"{account.username} has been deactivated.")
        is_interactive = sys.stdin.isatty() and sys.stderr.isatty()
        question = Question(" ".join(words), WebMode(web), model, interactive=is_interactive)
        try:
            succeeded = asyncio.run(run_terminal_question(Caller(account, "cli"), chat, question, json_output=json))
        except LenseError as error:
            self.stderr.write(f"lense: {error}")
            succeeded = False
        except KeyboardInterrupt:
            terminate_process(130)
        terminate_process(0 if succeeded else 1)
