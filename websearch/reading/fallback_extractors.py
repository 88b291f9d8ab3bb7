"""Fallback extraction with trafilatura and Readability, for pages on which `main_content` selects little text.

They only select blocks, so the Markdown is the same for every extractor.
"""

import copy
import re

import trafilatura
from lxml.html import HtmlElement, fromstring
from readability import Document
from readability.readability import Unparseable

from websearch.reading.blocks import MAX_LABEL_LENGTH, MarkdownBlock

MIN_PROSE_LENGTH = 1000
MIN_IMPROVEMENT_FACTOR = 2  # a fallback result is used if it has this many times as much prose


def run_fallback_extractors(
    tree: HtmlElement, selected: list[MarkdownBlock], candidates: list[MarkdownBlock]
) -> list[MarkdownBlock]:
    min_length = MIN_IMPROVEMENT_FACTOR * _count_prose_chars(selected)
    if _count_prose_chars(selected) >= MIN_PROSE_LENGTH:
        return selected
    prose_blocks = [block for block in candidates if len(block.text) > MAX_LABEL_LENGTH]
    if _count_prose_chars(prose_blocks) <= min_length:
        return selected
    for extract in (_extract_with_trafilatura, _extract_with_readability):
        text = _strip_non_word_characters(extract(tree))
        extracted = [block for block in prose_blocks if _strip_non_word_characters(block.text)[:60] in text]
        if _count_prose_chars(extracted) > min_length:
            kept_ids = set(map(id, extracted + selected))
            return [block for block in candidates if id(block) in kept_ids]
        if _has_majority_overlap(extracted, selected):
            break
    return selected


def _has_majority_overlap(extracted: list[MarkdownBlock], selected: list[MarkdownBlock]) -> bool:
    selected_ids = set(map(id, selected))
    return (
        _count_prose_chars([block for block in extracted if id(block) in selected_ids])
        > _count_prose_chars(selected) / 2
    )


def _extract_with_trafilatura(tree: HtmlElement) -> str:
    return trafilatura.extract(tree, fast=True, favor_recall=True, include_comments=False) or ""


def _extract_with_readability(tree: HtmlElement) -> str:
    try:
        return str(fromstring(Document(copy.deepcopy(tree)).summary()).text_content())
    except Unparseable:
        return ""


def _count_prose_chars(blocks: list[MarkdownBlock]) -> int:
    return sum(max(len(block.text) - block.link_text_length, 0) for block in blocks)


def _strip_non_word_characters(text: str) -> str:
    return re.sub(r"\W+", "", text)
