"""Highlights an approval's subject: the origin of its words, and its invisible characters."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from urllib.parse import unquote
from uuid import UUID

from assistant.conversations.models import Message, Source
from websearch.passages.tokenization import UNSPACED_SCRIPT, WORD, extract_terms, strip_invisible_characters

_ORIGIN = re.compile(r"https?://[^/?#\s]+")
_WORD = re.compile(rf"(?:%[89A-F][0-9A-F]|{WORD.pattern})+|%[0-7][0-9A-F]|{UNSPACED_SCRIPT.pattern}")


@dataclass(frozen=True)
class HighlightSpan:
    text: str
    type: str = ""  # private, page, unseen or host; empty for words from the user or the model


def _collect_terms(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(term for text in texts for term in extract_terms(text))


@dataclass(frozen=True)
class ConversationVocabulary:
    """A conversation's terms, grouped by origin."""

    user_terms: frozenset[str]
    private_terms: frozenset[str]
    page_terms: frozenset[str]

    @classmethod
    def load_for_conversation(cls, conversation_id: UUID) -> ConversationVocabulary:
        user_texts: list[str] = []
        private_texts: list[str] = []
        page_texts: list[str] = []
        questions = Message.objects.filter(conversation=conversation_id, role=Message.Role.USER)
        for text, sensitivity in questions.values_list("text", "sensitivity"):
            (user_texts if sensitivity == Message.Sensitivity.PUBLIC else private_texts).append(text)
        for source in Source.objects.filter(conversation=conversation_id).exclude(kind=Source.Kind.HELP):
            (private_texts if source.private else page_texts).append(f"{source.title}\n{source.passage}")
        return cls(_collect_terms(user_texts), _collect_terms(private_texts), _collect_terms(page_texts))

    def classify_word(self, word: str) -> str:
        terms = set(extract_terms(unquote(word))) - self.user_terms
        return "private" if terms & self.private_terms else "page" if terms & self.page_terms else ""


def _is_invisible(character: str) -> bool:
    return character != "\n" and (
        unicodedata.category(character) in ("Cc", "Cf", "Zl", "Zp") or not strip_invisible_characters(character)
    )


def _escape_invisible_characters(span: HighlightSpan) -> Iterator[HighlightSpan]:
    for is_invisible, run in groupby(span.text, _is_invisible):
        if is_invisible:
            yield from (HighlightSpan(f"U+{ord(character):04X}", "unseen") for character in run)
        else:
            yield HighlightSpan("".join(run), span.type)


def highlight_subject(subject: str, vocabulary: ConversationVocabulary) -> list[HighlightSpan]:
    """Split all of `subject` into spans, in order."""
    host_end = origin.end() if (origin := _ORIGIN.match(subject)) else 0
    spans, position = [], 0

    def build_plain_spans(end: int) -> list[HighlightSpan]:
        middle = min(max(position, host_end), end)
        return [HighlightSpan(subject[position:middle], "host"), HighlightSpan(subject[middle:end])]

    for word in _WORD.finditer(subject, subject.find("//") if host_end else 0):
        if span_type := vocabulary.classify_word(word[0]):
            spans += [*build_plain_spans(word.start()), HighlightSpan(word[0], span_type)]
            position = word.end()
    spans += build_plain_spans(len(subject))
    return [escaped for span in spans for escaped in _escape_invisible_characters(span)]
