"""Shares a process's capacity between users."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from lense.core.errors import LimitExceededError


class FairQueue:
    """A free slot goes to the user with the fewest running jobs. `job_label` names the jobs in error messages."""

    def __init__(
        self,
        *,
        slot_count: int,
        max_slots_per_user: int,
        max_waiting_per_user: int,
        max_waiting_total: int,
        job_label: str = "jobs",
    ) -> None:
        self.slot_count, self.max_slots_per_user, self._job_label = slot_count, max_slots_per_user, job_label
        self._max_waiting_per_user, self._max_waiting_total = max_waiting_per_user, max_waiting_total
        self._running_counts: Counter[int] = Counter()
        self._waiters: dict[int, deque[asyncio.Future[None]]] = {}

    @property
    def running_count(self) -> int:
        return self._running_counts.total()

    def require_capacity(self, user_id: int) -> None:
        if len(self._waiters.get(user_id, ())) >= self._max_waiting_per_user:
            message = f"You have too many {self._job_label} waiting. Try again when some have finished."
            raise LimitExceededError(message, retry_after=5)
        if sum(map(len, self._waiters.values())) >= self._max_waiting_total and user_id in self._running_counts:
            message = f"Lense is too busy to take another of your {self._job_label}. Try again shortly."
            raise LimitExceededError(message, retry_after=5)

    def _assign_slots(self) -> None:
        while self._waiters and self.running_count < self.slot_count:
            user_id = min(self._waiters, key=self._running_counts.__getitem__)
            if self._running_counts[user_id] >= self.max_slots_per_user:
                return
            waiters = self._waiters.pop(user_id)
            if not (waiter := waiters.popleft()).cancelled():
                self._running_counts[user_id] += 1
                waiter.set_result(None)
            if waiters:
                self._waiters[user_id] = waiters  # reinserted last, so that users with equal counts alternate

    @asynccontextmanager
    async def acquire_slot(self, user_id: int) -> AsyncIterator[None]:
        waiter: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiters.setdefault(user_id, deque()).append(waiter)
        self._assign_slots()
        try:
            await waiter
            yield
        finally:
            if not waiter.cancelled():
                self._running_counts -= Counter([user_id])
            self._assign_slots()
