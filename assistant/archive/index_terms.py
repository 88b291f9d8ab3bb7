"""The keys that the full-text index stores instead of terms.

A key is a namespace prefix followed by a term's checksum. So a search never scans other users' entries, neither
database applies its own tokenizer, and deleted entries that an index retains reveal no words.
"""

from collections import Counter
from uuid import UUID
from zlib import crc32

from websearch.passages.chunking import Passage
from websearch.passages.tokenization import extract_terms

MIN_PROMINENT_TERM_FREQUENCY = 3


def get_namespace_prefix(namespace_id: UUID) -> str:
    return f"{namespace_id.int >> 104:06x}"


def build_term_key(namespace_id: UUID, term: str) -> str:
    return f"{get_namespace_prefix(namespace_id)}{crc32(term.encode()):08x}"


def build_prominent_term(term: str) -> str:
    """Return the additional entry for passages that are about `term`, as opposed to mentioning it."""
    return f"{term}!"


def build_document_key(document_id: UUID) -> str:
    return document_id.hex


def build_passage_keys(namespace_id: UUID, document_id: UUID, passage: Passage, title_terms: set[str]) -> str:
    term_counts, heading_terms = Counter(extract_terms(passage.text)), set(extract_terms(passage.heading))
    prominent_terms = heading_terms | {
        term for term, count in term_counts.items() if count >= MIN_PROMINENT_TERM_FREQUENCY
    }
    prominent_terms |= title_terms if passage.position == 0 else set()
    entries = {*term_counts, *heading_terms, *title_terms, *map(build_prominent_term, prominent_terms)}
    return " ".join([build_document_key(document_id), *(build_term_key(namespace_id, entry) for entry in entries)])
