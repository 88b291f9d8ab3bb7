from importlib import import_module

from django.apps import apps
from django.db import connection

from assistant.archive.models import Namespace
from assistant.conversations.models import Conversation
from tests.assistant.archive.samples import add_document

migration = import_module("assistant.migrations.0004_namespace_sharing")


def test_a_renamed_default_namespace_is_flagged(api, user, admin):
    def attach_document(user, document_id):
        conversation = Conversation.objects.create(owner=user)
        conversation.messages.create(role="user", attachments=[{"id": document_id, "title": "lease.md"}])

    attach_document(user, add_document(api))
    Namespace.objects.update(name="Renamed")
    attach_document(user, add_document(api))
    api.post("/namespaces", json={"name": "Team"})
    attach_document(admin, add_document(api, namespace="Team"))
    migration.flag_renamed_default_namespaces(apps, connection.schema_editor())
    flags = dict(Namespace.objects.values_list("name", "holds_attachments"))
    assert flags == {"Renamed": True, "My documents": False, "Team": False}
