"""A backup is a zip of one SQLite file and the keys, whichever database it came from.

So it restores onto either database, and an old one is brought up to date by the ordinary migrations.
"""

import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, DatabaseError, connection, connections, transaction
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from lense.config.encryption import KEY_NAME as SEALING_KEY
from lense.core.database import IS_SQLITE
from lense.core.errors import InvalidInputError
from lense.core.keys import get_key_path, write_key
from lense.operations import cleanup, corruption, installation
from lense.operations.sequences import advance_sequences, get_last_ids
from lense.operations.table_copy import connect_sqlite_file, migrate_sqlite_file, replace_all_rows

DATABASE_FILENAME = "lense.sqlite3"
BACKUP_KEY_NAMES = (SEALING_KEY, "ledger")


@dataclass(frozen=True)
class RestoreResult:
    row_counts: str
    previous_backup_path: Path | None = None
    damaged_directory: Path | None = None


def _write_snapshot(path: Path) -> None:
    """Write a consistent snapshot to `path`, without blocking writers."""
    if IS_SQLITE:
        connection.cursor().execute("VACUUM INTO %s", [str(path)])
        return
    migrate_sqlite_file(path)
    with connect_sqlite_file(path) as target, transaction.atomic():
        connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        with replace_all_rows(source=DEFAULT_DB_ALIAS, target=target):
            pass


def _write_archive(path: Path, temporary_directory: Path, key_names: Sequence[str]) -> str:
    """Return the row counts of the snapshot that was archived."""
    snapshot_path = temporary_directory / "snapshot.sqlite3"
    partial_path = cleanup.register_partial_path(path)  # so that a failure leaves an existing backup intact
    try:
        with partial_path.open("wb") as file:
            _write_snapshot(snapshot_path)
            with connect_sqlite_file(snapshot_path) as snapshot:
                row_counts = installation.format_row_counts(snapshot)
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.write(snapshot_path, DATABASE_FILENAME)
                for key_file in filter(Path.exists, map(get_key_path, key_names)):
                    archive.writestr(key_file.name, key_file.read_bytes().strip())
            file.flush()
            os.fsync(file.fileno())
        partial_path.replace(path)
    except OSError as error:
        raise InvalidInputError(f"Cannot write {path}: {error.strerror}.") from None
    snapshot_path.unlink()
    return row_counts


