from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from lense.llm.characters import CharacterJoiner, join_characters

DETERMINISTIC = settings(derandomize=True, max_examples=200)
SURROGATES = st.integers(0xD800, 0xDFFF).map(chr)


def feed_fragments(fragments):
    joiner = CharacterJoiner()
    return "".join(map(joiner.feed_text, fragments)) + joiner.feed_text("", final=True)


def split_at(data, offsets):
    return [data[start:end] for start, end in pairwise([0, *sorted(offsets), None])]


@DETERMINISTIC
@given(st.text(), st.sets(st.integers(0, 40)))
def test_text_split_at_any_utf8_byte_is_restored(text, offsets):
    assert feed_fragments(part.decode(errors="surrogateescape") for part in split_at(text.encode(), offsets)) == text


@DETERMINISTIC
@given(st.text(st.characters(codec="utf-8") | st.sampled_from("🌊💀📿")), st.sets(st.integers(0, 20)))
def test_text_split_at_any_utf16_code_unit_is_restored(text, offsets):
    parts = split_at(text.encode("utf-16-le"), {2 * offset for offset in offsets})
    assert feed_fragments(part.decode("utf-16-le", "surrogatepass") for part in parts) == text


@DETERMINISTIC
@given(st.lists(st.lists(SURROGATES | st.characters()).map("".join)))
def test_the_output_is_valid_unicode_and_independent_of_fragment_boundaries(fragments):
    assert feed_fragments(fragments).encode() == join_characters("".join(fragments)).encode()


def test_an_unpaired_surrogate_becomes_a_replacement_character():
    assert feed_fragments(["a\ud83c", "b\udf0a"]) == "a\ufffdb\ufffd"
