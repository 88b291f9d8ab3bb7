import asyncio
import gc
import logging
import threading

import pytest
from django.db import OperationalError

from lense.core import database
from tests.servers import wait_until


def raise_error(error):
    raise error


async def cancel_during_write(error):
    """Cancel the caller of a write that then raises `error`. Return whether the write ran to completion."""
    started, resumed, finished = threading.Event(), threading.Event(), threading.Event()

    def write():
        started.set()
        resumed.wait(10)
        finished.set()
        raise error

    task = asyncio.create_task(database.run_in_writer_pool(write))
    await asyncio.to_thread(started.wait, 10)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not finished.is_set()
    resumed.set()
    return await asyncio.to_thread(finished.wait, 10)


@pytest.mark.parametrize(
    ("error_type", "expected_level"), [(RuntimeError, logging.DEBUG), (OperationalError, logging.WARNING)]
)
def test_a_write_that_raises_after_cancellation_is_not_logged_as_an_error(lense, caplog, error_type, expected_level):
    caplog.set_level(logging.DEBUG, database.logger.name)
    assert lense.run_coroutine(cancel_during_write(error_type))
    [record] = wait_until(lambda: [record for record in caplog.records if record.name == database.logger.name])
    assert record.levelno == expected_level
    gc.collect()  # asyncio logs an unretrieved exception when its future is collected
    assert [record for record in caplog.records if record.levelno >= logging.ERROR] == []


def test_a_queued_write_runs_after_its_caller_is_cancelled(lense):
    resumed, written = threading.Event(), threading.Event()

    async def cancel_queued_write():
        blockers = [asyncio.create_task(database.run_in_writer_pool(resumed.wait, 10)) for _ in range(10)]
        task = asyncio.create_task(database.run_in_writer_pool(written.set))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert not written.is_set()
        resumed.set()
        await asyncio.gather(*blockers)

    lense.run_coroutine(cancel_queued_write())
    assert written.wait(10)


def test_a_write_error_is_raised_in_the_caller(lense):
    with pytest.raises(KeyError):
        lense.run_coroutine(database.run_in_writer_pool(raise_error, KeyError))
