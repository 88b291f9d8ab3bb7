import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from assistant.citations.markdown_stream import SanitizedMarkdownStream

VIEWER = MarkdownIt("commonmark").enable("table")
OPENING = "This first paragraph is long enough for the stream to have begun before anything else arrives.\n\n"
FRAGMENTS = [
    *("![a](https://example.org/x)", "[a](https://example.org/x)", "![a][r]", "[r]: https://example.org/x"),
    *("<img src=x>", "<https://example.org>", "!", "[", "]", "(x)", "[1]", "<", "img src=x>", "\\", "word"),
    *("`", "``", "```", "````", "~~~", "**", "|", "---", "===", "- ", "1. ", "> ", "# ", "    "),
    *(" ", " ", "\n", "\n", "\n\n", "\r", None),
]


@pytest.mark.parametrize(
    "text",
    [
        "It opened on **4 May 2026** [1], and `a ![b](c) d` is code.",
        "## Steps\n\n1. Open the *first door* now\n2. Shut it gently\n\nThat is all.",
        "```python\nif a < b:\n\n    print(x[0] | y)\n```\n\nDone.",
        "| Day | Tide |\n| --- | --- |\n| Monday | noon |\n\n> A quote\n> goes on",
    ],
)
@pytest.mark.parametrize("chunk_size", [1, 7, 1000])
def test_ordinary_markdown_is_unchanged_for_any_chunk_size(text, chunk_size):
    stream, draft = SanitizedMarkdownStream(), OPENING + text
    chunks = [stream.append_text(draft[start : start + chunk_size]) for start in range(0, len(draft), chunk_size)]
    assert "".join([*chunks, stream.finish_draft("Sources")]) == f"{draft}\n\nSources"


@pytest.mark.parametrize(("opening", "word"), [("", "word "), ("```\n", "word "), ("", "大桥开通了。")])
def test_a_long_block_does_not_wait_for_its_end(opening, word):
    stream = SanitizedMarkdownStream()
    for chunk in [opening, *[word] * 200]:
        stream.append_text(chunk)
    assert stream.sent_text.count(word) > 170


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=40))
def test_no_moment_of_a_stream_shows_an_image_a_link_or_html(chunks):
    stream = SanitizedMarkdownStream()
    sent_text = stream.append_text(OPENING)
    for chunk in chunks:
        sent_text += (
            stream.restart_draft() + stream.append_text(OPENING) if chunk is None else stream.append_text(chunk)
        )
        assert not re.search("<img|<a ", VIEWER.render(sent_text))
    html = VIEWER.render(sent_text + stream.finish_draft("The end"))
    assert not re.search("<img|<a ", html)
    assert html.endswith("<p>The end</p>\n")
