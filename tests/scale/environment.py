"""An installation with real processes, and the fake services that it calls."""

import re
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import httpx

from tests.assistant.sample_pages import FILLER, OPENING, build_article
from tests.fakes.model import Say, ScriptedModel, build_call
from tests.fakes.search import SearXNG
from tests.fakes.server import FakeResponse, Server
from tests.fixtures.chat import Chat, parse_server_events
from tests.fixtures.installation import InstallationUnderTest
from tests.servers import PostgreSQL, Redis, wait_until

ANSWER = "The harbour bridge opened on 4 May 2026 [1]."
PAGE_TEXTS = [OPENING, FILLER, "Ferries leave the harbour every hour between seven in the morning and nine at night."]
RECOVERY_TIMEOUT = 60  # seconds, for a busy machine; tests.benchmarks.faults measures the actual time


class ServiceEnvironment(ExitStack):
    """In a question, "hold" pauses the answer until `release` is set, and "invent" makes the model read a new URL."""

    def __init__(self, installation):
        super().__init__()
        self.installation, self.release = installation, threading.Event()
        self.model, self.search = self.enter_context(ScriptedModel()), self.enter_context(SearXNG())
        self.site = self.enter_context(Server(self._serve_page))
        self.callback(lambda: self.release.set())
        self.model.respond = self._build_reply
        self.search.results = [(f"Page {n}", f"{self.site.url}/page/{n}", "") for n in range(3)]
        installation.run_command("user", "add", "admin", "--admin", "--password-stdin", stdin="a long test password")
        self.token = installation.run_command("token", "admin").stdout.strip()

    def _serve_page(self, request):
        if request.path.startswith("/invented/slow"):
            self.release.wait()
        text = PAGE_TEXTS[int(request.path[-1])] if "page" in request.path else FILLER
        return FakeResponse(build_article(request.path, text))

    def _build_reply(self, request):
        messages = request["messages"]
        question_index = max(index for index, message in enumerate(messages) if message["role"] == "user")
        question = messages[question_index]["content"]
        result_count = sum(message["role"] == "tool" for message in messages[question_index:])
        if (match := re.search(r"invent (\w+)", question)) and result_count == 1:
            return self.build_read_call(match[1])
        return Say(ANSWER[:18], hold=self.release, then=ANSWER[18:]) if "hold" in question else ANSWER

    def build_read_call(self, name):
        return build_call("web_read", url=f"{self.site.url}/invented/{name}")

    def api(self, server):
        headers = {"Authorization": f"Bearer {self.token}"}
        limits = httpx.Limits(max_keepalive_connections=0)
        client = httpx.Client(base_url=f"{server.url}/api/v1", headers=headers, timeout=90, limits=limits)
        return self.enter_context(client)

    def configure(self, api):
        web = {"enabled": True, "provider": "searxng", "searxng_url": self.search.url, "daily_searches": 0}
        web |= {"networks": ["127.0.0.1/32"], "ports": [self.site.port]}
        api.put("/settings/web", json=web).raise_for_status()
        api.put("/settings/ai", json=self.model.build_settings(prefix="")).raise_for_status()
        api.put("/settings/api", json={"requests_per_minute": 0}).raise_for_status()

    def count_reads(self, name):
        return sum(request.path == f"/invented/{name}" for request in self.site.requests)

    def start_answer(self, api, text):
        """Submit `text` and return the answer's id without waiting for it to finish."""
        events = Chat(api).stream_events(text, web="always")
        answer_id = next(events)[1]["id"]
        events.close()
        return answer_id

    def start_load(self, api, tag):
        """Start five streaming answers, one that waits for approval, and one whose approved call is in flight."""
        self.release = threading.Event()
        waiting = Chat(api).ask_question(f"invent {tag}", web="always")
        [approval] = Chat(api).ask_question(f"invent slow{tag}", web="always")["approvals"]
        streaming = [self.start_answer(api, f"hold {n}") for n in range(5)]
        for answer_id in streaming:
            wait_until(lambda answer_id=answer_id: api.get(f"/messages/{answer_id}").json()["text"])
        with api.stream("POST", f"/approvals/{approval['id']}", json={"approve": True, "stream": True}) as response:
            in_flight = next(parse_server_events(response))[1]["id"]
        wait_until(lambda: self.count_reads(f"slow{tag}"))
        return Load(tag, waiting, [*streaming, in_flight], get_last_ledger_id(api))

    def check_recovery(self, api, load):
        self.release.set()
        texts = [wait_for_answer(api, answer_id)["text"] for answer_id in load.running_ids]
        assert texts == [ANSWER] * len(load.running_ids)
        approved = api.post(f"/approvals/{load.waiting_answer['approvals'][0]['id']}", json={"approve": True})
        assert approved.json()["text"] == ANSWER
        assert (self.count_reads(load.tag), self.count_reads(f"slow{load.tag}")) == (1, 1)
        assert get_last_ledger_id(api) > load.last_ledger_id
        self.installation.run_command("ledger", "verify")


@contextmanager
def start_cluster(directory):
    """Two web processes and two workers, on Redis and PostgreSQL."""
    with (
        Redis() as redis,
        PostgreSQL() as postgresql,
        InstallationUnderTest(directory, LENSE_REDIS_URL=redis.url, LENSE_DATABASE_URL=postgresql.url) as installation,
        ServiceEnvironment(installation) as environment,
    ):
        environment.redis, environment.postgresql = redis, postgresql
        environment.workers = [installation.start_command("worker") for _ in range(2)]
        environment.servers = [installation.start_server() for _ in range(2)]
        wait_until(lambda: is_ready(environment.servers[0]), 60)
        environment.configure(environment.api(environment.servers[0]))
        yield environment


@dataclass
class Load:
    tag: str
    waiting_answer: dict
    running_ids: list[str]
    last_ledger_id: int


def get_last_ledger_id(api):
    return api.get("/activity", params={"limit": 1}).raise_for_status().json()["items"][0]["id"]


def wait_for_answer(api, answer_id):
    def get_finished_answer():
        response = api.get(f"/messages/{answer_id}")
        return response.is_success and response.json()["status"] != "running" and response.json()

    return wait_until(get_finished_answer, RECOVERY_TIMEOUT)


def is_ready(server):
    return httpx.get(f"{server.url}/ready", timeout=30).is_success
