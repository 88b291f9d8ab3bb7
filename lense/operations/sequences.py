"""Id sequences only advance, so that a new row never gets the id of a deleted one."""

from collections.abc import Mapping

from django.apps import apps
from django.contrib.auth.models import User
from django.db import transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Max, Model

# Rows that outlive their user, such as the ledger's, hold the id in this column without a foreign key.
USER_ID_COLUMN = "person_id"

_SELECT_POSTGRESQL_SEQUENCES = """
    SELECT owner.relname, pg_sequence_last_value(sequence.seqrelid)
    FROM pg_sequence AS sequence
    JOIN pg_depend ON objid = sequence.seqrelid AND classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass
    JOIN pg_class AS owner ON owner.oid = refobjid
    WHERE owner.relname = ANY(%s) AND pg_table_is_visible(owner.oid)
"""


def _get_models() -> list[type[Model]]:
    return list(apps.get_models(include_auto_created=True))


def get_last_ids(connection: BaseDatabaseWrapper) -> dict[str, int]:
    """Return the last id that each table's sequence has issued, by table name."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(_SELECT_POSTGRESQL_SEQUENCES, [[model._meta.db_table for model in _get_models()]])
        elif cursor.execute("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'").fetchone():
            cursor.execute("SELECT name, seq FROM sqlite_sequence")
        else:
            return {}
        return {table: last_id or 0 for table, last_id in cursor.fetchall()}


def _get_max_stored_id(model: type[Model], alias: str) -> int:
    fields = [model._meta.pk]
    if model is User:  # a backup that 0.1.0 made from PostgreSQL has no other record of deleted users' ids
        all_fields = (field for other_model in _get_models() for field in other_model._meta.concrete_fields)
        fields += (field for field in all_fields if field.column == USER_ID_COLUMN)
    return max(
        field.model._base_manager.using(alias).aggregate(max_id=Max(field.attname))["max_id"] or 0 for field in fields
    )


def advance_sequences(connection: BaseDatabaseWrapper, last_ids: Mapping[str, int]) -> None:
    """Advance each sequence to its value in `last_ids` or to the highest stored id, whichever is greater."""
    with transaction.atomic(connection.alias), connection.cursor() as cursor:
        current_ids = get_last_ids(connection)
        for model in _get_models():
            if not (auto_field := model._meta.auto_field):
                continue
            table = model._meta.db_table
            last_id = max(last_ids.get(table, 0), _get_max_stored_id(model, connection.alias))
            if last_id <= current_ids.get(table, 0):
                continue
            if connection.vendor == "postgresql":
                parameters = [connection.ops.quote_name(table), auto_field.column, last_id]
                cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", parameters)
            else:
                cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
                cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, last_id])
