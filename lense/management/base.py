"""The base class and helpers of Lense's management commands."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

from django.conf import settings
from django.core.management import BaseCommand
from django.db import DatabaseError

from lense.core.errors import LenseError
from lense.operations import installation
from lense.operations.cleanup import clean_up_interrupted_operation

DJANGO_BASE_OPTIONS = {
    "--version",
    "--verbosity",
    "--settings",
    "--pythonpath",
    "--traceback",
    "--no-color",
    "--force-color",
}


@contextmanager
def convert_storage_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LenseError(f"Cannot use {settings.DATA_DIR}: {error.strerror}. Set LENSE_DATA_DIR to another.") from None
    except DatabaseError as error:
        from lense.operations.corruption import is_corruption_error

        advice = f". If {installation.get_sqlite_path()} is damaged, `lense restore FILE` replaces it with a backup."
        raise LenseError(f"Cannot open the database: {error}{advice if is_corruption_error(error) else ''}") from None


def prepare_database() -> None:
    """Create the installation if there is none, and migrate it."""
    with convert_storage_errors():
        installation.create_data_directory()
        clean_up_interrupted_operation()
        installation.migrate_database()


def terminate_process(code: int = 0) -> NoReturn:
    """Exit without joining worker threads, which may be blocked on a slow site and hold no needed state."""
    if worker := sys.modules.get("lense.worker.embedded"):
        worker.shut_down_worker()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


class LenseCommand(BaseCommand):
    """Applies pending migrations first. A LenseError exits with its message and a non-zero status."""

    requires_system_checks = ()
    suppressed_base_arguments = DJANGO_BASE_OPTIONS

    def can_create_installation(self, options: Mapping[str, Any]) -> bool:
        """False by default, so that a mistyped LENSE_DATA_DIR is an error and not an empty installation."""
        return False

    def prepare_installation(self, options: Mapping[str, Any]) -> None:
        with convert_storage_errors():
            if not self.can_create_installation(options):
                installation.require_installation()
            is_new = not installation.has_database()
        prepare_database()
        if is_new:
            self.stdout.write(f"Created a new installation in {installation.describe_installation()}.")

    def execute(self, *args: Any, **options: Any) -> None:
        self.prepare_installation(options)
        super().execute(*args, **options)
