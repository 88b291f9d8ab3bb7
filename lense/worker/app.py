import threading
from typing import Any

from celery import Celery
from django.conf import settings
from kombu.transport import memory

# Tasks are I/O-bound, and threads are created on demand.
MAX_THREAD_COUNT = 200

_publish_event = threading.Event()


class NotifyingChannel(memory.Channel):
    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        super()._put(queue, message, **kwargs)
        _publish_event.set()


class NotifyingTransport(memory.Transport):
    """The in-memory transport, notified on publish instead of polling once a second."""

    Channel = NotifyingChannel

    def __init__(self, client: Any, **kwargs: Any) -> None:
        super().__init__(client, **kwargs)
        self.polling_interval = None

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        _publish_event.clear()
        try:
            super().drain_events(connection, timeout=0)
        except TimeoutError:
            if not _publish_event.wait(timeout):
                raise


app = Celery("lense", fixups=[])  # Django's fix-up would reopen connections around every task
app.conf.update(
    broker_url=settings.REDIS_URL or "memory://",
    broker_transport=None if settings.REDIS_URL else f"{__name__}:NotifyingTransport",
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    accept_content=["json"],
    task_default_queue="lense",
    task_ignore_result=True,
    worker_pool="threads",
    worker_concurrency=MAX_THREAD_COUNT,
    worker_prefetch_multiplier=0,  # a limit stalls the thread pool for seconds at a time
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)
