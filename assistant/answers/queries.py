"""Builds search queries from user-authored text, with no model."""

import re
from itertools import takewhile

from assistant.conversations.models import MAX_USER_AUTHORED_LENGTH, Message
from websearch.network.urls import find_urls
from websearch.passages.tokenization import extract_terms

MAX_QUERY_WORD_COUNT = 40
MAX_QUERY_LENGTH = 380
MAX_EARLIER_QUESTIONS = 5

_FOLLOW_UP_PATTERN = re.compile(
    r"^\W*(and|also|but|what about|how about|und|et|y|e)\b|\b(it|its|they|them|their|he|she|him|his|her|those|these)\b"
    r"|\b(that|this|there)\W*$",
    re.IGNORECASE,
)


def _extract_content_words(text: str) -> list[str]:
    return [word.strip('?!.,;:“”"()') for word in text.split() if extract_terms(word)]


def remove_urls(text: str) -> str:
    return " ".join(word for word in text.split() if not find_urls(word))


def _is_follow_up(question: str) -> bool:
    return len(extract_terms(question)) <= 1 or bool(_FOLLOW_UP_PATTERN.search(question))


def build_query(questions: list[str]) -> str:
    """Return a query for the last of `questions`. A follow-up takes its subject from the earlier ones."""
    *earlier_questions, last_question = questions
    words = last_question.split()
    if earlier_questions and _is_follow_up(last_question):
        words = _extract_content_words(last_question)
        last_terms, has_digit = set(extract_terms(last_question)), any(map(str.isdigit, last_question))
        subject = [
            word
            for word in _extract_content_words(build_query(earlier_questions))
            # A number replaces the earlier ones: "and in 2019?" drops 2020.
            if last_terms.isdisjoint(extract_terms(word)) and not (has_digit and word.isdigit())
        ]
        words = subject[: max(0, MAX_QUERY_WORD_COUNT - len(words))] + words
    elif len(words) > MAX_QUERY_WORD_COUNT:
        words = _extract_content_words(last_question)
    query = " ".join(words[:MAX_QUERY_WORD_COUNT])
    if len(query) <= MAX_QUERY_LENGTH:
        return query
    # Truncate between words, because a partial word does not count as user-authored.
    return query[: MAX_QUERY_LENGTH + 1].rpartition(" ")[0] or query[:MAX_QUERY_LENGTH]


def shorten_question(text: str) -> str:
    """Return both ends of a long `text`, because the question comes before or after what was pasted."""
    half = MAX_USER_AUTHORED_LENGTH // 2
    return text if len(text) <= MAX_USER_AUTHORED_LENGTH else f"{text[:half]} {text[-half:]}"


def build_web_query(history: list[Message], question: Message) -> str:
    """A follow-up takes words only from the public questions that directly precede it."""
    earlier = [message for message in history if message.role == Message.Role.USER][-MAX_EARLIER_QUESTIONS:]
    public = takewhile(lambda message: message.sensitivity == Message.Sensitivity.PUBLIC, reversed(earlier))
    return build_query([*reversed([message.text for message in public]), shorten_question(question.text)])


def build_local_query(history: list[Message], question: Message) -> str:
    """For searching the archive and ranking passages. It may hold private words, so it is never sent to the web."""
    earlier = [message.text for message in history if message.role == Message.Role.USER]
    short = [text for text in earlier if len(text) <= MAX_USER_AUTHORED_LENGTH]
    return build_query([*short[-MAX_EARLIER_QUESTIONS:], shorten_question(question.text)])
