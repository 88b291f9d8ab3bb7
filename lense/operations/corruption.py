"""Detects a damaged SQLite database and moves it out of the way of a restore."""

import errno
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from django.conf import settings
from django.db import connection

from lense.core.errors import ConflictError
from lense.operations.cleanup import KEY_JOURNAL_PATH
from lense.operations.installation import get_sqlite_path

# SQLITE_ERROR covers a missing table or trigger. A locked database or a full disk has another code.
_CORRUPTION_ERROR_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def is_corruption_error(error: BaseException) -> bool:
    """`error` is from sqlite3, or is Django's wrapper for one."""
    extended_code = getattr(error.__cause__ or error, "sqlite_errorcode", 0)
    return extended_code & 0xFF in _CORRUPTION_ERROR_CODES


def is_database_corrupt() -> bool:
    path = get_sqlite_path()
    if not path.exists():
        return False
    if not path.stat().st_size:
        return True
    try:
        # Read-only, because closing a writable connection would checkpoint the log into the damaged file.
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=30)) as database:
            return bool(database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",))
    except UnicodeDecodeError:  # the error message quotes a damaged schema
        return True
    except sqlite3.Error as error:
        return is_corruption_error(error)


def _require_no_other_connection(path: Path) -> None:
    """A process that has the file open would go on writing to it after the move. Windows refuses the move itself."""
    if sys.platform != "win32":
        import fcntl

        with path.open("r+b") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # each connection in WAL mode holds a shared lock
            except OSError as error:
                if error.errno not in (errno.EACCES, errno.EAGAIN):
                    raise
                raise ConflictError(
                    f"{path} is damaged, and another process has it open. Stop Lense, then restore again."
                    " Nothing was changed."
                ) from None


def move_corrupt_database(target_directory: Path) -> None:
    """Move the database and its write-ahead log into `target_directory`, with copies of the keys that open it."""
    connection.close()
    path = get_sqlite_path()
    _require_no_other_connection(path)
    target_directory.mkdir(mode=0o700)
    for key_file in settings.DATA_DIR.glob("*.key"):
        shutil.copy(key_file, target_directory)
    # The database goes last: SQLite deletes a log that has no database, and an interrupted restore can be repeated.
    for file in (KEY_JOURNAL_PATH, *(Path(f"{path}{suffix}") for suffix in ("-wal", "-shm", "-journal")), path):
        if file.exists():
            file.move_into(target_directory)
