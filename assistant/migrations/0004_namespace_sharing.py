from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

# PostgreSQL indexes a generated column, which follows an update by itself.
_UPDATE_TRIGGER = """CREATE TRIGGER passage_updated AFTER UPDATE OF keys ON assistant_storedpassage BEGIN
    INSERT INTO assistant_passage_index(assistant_passage_index, rowid, keys) VALUES ('delete', OLD.id, OLD.keys);
    INSERT INTO assistant_passage_index(rowid, keys) VALUES (NEW.id, NEW.keys); END"""


def add_update_trigger(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor == "sqlite":
        editor.execute(_UPDATE_TRIGGER)


def remove_update_trigger(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor == "sqlite":
        editor.execute("DROP TRIGGER passage_updated")


def flag_renamed_default_namespaces(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """No row records a rename of “My documents”, so flag each other namespace that holds its owner's attachments."""
    messages, documents, namespaces = (
        apps.get_model("assistant", name).objects.using(editor.connection.alias)
        for name in ("Message", "Document", "Namespace")
    )
    attached = {
        (owner_id, attachment["id"])
        for owner_id, attachments in messages.values_list("conversation__owner", "attachments").iterator()
        for attachment in attachments
    }
    candidates = documents.filter(owner=models.F("namespace__owner")).exclude(namespace__name="My documents")
    flagged_ids = {
        namespace_id
        for owner_id, document_id, namespace_id in candidates.values_list("owner", "id", "namespace").iterator()
        if (owner_id, str(document_id)) in attached
    }
    namespaces.filter(pk__in=flagged_ids).update(holds_attachments=True)


class Migration(migrations.Migration):
    dependencies = [("assistant", "0003_browser")]

    operations = [
        migrations.AddField(model_name="namespace", name="holds_attachments", field=models.BooleanField(default=False)),
        migrations.RunPython(add_update_trigger, remove_update_trigger),
        migrations.RunPython(flag_renamed_default_namespaces, migrations.RunPython.noop),
    ]
