"""The code that runs inside a parser process."""

import contextlib
import ctypes
import gc
import logging
import math
import multiprocessing
import os
import pkgutil
import signal
import sys
import threading
import time
import warnings
from typing import Any

MEMORY_LIMIT_BYTES = 1536 * 2**20
IDLE_CHECK_INTERVAL_SECONDS = 5  # longer than the gaps between an answer's jobs, so memory is released once
BUSY_CPU_SECONDS = 0.02
WARM_UP_HTML = (
    b"<title>Warm</title><article><h1>Warm</h1>" + b"<p>Reading one page loads what the next one needs.</p>" * 9
)


def initialize_process() -> None:
    # Parser warnings quote the file, and logs must not contain page text.
    logging.disable()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a Python handler would wait for a parser stuck in C
    threading.Thread(target=_monitor_process, daemon=True).start()
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(ValueError, OSError):  # fails on macOS, and on a host with a lower limit
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))


def warm_up_parsers() -> None:
    from websearch.reading.formats import pdf  # noqa: F401
    from websearch.reading.parse import parse

    parse(WARM_UP_HTML, content_type="text/html", url="https://example.org/")
    gc.freeze()


def run_job(target: str, args: tuple[Any, ...], kwargs: dict[str, Any], timeout: float) -> Any:
    _set_termination_alarm(math.ceil(timeout) + 2)
    try:
        return pkgutil.resolve_name(target)(*args, **kwargs)
    finally:
        _set_termination_alarm(0)


def _release_memory() -> None:
    """glibc returns freed memory to the system only on malloc_trim."""
    gc.collect()
    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(0)


def _set_termination_alarm(seconds: int) -> None:
    """Terminate an orphaned parser that never releases the GIL. `seconds=0` cancels the alarm."""
    if sys.platform != "win32":
        signal.alarm(seconds)


def _monitor_process() -> None:
    """Exit when the parent does, and release memory when the process becomes idle."""
    parent = multiprocessing.parent_process()
    assert parent
    last_check_cpu = last_release_cpu = time.process_time()
    while parent.is_alive():
        parent.join(IDLE_CHECK_INTERVAL_SECONDS)
        current_cpu = time.process_time()
        if current_cpu - last_check_cpu < BUSY_CPU_SECONDS < current_cpu - last_release_cpu:
            _release_memory()
            last_release_cpu = time.process_time()
        last_check_cpu = current_cpu
    os._exit(0)
