"""Real servers on loopback, each in a temporary directory: `with Redis() as redis`, then `redis.url`."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from tests.executables import require_program


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(predicate, timeout=20):
    """Poll `predicate` for up to `timeout` seconds and return its first truthy result."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"predicate returned {result!r} after timeout={timeout} seconds"
        time.sleep(0.02)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class _Daemon:
    user = None

    def __init__(self):
        self.port = find_free_port()

    def __enter__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="lense-server-"))
        self.prepare_directory()
        self.start_process()
        return self

    def __exit__(self, *_):
        self.stop_process()
        shutil.rmtree(self.directory, ignore_errors=True)

    def prepare_directory(self):
        pass

    def is_ready(self):
        return is_listening(self.port)

    def start_process(self):
        output_options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.build_command(), cwd=self.directory, user=self.user, **output_options)
        wait_until(self.is_ready)

    def stop_process(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(30)


class Redis(_Daemon):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def build_command(self):
        return [require_program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]


class PostgreSQL(_Daemon):
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # it refuses to run as root

    @property
    def url(self):
        return f"postgresql://lense@127.0.0.1:{self.port}/postgres"

    def prepare_directory(self):
        if self.user:
            shutil.chown(self.directory, self.user)
        options = ["-D", "data", "-U", "lense", "-A", "trust", "-E", "UTF8", "--locale", "C.UTF-8", "--no-sync"]
        subprocess.run(
            [require_program("initdb"), *options], cwd=self.directory, user=self.user, check=True, capture_output=True
        )

    def build_command(self):
        return [require_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]

    def is_ready(self):
        command = [require_program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(self.port), "-U", "lense"]
        return subprocess.run(command).returncode == 0


class Nginx(_Daemon):
    location = ""  # set before it starts

    def prepare_directory(self):
        temp_paths = "".join(
            f"{name}_temp_path {name};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        site = f"server {{ listen 127.0.0.1:{self.port}; {self.location} }}"
        main = "daemon off; master_process off; pid nginx.pid; events {}"
        (self.directory / "nginx.conf").write_text(f"{main} http {{ access_log off; {temp_paths} {site} }}")

    def build_command(self):
        return [require_program("nginx"), "-p", str(self.directory), "-c", "nginx.conf", "-e", "stderr"]
