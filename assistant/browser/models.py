import uuid

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from lense.accounts.models import Token


class Pairing(models.Model):
    """An extension that a user confirmed. It is deleted with its token."""

    token = models.OneToOneField(Token, models.CASCADE, primary_key=True, related_name="pairing")
    origin = models.CharField(max_length=60)  # chrome-extension://…

    def __str__(self) -> str:
        return self.origin


class BrowserSession(models.Model):
    """One side panel."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    owner = models.ForeignKey(User, models.CASCADE, related_name="browser_sessions")
    token = models.ForeignKey(Token, models.CASCADE, null=True, related_name="+")  # revoking it ends the session
    label = models.CharField(max_length=100)
    created = models.DateTimeField(default=timezone.now)
    # Written when a stream opens or closes and never in between, so an idle panel causes no writes.
    stream = models.UUIDField(null=True)  # the id of the newest stream, the only one that receives actions
    seen = models.DateTimeField(default=timezone.now)
    left = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return str(self.id)


class BrowserAction(models.Model):
    class State(models.TextChoices):
        WAITING = "waiting"
        TAKEN = "taken"
        ANSWERED = "answered"
        CLOSED = "closed"  # no task waits for it, and `arguments` and `reply` are blank

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    session = models.ForeignKey(BrowserSession, models.CASCADE, related_name="actions")
    tool = models.CharField(max_length=10)
    state = models.CharField(max_length=8, choices=State, default=State.WAITING)
    arguments = models.TextField()  # JSON, as is `reply`
    reply = models.TextField(default="")
    created = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.tool
