"""Derives the provenance of stored messages, steps and sources. Where the rows leave it open, the text is private."""

import textwrap
from collections import defaultdict
from typing import Any

from django.db import migrations

MAX_TYPED_LENGTH = 500
MAX_TITLE_LENGTH = 70


def _build_title(text: str) -> str:
    line = " ".join(text[:1000].split())
    return line if len(line) <= MAX_TITLE_LENGTH else textwrap.wrap(line, MAX_TITLE_LENGTH)[0] + "…"


def _record_sensitivity(conversation: Any, messages: dict[Any, Any]) -> None:
    sent_with_never = {message.parent_id for message in messages.values() if message.web == "never"}
    for message in messages.values():
        if message.role == "user" and message.via != "history" and message.id not in sent_with_never:
            message.sensitivity = "pasted" if len(message.text) > MAX_TYPED_LENGTH else "public"
    conversation.private |= bool(sent_with_never)


def _record_document_ids(messages: dict[Any, Any], steps: list[Any], document_by_number: dict[int, str]) -> None:
    """A prompt could hold whatever the earlier messages and rounds of its branch had brought."""
    children, steps_by_message = defaultdict(list), defaultdict(list)
    for message in messages.values():
        children[message.parent_id].append(message)
    for step in steps:
        steps_by_message[step.message_id].append(step)
    pending: list[tuple[Any, set[str]]] = [(message, set()) for message in children[None]]
    while pending:
        message, inherited = pending.pop()
        document_ids = inherited | {attachment["id"] for attachment in message.attachments}
        for step in steps_by_message[message.id]:
            step.document_ids = sorted(document_ids)
            document_ids |= {document_by_number[n] for n in step.source_numbers if n in document_by_number}
        document_ids |= {document_by_number[n] for n in message.cited if n in document_by_number}
        if message.role == "assistant":
            message.document_ids = sorted(document_ids)
        pending += [(child, document_ids) for child in children[message.id]]


def _update_title(conversation: Any, messages: dict[Any, Any]) -> None:
    """An automatic title kept the words that an edit had removed from the first question."""
    first = messages.get(conversation.leaf_id)
    while first and first.parent_id:
        first = messages[first.parent_id]
    titles = {_build_title(message.text) for message in messages.values() if message.parent_id is None}
    if first and first.via != "history" and conversation.title in titles:
        conversation.title = _build_title(first.text)


def record_provenance(apps: Any, schema_editor: Any) -> None:
    conversations, messages, steps, sources = (
        apps.get_model("assistant", name).objects.using(schema_editor.connection.alias)
        for name in ("Conversation", "Message", "Step", "Source")
    )
    sources.filter(kind__in=("archive", "browser")).update(private=True)
    for conversation_id in list(conversations.values_list("pk", flat=True)):
        conversation = conversations.get(pk=conversation_id)
        own_messages = {message.id: message for message in messages.filter(conversation=conversation)}
        was_private = conversation.private
        _record_sensitivity(conversation, own_messages)
        _update_title(conversation, own_messages)
        conversation.save(update_fields=["private", "title"])
        if was_private:  # no other conversation has held a document
            own_steps = list(steps.filter(message__conversation=conversation).order_by("round", "position"))
            numbered = sources.filter(conversation=conversation, kind="archive").values_list("n", "document_id")
            _record_document_ids(own_messages, own_steps, {n: str(document_id) for n, document_id in numbered})
            steps.bulk_update([step for step in own_steps if step.document_ids], ["document_ids"], batch_size=200)
        messages.bulk_update(own_messages.values(), ["sensitivity", "document_ids"], batch_size=200)


class Migration(migrations.Migration):
    dependencies = [("assistant", "0005_provenance")]

    operations = [migrations.RunPython(record_provenance)]
