"""`@RemoteTask` makes a function a Celery task that async code can await.

The function takes one request and returns one result, both serialized as JSON according to its annotations. Neither may
contain a secret: tasks read those from the settings. A LenseError raised by the task is re-raised in the caller.
"""

import asyncio
import logging
import uuid
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, get_type_hints

from django.conf import settings
from kombu.exceptions import OperationalError
from pydantic import TypeAdapter

from lense.core.availability import ServiceUnavailableError
from lense.core.errors import LenseError
from lense.worker import result_backend
from lense.worker.app import app
from lense.worker.embedded import ensure_worker

logger = logging.getLogger(__name__)

DIAGNOSTICS_HINT = "An admin can check it with: lense doctor"


class WorkerUnavailableError(ServiceUnavailableError):
    pass


def _get_error_types(base: type[LenseError] = LenseError) -> dict[str, type[LenseError]]:
    types_by_name = {base.__name__: base}
    for subclass in base.__subclasses__():
        types_by_name |= _get_error_types(subclass)
    return types_by_name


async def _wait_for_reply(pending_call: result_backend.PendingTaskCall) -> result_backend.TaskReply:
    reply_future = asyncio.wrap_future(pending_call.reply_future)
    while not reply_future.done():
        if pending_call.is_heartbeat_expired:
            raise TimeoutError
        await asyncio.wait([reply_future], timeout=result_backend.HEARTBEAT_INTERVAL_SECONDS)
    return reply_future.result()


class RemoteTask[Request, Result]:
    def __init__(self, function: Callable[[Request], Result]) -> None:
        self.function = function

        def run_task(reply_queue: str, call_id: str, request: Any) -> None:
            result_backend.execute_and_reply(reply_queue, call_id, partial(self._execute_request, request))

        self._task = app.task(name=f"{function.__module__}.{function.__name__}", typing=False)(run_task)

    @cached_property
    def _adapters(self) -> tuple[TypeAdapter[Request], TypeAdapter[Result]]:
        request_type, result_type = get_type_hints(self.function).values()
        return TypeAdapter(request_type), TypeAdapter(result_type)

    def _execute_request(self, request: Any) -> result_backend.TaskReply:
        request_adapter, result_adapter = self._adapters
        try:
            result = self.function(request_adapter.validate_python(request))
            return {"result": result_adapter.dump_python(result, mode="json")}
        except LenseError as error:
            return {"error": [type(error).__name__, str(error), error.outcome]}
        except Exception:
            logger.exception("The task %s failed.", self._task.name)
            return {"error": ["LenseError", "The worker had an internal error. See the server log.", None]}

    async def __call__(self, request: Request, *, timeout_seconds: float) -> Result:
        """`timeout_seconds` covers queueing and execution. It does not cancel the task, which needs its own timeout."""
        ensure_worker()
        request_adapter, result_adapter = self._adapters
        call_id = uuid.uuid4().hex
        arguments = (result_backend.REPLY_QUEUE, call_id, request_adapter.dump_python(request, mode="json"))
        expires = timeout_seconds
        if settings.REDIS_URL:
            expires = min(expires, result_backend.HEARTBEAT_TIMEOUT_SECONDS)
        options: dict[str, Any] = {"task_id": call_id, "expires": expires, "argsrepr": "", "retry": False}
        publish = partial(self._task.apply_async, arguments, **options)
        try:
            with result_backend.register_pending_call(call_id) as pending_call:
                async with asyncio.timeout(timeout_seconds):
                    await asyncio.to_thread(publish) if settings.REDIS_URL else publish()
                    reply = await _wait_for_reply(pending_call)
        except TimeoutError:
            raise WorkerUnavailableError(f"No worker replied in time. {DIAGNOSTICS_HINT}") from None
        except OperationalError:
            raise WorkerUnavailableError(f"Redis is not answering. {DIAGNOSTICS_HINT}") from None
        if "error" in reply:
            name, message, outcome = reply["error"]
            raise _get_error_types().get(name, LenseError)(message, outcome)
        return result_adapter.validate_python(reply["result"])


@RemoteTask
def echo_text(text: str) -> str:
    """A round trip through broker and worker."""
    return text
