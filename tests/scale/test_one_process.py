"""Fault tolerance of the default single-process deployment."""

import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.fixtures.chat import Chat
from tests.fixtures.installation import InstallationUnderTest
from tests.scale.environment import ANSWER, ServiceEnvironment, wait_for_answer
from tests.servers import wait_until

pytestmark = pytest.mark.timeout(240)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    with (
        InstallationUnderTest(tmp_path_factory.mktemp("embedded")) as installation,
        ServiceEnvironment(installation) as environment,
    ):
        environment.server = installation.start_server()
        environment.configure(environment.api(environment.server))
        yield environment


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_a_restart_loses_nothing_and_repeats_no_approved_call(environment, stop_signal):
    api = environment.api(environment.server)
    document = api.post("/documents", files={"file": ("eels.txt", b"Eels spawn in the Sargasso Sea.")}).json()["id"]
    load = environment.start_load(api, stop_signal.name.lower())
    children = psutil.Process(environment.server.pid).children()
    environment.server.send_signal(stop_signal)
    assert environment.server.wait(30) == (0 if stop_signal == signal.SIGINT else -stop_signal)
    wait_until(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))
    assert stop_signal == signal.SIGKILL or "Warning" not in environment.server.log.read_text()
    environment.server = environment.installation.start_server()
    api = environment.api(environment.server)
    environment.check_recovery(api, load)
    assert api.get(f"/documents/{document}").is_success


def test_taint_flags_survive_a_restart(environment):
    chat = Chat(environment.api(environment.server))
    chat.ask_question("bridge", web="always")
    environment.server.terminate()
    environment.server.wait(30)
    environment.server = environment.installation.start_server()
    chat.api = environment.api(environment.server)
    original_responder, environment.model.respond = (
        environment.model.respond,
        lambda request: environment.build_read_call("restart"),
    )
    assert chat.ask_question("Go on")["status"] == "waiting"
    environment.model.respond = original_responder


def test_killed_parsers_are_replaced(environment):
    api = environment.api(environment.server)
    Chat(api).ask_question("bridge", web="always")
    answer_ids = [environment.start_answer(api, f"bridge {n}") for n in range(5)]
    children = psutil.Process(environment.server.pid).children()
    parsers = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
    for parser in parsers:
        parser.kill()
    assert parsers
    assert {wait_for_answer(api, answer_id)["status"] for answer_id in answer_ids} == {"done"}
    wait_until(
        lambda: (
            [source["depth"] for source in Chat(api).ask_question("bridge", web="always")["sources"]] == ["read"] * 3
        )
    )


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs Linux")
def test_a_full_disk_refuses_new_questions_and_loses_no_accepted_one(environment):
    api, process = environment.api(environment.server), psutil.Process(environment.server.pid)
    load, chat = environment.start_load(api, "disk"), Chat(api)
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, limits[1]))  # every write to a file now fails
    environment.release.set()
    response = api.post(f"/chats/{chat.id}/messages", json={"text": "bridge"})
    process.rlimit(psutil.RLIMIT_FSIZE, limits)
    assert (response.status_code, chat.messages) == (503, [])
    assert "disk" in response.json()["detail"]
    environment.check_recovery(api, load)


def test_concurrent_questions_finish_with_no_error(environment):
    api = environment.api(environment.server)
    with ThreadPoolExecutor(60) as executor:
        answers = list(executor.map(lambda n: Chat(api).ask_question(f"bridge {n}", web="always"), range(60)))
    assert {(answer["status"], answer["text"]) for answer in answers} == {("done", ANSWER)}
