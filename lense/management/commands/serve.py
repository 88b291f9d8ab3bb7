import gc
import signal
from argparse import ArgumentParser
from collections.abc import Mapping
from typing import Any

from django.conf import settings

from lense.accounts.setup import get_setup_path
from lense.core.errors import InvalidInputError
from lense.management.base import LenseCommand, terminate_process


class Command(LenseCommand):
    help = "Start Lense."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the IP address to listen on (default: loopback)")
        parser.add_argument("--port", type=int, default=8000, help="default: 8000")

    def can_create_installation(self, options: Mapping[str, Any]) -> bool:
        return True

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        if not 0 <= port <= 65535:
            raise InvalidInputError("--port must be from 1 to 65535.")
        gc.disable()  # until everything is imported
        from lense.web.server import LenseServer

        is_wildcard = host in ("0.0.0.0", "::")
        hostname = "127.0.0.1" if is_wildcard else f"[{host}]" if ":" in host else host
        settings.ALLOWED_HOSTS.append(hostname)
        setup_path = get_setup_path()

        def finish_startup(port: int) -> None:
            gc.freeze()
            # At the default threshold of 700, GC takes a fifteenth of a busy server's CPU. The older generations must
            # then be collected sooner: Django leaves each request in a reference cycle, and streamed ones get promoted.
            gc.set_threshold(20_000, 1, 1)
            gc.enable()
            url = settings.PUBLIC_URL or f"http://{hostname}:{port}"
            self.stdout.write(f"Lense is running at {url}/")
            if is_wildcard and not settings.PUBLIC_URL:
                self.stdout.write("To reach it from another machine, set LENSE_URL to the URL that users will open.")
            if setup_path:
                self.stdout.write(f"\nCreate the admin with this one-use link:\n\n    {url}{setup_path}\n")
            self.stdout.flush()

        server = LenseServer(host, port, finish_startup)
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: server.stop_server())
        server.run()
        terminate_process()
