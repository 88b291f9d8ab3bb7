import ipaddress
import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [f"tests.fixtures.{path.stem}" for path in sorted(Path(__file__).parent.glob("fixtures/[a-z]*.py"))]

# A shell makes background jobs ignore SIGINT, and the subprocesses that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """Add no xdist suffix: each worker already has its own database, under the name that its subprocesses expect."""


def pytest_make_parametrize_id(val, argname):
    """Bytes and URLs can contain a timestamp or a random port, and xdist workers must agree on test ids."""
    return argname if isinstance(val, bytes) or (isinstance(val, str) and "127.0.0.1:" in val) else None


def _depends_on_database_engine(item):
    """Browser tests exercise the pages' scripts, which are the same on either database."""
    return "django_db_setup" in item.fixturenames and "playwright" not in item.fixturenames


def pytest_collection_modifyitems(config, items):
    """On PostgreSQL, deselect the tests whose result does not depend on the database engine."""
    if os.environ.get("LENSE_TEST_DATABASE") == "postgresql":
        config.hook.pytest_deselected(items=[item for item in items if not _depends_on_database_engine(item)])
        items[:] = filter(_depends_on_database_engine, items)


def _is_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return host in (None, "", "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _block_non_loopback_access(event, arguments):
    """Audit hook that fails every DNS lookup and connection except for loopback."""
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if not _is_loopback(host):
        raise RuntimeError(f"a test tried to reach {host!r}, which is not loopback")


sys.addaudithook(_block_non_loopback_access)
