"""Answers as jobs. An answer's steps are its checkpoint, and its text so far is its progress."""

import asyncio
from collections.abc import Callable
from typing import Any

from django.db import transaction

from assistant.answers import streaming, termination
from assistant.answers.context import build_answer_caller, load_answer_context
from assistant.answers.loop import generate_answer
from assistant.conversations.models import Message, sanitize_text
from lense.core import database
from lense.core.caller import Caller
from lense.jobs.queue import FairQueue
from lense.jobs.runner import JobExecution, JobRunner

ANSWER_TIMEOUT_SECONDS = 20 * 60


class AnswerExecution(JobExecution[Message]):
    def __init__(self, job: Message) -> None:
        super().__init__(job)
        self.publisher = streaming.active_publishers[job.id] = streaming.AnswerPublisher(job)

    @property
    def is_finalizing(self) -> bool:
        return self.publisher.is_finalizing

    @property
    def user_id(self) -> int:
        return self.job.conversation.owner_id

    async def execute_job(self) -> None:
        await generate_answer(await load_answer_context(self.publisher))

    def get_progress(self, *, is_final: bool) -> dict[str, Any]:
        text = self.publisher.text
        return {"text": max(text, self.job.previous_text, key=len) if is_final else text}

    @transaction.atomic
    def record_failure(self, reason: str) -> None:
        self.job.save_checkpoint(text=self.publisher.text)
        caller = build_answer_caller(self.job)
        termination.terminate_answer(self.job.id, Message.Status.FAILED, caller=caller, notice=sanitize_text(reason))

    async def report_outage(self) -> None:
        await self.publisher.publish_status("Waiting: Lense's disk is full, or its database is down")

    async def report_end(self) -> None:
        await streaming.publish_answer_status(self.job)

    def release_resources(self) -> None:
        del streaming.active_publishers[self.job.id]


answer_runner = JobRunner(
    "answer",
    Message,
    AnswerExecution,
    FairQueue(
        slot_count=200, max_slots_per_user=50, max_waiting_per_user=250, max_waiting_total=1000, job_label="questions"
    ),
    timeout_seconds=ANSWER_TIMEOUT_SECONDS,
)
# Background services, which apps.py registers by dotted path.
renew_leases = answer_runner.renew_leases
take_over_answers = answer_runner.take_over_jobs
handle_cancellations = answer_runner.handle_cancellations


async def start_answer[**P](
    caller: Caller, prepare: Callable[P, Message], /, *args: P.args, **kwargs: P.kwargs
) -> Message:
    """Run `prepare` on a database thread, and launch the answer that it returns if that has a lease."""

    async def prepare_and_launch_answer() -> Message:
        answer = await database.run_in_writer_pool(prepare, *args, **kwargs)
        if answer.status == Message.Status.RUNNING and answer.lease:
            answer_runner.launch_job(answer)
        await streaming.publish_answer_status(answer)
        return answer

    answer_runner.queue.require_capacity(caller.authenticated_user.pk)
    return await asyncio.shield(prepare_and_launch_answer())  # a disconnect must not cancel the launch
