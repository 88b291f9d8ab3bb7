"""The latency of a call over MCP and over REST, and the CPU time and memory to load the MCP SDK.

    python -m tests.benchmarks.mcp [--runs 200]

The call is a search of one small document, so nearly all that is measured is Lense's own work.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time

import httpx
import psutil

from tests.assistant.integrations.clients import LEASE, Agent
from tests.fixtures.installation import InstallationUnderTest

QUERY = {"query": "warehouse lease"}


async def measure_call(label, server, runs, call):
    await call()
    seconds, before = [], sum(server.cpu_times()[:2])
    for _ in range(runs):
        start = time.perf_counter()
        await call()
        seconds.append(time.perf_counter() - start)
    cpu = (sum(server.cpu_times()[:2]) - before) / runs
    median, p95 = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
    print(f"{label:12} median {median * 1000:.1f} ms, p95 {p95 * 1000:.1f} ms, server CPU {cpu * 1000:.1f} ms")


async def compare_transports(url, token, server, runs):
    async with httpx.AsyncClient(base_url=f"{url}/api/v1", headers=Agent(url, token).headers, timeout=60) as api:
        (await api.post("/documents", files={"file": ("lease.txt", LEASE)})).raise_for_status()

        async def call_rest():
            assert (await api.post("/documents/search", json=QUERY)).json()["results"]

        await measure_call("REST", server, runs, call_rest)
    memory, cpu = server.memory_info().rss, sum(server.cpu_times()[:2])
    async with Agent(url, token).connect_session():
        memory, cpu = server.memory_info().rss - memory, sum(server.cpu_times()[:2]) - cpu
        print(f"first use    server CPU {cpu:.2f} s, {memory / 2**20:.0f} MiB more")
    for mode in ("auto", "legacy"):
        async with Agent(url, token, mode).connect_session() as client:

            async def call_mcp():
                assert "900 euros" in (await client.call_tool("archive_search", QUERY)).content[0].text

            await measure_call(f"MCP {mode}", server, runs, call_mcp)


def main(argv):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args(argv).runs
    with tempfile.TemporaryDirectory() as directory, InstallationUnderTest(directory) as installation:
        installation.run_command("user", "add", "reader", "--password-stdin", stdin="a long benchmark password")
        installation.run_command("config", "set", "api.requests_per_minute", "0")
        token = installation.run_command("token", "reader").stdout.strip()
        server = installation.start_server()
        asyncio.run(compare_transports(server.url, token, psutil.Process(server.pid), runs))


if __name__ == "__main__":
    main(sys.argv[1:])
