"""Background tasks of a web process. Daphne has no lifespan events, so `lense serve` starts them."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from django.utils.module_loading import import_string

logger = logging.getLogger(__name__)

_service_paths: list[str] = []


def register_service(path: str) -> None:
    """`path` is the dotted path of an async function that runs until cancelled. It is restarted if it raises."""
    _service_paths.append(path)


async def _supervise_service(path: str) -> None:
    while True:
        try:
            return await import_string(path)()  # type: ignore[no-any-return]
        except Exception:
            logger.exception("%s failed and will be restarted.", path)
            await asyncio.sleep(2)


@asynccontextmanager
async def run_services() -> AsyncIterator[None]:
    tasks = [asyncio.create_task(_supervise_service(path)) for path in _service_paths]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
