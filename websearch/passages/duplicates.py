"""Detection of near-duplicate passages, such as syndicated copies."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from websearch.passages.scoring import ScoredPassage
from websearch.passages.tokenization import NEGATION, tokenize_text

_SHARED_BIGRAM_THRESHOLD = 0.8  # the fraction of a duplicate's bigrams that its original has
_ANCHOR_LENGTH = 32
_ANCHOR_COUNT = 3


class _TokenizedText:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def words(self) -> list[str]:
        return tokenize_text(self.text)

    @cached_property
    def bigrams(self) -> set[tuple[str, str]]:
        return set(pairwise(self.words))

    def is_duplicate_of(self, other: _TokenizedText) -> bool:
        if self.text == other.text:
            return True
        if len(self.bigrams & other.bigrams) <= _SHARED_BIGRAM_THRESHOLD * len(self.bigrams):
            return False
        # Passages that differ in a number or a negation disagree, so both are kept.
        numbers, other_numbers = (set(filter(str.isdigit, text.words)) for text in (self, other))
        has_same_numbers = numbers <= other_numbers or other_numbers <= numbers
        return has_same_numbers and len(NEGATION.findall(self.text)) == len(NEGATION.findall(other.text))


def find_duplicate_indexes(ranked: Sequence[ScoredPassage]) -> set[int]:
    """Return the index of each passage that duplicates a higher-ranked one.

    Only passages that share an anchor, the text that starts at a query term, are compared.
    """
    seen: dict[str, _TokenizedText] = {}
    duplicate_indexes = set()
    for passage in ranked:
        tokenized = _TokenizedText(passage.folded_text)
        offsets = [hit[0] for hit in passage.hits[:_ANCHOR_COUNT] + passage.hits[-1:]] or [0]
        starts = {max(min(offset, len(passage.folded_text) - _ANCHOR_LENGTH), 0) for offset in offsets}
        anchors = [passage.folded_text[start : start + _ANCHOR_LENGTH] for start in starts]
        if any(tokenized.is_duplicate_of(other) for other in {seen[anchor] for anchor in anchors if anchor in seen}):
            duplicate_indexes.add(passage.index)
        else:
            seen.update(dict.fromkeys(anchors, tokenized))
    return duplicate_indexes
