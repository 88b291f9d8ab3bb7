"""Whole answers through the API: one user, concurrent users, a burst and a soak test, with start-up and memory.

    python -m tests.benchmarks.answers PAGES [--cluster] [--soak SECONDS] [--users 50]

PAGES is a directory of NAME.html.gz files. A search takes 300 ms, the sites 100 to 400 ms, and the model 400 ms to its
first token and then 10 ms for each of 150.
"""

import argparse
import http.client
import itertools
import json
import signal
import statistics
import sys
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

from tests.benchmarks.gather import SEARCH_SECONDS, serve_pages
from tests.fakes.model import Say, build_call
from tests.fixtures.installation import InstallationUnderTest
from tests.scale.environment import ServiceEnvironment, is_ready
from tests.servers import PostgreSQL, Redis, wait_until

FIRST_TOKEN_SECONDS, TOKEN_SECONDS = 0.4, 0.01
REPLY = " ".join(f"The report gives the figures for this part of it [{n % 3 + 1}]." for n in range(14))
USER_COUNT = 50
CREATE_USERS = """
from django.contrib.auth.models import User
from lense.accounts.tokens import create_token
for number in range({}):
    print(create_token(User.objects.create(username=f"user{{number}}"), name="benchmark"))
"""


class Benchmark:
    def __init__(self, stack, directory, pages, cluster):
        variables = {}
        if cluster:
            self.services = [stack.enter_context(Redis()), stack.enter_context(PostgreSQL())]
            variables = {"LENSE_REDIS_URL": self.services[0].url, "LENSE_DATABASE_URL": self.services[1].url}
        self.installation = stack.enter_context(InstallationUnderTest(directory, **variables))
        started = time.perf_counter()
        self.server = self.installation.start_server()
        self.components = {
            "web": self.server,
            **({"worker": self.installation.start_command("worker")} if cluster else {}),
        }
        wait_until(lambda: is_ready(self.server))
        print(f"First start to ready: {time.perf_counter() - started:.2f} s")
        self.environment = environment = stack.enter_context(ServiceEnvironment(self.installation))
        environment.site, self.numbers = stack.enter_context(serve_pages(pages)), itertools.count()
        environment.search.results, environment.model.respond = self.get_results, self.build_reply
        environment.configure(environment.api(self.server))
        self.tokens = self.installation.run_command(
            "shell", "-v0", "-c", CREATE_USERS.format(USER_COUNT)
        ).stdout.split()

    def get_results(self, query):
        time.sleep(SEARCH_SECONDS)
        for fake in (self.environment.site, self.environment.search):
            fake.requests.clear()
        offset = 5 * next(self.numbers)
        return [("Page", f"{self.environment.site.url}/{offset + rank}", "") for rank in (0, 2, 4, 1, 3)]

    def build_reply(self, request):
        time.sleep(FIRST_TOKEN_SECONDS)
        self.environment.model.requests.clear()
        self.environment.model.exchanges.clear()
        if (last := request["messages"][-1])["role"] == "user":
            return build_call("web_search", query=last["content"])
        return Say(REPLY, pause=TOKEN_SECONDS)

    def ask_question(self, user=0, web="always", chat=None):
        """Return the seconds to the first token, and the chat's id. Uses http.client, which needs little CPU."""
        headers = {"Authorization": f"Bearer {self.tokens[user % USER_COUNT]}"}
        started, latency = time.perf_counter(), None
        with closing(http.client.HTTPConnection(self.server.url.removeprefix("http://"), timeout=300)) as connection:
            if chat is None:
                connection.request("POST", "/api/v1/chats", "{}", headers)
                chat = json.load(connection.getresponse())["id"]
            body = {"text": f"What does report {time.time_ns()} say?", "web": web, "stream": True}
            connection.request("POST", f"/api/v1/chats/{chat}/messages", json.dumps(body), headers)
            for line in connection.getresponse():
                latency = latency or (line == b"event: delta\n" and time.perf_counter() - started)
                if line.startswith(b"data"):
                    last = line
        assert json.loads(last[5:])["text"] == REPLY, last[:300]
        return latency, chat

    def list_processes(self, component=None):
        roots = [psutil.Process(process.pid) for name, process in self.components.items() if component in (None, name)]
        return [member for root in roots for member in (root, *root.children(recursive=True))]

    def sum_metric(self, measure, component=None):
        total = 0
        for process in self.list_processes(component):
            with suppress(psutil.NoSuchProcess):
                total += measure(process)
        return total

    def get_cpu_seconds(self):
        return {name: self.sum_metric(lambda process: sum(process.cpu_times()[:4]), name) for name in self.components}

    def format_resource_usage(self):
        memory = self.sum_metric(lambda process: process.memory_info().rss) // 2**20
        threads, descriptors = self.sum_metric(psutil.Process.num_threads), self.sum_metric(psutil.Process.num_fds)
        return f"{memory} MiB, {threads} threads, {descriptors} descriptors"

    def measure_load(self, name, user_count, seconds):
        """Run `user_count` concurrent users, who each ask back to back for `seconds`, and at least once."""
        before, started, latencies = self.get_cpu_seconds(), time.perf_counter(), []

        def ask_repeatedly(user):
            latencies.append(self.ask_question(user)[0])
            while time.perf_counter() - started < seconds:
                latencies.append(self.ask_question(user)[0])

        with ThreadPoolExecutor(user_count) as executor:
            list(executor.map(ask_repeatedly, range(user_count)))
        count, after = len(latencies), self.get_cpu_seconds()
        usage = ", ".join(f"{key} {1000 * (after[key] - before[key]) / count:.0f} ms" for key in after)
        rate, p95 = count / (time.perf_counter() - started), statistics.quantiles(latencies, n=20)[-1]
        print(f"{name}: {count} answers, {rate:.1f} a second, first token p95 {p95:.2f} s; CPU per answer: {usage}")


