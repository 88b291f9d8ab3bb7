import json
import logging
import socket

import pytest

from lense.core import environment
from lense.core.errors import InvalidInputError
from lense.core.logs import JsonFormatter
from tests.fakes.server import FakeResponse, Server
from tests.servers import find_free_port


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (" HTTPS://Example.org:443/lense/ ", "https://example.org/lense"),
        ("http://192.168.1.5:8000/", "http://192.168.1.5:8000"),
        ("", ""),
    ],
)
def test_the_public_url_is_normalized(monkeypatch, value, expected):
    monkeypatch.setenv("LENSE_URL", value)
    assert environment.get_public_url() == expected


@pytest.mark.parametrize("value", ["example.org", "ftp://example.org", "https://", "https://example.org:port"])
def test_an_invalid_public_url_error_names_the_variable(monkeypatch, value):
    monkeypatch.setenv("LENSE_URL", value)
    with pytest.raises(InvalidInputError, match="LENSE_URL must be"):
        environment.get_public_url()


def test_a_secret_can_come_from_a_file(monkeypatch, tmp_path):
    (tmp_path / "redis").write_text("redis://:secret@localhost/0\n")
    monkeypatch.setenv("LENSE_REDIS_URL_FILE", str(tmp_path / "redis"))
    assert environment.get_redis_url() == "redis://:secret@localhost/0"


def test_a_log_line_keeps_the_stack_and_omits_the_exception_message():
    try:
        raise ValueError("canary")
    except ValueError as error:
        record = logging.LogRecord(
            "httpx", logging.ERROR, "client.py", 7, "GET %s", ("/canary",), (ValueError, error, error.__traceback__)
        )
    line = JsonFormatter().format(record)
    assert "canary" not in line
    assert json.loads(line)["error"] == "ValueError"
    assert __file__ in json.loads(line)["stack"][0]


def test_a_startup_failure_reports_its_cause(installation):
    with Server(lambda request: FakeResponse("")) as other_server:
        port_in_use_result = installation.run_command("serve", "--port", str(other_server.port), check=False)
    installation.environment["LENSE_DATABASE_URL"] = "mysql://localhost/lense"
    invalid_url_result = installation.run_command("serve", "--port", str(find_free_port()), check=False)
    for result, cause in ((port_in_use_result, "--port"), (invalid_url_result, "LENSE_DATABASE_URL")):
        assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
        assert cause in result.stderr


def test_an_oversized_request_is_refused_before_it_is_read(lense):
    with socket.create_connection(("127.0.0.1", int(lense.url.rpartition(":")[2]))) as connection:
        connection.sendall(b"POST /api/v1/documents HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
