"""Strict parsing of Lense's environment variables. `NAME_FILE` is the path of a file with the value of `NAME`."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import dj_database_url
from platformdirs import user_data_path

from lense.core.errors import InvalidInputError

DEFAULT_PORTS = {"http": 80, "https": 443}


def read_variable(name: str) -> str:
    if path := os.environ.get(f"{name}_FILE"):
        try:
            return Path(path).read_text().strip()
        except OSError as error:
            raise InvalidInputError(f"{name}_FILE cannot be read: {error.strerror}.") from None
    return os.environ.get(name, "").strip()


def read_url_variable(name: str, schemes: tuple[str, ...], example: str) -> SplitResult | None:
    if not (value := read_variable(name)):
        return None
    try:
        url = urlsplit(value)
        if url.scheme in schemes and url.port != 0 and (url.hostname or url.query):
            return url
    except ValueError:
        pass
    raise InvalidInputError(f"{name} must be a URL like {example}.")


def get_data_directory() -> Path:
    return Path(read_variable("LENSE_DATA_DIR") or user_data_path("lense", appauthor=False)).expanduser().resolve()


def get_public_url() -> str:
    """Return LENSE_URL normalized like an `Origin` header, plus its sub-path. Empty if it is unset."""
    url = read_url_variable("LENSE_URL", ("http", "https"), "https://example.org/lense")
    if url is None:
        return ""
    host = url.netloc.lower().removesuffix(f":{DEFAULT_PORTS[url.scheme]}")
    return f"{url.scheme}://{host}{url.path.rstrip('/')}"


def get_redis_url() -> str:
    url = read_url_variable("LENSE_REDIS_URL", ("redis", "rediss"), "redis://localhost:6379/0")
    return url.geturl() if url else ""


def build_database_settings(data_directory: Path) -> dict[str, Any]:
    name = "LENSE_DATABASE_URL"
    if read_url_variable(name, ("postgres", "postgresql"), "postgresql://user:password@localhost/lense"):
        database_settings: dict[str, Any] = {**dj_database_url.parse(read_variable(name), conn_health_checks=True)}
        database_settings.setdefault("OPTIONS", {})["pool"] = {"min_size": 1, "max_size": 20, "timeout": 10}
        return database_settings
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": data_directory / "lense.sqlite3",
        "OPTIONS": {
            # A deferred transaction that later writes fails immediately, ignoring `timeout`.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON",
        },
    }
