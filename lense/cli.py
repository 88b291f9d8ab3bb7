"""The `lense` command. Each subcommand is a Django management command of one of Lense's apps."""

import gc
import os
import sys

from lense import __version__
from lense.core.errors import LenseError

PROJECT_APPS = ("lense", "activity", "websearch", "assistant")


def _format_usage() -> str:
    from django.core.management import get_commands, load_command_class

    commands = sorted((name, app) for name, app in get_commands().items() if app in PROJECT_APPS)
    lines = [f"  {name:<12}{load_command_class(app, name).help}" for name, app in commands]
    return "\n".join(["usage: lense [COMMAND] [--help]\n\nWith no command, Lense serves.\n", *lines])


def main() -> None:
    gc.disable()  # start-up allocates many objects and creates no garbage
    import django
    from django.core.management import execute_from_command_line

    arguments = sys.argv[1:]
    os.environ["DJANGO_SETTINGS_MODULE"] = "lense.settings"
    try:
        django.setup()
        gc.freeze()
        gc.enable()
        if arguments in (["-h"], ["--help"], ["help"]):
            print(_format_usage())
        elif arguments == ["--version"]:
            print(__version__)
        else:
            has_command = arguments and not arguments[0].startswith("-")
            execute_from_command_line(["lense", *arguments] if has_command else ["lense", "serve", *arguments])
    except LenseError as error:
        sys.exit(f"lense: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
