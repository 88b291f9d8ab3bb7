"""Renders the fragments that synchronize a page with its conversation, for both the WebSocket and polling."""

from dataclasses import dataclass
from uuid import UUID

from django.contrib.auth.models import User
from django.template.loader import render_to_string

from assistant.chat.view_models import MESSAGES_PER_PAGE, MessageView, load_message_views
from assistant.conversations.access import find_conversation
from assistant.conversations.models import Conversation
from assistant.conversations.tree import MessageTree


@dataclass(frozen=True)
class MessagePage:
    message_views: list[MessageView]
    has_earlier: bool

    @property
    def last_view(self) -> MessageView | None:
        return self.message_views[-1] if self.message_views else None


def load_message_page(
    conversation: Conversation, tree: MessageTree, last_id: UUID | None, page_size: int = MESSAGES_PER_PAGE
) -> MessagePage:
    """Load the last `page_size` messages of the branch that ends at `last_id`."""
    branch = tree.get_branch(last_id)
    return MessagePage(load_message_views(conversation.id, branch[-page_size:], tree), len(branch) > page_size)


@dataclass(frozen=True)
class ConversationChanges:
    html: str  # out-of-band fragments; empty if the page is current
    last_view: MessageView | None

    @property
    def last_fingerprint(self) -> str:
        return self.last_view.fingerprint if self.last_view else ""


def _get_client_branch(tree: MessageTree, client_fingerprint: str) -> list[UUID]:
    try:
        return tree.get_branch(UUID(client_fingerprint.partition(".")[0]))
    except KeyError, ValueError:
        return []


def render_changes(user: User, conversation_id: UUID | str, client_fingerprint: str) -> ConversationChanges:
    """Render the changes since `client_fingerprint`, the fingerprint of the page's last message."""
    conversation = find_conversation(user, conversation_id)
    tree = MessageTree(conversation.id)
    client_branch, current_branch = _get_client_branch(tree, client_fingerprint), tree.get_branch(conversation.leaf_id)
    # The page's last message may have changed, so it never counts as common.
    id_pairs = zip(client_branch[:-1], current_branch[:-1], strict=False)
    common_count = sum(client_id == current_id for client_id, current_id in id_pairs)
    replace_all = not client_branch or max(len(client_branch), len(current_branch)) - common_count > MESSAGES_PER_PAGE
    if replace_all:
        message_page = load_message_page(conversation, tree, conversation.leaf_id)
    else:
        message_views = load_message_views(conversation.id, current_branch[common_count:], tree)
        message_page = MessagePage(message_views, has_earlier=False)
    if not message_page.last_view or message_page.last_view.fingerprint == client_fingerprint:
        return ConversationChanges("", message_page.last_view)
    if not replace_all and message_page.message_views[0].fingerprint == client_fingerprint:
        common_count, message_page = len(client_branch), MessagePage(message_page.message_views[1:], has_earlier=False)
    context = {
        "user": user,
        "conversation": conversation,
        "message_page": message_page,
        "replace_all": replace_all,
        "removed_ids": client_branch[common_count:],
        # An automatic title is derived from the first question.
        "title_changed": bool(client_branch) and client_branch[0] != current_branch[0],
    }
    return ConversationChanges(render_to_string("chat/changes.html", context), message_page.last_view)
