"""`lense ask`, run as a subprocess."""

import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from tests.assistant.sample_pages import OPENING, PASTED
from tests.fakes.model import Say, ScriptedModel, build_call
from tests.fakes.search import SearXNG
from tests.fixtures.installation import InstallationUnderTest

SETUP_SCRIPT = """
from django.contrib.auth.models import User
from lense.core.caller import CONSOLE
from lense.config.store import save_settings
from lense.management.base import prepare_database
prepare_database()
User.objects.create_user("reader")
save_settings({settings!r}, caller=CONSOLE)
"""
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and pseudo-terminals")


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    with (
        InstallationUnderTest(tmp_path_factory.mktemp("ask")) as installation,
        ScriptedModel() as model,
        SearXNG() as search,
    ):
        search.results = [("Harbour news", "https://example.org/news", OPENING)]
        web = {"web.enabled": True, "web.read": False, "web.provider": "searxng", "web.searxng_url": search.url}
        installation.run_command("shell", "-c", SETUP_SCRIPT.format(settings=model.build_settings() | web))
        yield installation, model, search


def start_ask(installation, *arguments, **streams):
    return subprocess.Popen(
        [*installation.command, "ask", *arguments], env=installation.environment, text=True, **streams
    )


def test_it_prints_the_answer_and_each_url_and_no_control_characters(environment):
    installation, model, _ = environment
    model.script = [f"\x1b{OPENING[:-1]} [1]."]
    result = installation.run_command("ask", "--web", "harbour", "bridge")
    assert result.stdout == f"{OPENING[:-1]} [1].\n\nSources:\n[1] Harbour news – https://example.org/news\n"
    assert "Searched the web for “harbour bridge”" in result.stderr


def test_citation_markers_added_after_the_stream_are_printed_too(environment):
    installation, model, _ = environment
    model.script = [OPENING]
    assert f"{OPENING[:-1]} [1].\n\nSources:" in installation.run_command("ask", "--web", "harbour", "bridge").stdout


def test_without_a_terminal_it_declines_and_a_failure_is_not_zero(environment):
    installation, model, search = environment
    model.script = [build_call("web_search", query="canaryword"), Say("Half", finish=None)]
    result = installation.run_command("ask", PASTED, "--json", stdin="y\n", check=False)
    message = json.loads(result.stdout)
    assert (result.returncode, message["status"], message["steps"][-1]["status"]) == (1, "failed", "declined")
    assert "canaryword" not in search.queries


def test_no_web_keeps_a_question_private_and_an_unknown_model_is_an_error(environment):
    installation, model, search = environment
    model.script = ["Noted.", build_call("web_search", query="canaryword"), "I could not search."]
    chat_id = json.loads(installation.run_command("ask", "--no-web", "--json", "My canaryword results").stdout)[
        "chat_id"
    ]
    assert "(declined)" in installation.run_command("ask", "--chat", chat_id, "What next?").stderr
    assert "canaryword" not in search.queries
    assert "main (scripted)" in installation.run_command("ask", "--model", "second", "Hello", check=False).stderr


def read_until(descriptor, expected):
    output = b""
    while expected not in output:
        output += os.read(descriptor, 4096)
    return output


@posix_only
def test_on_a_terminal_each_call_has_its_own_prompt(environment):
    installation, model, search = environment
    model.script = [[build_call("web_search", query=query) for query in ("declined query", "approved query")], "Done."]
    master_fd, terminal_fd = os.openpty()
    with start_ask(installation, PASTED, stdin=terminal_fd, stderr=terminal_fd, stdout=subprocess.PIPE) as process:
        for query, user_input in ((b"declined query", b"n\n"), (b"approved query", b"y\n")):
            assert query in read_until(master_fd, b"Approve?")
            os.write(master_fd, user_input)
        assert process.wait(20) == 0
    os.close(master_fd), os.close(terminal_fd)
    assert [query for query in search.queries if query.endswith(" query")] == ["approved query"]


@posix_only
def test_on_a_terminal_it_asks_and_ctrl_c_stops_the_answer(environment):
    installation, model, search = environment
    model.script = [build_call("web_search", query="board minutes"), Say("So far\n", hold=threading.Event())]
    master_fd, terminal_fd = os.openpty()
    with start_ask(installation, PASTED, stdin=terminal_fd, stderr=terminal_fd, stdout=subprocess.PIPE) as process:
        assert b"board minutes" in read_until(master_fd, b"Approve?")
        assert "board minutes" not in search.queries
        os.write(master_fd, b"y\n")
        assert process.stdout.read(6) == "So far"
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
    os.close(master_fd), os.close(terminal_fd)
    assert "board minutes" in search.queries
    script = "print(*Message.objects.values_list('status', 'text').latest('created'))"
    assert "stopped So far" in installation.run_command("shell", "-c", script).stdout
