"""Database triggers that make the ledger append-only. A row can be deleted only once a retention row covers it."""

from django.db.backends.base.base import BaseDatabaseWrapper

_ERROR_MESSAGE_SQL = "'The ledger only grows.'"
_LAST_EXPIRED_ID_SQL = (
    "COALESCE((SELECT count FROM activity_entry WHERE action = 'ledger.retention' ORDER BY id DESC LIMIT 1), 0)"
)
_SQLITE_EVENTS = {
    "entry_no_update": "UPDATE ON activity_entry",
    "entry_no_delete": f"DELETE ON activity_entry WHEN OLD.id > {_LAST_EXPIRED_ID_SQL}",
    # INSERT OR REPLACE fires neither of the others.
    "entry_no_replace": "INSERT ON activity_entry WHEN EXISTS (SELECT 1 FROM activity_entry WHERE id = NEW.id)",
}
_INSTALL_STATEMENTS = {
    "sqlite": [
        f"CREATE TRIGGER {name} BEFORE {event} BEGIN SELECT RAISE(ABORT, {_ERROR_MESSAGE_SQL}); END"
        for name, event in _SQLITE_EVENTS.items()
    ],
    "postgresql": [
        f"""CREATE FUNCTION activity_keep_entry() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF TG_OP = 'DELETE' AND OLD.id <= {_LAST_EXPIRED_ID_SQL} THEN RETURN OLD; END IF;
            RAISE integrity_constraint_violation USING MESSAGE = {_ERROR_MESSAGE_SQL};
        END $$""",
        """CREATE TRIGGER entry_no_change BEFORE UPDATE OR DELETE ON activity_entry
            FOR EACH ROW EXECUTE FUNCTION activity_keep_entry()""",
        "CREATE TRIGGER entry_no_truncate BEFORE TRUNCATE ON activity_entry EXECUTE FUNCTION activity_keep_entry()",
    ],
}
_REMOVE_STATEMENTS = {
    "sqlite": [f"DROP TRIGGER {name}" for name in _SQLITE_EVENTS],
    "postgresql": ["DROP FUNCTION activity_keep_entry CASCADE"],
}


def _execute_statements(connection: BaseDatabaseWrapper, statements: dict[str, list[str]]) -> None:
    with connection.cursor() as cursor:
        for statement in statements[connection.vendor]:
            cursor.execute(statement)


def install_triggers(connection: BaseDatabaseWrapper, **_: object) -> None:
    """SQLite drops triggers when it rebuilds a table, so a migration that alters Entry must call this again."""
    _execute_statements(connection, _INSTALL_STATEMENTS)


def remove_triggers(connection: BaseDatabaseWrapper, **_: object) -> None:
    _execute_statements(connection, _REMOVE_STATEMENTS)
