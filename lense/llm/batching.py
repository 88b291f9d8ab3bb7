"""Batches an async stream. Waking the consumer for every token costs several times the CPU of handling it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable

BATCH_INTERVAL_SECONDS = 0.08


async def iter_batches[T](source: AsyncIterable[T]) -> AsyncGenerator[list[T]]:
    """Yield the items received since the previous batch, whenever `source` blocks."""
    items: list[T] = []
    item_event = asyncio.Event()

    async def collect_items() -> None:
        try:
            async for item in source:
                items.append(item)
                item_event.set()
        finally:
            item_event.set()

    collector_task = asyncio.create_task(collect_items())
    try:
        while items or not collector_task.done():
            await item_event.wait()
            item_event.clear()
            if items:
                batch, items = items, []
                yield batch
        collector_task.result()
    finally:
        if collector_task.cancel():
            await asyncio.wait([collector_task])
        if not collector_task.cancelled():
            collector_task.exception()  # otherwise asyncio logs it if the consumer exited before the failure
