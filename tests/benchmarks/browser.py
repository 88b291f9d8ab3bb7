"""The round-trip time of a browser action: python -m tests.benchmarks.browser [--count N] [--scaled]

An agent asks a real Lense for an action, and a scripted panel answers at once with a 20 kB page. With --scaled, the
two connect to different processes, on Redis and PostgreSQL.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack

import httpx
import psutil

from tests.assistant.browser.extension_clients import ScriptedPanel
from tests.fixtures.installation import InstallationUnderTest
from tests.servers import PostgreSQL, Redis

WARM_UP_COUNT = 10


def main(argv):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--scaled", action="store_true")
    options = parser.parse_args(argv)
    with ExitStack() as stack:
        services = {"LENSE_REDIS_URL": Redis, "LENSE_DATABASE_URL": PostgreSQL} if options.scaled else {}
        environment = {name: stack.enter_context(service()).url for name, service in services.items()}
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        installation = stack.enter_context(InstallationUnderTest(directory, **environment))
        installation.run_command("user", "add", "reader", "--password-stdin", stdin="a long test password")
        installation.run_command("config", "set", "api.requests_per_minute", "0")
        headers = {"Authorization": f"Bearer {installation.run_command('token', 'reader').stdout.strip()}"}
        servers = [installation.start_server() for _ in range(1 + options.scaled)]
        panel_api, agent = (
            stack.enter_context(httpx.Client(base_url=f"{server.url}/api/v1", headers=headers, timeout=60))
            for server in (servers[0], servers[-1])
        )
        panel = ScriptedPanel(panel_api).listen()
        stack.callback(panel.close)
        panel.results["read"] = {"url": "https://mail.example/", "text": "word " * 4000}
        _time_round_trips(agent, panel, WARM_UP_COUNT)
        cpu = _get_cpu_seconds(servers)
        times = _time_round_trips(agent, panel, options.count)
        cpu = (_get_cpu_seconds(servers) - cpu) / options.count * 1000
        p95 = statistics.quantiles(times, n=20)[-1]
        print(f"median {statistics.median(times):.1f} ms, p95 {p95:.1f} ms, server CPU {cpu:.1f} ms per action")


def _time_round_trips(agent, panel, count):
    times = []
    for _ in range(count):
        started = time.perf_counter()
        assert agent.post(f"/browser/sessions/{panel.id}/run", json={"tool": "read"}).json()["ok"]
        times.append((time.perf_counter() - started) * 1000)
    return times


def _get_cpu_seconds(servers):
    return sum(sum(psutil.Process(server.pid).cpu_times()[:2]) for server in servers)


if __name__ == "__main__":
    main(sys.argv[1:])
