"""Two web processes and two workers, on Redis and PostgreSQL."""

import base64
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import Redis as Client

from tests.fixtures.chat import Chat, parse_server_events
from tests.fixtures.installation import InstallationUnderTest
from tests.scale.environment import ANSWER, is_ready, start_cluster, wait_for_answer
from tests.servers import wait_until

pytestmark = pytest.mark.timeout(240)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("cluster")) as environment:
        yield environment


@pytest.fixture
def first_api(cluster):
    return cluster.api(cluster.servers[0])


@pytest.fixture
def second_api(cluster):
    return cluster.api(cluster.servers[1])


def stream_from_other_process(cluster, first_api, second_api):
    cluster.release = threading.Event()
    answer_id = cluster.start_answer(first_api, "hold on")
    wait_until(lambda: first_api.get(f"/messages/{answer_id}").json()["text"])
    text = ""
    with second_api.stream("GET", f"/messages/{answer_id}", params={"stream": True}) as response:
        for name, data in parse_server_events(response):
            if name == "delta":
                text += data["text"]
                cluster.release.set()
    return text


def test_an_answer_streams_through_another_process(cluster, first_api, second_api):
    assert stream_from_other_process(cluster, first_api, second_api) == ANSWER


def test_stop_reaches_the_process_that_writes(cluster, first_api, second_api):
    cluster.release = threading.Event()
    answer_id = cluster.start_answer(first_api, "hold on")
    wait_until(lambda: first_api.get(f"/messages/{answer_id}").json()["text"] == ANSWER[:18])
    assert second_api.post(f"/messages/{answer_id}/stop").json()["status"] == "stopped"
    wait_until(lambda: second_api.get("/activity").json()["items"][0]["outcome"] == "stopped")
    wait_until(lambda: second_api.get(f"/messages/{answer_id}").json()["text"] == ANSWER[:18])


def test_an_approval_clicked_in_both_processes_runs_once(cluster, first_api, second_api):
    [approval] = Chat(first_api).ask_question("invent both", web="always")["approvals"]
    path = f"/approvals/{approval['id']}"
    with ThreadPoolExecutor(4) as executor:
        responses = executor.map(lambda api: api.post(path, json={"approve": True}), [first_api, second_api] * 2)
        assert {response.json()["text"] for response in responses} == {ANSWER}
    assert cluster.count_reads("both") == 1


def test_settings_and_budgets_hold_across_processes(cluster, first_api, second_api):
    entries = first_api.get("/activity", params={"limit": 200}).json()["items"]
    search_count = sum(entry["action"] == "web.search" for entry in entries)
    first_api.put("/settings/web", json={"daily_searches": search_count + 3}).raise_for_status()
    clients = [first_api, second_api] * 5
    with ThreadPoolExecutor(10) as executor:
        responses = list(executor.map(lambda n: clients[n].post("/search", json={"query": f"cap {n}"}), range(10)))
    second_api.put("/settings/web", json={"daily_searches": 0}).raise_for_status()
    assert sorted(response.status_code for response in responses) == [200] * 3 + [429] * 7
    cluster.installation.run_command("ledger", "verify")


def test_the_provider_rate_limit_is_shared_by_the_workers(cluster, first_api, second_api):
    first_api.put("/settings/web", json={"searxng_per_minute": 1}).raise_for_status()
    clients = [first_api, second_api] * 2
    outcomes = [api.post("/search", json={"query": f"pace {n}"}).json()["outcome"] for n, api in enumerate(clients)]
    first_api.put("/settings/web", json={"searxng_per_minute": 0}).raise_for_status()
    assert outcomes == ["found", "rate_limited", "rate_limited", "rate_limited"]


def test_a_process_without_the_key_files_cannot_corrupt_the_ledger(cluster, tmp_path):
    keyless_installation = InstallationUnderTest(tmp_path, LENSE_DATABASE_URL=cluster.postgresql.url)
    result = keyless_installation.run_command("config", "set", "web.read_chars", "30000", check=False)
    assert (result.returncode, "copy the .key files" in result.stderr) == (1, True)
    assert cluster.installation.run_command("config", "get", "web.read_chars").stdout.strip() == "20000"
    cluster.installation.run_command("ledger", "verify")


def test_no_key_crosses_the_broker(cluster, first_api):
    first_api.put("/settings/web", json={"brave_key": "canary-key-0123456789"}).raise_for_status()
    with Client.from_url(cluster.redis.url) as redis, redis.monitor() as monitor:
        Chat(first_api).ask_question("bridge", web="always")
        redis.echo("the end")
        traffic = "".join(iter(lambda: monitor.next_command()["command"], "ECHO the end"))
    assert "websearch.tasks.run_search" in traffic
    assert "canary-key" not in traffic + decode_task_bodies(traffic)


def decode_task_bodies(traffic):
    bodies = "".join(base64.b64decode(body).decode() for body in re.findall(r'"body": "([\w+/=]+)"', traffic))
    assert "bridge" in bodies
    return bodies


def test_another_process_takes_over_from_one_that_dies(cluster, first_api, second_api):
    load = cluster.start_load(first_api, "web")
    cluster.servers[0].kill()
    cluster.check_recovery(second_api, load)
    cluster.servers[0] = cluster.installation.start_server()


def test_a_dead_workers_call_fails_with_a_reason(cluster, first_api):
    load = cluster.start_load(first_api, "worker")
    for worker in cluster.workers:
        worker.kill()
    cluster.workers = [cluster.installation.start_command("worker") for _ in range(2)]
    wait_until(lambda: is_ready(cluster.servers[0]), 60)
    cluster.check_recovery(first_api, load)
    assert "No worker replied" in wait_for_answer(first_api, load.running_ids[-1])["steps"][-1]["note"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("requests_per_minute", [0, 1000])
def test_a_question_posted_while_redis_is_down_is_either_answered_or_not_saved(
    cluster, first_api, requests_per_minute, stream
):
    chat = Chat(first_api)
    first_api.put("/settings/api", json={"requests_per_minute": requests_per_minute}).raise_for_status()
    cluster.redis.stop_process()
    try:
        response = first_api.post(f"/chats/{chat.id}/messages", json={"text": "Hello", "stream": stream})
    finally:
        cluster.redis.start_process()
        wait_until(lambda: all(map(is_ready, cluster.servers)), 60)
        first_api.put("/settings/api", json={"requests_per_minute": 0}).raise_for_status()
    if requests_per_minute:  # the rate limit is counted in Redis, before anything is saved
        assert (response.status_code, chat.messages) == (503, [])
    else:
        assert (response.status_code, ANSWER in response.text, len(chat.messages)) == (200, True, 2)


@pytest.mark.parametrize("service", ["redis", "postgresql"])
def test_a_restart_of_redis_or_postgresql_loses_nothing(cluster, first_api, second_api, service):
    load = cluster.start_load(first_api, service)
    getattr(cluster, service).stop_process()
    cluster.release.set()
    assert not is_ready(cluster.servers[0])
    getattr(cluster, service).start_process()
    wait_until(lambda: all(map(is_ready, cluster.servers)), 60)
    cluster.check_recovery(second_api, load)
    assert stream_from_other_process(cluster, first_api, second_api) == ANSWER
