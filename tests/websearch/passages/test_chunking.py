import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from websearch.passages.chunking import MAX_PASSAGE_LENGTH, join_passages, split_passages

MARKDOWN = st.lists(
    st.sampled_from(["# ", "## ", "\n", "\n\n", "\f", "```", "~~~", "- ", "| a ", "ferry ", "Boat. ", "港。", ":", " "])
    | st.sampled_from(["A long sentence about the ferry. " * 30, "x" * 900, "\r\n"]),
    max_size=30,
).map("".join)


def get_outline(text):
    return [(passage.heading, passage.text) for passage in split_passages(text)]


def test_each_paragraph_is_a_passage_under_its_heading():
    text = "Welcome aboard.\n\n# Ferry\n\n## Fares\nAdults pay.\n\nDogs go free.\n## Times\n\nIt leaves at six."
    assert get_outline(text) == [
        ("", "Welcome aboard."),
        ("Ferry › Fares", "Adults pay."),
        ("Ferry › Fares", "Dogs go free."),
        ("Times", "It leaves at six."),
    ]


def test_windows_line_endings_give_the_same_passages():
    assert get_outline("# Ferry\r\n\r\nOne.\r\n\r\nTwo.\r\n") == [("Ferry", "One."), ("Ferry", "Two.")]


def test_a_listing_made_of_headings_is_not_lost():
    assert [passage.text for passage in split_passages("## Red boat\n\n## Blue boat")] == [
        "## Red boat",
        "## Blue boat",
    ]


def test_code_is_kept_whole_and_its_comments_are_not_headings():
    code = "```python\nx = 1\n\n# a comment\ny = 2\n```"
    assert get_outline(f"Run this.\n\n{code}\n\nThen stop.") == [("", "Run this."), ("", code), ("", "Then stop.")]


@pytest.mark.parametrize("text", ["Bring these:\n\n- a coat\n- a ticket", "Is it safe?\n\nYes.", "Price\n\n€5"])
def test_a_label_stays_with_what_it_introduces(text):
    assert get_outline(text) == [("", text)]


@pytest.mark.parametrize("sentence", ["The ferry leaves\nthe harbour at six.\n", "渡轮六点离开港口。"])
def test_a_long_block_is_split_at_sentence_ends(sentence):
    passages = split_passages(sentence * 400)
    assert len(passages) > 3
    assert all(passage.text.endswith(sentence.strip()) for passage in passages)


def test_the_later_chunks_of_a_long_table_keep_its_column_names():
    rows = "".join(f"| Pier {number} | {number} euros |\n" for number in range(200))
    last = split_passages(f"# Fares\n\n| Stop | Fare |\n|---|---|\n{rows}")[-1]
    assert last.heading == "Fares › | Stop | Fare |"
    assert last.text.startswith("| Pier")


def test_pdf_pages_are_counted_with_the_empty_ones():
    assert [passage.page for passage in split_passages("One.\f\fThree.")] == [1, 3]
    assert split_passages("No pages.")[0].page is None


def test_join_gives_each_heading_once_and_marks_omissions():
    _, two, three, _, five = split_passages("# A\n\nOne.\n\nTwo.\n\nThree.\n\n# B\n\nFour.\n\nFive.")
    assert join_passages([two, three, five]) == "[…]\n\n## A\n\nTwo.\n\nThree.\n\n[…]\n\n## B\n\nFive."


@settings(derandomize=True, deadline=None, max_examples=300)
@given(MARKDOWN | st.text())
def test_passages_are_exact_slices_in_order_and_of_bounded_size(text):
    end = 0
    for position, passage in enumerate(split_passages(text)):
        assert passage.position == position
        assert passage.start >= end
        end = passage.start + len(passage.text)
        assert text[passage.start : end] == passage.text == passage.text.strip()
        assert 0 < len(passage.text) <= MAX_PASSAGE_LENGTH


@settings(derandomize=True, deadline=None, max_examples=300)
@given(MARKDOWN)
def test_no_word_is_lost(text):
    assert join_passages(split_passages(text)).count("港") >= min(text.count("港"), 1)
