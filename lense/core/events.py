"""Transient events between tasks and processes. Delivery is best-effort: the database is the source of truth."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any

from asgiref.sync import async_to_sync
from channels.layers import InMemoryChannelLayer, get_channel_layer
from django.conf import settings

from lense.core.availability import is_outage

type Event = dict[str, Any]

logger = logging.getLogger(__name__)

_subscriber_loop: asyncio.AbstractEventLoop | None = None


class LocalChannelLayer(InMemoryChannelLayer):  # type: ignore[misc]
    """InMemoryChannelLayer without its scan of every channel on every message."""

    _next_cleanup_time = 0.0

    def _clean_expired(self) -> None:
        if time.monotonic() > self._next_cleanup_time:
            self._next_cleanup_time = time.monotonic() + 10
            super()._clean_expired()

    async def group_send(self, group: str, message: Event) -> None:
        for channel in self.groups.get(group, ()):
            queue = self.channels.setdefault(channel, asyncio.Queue(self.capacity))
            if not queue.full():
                queue.put_nowait((time.time() + self.expiry, message))


async def publish_event(topic: str, event: Event) -> None:
    try:
        await get_channel_layer().group_send(topic, event)
    except Exception:
        logger.warning("An event was dropped: the channel layer is unavailable.")


def publish_event_threadsafe(topic: str, event: Event) -> None:
    """Publish from sync code on any thread. Channel queues are bound to the subscribers' event loop."""
    if _subscriber_loop and _subscriber_loop.is_running():
        asyncio.run_coroutine_threadsafe(publish_event(topic, event), _subscriber_loop)
    elif settings.REDIS_URL:  # a management command notifying the web processes
        async_to_sync(publish_event)(topic, event)


@dataclass(frozen=True)
class Subscription:
    _events: asyncio.Queue[Event]

    async def receive_event(self, timeout_seconds: float) -> Event | None:
        """Return the next event, or None after `timeout_seconds`, when the subscriber should poll the database."""
        try:
            async with asyncio.timeout(timeout_seconds):
                return await self._events.get()
        except TimeoutError:
            return None


@asynccontextmanager
async def subscribe_to_topic(topic: str) -> AsyncIterator[Subscription]:
    global _subscriber_loop
    _subscriber_loop, layer = asyncio.get_running_loop(), get_channel_layer()
    events: asyncio.Queue[Event] = asyncio.Queue()
    channel = await layer.new_channel()

    # Cancelling `layer.receive` ends the Redis subscription, so timeouts apply to a queue instead.
    async def relay_events() -> None:
        while True:
            events.put_nowait(await layer.receive(channel))

    await layer.group_add(topic, channel)
    relay_task = asyncio.create_task(relay_events())
    try:
        yield Subscription(events)
    finally:
        relay_task.cancel()
        with _ignore_outage():
            await layer.group_discard(topic, channel)


@asynccontextmanager
async def subscribe_to_topic_if_available(topic: str) -> AsyncIterator[Subscription]:
    """For a subscriber that also polls the database. If Redis is down, `receive_event` always times out."""
    async with AsyncExitStack() as stack:
        subscription = Subscription(asyncio.Queue())
        with _ignore_outage():
            subscription = await stack.enter_async_context(subscribe_to_topic(topic))
        yield subscription


@contextmanager
def _ignore_outage() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_outage(error):
            raise
        logger.warning("A subscription failed: the channel layer is unavailable.")
