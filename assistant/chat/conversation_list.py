"""The paginated conversation list in the sidebar."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from assistant.conversations.access import get_user_conversations
from assistant.conversations.models import Conversation, Message, sanitize_text
from lense.core.errors import InvalidInputError

CONVERSATIONS_PER_PAGE = 30
MAX_SEARCH_LENGTH = 200
# Durations, not dates, because the server does not know the user's time zone.
PERIODS = {"Recent": timedelta(days=1), "Past week": timedelta(days=7), "Past month": timedelta(days=31)}


@dataclass(frozen=True)
class ConversationListPage:
    rows: list[tuple[str, Conversation]]  # (period heading or "", conversation)
    search: str
    next_cursor: str  # empty on the last page
    is_first_page: bool


def _get_period_label(updated: datetime) -> str:
    return next((name for name, duration in PERIODS.items() if timezone.now() - updated < duration), "Older")


def _build_word_filter(word: str) -> Q:
    # SQLite's LIKE ignores case only in ASCII.
    has_case = any(letter.lower() != letter.upper() for letter in word if not letter.isascii())
    lookup, value = ("iregex", re.escape(word)) if has_case else ("icontains", word)
    messages = Message.objects.filter(conversation=OuterRef("pk"), **{f"text__{lookup}": value})
    return Q(**{f"title__{lookup}": value}) | Q(Exists(messages))


def load_conversation_page(user: User, search: str = "", before: datetime | None = None) -> ConversationListPage:
    """Load the page older than `before`. Every word of `search` must occur in the title or in a message."""
    if len(search) > MAX_SEARCH_LENGTH:
        raise InvalidInputError(f"A search can have {MAX_SEARCH_LENGTH} characters.")
    word_filters = map(_build_word_filter, set(sanitize_text(search).split()))
    conversations = get_user_conversations(user).exclude(leaf_id=None).filter(*word_filters)
    if before:
        conversations = conversations.filter(updated__lt=before)
    page = list(conversations.only("title", "updated")[: CONVERSATIONS_PER_PAGE + 1])
    rows, last_period = [], _get_period_label(before) if before else ""
    for conversation in page[:CONVERSATIONS_PER_PAGE]:
        period = _get_period_label(conversation.updated)
        rows.append((period if period != last_period else "", conversation))
        last_period = period
    next_cursor = rows[-1][1].updated.isoformat() if len(page) > CONVERSATIONS_PER_PAGE else ""
    return ConversationListPage(rows, search, next_cursor, is_first_page=before is None)
