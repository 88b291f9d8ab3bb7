"""Removes the temporary files of a backup or restore, and rolls back the key files of a restore that did not commit.

A process that gets SIGKILL cannot do this itself, so every command does it on start.
"""

import json
import os
import secrets
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import DatabaseError
from django.utils import timezone

from lense.core.keys import get_key_path, write_key, write_private_file

PARTIAL_SUFFIX = ".part"
LOCK_PATH = Path(settings.DATA_DIR, "backup.lock")
TEMPORARY_DIRECTORY = Path(settings.DATA_DIR, "backup.tmp")
KEY_JOURNAL_PATH = Path(settings.DATA_DIR, "restore-journal.json")
_PARTIAL_PATH_RECORD = TEMPORARY_DIRECTORY / "partial-output-path"


def _find_legacy_files() -> list[Path]:
    """Return what 0.1.0 left when it was killed: `tmpXXXXXXXX/lense.sqlite3` and partial archives."""
    directories = {path.parent for path in settings.DATA_DIR.glob("tmp????????/lense.sqlite3")}
    return [
        *(path for path in directories if all(child.name.startswith("lense.sqlite3") for child in path.iterdir())),
        *settings.DATA_DIR.glob(f"before-restore-*.zip{PARTIAL_SUFFIX}"),
    ]


def _roll_back_uncommitted_keys() -> None:
    if not KEY_JOURNAL_PATH.exists():
        return
    journal = json.loads(KEY_JOURNAL_PATH.read_text())
    if not Session.objects.filter(pk=journal["commit_marker"]).exists():
        for name, value in journal["previous_keys"].items():
            if value is None:
                get_key_path(name).unlink(missing_ok=True)
            else:
                write_key(name, value)
    KEY_JOURNAL_PATH.unlink()


def _clean_up_files_and_keys() -> None:
    with suppress(OSError):  # there is no record, or the output directory is gone
        if (partial_path := Path(os.fsdecode(_PARTIAL_PATH_RECORD.read_bytes()))).suffix == PARTIAL_SUFFIX:
            partial_path.unlink()
    for path in (TEMPORARY_DIRECTORY, *_find_legacy_files()):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    with suppress(DatabaseError):  # the journal stays until the database can be read
        _roll_back_uncommitted_keys()


def clean_up_interrupted_operation() -> None:
    """Do nothing while another process runs a backup or restore."""
    if TEMPORARY_DIRECTORY.exists() or KEY_JOURNAL_PATH.exists() or _find_legacy_files():
        from filelock import FileLock, Timeout

        with suppress(Timeout), FileLock(LOCK_PATH, blocking=False):
            _clean_up_files_and_keys()


@contextmanager
def lock_temporary_directory() -> Iterator[Path]:
    """Wait for any other backup or restore, then yield an empty directory that is as private as the data."""
    from filelock import FileLock

    with FileLock(LOCK_PATH), ExitStack() as stack:
        for signal_number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
            if signal.getsignal(signal_number) is signal.SIG_DFL:  # the default action skips `finally` blocks
                signal.signal(signal_number, lambda number, _: sys.exit(128 + number))
                stack.callback(signal.signal, signal_number, signal.SIG_DFL)
        _clean_up_files_and_keys()
        stack.callback(_clean_up_files_and_keys)
        TEMPORARY_DIRECTORY.mkdir(mode=0o700)
        yield TEMPORARY_DIRECTORY


def register_partial_path(output_path: Path) -> Path:
    """Return the path at which to write `output_path` until it is complete. Call inside `lock_temporary_directory`."""
    partial_path = output_path.with_name(output_path.name + PARTIAL_SUFFIX)
    _PARTIAL_PATH_RECORD.write_bytes(os.fsencode(partial_path))
    return partial_path


def journal_keys(names: Iterable[str]) -> None:
    """Save the named keys for rollback. Call inside the transaction that the new keys belong to.

    Key files and the database cannot commit together, so an expired session row records that the database did.
    """
    commit_marker = secrets.token_hex(16)
    previous_keys = {
        name: get_key_path(name).read_text().strip() if get_key_path(name).exists() else None for name in names
    }
    journal = {"commit_marker": commit_marker, "previous_keys": previous_keys}
    write_private_file(KEY_JOURNAL_PATH, json.dumps(journal), TEMPORARY_DIRECTORY)
    Session.objects.create(pk=commit_marker, expire_date=timezone.now())
