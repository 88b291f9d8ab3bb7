"""Time from the end of a fault until every answer has finished: python -m tests.benchmarks.faults

Each fault is injected into two web processes and two workers, on Redis and PostgreSQL, with five streaming
answers, one waiting for approval and one approved call in flight. The recovery checks of tests/scale follow it.
"""

import tempfile
import time
from functools import partial

from tests.scale.environment import is_ready, start_cluster, wait_for_answer
from tests.servers import wait_until


def kill_web_process(environment):
    environment.servers[0].kill()
    environment.servers[0] = environment.installation.start_server()


def kill_workers(environment):
    for worker in environment.workers:
        worker.kill()
    environment.workers = [environment.installation.start_command("worker") for _ in environment.workers]


def restart_service(name, environment):
    getattr(environment, name).stop_process()
    environment.release.set()
    time.sleep(3)
    getattr(environment, name).start_process()


FAULTS = {
    "web": kill_web_process,
    "workers": kill_workers,
    "redis": partial(restart_service, "redis"),
    "postgresql": partial(restart_service, "postgresql"),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, start_cluster(directory) as environment:
        surviving_api = environment.api(environment.servers[1])
        for name, inject_fault in FAULTS.items():
            load = environment.start_load(environment.api(environment.servers[0]), name)
            inject_fault(environment)
            fault_end = time.perf_counter()
            environment.release.set()
            statuses = {wait_for_answer(surviving_api, answer_id)["status"] for answer_id in load.running_ids}
            print(f"{name}: {', '.join(statuses)} after {time.perf_counter() - fault_end:.1f} s", flush=True)
            wait_until(lambda: all(map(is_ready, environment.servers)), 60)
            environment.check_recovery(surviving_api, load)
