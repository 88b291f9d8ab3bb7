import asyncio

import pytest

from lense.core.errors import LimitExceededError
from lense.jobs.queue import FairQueue


def build_workload(queue, user_ids, cancel_indexes=()):
    """Return the list of user ids in execution order, and the coroutine that fills it with one job for each id."""
    execution_order = []

    async def run_job(user_id):
        async with queue.acquire_slot(user_id):
            execution_order.append(user_id)
            await asyncio.sleep(0.001)

    async def run_jobs():
        tasks = [asyncio.create_task(run_job(user_id)) for user_id in user_ids]
        await asyncio.sleep(0)
        for index in cancel_indexes:
            tasks[index].cancel()
        await asyncio.wait(tasks)

    return execution_order, run_jobs()


def test_a_new_users_job_runs_before_another_users_backlog(lense):
    queue = FairQueue(slot_count=2, max_slots_per_user=2, max_waiting_per_user=99, max_waiting_total=99)
    execution_order, workload = build_workload(queue, [1] * 10 + [2, 3])
    lense.run_coroutine(workload)
    assert len(execution_order) == 12
    assert {2, 3} <= set(execution_order[:5])


def test_a_cancelled_job_frees_its_slot(lense):
    queue = FairQueue(slot_count=1, max_slots_per_user=1, max_waiting_per_user=99, max_waiting_total=99)
    execution_order, workload = build_workload(queue, [1, 2, 3], cancel_indexes=[0, 1])
    lense.run_coroutine(workload)
    assert execution_order == [1, 3]


def test_a_full_queue_rejects_only_the_user_who_filled_it(lense):
    queue = FairQueue(slot_count=1, max_slots_per_user=1, max_waiting_per_user=2, max_waiting_total=2)

    async def fill_queue():
        _, workload = build_workload(queue, [1, 1, 1])
        task = asyncio.create_task(workload)
        for _ in range(2):
            await asyncio.sleep(0)
        with pytest.raises(LimitExceededError, match="too many jobs"):
            queue.require_capacity(1)
        queue.require_capacity(2)
        await task

    lense.run_coroutine(fill_queue())