def measure_single_user(benchmark):
    benchmark.ask_question()
    for web, calls in (("always", 1), ("auto", 2)):
        latency = statistics.median(benchmark.ask_question(web=web)[0] for _ in range(5))
        baseline = 0.7 + calls * FIRST_TOKEN_SECONDS
        print(f"First token, {web}: {latency:.3f} s (the fakes alone take {baseline:.1f} s)")
    chat = benchmark.ask_question(web="auto")[1]
    turns = [benchmark.ask_question(web="auto", chat=chat)[0] for _ in range(20)]
    early, late = statistics.median(turns[:3]), statistics.median(turns[-3:])
    print(f"Follow-ups, auto: {early:.3f} s at turns 2 to 4, {late:.3f} s at turns 19 to 21")


def run_soak_test(benchmark, user_count, seconds):
    with ThreadPoolExecutor(1) as executor:
        future, started = executor.submit(benchmark.measure_load, "Soak", user_count, seconds), time.perf_counter()
        for tenth in range(1, 11):
            time.sleep(max(0, started + tenth * seconds / 10 - 1 - time.perf_counter()))
            print(f"  after {tenth * seconds / 10:.0f} s: {benchmark.format_resource_usage()}", flush=True)
        future.result()


def main(argv):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pages", type=Path)
    parser.add_argument("--cluster", action="store_true", help="a web process and a worker, on Redis and PostgreSQL")
    parser.add_argument("--users", type=int, default=USER_COUNT)
    parser.add_argument("--soak", type=float, metavar="SECONDS", help="run only a soak test of this duration")
    options = parser.parse_args(argv)
    pages = [path.read_bytes() for path in sorted(options.pages.glob("*.html.gz"))]
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        benchmark = Benchmark(stack, directory, pages, options.cluster)
        print(f"Idle: {benchmark.format_resource_usage()}")
        if options.soak:
            run_soak_test(benchmark, options.users, options.soak)
        else:
            durations = timeit.repeat(
                lambda: benchmark.installation.run_command("config", "get", "web.enabled"), number=1
            )
            print(f"lense config get: {statistics.median(durations):.2f} s")
            measure_single_user(benchmark)
            benchmark.measure_load(f"{options.users} users", options.users, 25)
            benchmark.measure_load("200 at once", 200, 0)
        started = time.perf_counter()
        benchmark.server.send_signal(signal.SIGINT)
        benchmark.server.wait()
        print(f"Ctrl-C: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
