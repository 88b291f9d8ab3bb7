"""One deadline for a whole fetch, because a timeout for each operation lets a slow response run indefinitely."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future


class Deadline:
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._expires_at = time.monotonic() + timeout

    def get_remaining_seconds(self) -> float:
        """Return a positive number, or raise TimeoutError."""
        remaining_seconds = self._expires_at - time.monotonic()
        if remaining_seconds <= 0:
            raise TimeoutError
        return remaining_seconds

    def run_with_timeout[T](self, function: Callable[[], T]) -> T:
        """Run a `function` that has no timeout, such as a DNS lookup, and abandon it at the deadline."""
        future: Future[T] = Future()

        def resolve_future() -> None:
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

        remaining_seconds = self.get_remaining_seconds()
        threading.Thread(target=resolve_future, daemon=True).start()
        return future.result(remaining_seconds)
