"""The tree of a conversation's messages."""

from collections import defaultdict
from uuid import UUID

from assistant.conversations.models import Message
from lense.core.errors import NotFoundError


class ConversationDeletedError(NotFoundError):
    def __init__(self) -> None:
        super().__init__("The conversation has been deleted.")


class MessageTree:
    """The message ids of one conversation, loaded in one query."""

    def __init__(self, conversation_id: UUID) -> None:
        rows = Message.objects.filter(conversation=conversation_id).order_by("created")
        self._parents: dict[UUID, UUID | None] = dict(rows.values_list("id", "parent_id"))
        self._children: defaultdict[UUID | None, list[UUID]] = defaultdict(list)
        for child, parent in self._parents.items():
            self._children[parent].append(child)

    def get_branch(self, leaf_id: UUID | None) -> list[UUID]:
        """Return the ids from the first question to `leaf_id`."""
        ids = []
        if leaf_id and not self._parents:
            raise ConversationDeletedError
        while leaf_id:
            ids.append(leaf_id)
            leaf_id = self._parents[leaf_id]
        return ids[::-1]

    def get_versions(self, message_id: UUID) -> list[UUID]:
        """Return `message_id` and its siblings, oldest first."""
        return self._children[self._parents[message_id]]

    def find_latest_leaf(self, message_id: UUID) -> UUID:
        while children := self._children[message_id]:
            message_id = children[-1]
        return message_id


def load_messages_in_order(ids: list[UUID]) -> list[Message]:
    messages = Message.objects.in_bulk(ids)
    if len(messages) < len(ids):
        raise ConversationDeletedError
    return [messages[message_id] for message_id in ids]
