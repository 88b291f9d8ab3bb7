from django.contrib.auth.models import User
from django.db import models


class Identity(models.Model):
    """A user's identity at an OpenID Connect provider."""

    owner = models.ForeignKey(User, models.CASCADE, related_name="identities")
    issuer = models.TextField()
    subject = models.TextField()
    # True if SSO created the account, so the provider controls its access. False if the owner linked the identity.
    managed = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_owner_per_identity")]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class Token(models.Model):
    """An API token. Only its hash is stored."""

    owner = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    scopes = models.JSONField(default=list)
    # The taint flag: set once the token has received private text, which restricts its web calls.
    private = models.BooleanField(default=False)
    created = models.DateTimeField(auto_now_add=True)
    last_used = models.DateField(null=True)

    def __str__(self) -> str:
        return self.name
