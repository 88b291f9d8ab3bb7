"""A pool of parser processes, so that a parser that hangs, crashes or exhausts memory fails only its own job.

Each process is a pebble pool of size 1. In a shared pool, workers share one pipe and one lock, and a worker that dies
while using them fails all jobs.
"""

import contextlib
import logging
import multiprocessing
import os
import queue
import signal
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, wait
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Any

from lense.core.errors import LenseError
from websearch.errors import ReadFailed
from websearch.reading import worker

if TYPE_CHECKING:
    from pebble import ProcessPool

logger = logging.getLogger(__name__)

PROCESS_COUNT = min(max(os.cpu_count() or 2, 2), 4)
SLOW_JOB_SECONDS = 0.7  # a longer job keeps its process, and a replacement process joins the pool
SLOW_JOB_BYTES = 5_000_000  # a larger job counts as slow from the start
MAX_SLOW_JOB_COUNT = 4  # the maximum number of concurrent replacement processes
START_TIMEOUT = 60
RETRY_DELAY_SECONDS = 2
POLL_INTERVAL_SECONDS = 0.1  # how often a waiting caller checks its deadline and for shutdown
MONITOR_INTERVAL_SECONDS = 0.5  # how often pebble checks or terminates processes; it does not delay results


class ParserPool:
    def __init__(self, size: int) -> None:
        self._idle_processes: queue.SimpleQueue[ProcessPool] = queue.SimpleQueue()
        self._processes: dict[ProcessPool, threading.Thread | None] = {}  # process → its termination thread
        self._lock = threading.Lock()
        self._slow_job_semaphore = threading.Semaphore(MAX_SLOW_JOB_COUNT)
        self._stopped = False
        for _ in range(size):
            self._add_process()

    def run_job(self, target: str, args: tuple[Any, ...], kwargs: dict[str, Any], timeout: float) -> Any:
        from pebble import ProcessExpired

        deadline = time.monotonic() + timeout
        process = self._acquire_process(deadline)
        replaced = False
        reusable = False
        try:
            job = process.schedule(worker.run_job, (target, args, kwargs, timeout))
            is_large = any(isinstance(argument, bytes) and len(argument) > SLOW_JOB_BYTES for argument in args)
            is_slow = is_large or not wait([job], min(SLOW_JOB_SECONDS, timeout)).done
            if is_slow and self._slow_job_semaphore.acquire(blocking=False):
                replaced = True
                self._add_process()
            while not wait([job], POLL_INTERVAL_SECONDS).done and self._is_before_deadline(deadline):
                pass
            error = job.exception(0)
            reusable = not replaced and (error is None or isinstance(error, LenseError))
            return job.result()
        except TimeoutError:
            raise ReadFailed("Reading this took too long, so it was stopped.", "timed_out") from None
        except MemoryError:
            raise ReadFailed("Reading this needs more memory than one file may use.") from None
        except ProcessExpired, BrokenExecutor, RuntimeError:
            self._raise_if_stopped()
            raise ReadFailed("The parser stopped while reading this. The file may be damaged.") from None
        finally:
            self._release_process(process, reusable=reusable, replaced=replaced)

    def stop_processes(self) -> None:
        with self._lock:
            self._stopped = True
            processes = list(self._processes)
        for process in processes:
            self._schedule_termination(process)
        for thread in filter(None, map(self._processes.get, processes)):
            thread.join()

    def _acquire_process(self, deadline: float) -> ProcessPool:
        while self._is_before_deadline(deadline):
            with contextlib.suppress(queue.Empty):
                process = self._idle_processes.get(timeout=POLL_INTERVAL_SECONDS)
                if process.active:
                    return process
                self._release_process(process, reusable=False, replaced=False)
        raise ReadFailed("Lense is busy reading other pages. Try again shortly.", "timed_out")

    def _is_before_deadline(self, deadline: float) -> bool:
        self._raise_if_stopped()
        return time.monotonic() < deadline

    def _raise_if_stopped(self) -> None:
        if self._stopped:
            raise ReadFailed("Lense is stopping. Try again once it is back.")

    def _release_process(self, process: ProcessPool, *, reusable: bool, replaced: bool) -> None:
        if reusable:
            self._idle_processes.put(process)
            return
        # Termination also frees the memory that a large file allocated.
        self._schedule_termination(process)
        if replaced:
            self._slow_job_semaphore.release()
        else:
            self._add_process()

    def _add_process(self) -> None:
        threading.Thread(target=self._start_process_with_retries, name="parser-start", daemon=True).start()

    def _start_process_with_retries(self) -> None:
        while not self._stopped:
            try:
                self._start_process()
                return
            except OSError, BrokenExecutor:
                logger.warning("A parser process could not be started. The system may be short of memory or processes.")
                time.sleep(RETRY_DELAY_SECONDS)

    def _start_process(self) -> None:
        from pebble import CONSTS, ProcessPool

        CONSTS.sleep_unit = MONITOR_INTERVAL_SECONDS
        with self._lock:
            if self._stopped:
                return
            _block_sigint()
            context = multiprocessing.get_context("spawn")
            process = ProcessPool(1, initializer=worker.initialize_process, context=context)
            warm_up_job = process.schedule(worker.warm_up_parsers)
            self._processes[process] = None
        wait([warm_up_job], START_TIMEOUT)
        self._idle_processes.put(process)

    def _schedule_termination(self, process: ProcessPool) -> None:
        with self._lock:
            if process in self._processes and not self._processes[process]:  # pebble cannot close a pool twice
                thread = threading.Thread(target=self._terminate_process, args=(process,), daemon=True)
                self._processes[process] = thread
                thread.start()

    def _terminate_process(self, process: ProcessPool) -> None:
        process.stop()  # type: ignore[no-untyped-call]
        process.join()
        with self._lock:
            del self._processes[process]


def _block_sigint() -> None:
    """A child inherits this thread's signal mask, which protects it until pebble makes it ignore SIGINT."""
    if sys.platform != "win32":
        resource_tracker.ensure_running()  # starting it later would clear the mask
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


_pool: ParserPool | None = None
_lock = threading.Lock()


def _get_or_create_pool() -> ParserPool:
    global _pool
    with _lock:
        _pool = _pool or ParserPool(PROCESS_COUNT)
        return _pool


def start_pool() -> None:
    """Start the parser processes in the background. Otherwise the first job starts them."""
    _get_or_create_pool()


def stop_pool() -> None:
    global _pool
    with _lock:
        pool, _pool = _pool, None
    if pool:
        pool.stop_processes()


def run_parser(target: str, /, *args: Any, timeout: float = 10, **kwargs: Any) -> Any:
    """Call `target`, a "dotted.module:function", in a parser process. `timeout` includes the wait for a process."""
    return _get_or_create_pool().run_job(target, args, kwargs, timeout)