def _validate_output_path(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise InvalidInputError(f"Cannot write {path}: it is not a regular file. Name a file, such as lense.zip.")
    is_data_file = path.name.startswith(DATABASE_FILENAME) or path.suffix in (".key", ".lock")
    is_reserved = path == cleanup.KEY_JOURNAL_PATH or path.is_relative_to(cleanup.TEMPORARY_DIRECTORY)
    if is_reserved or (is_data_file and path.parent == settings.DATA_DIR):
        raise InvalidInputError(f"Cannot write {path}: Lense uses that path for its own data. Name another file.")


def create_backup(path: Path, *, include_encryption_key: bool = True) -> str:
    """Return the backup's row counts, as text."""
    _validate_output_path(path)
    key_names = [name for name in BACKUP_KEY_NAMES if include_encryption_key or name != SEALING_KEY]
    try:
        with cleanup.lock_temporary_directory() as temporary_directory:
            return _write_archive(path, temporary_directory, key_names)
    except DatabaseError as error:
        message = f"Cannot copy the database of {installation.describe_installation()}: {error}"
        raise InvalidInputError(message) from None


def _build_damaged_backup_error(path: Path) -> InvalidInputError:
    return InvalidInputError(f"{path} is damaged, or is not a backup made by `lense backup`. Nothing was changed.")


@contextmanager
def _open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        try:
            archive = zipfile.ZipFile(path)
        except OSError as error:
            raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from None
        with archive:
            archive.getinfo(DATABASE_FILENAME)
            yield archive
    except zipfile.BadZipFile, zlib.error, KeyError, EOFError, UnicodeDecodeError:
        raise _build_damaged_backup_error(path) from None


def _read_keys(path: Path) -> dict[str, str]:
    with _open_archive(path) as archive:
        names = [name for name in BACKUP_KEY_NAMES if f"{name}.key" in archive.namelist()]
        return {name: archive.read(f"{name}.key").decode() for name in names}


def _extract_database(path: Path, database_path: Path) -> None:
    """Extract the backup's database and migrate it to this version's schema."""
    with _open_archive(path) as archive, archive.open(DATABASE_FILENAME) as source, database_path.open("wb") as target:
        shutil.copyfileobj(source, target)
    try:
        with connect_sqlite_file(database_path) as alias:
            loader = MigrationLoader(connections[alias])
    except DatabaseError:
        raise _build_damaged_backup_error(path) from None
    if ("lense", "0001_initial") not in loader.applied_migrations:
        raise _build_damaged_backup_error(path)
    if any(migration not in loader.graph.nodes for migration in loader.applied_migrations):
        raise InvalidInputError("This backup was made by a newer Lense. Upgrade, then restore it.")
    migrate_sqlite_file(database_path)


def _format_timestamp() -> str:
    return f"{timezone.now():%Y%m%d-%H%M%S-%f}"


def _replace_rows(source: str, keys: Mapping[str, str], temporary_directory: Path) -> RestoreResult:
    has_previous_data = installation.has_database() or any(get_key_path(name).exists() for name in BACKUP_KEY_NAMES)
    installation.migrate_database()
    previous_backup_path = None
    if has_previous_data:
        previous_backup_path = Path(settings.DATA_DIR, f"before-restore-{_format_timestamp()}.zip")
        _write_archive(previous_backup_path, temporary_directory, BACKUP_KEY_NAMES)
    with replace_all_rows(source=source, target=DEFAULT_DB_ALIAS):
        # Inside the transaction, so that a running server cannot sign a ledger row with the previous key.
        cleanup.journal_keys(keys)
        for name, value in keys.items():
            write_key(name, value, temporary_directory)
    return RestoreResult(installation.format_row_counts(source), previous_backup_path=previous_backup_path)


def _replace_damaged_file(source: str, keys: Mapping[str, str], temporary_directory: Path) -> RestoreResult:
    """The new database is complete before the damaged one moves."""
    new_path = temporary_directory / "new.sqlite3"
    migrate_sqlite_file(new_path)
    with connect_sqlite_file(new_path) as target, replace_all_rows(source=source, target=target):
        advance_sequences(connections[target], _salvage_last_ids())
    damaged_directory = Path(settings.DATA_DIR, f"damaged-{_format_timestamp()}")
    corruption.move_corrupt_database(damaged_directory)
    for name, value in keys.items():
        write_key(name, value, temporary_directory)
    new_path.replace(installation.get_sqlite_path())
    return RestoreResult(installation.format_row_counts(source), damaged_directory=damaged_directory)


def _salvage_last_ids() -> dict[str, int]:
    """Return the damaged database's sequence values, if they can still be read."""
    with (
        suppress(DatabaseError, UnicodeDecodeError),
        connect_sqlite_file(f"{installation.get_sqlite_path().as_uri()}?mode=ro") as alias,
    ):
        if installation.get_sqlite_path().stat().st_size:  # SQLite deletes the log of an empty file
            return {table: value for table, value in get_last_ids(connections[alias]).items() if isinstance(value, int)}
    return {}


def _replace_database(source: str, keys: Mapping[str, str], temporary_directory: Path) -> RestoreResult:
    if not (IS_SQLITE and corruption.is_database_corrupt()):
        try:
            return _replace_rows(source, keys, temporary_directory)
        except DatabaseError as error:
            # If the damage is in the backup, the copy into a new file fails too, before anything has moved.
            if not corruption.is_corruption_error(error) or not IS_SQLITE:
                raise
    return _replace_damaged_file(source, keys, temporary_directory)


def restore_backup(path: Path) -> RestoreResult:
    """Atomically replace the database and the keys with those in the backup at `path`."""
    keys = _read_keys(path)  # first, so that a mistyped path creates no data directory
    installation.create_data_directory()
    try:
        with cleanup.lock_temporary_directory() as temporary_directory:
            _extract_database(path, database_path := temporary_directory / DATABASE_FILENAME)
            with connect_sqlite_file(database_path) as source:
                return _replace_database(source, keys, temporary_directory)
    except DatabaseError as error:
        raise InvalidInputError(
            f"Cannot restore {path} into {installation.describe_installation()}, and nothing was changed: {error}"
        ) from None
