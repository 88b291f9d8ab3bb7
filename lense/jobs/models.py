"""The row of a job. Only the holder of its lease may write it; another process takes over when the lease expires."""

import uuid
from datetime import timedelta
from typing import Any, ClassVar, Self

from django.db import models
from django.utils import timezone

LEASE_DURATION = timedelta(seconds=12)
RUNNING = "running"


class LeaseLostError(Exception):
    """The job was cancelled, deleted or taken over, so this task may write nothing more."""


def build_lease_fields() -> dict[str, Any]:
    return {"lease": uuid.uuid4(), "lease_until": timezone.now() + LEASE_DURATION}


class Job(models.Model):
    """A subclass adds its checkpoint and progress columns. To cancel a job, set `status` to any value but RUNNING."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    status = models.CharField(max_length=7)
    lease = models.UUIDField(null=True)
    lease_until = models.DateTimeField(null=True)
    takeovers = models.PositiveSmallIntegerField(default=0)

    related_for_execution: ClassVar[tuple[str, ...]] = ()  # loaded at a takeover, since async code cannot query

    class Meta:
        abstract = True

    @classmethod
    def take_over_expired(cls, max_count: int) -> list[Self]:
        """Lease up to `max_count` jobs whose lease has expired, and return them."""
        rows = cls._default_manager
        jobs: list[Self] = []
        expired = rows.filter(lease_until__lt=timezone.now()).values_list("pk", "lease_until")
        for job_id, lease_until in expired[:max_count]:
            unchanged = rows.filter(pk=job_id, lease_until=lease_until)
            if unchanged.update(takeovers=models.F("takeovers") + 1, **build_lease_fields()):
                jobs.extend(rows.filter(pk=job_id).select_related(*cls.related_for_execution))
        return jobs

    def _filter_by_lease(self) -> models.QuerySet[Self]:
        return type(self)._default_manager.filter(pk=self.pk, lease=self.lease)

    def renew_lease(self, **fields: Any) -> bool:
        """Extend the lease and save `fields`. Return False, saving nothing, if the lease is lost."""
        leased = self._filter_by_lease().filter(status=RUNNING)
        return bool(leased.update(**{"lease_until": timezone.now() + LEASE_DURATION, **fields}))

    def save_checkpoint(self, **fields: Any) -> None:
        """Call it in each of the job's transactions. It locks the row, and raises LeaseLostError without the lease."""
        if not self.renew_lease(**fields):
            raise LeaseLostError

    def release_lease(self, **progress: Any) -> None:
        """Save `progress`, also on a cancelled job. A job that is still running can be taken over at once."""
        self._filter_by_lease().update(**progress)
        self.renew_lease(lease_until=timezone.now(), lease=None)
