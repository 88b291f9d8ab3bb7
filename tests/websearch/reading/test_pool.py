import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.servers import wait_until
from tests.websearch.reading.samples import STORY, URL, build_article
from websearch.errors import ReadFailed
from websearch.reading import pool

JOBS = "tests.websearch.reading.jobs"
PARENT = f"""
import sys
from websearch.reading import pool
try:
    pool.run_parser("{JOBS}:wait_for_file", sys.argv[1], "never", timeout=60)
except KeyboardInterrupt:
    pool.stop_pool()
"""


def parse_in_pool(body):
    return pool.run_parser("websearch.reading.parse:parse", body.encode(), content_type="", url=URL, timeout=60)


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_pages_and_failures_come_back_from_another_process():
    assert pool.run_parser("os:getpid", timeout=60) != os.getpid()
    assert STORY[0] in parse_in_pool(build_article()).text
    with pytest.raises(ReadFailed) as exc_info:
        parse_in_pool("")
    assert exc_info.value.outcome == "empty"


def test_a_hanging_parser_dies_and_reading_continues():
    parser_pool = pool.ParserPool(1)
    try:
        process = psutil.Process(parser_pool.run_job("os:getpid", (), {}, 60))
        with pytest.raises(ReadFailed, match="too long"):
            parser_pool.run_job(f"{JOBS}:hang_process", (), {}, 0.3)
        wait_until(lambda: has_exited(process))
        assert parser_pool.run_job("os:getpid", (), {}, 60) != process.pid
    finally:
        parser_pool.stop_processes()


def test_a_process_that_died_while_idle_fails_no_job():
    parser_pool = pool.ParserPool(1)
    try:
        process = psutil.Process(parser_pool.run_job("os:getpid", (), {}, 60))
        process.kill()
        wait_until(lambda: not process.is_running())
        assert parser_pool.run_job("os:getpid", (), {}, 60) != process.pid
    finally:
        parser_pool.stop_processes()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_parser_cannot_take_all_the_memory():
    with pytest.raises(ReadFailed, match="memory"):
        pool.run_parser(f"{JOBS}:exhaust_memory", timeout=60)


def test_slow_and_crashing_jobs_do_not_block_other_jobs(tmp_path):
    started_paths, release_path = [tmp_path / str(number) for number in range(pool.PROCESS_COUNT)], tmp_path / "release"
    with ThreadPoolExecutor(len(started_paths)) as executor:
        slow_jobs = [
            executor.submit(pool.run_parser, f"{JOBS}:wait_for_file", started_path, release_path, timeout=60)
            for started_path in started_paths
        ]
        try:
            wait_until(lambda: all(started_path.exists() for started_path in started_paths))
            with pytest.raises(ReadFailed, match="parser stopped"):
                pool.run_parser(f"{JOBS}:crash_process", timeout=60)
            assert STORY[0] in parse_in_pool(build_article()).text
        finally:
            release_path.touch()
        assert {job.result() for job in slow_jobs} == {"released"}


def test_stopping_ends_running_jobs_with_a_reason(tmp_path):
    parser_pool, started_path = pool.ParserPool(1), tmp_path / "started"
    with ThreadPoolExecutor(1) as executor:
        job = executor.submit(parser_pool.run_job, f"{JOBS}:wait_for_file", (started_path, tmp_path / "never"), {}, 60)
        wait_until(started_path.exists)
        parser_pool.stop_processes()
        assert "stopping" in str(job.exception(20))


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize("termination", ["kill", "ctrl-c"])
def test_parsers_end_quietly_with_their_parent(tmp_path, termination):
    started_path = tmp_path / "started"
    options = {"cwd": Path(__file__).parents[3], "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", PARENT, started_path], **options) as parent:
        wait_until(started_path.exists)
        children = psutil.Process(parent.pid).children()
        if termination == "kill":
            parent.kill()
        else:
            os.killpg(parent.pid, signal.SIGINT)
        assert "Traceback" not in parent.communicate(timeout=20)[1]
    assert len(children) >= pool.PROCESS_COUNT
    wait_until(lambda: all(map(has_exited, children)))
