import uuid
from functools import cached_property

from django.contrib.auth.models import Group, User
from django.db import models
from django.utils import timezone

from websearch.passages.chunking import Passage

MAX_NAME_LENGTH = 100


class Namespace(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    owner = models.ForeignKey(User, models.CASCADE, related_name="namespaces", db_index=False)
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    group = models.ForeignKey(Group, models.SET_NULL, null=True, related_name="+")
    forbids_web = models.BooleanField(default=False)
    # Set by a migration where this may be a renamed “My documents”. Cleared once its owner agrees to share them.
    holds_attachments = models.BooleanField(default=False)
    passage_count = models.IntegerField(default=0)  # of its ready documents

    class Meta:
        constraints = (models.UniqueConstraint(fields=["owner", "name"], name="namespace_name"),)

    def __str__(self) -> str:
        return str(self.id)

    @cached_property
    def owner_in_group(self) -> bool:
        return User.groups.through.objects.filter(user=self.owner_id, group=self.group_id).exists()

    @cached_property
    def readers(self) -> list[str]:
        """The usernames of the active users who can read it: the inverse of `access.get_readable_namespaces`."""
        member_ids = User.groups.through.objects.filter(group=self.group_id).values("user")
        users = User.objects.filter(models.Q(pk=self.owner_id) | models.Q(pk__in=member_ids), is_active=True)
        return sorted(users.values_list("username", flat=True), key=str.casefold)


class Document(models.Model):
    class State(models.TextChoices):
        WRITING = "writing"
        HELD = "held"
        READY = "ready"  # the only state that is listed and searched
        DELETING = "deleting"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    namespace = models.ForeignKey(Namespace, models.CASCADE, related_name="documents", db_index=False)
    owner = models.ForeignKey(User, models.CASCADE, related_name="documents")  # the uploader
    state = models.CharField(max_length=8, choices=State, default=State.WRITING)
    title = models.TextField()  # the file's name, or a captured page's title
    subject = models.TextField(default="")  # the title in the file's own content or metadata
    kind = models.CharField(max_length=10)
    url = models.TextField(default="")  # of a captured page
    notice = models.TextField(default="")  # which parts are not searchable
    size = models.PositiveIntegerField()
    passage_count = models.PositiveIntegerField()
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = (models.Index(fields=["namespace", "state", "-created"], name="document_recent"),)

    def __str__(self) -> str:
        return str(self.id)


class FilePart(models.Model):
    """A chunk of the original file, small enough that writing it does not block other writers."""

    document = models.ForeignKey(Document, models.CASCADE, related_name="parts")
    position = models.PositiveIntegerField()
    content = models.BinaryField()

    def __str__(self) -> str:
        return str(self.position)


class StoredPassage(models.Model):
    """SQLite drops the index's triggers when it rebuilds a table: a migration that alters this must recreate them."""

    document = models.ForeignKey(Document, models.CASCADE, related_name="passages", db_index=False)
    position = models.PositiveIntegerField()
    page = models.PositiveIntegerField(null=True)
    heading = models.TextField()
    text = models.TextField()
    keys = models.TextField()  # the full-text index's content; see index_terms.py

    class Meta:
        constraints = (models.UniqueConstraint(fields=["document", "position"], name="passage_position"),)

    def __str__(self) -> str:
        return str(self.position)


def load_passages(rows: models.QuerySet[StoredPassage]) -> list[Passage]:
    return [Passage(*row) for row in rows.order_by("position").values_list("text", "heading", "position", "page")]
