from django.db import models


class StoredSetting(models.Model):
    """A setting's value as JSON. Secrets are stored encrypted."""

    key = models.CharField(max_length=100, primary_key=True)
    json = models.TextField()

    def __str__(self) -> str:
        return self.key
