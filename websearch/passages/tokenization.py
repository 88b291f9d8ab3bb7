"""Language-independent tokenization and sentence splitting."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

from websearch.passages.stopwords import STOP_WORDS as STOP_WORDS

# Thai, Lao, Burmese, Khmer, kana and Han have no spaces between words; Hangul attaches its particles.
_UNSPACED_SCRIPT_RANGES = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"
)
_LETTER = rf"[^\W_{_UNSPACED_SCRIPT_RANGES}]"
_INDIC = "[\u0900-\u0963\u0971-\u0dff]"  # \w leaves out their vowel signs
UNSPACED_SCRIPT = re.compile(f"[{_UNSPACED_SCRIPT_RANGES}]+")
WORD = re.compile(f"{_INDIC}+|{_LETTER}+")
NEGATION = re.compile(
    r"\b(?:not?|never|cannot|neither|none|nobody|nothing|without|nicht|nie|kein\w{0,2}|ohne|pas|jamais|non(?!-)|nunca"
    r"|n[aã]o|niet|geen|ikke|inte|не|нет|\w{2,6}n['’]t)\b",
    re.IGNORECASE,
)
_TOKEN = re.compile(f"{WORD.pattern}|{UNSPACED_SCRIPT.pattern}")
_CONTRACTION = re.compile(r"['’](?:s|t|d|m|ll|re|ve)\b")
# Accents, Hebrew and Arabic vowel points, and characters that only shape a word. The breve of й is part of the letter.
_DIACRITICS = re.compile(
    "[\u00ad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u0670\u200c\u200d](?<!и\u0306)"
)
MAX_WORD_LENGTH = 64

_STEMMER_LANGUAGES = {
    "LATIN": "english",
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "DEVANAGARI": "hindi",
}
_stemmers = {script: Stemmer.Stemmer(language, 0) for script, language in _STEMMER_LANGUAGES.items()}
_stemmer_lock = threading.Lock()  # a stemmer keeps state while it works
# The commonest inflections of the other languages in Latin script, which the English stemmer leaves.
_INFLECTION_SUFFIX = re.compile(r"(?<=.{5})(?:e[mnrs]?|[aio]s?)$")

_INVISIBLE_CHARACTER = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b\u200e\u200f"
    "\u202a-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0d\ufeff\uffa0\ufff0-\ufffb\ufffe\uffff"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_SHAPING_CHARACTERS = re.compile("[\u200c\u200d\ufe0e\ufe0f]+")
_LINE_BREAK = re.compile("\r\n?|[\x0b\x85\u2028\u2029]")

# Includes citation markers, which belong to the preceding sentence.
_CLOSING_PUNCTUATION = r"""["'”’»“)\]*_」』）]{0,4}(?: ?\[\d[\d, –-]{0,20}\]){0,12}"""
_BLOCK_START = r"[ \t]{0,12}(?:[-*+•>] |\d{1,3}[.)] |#{1,6} |\||```)"
_SENTENCE_END = re.compile(
    rf"[.!?…؟۔।։።។။]{_CLOSING_PUNCTUATION}(?=\s)|[。！？][。！？]*{_CLOSING_PUNCTUATION}"
    rf"|\n(?=[ \t\r]*\n|{_BLOCK_START})|\f"
)
_ABBREVIATION = re.compile(
    r"(?:\b(?:[^\W\d]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Sra|Gen|Gov|Sen|Rep|Rev|Lt|Col|Capt|vs|cf|ca|approx|bzw|vgl)"
    r"|(?:\n *|\A|\b(?:[Aa]m|[Dd]e[mnr]|[Vv]om|[Zz]um|[Ii]m) )\d{1,2})\Z"  # list numbers, and "am 4. Mai"
)
_ABBREVIATION_BEFORE_NUMBER = re.compile(r"\b(?:N[or]|Fig|Vol|Art|pp|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\Z")
_NEXT_CHARACTER = re.compile(r"\s{0,4}(\S)")


def fold_text(text: str) -> str:
    """Normalize case, accents, ligatures and character width, for matching."""
    if text.isascii():
        return text.lower()
    unaccented = _DIACRITICS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", unaccented).casefold().replace("ı", "i")


_FOLDED_STOP_WORDS = frozenset(map(fold_text, STOP_WORDS))


def tokenize_text(text: str) -> list[str]:
    """Return the folded words of `text`, without stop words. Unspaced scripts give character bigrams."""
    tokens = []
    for word in _TOKEN.findall(_CONTRACTION.sub("", fold_text(text))):
        if not word.isascii() and UNSPACED_SCRIPT.match(word):
            tokens += [word[index : index + 2] for index in range(max(len(word) - 1, 1))]
        elif word not in _FOLDED_STOP_WORDS:
            tokens.append(word[:MAX_WORD_LENGTH])
    return tokens


@lru_cache(maxsize=20_000)
def stem_token(token: str) -> str:
    """Return the stem of `token`. Its script selects the stemmer, so that an index and a query always agree."""
    stemmer = _stemmers.get(unicodedata.name(token[0], "").partition(" ")[0])
    if stemmer is None or any(map(str.isdigit, token)):
        return token
    with _stemmer_lock:
        stem: str = stemmer.stemWord(token)
    return _INFLECTION_SUFFIX.sub("", stem) or token


def extract_terms(text: str) -> list[str]:
    """Return the index terms of `text`, in order, with duplicates."""
    return list(map(stem_token, tokenize_text(text)))


def strip_invisible_characters(text: str) -> str:
    """Remove control characters and invisible characters that can hide a message. Tabs and form feeds are kept."""
    text = _INVISIBLE_CHARACTER.sub("", _LINE_BREAK.sub("\n", text))
    return _SHAPING_CHARACTERS.sub(_filter_shaping_characters, text)


def _filter_shaping_characters(match: re.Match[str]) -> str:
    """Keep single joiners, which Persian, Indic scripts and emoji need. Drop runs, and any in Latin text."""
    previous_char = match.string[max(match.start() - 1, 0) : match.start()]
    return match[0] if previous_char >= "\u0600" and (len(match[0]) == 1 or match[0] == "\ufe0f\u200d") else ""


def find_sentence_spans(text: str) -> list[tuple[int, int]]:
    """Return the span of each sentence, list item and table row. A single line break, as in a PDF, is no boundary."""
    spans = []
    start = 0
    for end in [*(match.end() for match in _SENTENCE_END.finditer(text) if _is_sentence_end(match)), len(text)]:
        sentence = text[start:end].lstrip()
        if sentence:
            spans.append((end - len(sentence), end - len(sentence) + len(sentence.rstrip())))
        start = end
    return spans


def _is_sentence_end(match: re.Match[str]) -> bool:
    if match[0][0] not in ".!?…":
        return True
    next_char = _NEXT_CHARACTER.match(match.string, match.end())
    if next_char is None:
        return True
    if next_char[1].islower():
        return False
    if match[0] != ".":
        return True
    context = (match.string, max(match.start() - 8, 0), match.start())
    return not (
        _ABBREVIATION.search(*context) or (next_char[1].isdigit() and _ABBREVIATION_BEFORE_NUMBER.search(*context))
    )
