"""A real Lense in a temporary directory, for the benchmarks that go through its API."""

import tempfile
from contextlib import contextmanager

import httpx
import psutil

from tests.fixtures.installation import InstallationUnderTest


@contextmanager
def start_api_server():
    """Start a server and yield an admin's API client, with no rate limit. Its `pid` is the server's."""
    with tempfile.TemporaryDirectory() as directory, InstallationUnderTest(directory) as installation:
        installation.run_command("config", "set", "api.requests_per_minute", "0")
        installation.run_command(
            "user", "add", "admin", "--admin", "--password-stdin", stdin="a long benchmark password"
        )
        headers = {"Authorization": f"Bearer {installation.run_command('token', 'admin').stdout.strip()}"}
        server = installation.start_server()
        with httpx.Client(base_url=f"{server.url}/api/v1", headers=headers, timeout=60, trust_env=False) as api:
            api.pid = server.pid
            yield api


def allow_site(api, site, **web_settings):
    settings = {"enabled": True, "networks": [site.host], "ports": [site.port], **web_settings}
    api.put("/settings/web", json=settings).raise_for_status()


def get_cpu_seconds(api):
    """Return the CPU seconds of the web process, and those of its running and exited parsers."""
    process = psutil.Process(api.pid)
    times = process.cpu_times()
    running_seconds = sum(sum(child.cpu_times()[:2]) for child in process.children())
    return times.user + times.system, times.children_user + times.children_system + running_seconds
