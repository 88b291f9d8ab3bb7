import uuid
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from lense.jobs.models import Job

APPROVAL_LIFETIME = timedelta(hours=24)
# A longer message was probably pasted, so it counts as private and not as user-authored.
MAX_USER_AUTHORED_LENGTH = 500


def sanitize_text(text: str) -> str:
    """Remove NUL and replace lone surrogates, which JSON can carry but databases reject."""
    return text.replace("\0", "").encode("utf-8", "replace").decode()


class WebMode(models.TextChoices):
    AUTO = "auto"
    ALWAYS = "always"
    NEVER = "never"


class Conversation(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    owner = models.ForeignKey(User, models.CASCADE, related_name="conversations", db_index=False)
    title = models.CharField(max_length=200, default="")
    # The composer's last choices.
    web = models.CharField(max_length=6, choices=WebMode, default=WebMode.AUTO)
    model = models.CharField(max_length=100, default="")
    # The last message of the active branch.
    leaf_id = models.UUIDField(null=True)
    # Taint flags (`outside` means untrusted). They cover every branch and are never cleared.
    outside = models.BooleanField(default=False)
    private = models.BooleanField(default=False)
    searches_allowed = models.BooleanField(default=False)
    web_forbidden_by = models.CharField(max_length=200, default="")  # a namespace's name
    created = models.DateTimeField(default=timezone.now)
    updated = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = (models.Index(fields=["owner", "-updated"], name="conversation_recent"),)

    def __str__(self) -> str:
        return str(self.id)

    @property
    def cache_partition(self) -> str:
        return f"conversation:{self.id}"


class Message(Job):
    """A question or an answer. Editing and regenerating add a sibling, so messages form a tree."""

    class Role(models.TextChoices):
        USER = "user"
        ASSISTANT = "assistant"

    class Status(models.TextChoices):
        RUNNING = "running"
        WAITING = "waiting"
        DONE = "done"
        STOPPED = "stopped"
        FAILED = "failed"

    class Sensitivity(models.TextChoices):
        """Which parts of a message may be sent to the web without approval."""

        PUBLIC = "public"  # its words and its URLs
        PASTED = "pasted"  # only its URLs
        PRIVATE = "private"  # nothing: sent with Web: Never, or not written by the user

    # `via` of client-supplied history messages, whose author is unknown.
    VIA_HISTORY = "history"

    related_for_execution = ("conversation",)

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages")
    parent_id = models.UUIDField(null=True)
    role = models.CharField(max_length=9, choices=Role)
    status = models.CharField(max_length=7, choices=Status, default=Status.DONE)
    text = models.TextField(default="")
    via = models.CharField(max_length=10)
    attachments = models.JSONField(default=list)  # a question's documents: [{"id", "title"}]
    sensitivity = models.CharField(max_length=7, choices=Sensitivity, default=Sensitivity.PRIVATE)
    created = models.DateTimeField(default=timezone.now)

    # The request's options, so that any process can resume the answer.
    web = models.CharField(max_length=6, choices=WebMode, default=WebMode.AUTO)
    model = models.CharField(max_length=100, default="")
    scopes = models.JSONField(default=list)
    token_id = models.BigIntegerField(null=True)  # not a foreign key: it must outlast the token's revocation
    quoted = models.BooleanField(default=False)  # quote mode
    browser_session = models.UUIDField(null=True)
    attended = models.BooleanField(default=True)  # if False, calls that need approval are declined

    # The result.
    written_by = models.CharField(max_length=200, default="")  # the model's label
    # The documents that its prompt held, directly or through earlier answers. `text` may repeat any of them.
    document_ids = models.JSONField(default=list)
    previous_text = models.TextField(default="")  # from before a retry; restored if the retry ends with less
    reasoning = models.TextField(default="")
    notice = models.TextField(default="")  # why it failed or stopped, or another notice for the user
    cited = models.JSONField(default=list)  # the numbers in its citation markers, even those with no source
    claims = models.JSONField(default=list)  # see assistant.citations.verification.CheckedClaim
    search_suggestions = models.TextField(default="")  # Gemini's own HTML: for a sandboxed frame only
    searches_used = models.PositiveIntegerField(default=0)
    reads_used = models.PositiveIntegerField(default=0)
    input_tokens = models.PositiveBigIntegerField(default=0)  # of all its completed model calls
    output_tokens = models.PositiveBigIntegerField(default=0)

    class Meta:
        indexes = (
            models.Index(fields=["lease_until"], name="message_leased", condition=models.Q(lease_until__isnull=False)),
        )

    def __str__(self) -> str:
        return str(self.id)

    @property
    def is_open(self) -> bool:
        return self.status in (self.Status.RUNNING, self.Status.WAITING)


class Step(models.Model):
    """One tool call and its result. It stores its label, so it can be displayed after its tool is removed."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        APPROVED = "approved"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        REFUSED = "refused"
        DECLINED = "declined"
        REPEATED = "repeated"
        STOPPED = "stopped"

    OPEN_STATUSES = (Status.WAITING, Status.APPROVED, Status.RUNNING)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    message = models.ForeignKey(Message, models.CASCADE, related_name="steps")
    round = models.PositiveIntegerField()  # calls of one model response share a round
    position = models.PositiveIntegerField()
    call_id = models.TextField()
    tool = models.CharField(max_length=100)
    arguments = models.JSONField(default=dict)
    status = models.CharField(max_length=8, choices=Status)
    label = models.TextField()
    origin = models.CharField(max_length=20, default="")  # see assistant.approvals.policy.ArgumentOrigin
    was_approved = models.BooleanField(default=False)
    document_ids = models.JSONField(default=list)  # the documents in the prompt from which the model wrote this call
    # On a round's first step: the model's text before its calls, and provider data to send back with them.
    preamble = models.TextField(default="")
    replay = models.JSONField(null=True)

    # The model is given the note, the sources and the links.
    note = models.TextField(default="")
    source_numbers = models.JSONField(default=list)
    links = models.JSONField(default=list)  # [[link text, URL]]
    result_urls = models.JSONField(default=list)
    brought_text = models.BooleanField(default=False)  # whether the result has untrusted or private text

    class Meta:
        ordering = ("round", "position")

    def __str__(self) -> str:
        return self.tool


class Source(models.Model):
    """Passages as the model received them. The source number `n` is unique within the conversation."""

    class Kind(models.TextChoices):
        WEB = "web"
        ARCHIVE = "archive"
        HELP = "help"
        BROWSER = "browser"

    class Depth(models.TextChoices):
        READ = "read", "read"
        SNIPPET = "snippet", "snippet only"
        TRANSCRIBED = "transcribed", "transcribed from an image"
        HOSTED = "hosted", "cited by the model's own search"

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="sources", db_index=False)
    n = models.PositiveIntegerField()
    kind = models.CharField(max_length=7, choices=Kind)
    depth = models.CharField(max_length=11, choices=Depth, default=Depth.READ)
    title = models.TextField()
    url = models.TextField()  # for a document, a path on this server
    site = models.TextField()
    passage = models.TextField()
    published = models.TextField(default="")
    read_at = models.DateTimeField(default=timezone.now)
    private = models.BooleanField(default=False)  # its text may not be sent to the web without approval
    document_id = models.UUIDField(null=True, db_index=True)
    removed = models.BooleanField(default=False)  # its document was deleted, and the passage with it

    class Meta:
        ordering = ("n",)
        constraints = (models.UniqueConstraint(fields=["conversation", "n"], name="source_number"),)

    def __str__(self) -> str:
        return f"[{self.n}]"


class Approval(models.Model):
    """A request that the conversation's owner approve exactly these `arguments`."""

    class State(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        DECLINED = "declined"
        EDITED = "edited"
        CANCELLED = "cancelled"
        EXPIRED = "expired"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    step = models.OneToOneField(Step, models.CASCADE, related_name="approval")
    tool = models.CharField(max_length=100)
    arguments = models.JSONField()
    question = models.TextField()  # "Search the web for this?"
    subject = models.TextField()  # exactly what would be sent or done
    reason = models.TextField()
    grantable = models.BooleanField(default=False)  # offers "Allow searches for this conversation"
    state = models.CharField(max_length=9, choices=State, default=State.PENDING)
    expires = models.DateTimeField()

    class Meta:
        indexes = (models.Index(fields=["state", "expires"], name="approval_due"),)

    def __str__(self) -> str:
        return str(self.id)
