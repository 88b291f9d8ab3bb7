"""Copies every table between two databases of the same schema, whichever engines they are on."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from django.apps import apps
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.models import BinaryField, Model
from django.db.utils import ConnectionHandler
from django.dispatch import Signal

from lense.operations.installation import apply_migrations
from lense.operations.sequences import advance_sequences, get_last_ids

# Sent inside the transaction with `connection`, around the replacement of all its rows.
replacing_rows, replaced_rows = Signal(), Signal()


def _build_sqlite_handler(path: Path | str) -> ConnectionHandler:
    return ConnectionHandler({DEFAULT_DB_ALIAS: {"ENGINE": "django.db.backends.sqlite3", "NAME": path}})


@contextmanager
def connect_sqlite_file(path: Path | str) -> Iterator[str]:
    """Yield the alias of a connection to `path`, which may be a `file:` URI."""
    alias = str(path)
    connections.settings[alias] = _build_sqlite_handler(path).settings[DEFAULT_DB_ALIAS]
    try:
        yield alias
    finally:
        connections[alias].close()
        del connections[alias], connections.settings[alias]


def migrate_sqlite_file(path: Path) -> None:
    """`path` is this thread's default database meanwhile, so no data migration can reach the live database."""
    live_connection = connections[DEFAULT_DB_ALIAS]
    connections[DEFAULT_DB_ALIAS] = _build_sqlite_handler(path)[DEFAULT_DB_ALIAS]
    try:
        apply_migrations()
    finally:
        connections[DEFAULT_DB_ALIAS].close()
        connections[DEFAULT_DB_ALIAS] = live_connection


def _copy_table(model: type[Model], source: str, target: str) -> None:
    connection, fields = connections[target], model._meta.concrete_fields
    quote = connection.ops.quote_name
    columns = ", ".join(quote(str(field.column)) for field in fields)
    insert_sql = f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})"
    batch_size = 10 if any(isinstance(field, BinaryField) for field in fields) else 1000
    attribute_names = [field.attname for field in fields]
    rows = model._base_manager.using(source).order_by().values_list(*attribute_names).iterator(batch_size)
    with connection.cursor() as cursor:
        while batch := list(islice(rows, batch_size)):
            parameter_rows = (
                [field.get_db_prep_save(value, connection) for field, value in zip(fields, row, strict=True)]
                for row in batch
            )
            cursor.executemany(insert_sql, list(parameter_rows))


@contextmanager
def replace_all_rows(*, source: str, target: str) -> Iterator[None]:
    """The transaction commits when the block exits. Sessions are not copied, so all users must sign in again."""
    connection, models = connections[target], apps.get_models(include_auto_created=True)
    with transaction.atomic(target), connection.cursor() as cursor:
        replacing_rows.send(None, connection=connection)
        for statement in connection.ops.sql_flush(no_style(), [model._meta.db_table for model in models]):
            cursor.execute(statement)
        for model in models:
            if model._meta.app_label != "sessions":
                _copy_table(model, source, target)
        advance_sequences(connection, get_last_ids(connections[source]))
        connection.check_constraints()
        replaced_rows.send(None, connection=connection)
        yield
