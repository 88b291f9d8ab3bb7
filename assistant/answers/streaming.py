"""Publishes the events of a running answer, and streams them to subscribers in any process."""

import uuid
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from assistant.conversations.models import Message, Step
from lense.core import database, events

REPLAY_TOPIC = "answers"  # every process subscribes, to replay the events of the answers that it runs
IDLE_TIMEOUT_SECONDS = 2


def get_conversation_topic(conversation_id: UUID) -> str:
    return f"conversation.{conversation_id}"


def serialize_step(step: Step) -> dict[str, Any]:
    return {
        "id": str(step.id),
        "tool": step.tool,
        "arguments": step.arguments,
        "status": step.status,
        "label": step.label,
        "note": step.note,
        "sources": step.source_numbers,
    }


async def _publish_answer_event(answer: Message, event_type: str, **fields: Any) -> None:
    event = {"type": event_type, "answer": str(answer.id), **fields}
    await events.publish_event(get_conversation_topic(answer.conversation_id), event)


async def publish_answer_status(answer: Message) -> None:
    """Notify the conversation's subscribers that `answer` has started, finished or been suspended."""
    await _publish_answer_event(answer, "status")


@dataclass
class AnswerPublisher:
    """Keeps what it has published, to replay it for subscribers that join late or miss an event."""

    message: Message
    text: str = ""
    activity: str = ""
    is_finalizing: bool = False  # whether the task is saving its final state
    _draft_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    _steps: dict[UUID, dict[str, Any]] = field(default_factory=dict)

    async def append_text(self, text: str) -> None:
        offset, self.text = len(self.text), self.text + text
        await _publish_answer_event(self.message, "text", draft=self._draft_id, offset=offset, text=text)

    async def reset_text(self) -> None:
        if self.text:
            self.text, self._draft_id = "", uuid.uuid4().hex
            await self.append_text("")

    async def publish_status(self, activity: str) -> None:
        """Publish what the answer is waiting for, when neither a step nor its text shows that."""
        if activity != self.activity:
            self.activity = activity
            await _publish_answer_event(self.message, "activity", activity=activity)

    async def publish_step(self, step: Step) -> None:
        self._steps[step.id] = serialize_step(step)
        await _publish_answer_event(self.message, "step", step=self._steps[step.id])

    async def replay_events(self) -> None:
        for step in list(self._steps.values()):
            await _publish_answer_event(self.message, "step", step=step)
        if self.text:
            await _publish_answer_event(self.message, "text", draft=self._draft_id, offset=0, text=self.text)


active_publishers: dict[UUID, AnswerPublisher] = {}  # of the answers that run in this process


def get_current_text(answer: Message) -> str:
    """Prefer the publisher's text, because a running answer's row is saved only at each heartbeat."""
    publisher = active_publishers.get(answer.id)
    return publisher.text if publisher and answer.status == Message.Status.RUNNING else answer.text


@dataclass(frozen=True)
class AnswerUpdate:
    type: str  # step, activity, text, restart (discard the text so far) or quiet (idle timeout)
    text: str = ""  # the delta
    step: dict[str, Any] = field(default_factory=dict)
    activity: str = ""


def _is_running(answer_id: UUID) -> bool:
    return Message.objects.filter(pk=answer_id, status=Message.Status.RUNNING).exists()


async def _request_replay(answer: Message) -> None:
    if publisher := active_publishers.get(answer.id):
        await publisher.replay_events()
    else:
        await events.publish_event(REPLAY_TOPIC, {"type": "replay", "id": str(answer.id)})


async def handle_replay_requests() -> None:
    """A background service for subscribers in other processes."""
    async with events.subscribe_to_topic(REPLAY_TOPIC) as subscription:
        while True:
            event = await subscription.receive_event(3600)
            if event and (publisher := active_publishers.get(UUID(event["id"]))):
                await publisher.replay_events()


@dataclass
class _SubscriberState:
    """What one subscriber has received, so that a replay yields no duplicates."""

    draft_id: str = ""
    text_length: int = 0
    steps: dict[str, dict[str, Any]] = field(default_factory=dict)

    def has_gap_before(self, event: events.Event) -> bool:
        return bool(event.get("offset", 0) > (self.text_length if event.get("draft") == self.draft_id else 0))

    def extract_updates(self, event: events.Event) -> Iterator[AnswerUpdate]:
        match event:
            case {"type": "step", "step": step} if self.steps.get(step["id"]) != step:
                self.steps[step["id"]] = step
                yield AnswerUpdate("step", step=step)
            case {"type": "activity", "activity": activity}:
                yield AnswerUpdate("activity", activity=activity)
            case {"type": "text", "draft": draft, "offset": offset, "text": text}:
                if draft != self.draft_id and self.text_length:
                    self.text_length = 0
                    yield AnswerUpdate("restart")
                self.draft_id = draft
                if delta := text[self.text_length - offset :]:
                    self.text_length += len(delta)
                    yield AnswerUpdate("text", delta)


async def stream_answer_updates(answer: Message) -> AsyncGenerator[AnswerUpdate]:
    """Yield all updates of `answer`, once and in order, until its status is not RUNNING."""
    subscriber = _SubscriberState()
    async with events.subscribe_to_topic_if_available(get_conversation_topic(answer.conversation_id)) as subscription:
        await _request_replay(answer)
        is_running = answer.id in active_publishers or await database.run_in_reader_pool(_is_running, answer.id)
        while is_running:
            event = await subscription.receive_event(IDLE_TIMEOUT_SECONDS)
            if event is None:
                yield AnswerUpdate("quiet")
            elif event.get("answer") != str(answer.id):
                continue
            elif subscriber.has_gap_before(event):
                await _request_replay(answer)
            else:
                for update in subscriber.extract_updates(event):
                    yield update
            if event is None or event["type"] == "status":
                is_running = await database.run_in_reader_pool(_is_running, answer.id)
