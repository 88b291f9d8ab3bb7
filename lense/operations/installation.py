"""Finds, creates and migrates the installation that LENSE_DATA_DIR and LENSE_DATABASE_URL name."""

import os
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection, connections
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder

from lense.core.database import IS_SQLITE
from lense.core.errors import NotFoundError
from lense.core.keys import get_key_path
from lense.operations.sequences import advance_sequences, get_last_ids

_COUNTED_MODELS = {
    "user": "auth.User",
    "chat": "assistant.Conversation",
    "document": "assistant.Document",
    "ledger row": "activity.Entry",
}


def get_sqlite_path() -> Path:
    return Path(connection.settings_dict["NAME"])


def describe_installation() -> str:
    return str(settings.DATA_DIR) if IS_SQLITE else f"{settings.DATA_DIR} with {_describe_postgresql_database()}"


def _describe_postgresql_database() -> str:
    return f"the PostgreSQL database “{connection.settings_dict['NAME']}”"


def format_row_counts(alias: str) -> str:
    """Return text such as "2 users, 1 chat, 0 documents, 14 ledger rows"."""
    counts = {noun: apps.get_model(label)._base_manager.using(alias).count() for noun, label in _COUNTED_MODELS.items()}
    return ", ".join(f"{count:,} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items())


def has_database() -> bool:
    """Return whether the default database has Lense's tables, without creating or changing a file."""
    try:
        if IS_SQLITE and not get_sqlite_path().stat().st_size:
            return False
    except FileNotFoundError, NotADirectoryError:
        return False
    return ("lense", "0001_initial") in MigrationRecorder(connection).applied_migrations()


def require_installation() -> None:
    if not has_database():
        location = settings.DATA_DIR if IS_SQLITE else _describe_postgresql_database()
        variable = "LENSE_DATA_DIR" if IS_SQLITE else "LENSE_DATABASE_URL"
        raise NotFoundError(
            f"There is no Lense installation in {location}."
            f" Check {variable}, or create one with `lense serve` or `lense restore FILE`."
        )
    if IS_SQLITE or get_key_path("ledger").exists():
        return
    if not settings.DATA_DIR.is_dir() or apps.get_model("activity.Entry")._base_manager.exists():
        raise NotFoundError(
            f"{settings.DATA_DIR} lacks the key files of {_describe_postgresql_database()}."
            " Check LENSE_DATA_DIR, or copy the .key files there."
        )


def create_data_directory() -> None:
    settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.umask(0o077)  # the database and uploads are as private as the keys


def apply_migrations() -> None:
    last_ids = get_last_ids(connections["default"])  # SQLite resets a sequence when a migration rebuilds its table
    call_command("migrate", verbosity=0, skip_checks=True)
    advance_sequences(connections["default"], last_ids)


def migrate_database() -> None:
    """Apply any pending migrations, in one process at a time."""
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        from filelock import FileLock

        with FileLock(settings.DATA_DIR / "migrate.lock"):
            apply_migrations()
