"""Database access for async code and worker threads: sync functions run on small, long-lived thread pools."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from django.conf import settings
from django.db import DatabaseError, connection
from django.urls import set_script_prefix

logger = logging.getLogger(__name__)

IS_SQLITE = "sqlite" in settings.DATABASES["default"]["ENGINE"]

# SQLite allows one writer at a time, and a queue is much faster than its sleep-and-retry busy handler.
_writer_pool = ThreadPoolExecutor(1 if IS_SQLITE else 6, "db-write")
_reader_pool = ThreadPoolExecutor(3 if IS_SQLITE else 6, "db-read")


def _run_job[T](job: Callable[[], T]) -> T:
    set_script_prefix(settings.SUB_PATH)  # Django sets the URL prefix only on request threads
    try:
        return job()
    finally:
        if not IS_SQLITE:
            connection.close()  # returns it to the connection pool, which replaces broken connections


def _log_abandoned_write[T](future: asyncio.Future[T]) -> None:
    """Application errors, such as a lost lease after Stop, are expected here. Database errors are not."""
    if error := future.exception():
        level = logging.WARNING if isinstance(error, DatabaseError) else logging.DEBUG
        logger.log(level, "A write failed after its caller was cancelled.", exc_info=error)


async def run_in_writer_pool[**P, T](function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """`function` runs to completion even if the caller is cancelled. Keep it short: other writes queue behind it."""
    future = asyncio.get_running_loop().run_in_executor(_writer_pool, _run_job, partial(function, *args, **kwargs))
    try:
        await asyncio.wait([future])  # never cancels `future`; asyncio.shield would log its exception as an error
    except asyncio.CancelledError:
        future.add_done_callback(_log_abandoned_write)
        raise
    return future.result()


async def run_in_reader_pool[**P, T](function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    return await asyncio.get_running_loop().run_in_executor(_reader_pool, _run_job, partial(function, *args, **kwargs))


def run_in_reader_pool_sync[**P, T](function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """For Celery worker threads, which would otherwise each hold a connection."""
    return _reader_pool.submit(_run_job, partial(function, *args, **kwargs)).result()
