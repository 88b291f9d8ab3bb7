import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

from activity import triggers


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ModelPrice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=2000, unique=True)),
                ("input_per_million", models.DecimalField(decimal_places=4, max_digits=10)),
                ("output_per_million", models.DecimalField(decimal_places=4, max_digits=10)),
            ],
        ),
        migrations.CreateModel(
            name="OpenCall",
            fields=[
                ("call", models.BigIntegerField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="SearchPrice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
                ("per_thousand", models.DecimalField(decimal_places=4, max_digits=10)),
            ],
            options={
                "verbose_name": "price",
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "period", "person_id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("period", models.CharField(max_length=10)),
                ("person_id", models.BigIntegerField()),
                ("searches", models.BigIntegerField()),
                ("spend", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "person_id",
                        "day",
                        "action",
                        "provider",
                        "outcome",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("day", models.DateField()),
                ("person_id", models.BigIntegerField()),
                ("action", models.CharField(max_length=40)),
                ("provider", models.CharField(max_length=100)),
                ("outcome", models.CharField(max_length=40)),
                ("lines", models.BigIntegerField()),
                ("sent", models.BigIntegerField()),
                ("tokens", models.BigIntegerField()),
                ("cost", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False, verbose_name="row")),
                ("at", models.DateTimeField(db_index=True, verbose_name="when")),
                ("call", models.BigIntegerField(db_index=True, null=True)),
                ("person_id", models.BigIntegerField()),
                ("person", models.CharField(max_length=150)),
                ("via", models.CharField(max_length=20)),
                ("action", models.CharField(max_length=40)),
                ("outcome", models.CharField(max_length=40)),
                ("provider", models.CharField(max_length=100)),
                ("host", models.CharField(max_length=253)),
                ("redirected_from", models.CharField(max_length=253)),
                ("detail", models.CharField(max_length=2000)),
                ("count", models.BigIntegerField(null=True)),
                ("input_tokens", models.BigIntegerField(null=True)),
                ("output_tokens", models.BigIntegerField(null=True)),
                ("tokens_estimated", models.BooleanField()),
                ("duration_ms", models.BigIntegerField(null=True)),
                ("cost", models.BigIntegerField()),
                ("digest", models.CharField(max_length=64)),
            ],
            options={
                "verbose_name": "ledger row",
                "verbose_name_plural": "ledger",
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["person_id", "id"], name="entry_by_person_id"),
                    models.Index(fields=["person", "id"], name="entry_by_person"),
                    models.Index(fields=["action", "id"], name="entry_by_action"),
                    models.Index(fields=["outcome", "id"], name="entry_by_outcome"),
                    models.Index(fields=["provider", "id"], name="entry_by_provider"),
                    models.Index(fields=["host", "id"], name="entry_by_host"),
                    models.Index(fields=["redirected_from", "id"], name="entry_by_redirected_from"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Cap",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "measure",
                    models.CharField(
                        choices=[("searches", "Searches"), ("spend", "Spend, in US dollars")],
                        default="searches",
                        max_length=10,
                        verbose_name="limit on",
                    ),
                ),
                (
                    "period",
                    models.CharField(
                        choices=[("day", "Day"), ("month", "Month")], default="day", max_length=10, verbose_name="each"
                    ),
                ),
                (
                    "amount",
                    models.DecimalField(
                        decimal_places=2,
                        help_text="0 allows none.",
                        max_digits=11,
                        validators=[django.core.validators.MinValueValidator(0)],
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        blank=True,
                        help_text="Shared by all its members, on top of their own limits.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="auth.group",
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        blank=True,
                        help_text="Replaces the limit that everyone has, for this user.",
                        verbose_name="user",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("person__isnull", True), ("group__isnull", True), _connector="XOR"),
                        name="cap_has_one_holder",
                        violation_error_message="Choose a user or a group, but not both.",
                    ),
                    models.UniqueConstraint(
                        fields=("person", "measure", "period"),
                        name="one_cap_per_person",
                        violation_error_message="This user already has such a cap. Change that one.",
                    ),
                    models.UniqueConstraint(
                        fields=("group", "measure", "period"),
                        name="one_cap_per_group",
                        violation_error_message="This group already has such a cap. Change that one.",
                    ),
                ],
            },
        ),
        migrations.RunPython(
            lambda apps, editor: triggers.install_triggers(editor.connection),
            lambda apps, editor: triggers.remove_triggers(editor.connection),
        ),
    ]
