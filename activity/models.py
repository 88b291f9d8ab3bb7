from typing import Any, NoReturn

from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models

from activity.actions import ACTION_LABELS
from lense.core.errors import ForbiddenError


def _reject_mutation(*args: Any, **kwargs: Any) -> NoReturn:
    raise ForbiddenError("The ledger is append-only: its rows cannot be changed or deleted.")


class AppendOnlyQuerySet(models.QuerySet["Entry"]):
    update = delete = bulk_create = bulk_update = _reject_mutation


class Entry(models.Model):
    """One row of the ledger. Only `hash_chain.append_row` writes to this table."""

    id = models.BigIntegerField("row", primary_key=True)  # without gaps
    at = models.DateTimeField("when", db_index=True)
    call = models.BigIntegerField(null=True, db_index=True)  # the intent's row, on both rows of a call
    person_id = models.BigIntegerField()  # no foreign key, because rows outlive users; 0 is no user
    person = models.CharField(max_length=150)
    via = models.CharField(max_length=20)
    action = models.CharField(max_length=40)
    outcome = models.CharField(max_length=40)
    provider = models.CharField(max_length=100)
    host = models.CharField(max_length=253)
    redirected_from = models.CharField(max_length=253)  # the intent's host, if the call ended at another
    detail = models.CharField(max_length=2000)
    count = models.BigIntegerField(null=True)
    input_tokens = models.BigIntegerField(null=True)
    output_tokens = models.BigIntegerField(null=True)
    tokens_estimated = models.BooleanField()
    duration_ms = models.BigIntegerField(null=True)
    cost = models.BigIntegerField()  # in micros; on an intent, the reserved maximum
    digest = models.CharField(max_length=64)

    objects = AppendOnlyQuerySet.as_manager()

    class Meta:
        verbose_name = "ledger row"
        verbose_name_plural = "ledger"
        default_permissions = ()
        indexes = [
            models.Index(fields=[column, "id"], name=f"entry_by_{column}")
            for column in ("person_id", "person", "action", "outcome", "provider", "host", "redirected_from")
        ]

    def __str__(self) -> str:
        return f"Row {self.id}"

    save = delete = _reject_mutation

    @property
    def action_label(self) -> str:
        return ACTION_LABELS.get(self.action, self.action)


class OpenCall(models.Model):
    """An intent without an outcome yet. This table lists them without a scan of the ledger."""

    call = models.BigIntegerField(primary_key=True)

    def __str__(self) -> str:
        return f"Call {self.call}"


class Usage(models.Model):
    """Daily sums of the ledger, for charts and metrics."""

    ALL_USERS_ID = -1  # the person_id of rows that sum over all users

    pk = models.CompositePrimaryKey("person_id", "day", "action", "provider", "outcome")
    day = models.DateField()
    person_id = models.BigIntegerField()
    action = models.CharField(max_length=40)
    provider = models.CharField(max_length=100)
    outcome = models.CharField(max_length=40)
    lines = models.BigIntegerField()
    sent = models.BigIntegerField()  # the `lines` that were sent, excluding rejections and cache hits
    tokens = models.BigIntegerField()
    cost = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.action} on {self.day}"


class Tally(models.Model):
    """A user's usage counters for caps, in one day (`2030-05-17`) or month (`2030-05`)."""

    pk = models.CompositePrimaryKey("period", "person_id")
    period = models.CharField(max_length=10)
    person_id = models.BigIntegerField()
    searches = models.BigIntegerField()
    spend = models.BigIntegerField()

    def __str__(self) -> str:
        return f"Tally for {self.period}"


class SearchPrice(models.Model):
    """An admin's price for a provider's searches, in US dollars."""

    name = models.CharField(max_length=100, unique=True)
    per_thousand = models.DecimalField(max_digits=10, decimal_places=4)

    class Meta:
        verbose_name = "price"

    def __str__(self) -> str:
        return self.name


class ModelPrice(models.Model):
    """An admin's price for a model's tokens, in US dollars."""

    name = models.CharField(max_length=2000, unique=True)
    input_per_million = models.DecimalField(max_digits=10, decimal_places=4)
    output_per_million = models.DecimalField(max_digits=10, decimal_places=4)

    def __str__(self) -> str:
        return self.name


class Measure(models.TextChoices):
    SEARCHES = "searches", "Searches"
    SPEND = "spend", "Spend, in US dollars"


class Period(models.TextChoices):
    DAY = "day", "Day"
    MONTH = "month", "Month"


class Cap(models.Model):
    person = models.ForeignKey(
        User,
        models.CASCADE,
        null=True,
        blank=True,
        verbose_name="user",
        help_text="Replaces the limit that everyone has, for this user.",
    )
    group = models.ForeignKey(
        Group, models.CASCADE, null=True, blank=True, help_text="Shared by all its members, on top of their own limits."
    )
    measure = models.CharField("limit on", max_length=10, choices=Measure, default=Measure.SEARCHES)
    period = models.CharField("each", max_length=10, choices=Period, default=Period.DAY)
    amount = models.DecimalField(
        max_digits=11, decimal_places=2, validators=[MinValueValidator(0)], help_text="0 allows none."
    )

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(person__isnull=True) ^ models.Q(group__isnull=True),
                name="cap_has_one_holder",
                violation_error_message="Choose a user or a group, but not both.",
            ),
            *(
                models.UniqueConstraint(
                    fields=[holder, "measure", "period"],
                    name=f"one_cap_per_{holder}",
                    violation_error_message=f"This {label} already has such a cap. Change that one.",
                )
                for holder, label in (("person", "user"), ("group", "group"))
            ),
        ]

    def __str__(self) -> str:
        return f"{self.person or self.group}: {self.measure} a {self.period}"

    def clean(self) -> None:
        if self.measure == Measure.SEARCHES and self.amount and self.amount % 1:
            raise ValidationError({"amount": "Searches are counted in whole numbers."})
