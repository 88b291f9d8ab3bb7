from django.db import models


class Installation(models.Model):
    """A singleton row, locked to serialize changes to users, settings, prices, usage limits and the archive."""

    has_had_admin = models.BooleanField(default=False)

    def __str__(self) -> str:
        return "Lense"

    @classmethod
    def acquire_lock(cls) -> Installation:
        """Lock the row until the transaction ends. Acquire it before any other lock, such as the ledger's."""
        return cls.objects.select_for_update().get_or_create(pk=1)[0]
