import threading
import time
from dataclasses import dataclass

import httpx
import pytest

from lense.core.errors import InvalidInputError, LenseError
from lense.worker.rpc import RemoteTask, WorkerUnavailableError


@dataclass(frozen=True)
class Message:
    words: tuple[str, ...]


@RemoteTask
def run_test_task(message: Message) -> Message:
    match message.words:
        case ("reject",):
            raise InvalidInputError("No.", "declined")
        case ("crash", secret):
            raise KeyError(secret)
        case ("sleep",):
            time.sleep(0.5)
    return Message((*message.words, threading.current_thread().name))


def test_a_task_runs_on_a_worker_thread_and_returns_its_typed_value(lense):
    word, thread = lense.run_coroutine(run_test_task(Message(("hello",)), timeout_seconds=10)).words
    assert word == "hello"
    assert thread.startswith("ThreadPoolExecutor")


def test_a_tasks_error_is_raised_in_the_caller(lense):
    with pytest.raises(InvalidInputError, match="No") as raised:
        lense.run_coroutine(run_test_task(Message(("reject",)), timeout_seconds=10))
    assert raised.value.outcome == "declined"


def test_a_crash_is_reported_without_its_message(lense):
    with pytest.raises(LenseError) as raised:
        lense.run_coroutine(run_test_task(Message(("crash", "canary")), timeout_seconds=10))
    assert "canary" not in str(raised.value)


def test_a_timeout_raises_worker_unavailable(lense):
    with pytest.raises(WorkerUnavailableError, match="No worker replied"):
        lense.run_coroutine(run_test_task(Message(("sleep",)), timeout_seconds=0.05))


@pytest.mark.parametrize("path", ["/health", "/ready"])
def test_health_needs_no_login(lense, path):
    assert httpx.get(lense.url + path).json() == {"status": "ok"}
