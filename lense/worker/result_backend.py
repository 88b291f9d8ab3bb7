"""Delivers a task's reply to the awaiting coroutine, directly or through a Redis list."""

import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

from django.conf import settings

if TYPE_CHECKING:
    from redis import Redis

type TaskReply = dict[str, Any]

REPLY_QUEUE = f"lense:replies:{uuid.uuid4().hex}"
REDIS_TTL_SECONDS = 60
# A separate worker sends heartbeats, so that a crash is detected long before the call's timeout.
HEARTBEAT_INTERVAL_SECONDS = 2
HEARTBEAT_TIMEOUT_SECONDS = 10


@dataclass
class PendingTaskCall:
    reply_future: Future[TaskReply] = field(default_factory=Future)
    last_heartbeat_time: float = field(default_factory=time.monotonic)

    @property
    def is_heartbeat_expired(self) -> bool:
        return bool(settings.REDIS_URL) and time.monotonic() - self.last_heartbeat_time > HEARTBEAT_TIMEOUT_SECONDS


_pending_calls: dict[str, PendingTaskCall] = {}
_reply_queues_by_call_id: dict[str, str] = {}


@cache
def _get_redis_client() -> Redis:
    from redis import Redis

    return Redis.from_url(settings.REDIS_URL, socket_timeout=10, max_connections=1000)


@cache
def _start_background_thread(iteration: Callable[[], None]) -> None:
    from redis import RedisError

    def run_loop() -> None:
        while True:
            try:
                iteration()
            except RedisError:
                time.sleep(0.5)

    threading.Thread(target=run_loop, name=iteration.__name__, daemon=True).start()


def _deliver_reply(call_id: str, reply: TaskReply | None) -> None:
    if pending_call := _pending_calls.get(call_id):
        pending_call.last_heartbeat_time = time.monotonic()
        if reply is not None:
            pending_call.reply_future.set_result(reply)


def _poll_reply_queue() -> None:
    queue_item: Any = _get_redis_client().blpop([REPLY_QUEUE], timeout=5)
    if queue_item:
        _deliver_reply(*json.loads(queue_item[1]))


def _push_reply(reply_queue: str, call_id: str, reply: TaskReply | None) -> None:
    pipeline = _get_redis_client().pipeline()
    pipeline.rpush(reply_queue, json.dumps([call_id, reply]))
    pipeline.expire(reply_queue, REDIS_TTL_SECONDS)
    pipeline.execute()


def _send_heartbeats() -> None:
    time.sleep(HEARTBEAT_INTERVAL_SECONDS)
    for call_id, reply_queue in _reply_queues_by_call_id.copy().items():
        _push_reply(reply_queue, call_id, None)


@contextmanager
def register_pending_call(call_id: str) -> Iterator[PendingTaskCall]:
    if settings.REDIS_URL:
        _start_background_thread(_poll_reply_queue)
    _pending_calls[call_id] = PendingTaskCall()
    try:
        yield _pending_calls[call_id]
    finally:
        del _pending_calls[call_id]


def execute_and_reply(reply_queue: str, call_id: str, execute: Callable[[], TaskReply]) -> None:
    """Call `execute` and send its reply. If the broker redelivers `call_id`, `execute` is not called again."""
    if not settings.REDIS_URL:
        _deliver_reply(call_id, execute())
    elif _get_redis_client().set(f"lense:begun:{call_id}", "", nx=True, ex=REDIS_TTL_SECONDS):
        _start_background_thread(_send_heartbeats)
        _reply_queues_by_call_id[call_id] = reply_queue
        try:
            _push_reply(reply_queue, call_id, execute())
        finally:
            del _reply_queues_by_call_id[call_id]
