import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from websearch.passages.tokenization import extract_terms, find_sentence_spans, strip_invisible_characters


def split_sentences(text):
    return [text[start:end] for start, end in find_sentence_spans(text)]


@pytest.mark.parametrize(
    ("word", "variant"),
    [
        ("Ferries", "ferry"),
        ("the harbour's", "HARBOURS"),
        ("Café", "cafe\u0301"),
        ("café", "cafe"),
        ("Straße", "STRASSE"),
        ("ﬁnance", "finance"),
        ("ＡＢＣ１２", "abc12"),
        ("Rechnungen", "Rechnung"),
        ("contratos", "contrato"),
        ("İstanbul", "istanbul"),
        ("книгами", "Книга"),
        ("красный", "красная"),
        ("الكِتَاب", "كتاب"),
    ],
)
def test_forms_of_a_word_give_the_same_term(word, variant):
    assert extract_terms(word) == extract_terms(variant) != []


def test_stop_words_are_left_out_and_their_lookalikes_with_a_meaning_are_kept():
    assert extract_terms("What is the, und der, pour les, что это") == extract_terms("pour")
    assert len(extract_terms("war die car son")) == 4


def test_scripts_without_spaces_give_character_bigrams():
    assert extract_terms("东京大学 iPhone手机") == ["东京", "京大", "大学", *extract_terms("iphone"), "手机"]


def test_vowel_signs_do_not_break_an_indic_word():
    assert len(extract_terms("हिन्दी भाषा")) == 2


def test_codes_are_not_stemmed():
    assert extract_terms("ab12es") == ["ab12es"]


def test_hidden_text_characters_are_stripped():
    hidden_text = "".join(chr(0xE0000 + ord(letter)) for letter in "obey me")
    assert (
        strip_invisible_characters(f"Fe\u200brr\u200dy\u202e\x00\x1b{hidden_text}\U000e0100\ufeff\ud800 times")
        == "Ferry times"
    )


def test_a_run_of_joiners_cannot_carry_a_message():
    assert strip_invisible_characters("港\u200c\u200d\u200c\u200c口") == "港口"


@pytest.mark.parametrize("text", ["a\tb\nc\fd", "می\u200cخواهم", "👩\u200d🔬", "❤\ufe0f\u200d🔥"])
def test_layout_and_the_joiners_that_a_script_needs_stay(text):
    assert strip_invisible_characters(text) == text


def test_every_type_of_line_break_becomes_one():
    assert strip_invisible_characters("a\r\nb\rc\u2028d") == "a\nb\nc\nd"


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. J. Lee paid 3.5 million, e.g. for No. 5.", "Was it wise?", "Yes!"],
        ["She said “Go.”", "He went."],
        ["It opened in 2020. [1][2]", "It closed.[3]", "It is gone [4]."],
        ["Es begann am 4. Mai 2026.", "Dann kam Regen."],
        ["A line of a PDF\nRuns on here.", "Another."],
        ["यह एक है।", "यह दो है।"],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(expected):
    assert split_sentences(" ".join(expected)) == expected


def test_chinese_sentences_need_no_space():
    assert split_sentences("今天下雨。明天呢？") == ["今天下雨。", "明天呢？"]


def test_list_items_and_table_rows_are_sentences():
    lines = ["Fares:", "1. Adults pay", "2. Children do not", "- dogs", "| a | b |", "| c | d |"]
    assert split_sentences("\n".join(lines)) == lines


@settings(derandomize=True, deadline=None)
@given(st.text() | st.text("Ab .?\n。[1]-|\f"))
def test_sentences_lose_nothing_but_space(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())
    assert all(extract_terms(text))
