"""Generated secrets, each in an owner-only file in the data directory and never in the database."""

import os
import secrets
import tempfile
from pathlib import Path

from django.conf import settings


def get_key_path(name: str) -> Path:
    return Path(settings.DATA_DIR, f"{name}.key")


def read_key(name: str) -> str:
    """Return the key `name`, generating it on first use."""
    path = get_key_path(name)
    if not path.exists():
        from filelock import FileLock

        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.parent / "keys.lock"):
            if not path.exists():
                write_key(name, secrets.token_hex(32))
    return path.read_text().strip()


def write_key(name: str, value: str, temporary_directory: Path | None = None) -> None:
    write_private_file(get_key_path(name), value + "\n", temporary_directory)


def write_private_file(path: Path, text: str, temporary_directory: Path | None = None) -> None:
    """Replace `path` atomically. A killed process leaves its partial file in `temporary_directory`, if given."""
    with tempfile.NamedTemporaryFile("w", dir=temporary_directory or path.parent, delete=False) as file:  # mode 0600
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)


def read_session_key() -> str:
    return read_key("session")
