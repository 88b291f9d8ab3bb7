import signal
from collections.abc import Mapping
from typing import Any

from django.conf import settings

from lense.core.errors import InvalidInputError
from lense.management.base import LenseCommand, terminate_process


class Command(LenseCommand):
    help = "Run searches and page reads for the web processes that share LENSE_REDIS_URL."

    def can_create_installation(self, options: Mapping[str, Any]) -> bool:
        return True  # it may start before the first web process

    def prepare_installation(self, options: Mapping[str, Any]) -> None:
        if not settings.REDIS_URL:
            raise InvalidInputError("A separate worker needs LENSE_REDIS_URL. Without it, `lense serve` runs its own.")
        super().prepare_installation(options)

    def handle(self, **options: Any) -> None:
        from lense.worker.embedded import build_worker

        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: terminate_process())
        worker = build_worker()
        self.stdout.write("The worker is running.")
        self.stdout.flush()
        worker.start()
