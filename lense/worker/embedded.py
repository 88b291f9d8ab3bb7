"""Starts a Celery worker, on a thread of this process or as a separate process."""

import atexit
import threading
from functools import cache
from importlib import import_module
from typing import Any

from celery.signals import worker_shutdown
from django.conf import settings
from django.utils.module_loading import autodiscover_modules

from lense.worker.app import app


def build_worker() -> Any:
    import_module("lense.worker.rpc")
    autodiscover_modules("tasks")
    return app.WorkController(without_heartbeat=True, without_mingle=True, without_gossip=True)


@cache
def ensure_worker() -> None:
    """Start the in-process worker once, unless Redis delivers tasks to separate workers."""
    if not settings.REDIS_URL:
        threading.Thread(target=build_worker().start, name="worker", daemon=True).start()


def shut_down_worker() -> None:
    """Run shutdown handlers before a hard exit, so that no subprocess or semaphore is leaked."""
    worker_shutdown.send(sender=None)
    atexit._run_exitfuncs()
