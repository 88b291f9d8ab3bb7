import uuid

import django.db.models.deletion
import django.utils.timezone
from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

_INDEX = {
    "sqlite": [
        """CREATE VIRTUAL TABLE assistant_passage_index USING fts5(
            keys, content=assistant_storedpassage, content_rowid=id, tokenize=ascii, detail=none, columnsize=0)""",
        """CREATE TRIGGER passage_added AFTER INSERT ON assistant_storedpassage BEGIN
            INSERT INTO assistant_passage_index(rowid, keys) VALUES (NEW.id, NEW.keys); END""",
        """CREATE TRIGGER passage_deleted AFTER DELETE ON assistant_storedpassage BEGIN
            INSERT INTO assistant_passage_index(assistant_passage_index, rowid, keys) VALUES ('delete', OLD.id, OLD.keys); END""",
    ],
    "postgresql": [
        """ALTER TABLE assistant_storedpassage ADD vector tsvector
            GENERATED ALWAYS AS (array_to_tsvector(string_to_array(keys, ' '))) STORED""",
        # Every search reads the whole pending list, so it is kept short.
        """CREATE INDEX assistant_passage_index ON assistant_storedpassage USING gin (vector)
            WITH (gin_pending_list_limit = 256)""",
    ],
}


def add_index(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in _INDEX[editor.connection.vendor]:
        editor.execute(statement)


def remove_index(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor == "sqlite":
        for statement in ("TRIGGER passage_added", "TRIGGER passage_deleted", "TABLE assistant_passage_index"):
            editor.execute(f"DROP {statement}")


class Migration(migrations.Migration):
    dependencies = [
        ("assistant", "0001_initial"),
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Document",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("writing", "Writing"),
                            ("held", "Held"),
                            ("ready", "Ready"),
                            ("deleting", "Deleting"),
                        ],
                        default="writing",
                        max_length=8,
                    ),
                ),
                ("title", models.TextField()),
                ("subject", models.TextField(default="")),
                ("kind", models.CharField(max_length=10)),
                ("url", models.TextField(default="")),
                ("notice", models.TextField(default="")),
                ("size", models.PositiveIntegerField()),
                ("passage_count", models.PositiveIntegerField()),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="documents",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FilePart",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("position", models.PositiveIntegerField()),
                ("content", models.BinaryField()),
                (
                    "document",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="parts", to="assistant.document"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Namespace",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=100)),
                ("forbids_web", models.BooleanField(default=False)),
                ("passage_count", models.IntegerField(default=0)),
                (
                    "group",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="auth.group"
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="namespaces",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="document",
            name="namespace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="documents",
                to="assistant.namespace",
            ),
        ),
        migrations.CreateModel(
            name="StoredPassage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("position", models.PositiveIntegerField()),
                ("page", models.PositiveIntegerField(null=True)),
                ("heading", models.TextField()),
                ("text", models.TextField()),
                ("keys", models.TextField()),
                (
                    "document",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="passages",
                        to="assistant.document",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="namespace",
            constraint=models.UniqueConstraint(fields=("owner", "name"), name="namespace_name"),
        ),
        migrations.AddIndex(
            model_name="document",
            index=models.Index(fields=["namespace", "state", "-created"], name="document_recent"),
        ),
        migrations.AddConstraint(
            model_name="storedpassage",
            constraint=models.UniqueConstraint(fields=("document", "position"), name="passage_position"),
        ),
        migrations.RunPython(add_index, remove_index),
    ]
