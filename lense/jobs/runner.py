"""Runs each job as an asyncio task that no connection owns, and renews, takes over and cancels those tasks."""

import asyncio
import contextvars
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db import DatabaseError, InterfaceError, transaction

from lense.core import database, events
from lense.core.errors import LenseError
from lense.jobs.models import Job, LeaseLostError
from lense.jobs.queue import FairQueue

logger = logging.getLogger(__name__)

HEARTBEAT_INTERVAL_SECONDS = 2
MAX_TAKEOVER_COUNT = 3


class JobExecution[Row: Job]:
    """One process's attempt at one job. Each job type subclasses it."""

    def __init__(self, job: Row) -> None:
        self.job = job

    @property
    def is_finalizing(self) -> bool:
        """Whether it is ending its own lease, so that a failed renewal must not cancel it."""
        return False

    @property
    def user_id(self) -> int:
        """The user whose share of the queue the job uses."""
        raise NotImplementedError

    async def execute_job(self) -> None:
        """Resume from the row's checkpoint, and end the lease with the final status. A LenseError fails the job."""
        raise NotImplementedError

    def get_progress(self, *, is_final: bool) -> dict[str, Any]:
        """Return the columns to save with each heartbeat or, with `is_final`, when the task is cancelled."""
        return {}

    def record_failure(self, reason: str) -> None:
        """Store the failed status. It runs on a database thread."""
        raise NotImplementedError

    async def report_outage(self) -> None:
        """Notify subscribers that the database is unavailable."""

    async def report_end(self) -> None:
        """Notify subscribers that the attempt has ended, with any outcome."""

    def release_resources(self) -> None:
        """Free what `__init__` acquired, unless a newer execution of the job has replaced this one."""


class JobRunner[Row: Job]:
    """The tasks of one job type in this process. Register its three loops with `register_service`."""

    def __init__(
        self,
        name: str,
        model: type[Row],
        create_execution: Callable[[Row], JobExecution[Row]],
        queue: FairQueue,
        *,
        timeout_seconds: int,
    ) -> None:
        self.name, self.queue = name, queue
        self.tasks: dict[UUID, asyncio.Task[None]] = {}
        self._model, self._create_execution, self._timeout_seconds = model, create_execution, timeout_seconds
        self._executions: dict[UUID, JobExecution[Row]] = {}
        self._cancellation_topic = f"jobs.{name}"

    def launch_job(self, job: Row) -> None:
        """Start the task of a job whose lease this process holds."""
        execution = self._executions[job.id] = self._create_execution(job)
        # An empty context, so that the task holds nothing of the request that started it.
        task = self.tasks[job.id] = asyncio.create_task(self._run_task(execution), context=contextvars.Context())

        def unregister_task(_: object) -> None:
            if self.tasks.get(job.id) is task:
                del self.tasks[job.id], self._executions[job.id]
                execution.release_resources()

        task.add_done_callback(unregister_task)

    async def cancel_task(self, job_id: UUID) -> None:
        """End the task of a job whose row is no longer running, in whichever process it is."""
        if task := self.tasks.get(job_id):
            task.cancel()
            await asyncio.wait([task], timeout=2)
        else:
            await events.publish_event(self._cancellation_topic, {"type": "cancel", "id": str(job_id)})

    async def _execute_with_timeout(self, execution: JobExecution[Row]) -> str:
        """Return the reason for the job's failure, or an empty string."""
        if execution.job.takeovers > MAX_TAKEOVER_COUNT:
            return f"Lense was interrupted several times while working on this {self.name}."
        try:
            async with self.queue.acquire_slot(execution.user_id), asyncio.timeout(self._timeout_seconds):
                await execution.execute_job()
        except TimeoutError:
            return f"The {self.name} timed out after {self._timeout_seconds // 60} minutes."
        except LenseError as error:
            return str(error)
        except LeaseLostError, DatabaseError, InterfaceError:
            raise
        except Exception:
            logger.exception("A job of type %s failed.", self.name)
            return "Lense had an internal error. The server's log has the stack trace."
        return ""

    async def _run_task(self, execution: JobExecution[Row]) -> None:
        try:
            if reason := await self._execute_with_timeout(execution):
                await database.run_in_writer_pool(execution.record_failure, reason)
        except asyncio.CancelledError, LeaseLostError:
            with suppress(DatabaseError, InterfaceError):
                await database.run_in_writer_pool(execution.job.release_lease, **execution.get_progress(is_final=True))
        except DatabaseError, InterfaceError:
            logger.exception("A job of type %s could not be saved. It resumes when its lease expires.", self.name)
            await execution.report_outage()
        await execution.report_end()

    async def renew_leases(self) -> None:
        """Save each job's progress, and cancel the tasks whose lease is lost."""

        @transaction.atomic
        def find_lost_leases(progress: dict[JobExecution[Row], dict[str, Any]]) -> list[JobExecution[Row]]:
            return [execution for execution, fields in progress.items() if not execution.job.renew_lease(**fields)]

        while True:
            await asyncio.sleep(HEARTBEAT_INTERVAL_SECONDS)
            executions = self._executions.values()
            if progress := {execution: execution.get_progress(is_final=False) for execution in executions}:
                for execution in await database.run_in_writer_pool(find_lost_leases, progress):
                    if self._executions.get(execution.job.id) is execution and not execution.is_finalizing:
                        self.tasks[execution.job.id].cancel()

    async def take_over_jobs(self) -> None:
        """Launch the jobs whose lease has expired. At shutdown, release this process's leases."""
        try:
            while True:
                for job in await database.run_in_reader_pool(self._model.take_over_expired, self.queue.slot_count):
                    self.launch_job(job)
                await asyncio.sleep(HEARTBEAT_INTERVAL_SECONDS)
        except asyncio.CancelledError:
            if tasks := list(self.tasks.values()):
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks, timeout=1.5)
            raise

    async def handle_cancellations(self) -> None:
        """Cancel this process's tasks at the request of other processes."""
        async with events.subscribe_to_topic(self._cancellation_topic) as subscription:
            while True:
                if (event := await subscription.receive_event(3600)) and (task := self.tasks.get(UUID(event["id"]))):
                    task.cancel()
