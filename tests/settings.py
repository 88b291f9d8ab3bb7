"""Lense's settings, with a temporary data directory. `LENSE_TEST_DATABASE=postgresql` runs the suite on PostgreSQL."""

import atexit
import os
import shutil
import tempfile

from tests.servers import PostgreSQL

for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("LENSE_")]:
    if not name.startswith("LENSE_TEST_"):
        del os.environ[name]
os.environ["LENSE_DATA_DIR"] = tempfile.mkdtemp(prefix="lense-test-")
atexit.register(shutil.rmtree, os.environ["LENSE_DATA_DIR"], ignore_errors=True)
if os.environ.get("LENSE_TEST_DATABASE") == "postgresql":
    _postgresql = PostgreSQL().__enter__()
    atexit.register(_postgresql.__exit__)
    os.environ["LENSE_DATABASE_URL"] = _postgresql.url

from lense.settings import *  # noqa: E402, F403
from lense.settings import DATA_DIR, DATABASES  # noqa: E402

os.environ.pop("LENSE_DATABASE_URL", None)
if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": DATA_DIR / "lense.sqlite3"}  # a file, as threads share it
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
