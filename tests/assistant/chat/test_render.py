import re
from dataclasses import asdict

import lxml.html
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from assistant.citations.incremental_renderer import MAX_TAIL_LENGTH, IncrementalRenderer
from assistant.citations.links import LinkAllowlist, build_source_href
from assistant.citations.markdown_sanitizer import MarkdownSanitizer
from assistant.citations.render import AnswerRenderer
from assistant.citations.verification import verify_answer
from tests.assistant.chat.factories import build_source
from tests.assistant.sample_pages import NEWS, OPENING

SOURCES = {
    1: build_source(),
    2: build_source(2, url="https://example.com/tides", site="example.com", title="<b>Tides</b>"),
}
USER_AUTHORED_URL = "https://typed.example/page"
LINKS = LinkAllowlist([item.url for item in SOURCES.values()], ["What is on typed.example/page?"])
ALLOWED_URLS = {NEWS, "https://example.com/tides", USER_AUTHORED_URL}

FRAGMENTS = [
    *"![]()<>`*_\\|#-:&\"'{}~ \n\t",
    *("\n\n", "```", "~~~", "    ", "> ", "- ", "1. ", "**", "word", "[1]", "[2]", "[9]", "【1】", "|a|b|\n|-|-|\n"),
    *("https://made-up.example/x", "javascript:alert(1)", "//made-up.example", NEWS, USER_AUTHORED_URL, "[r]", "[r]: "),
    *("![a](https://made-up.example/i.png)", f"![a]({NEWS})", f"[a]({NEWS})", "](", "<img src=x>", "&lt;", "&#10;"),
    *('<a class="chip" hx-get="/">', "{\ufdd00}", "{&#xFDD0;0}", "(https://made-up.example/y)", "<script>"),
    *("<br>", "\\(", "\\)", "\\[", "\\]", "$$"),
]
markdown = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)


def parse_html(html):
    return lxml.html.fragment_fromstring(str(html), create_parent="div")


def render_answer(text, **options):
    return parse_html(AnswerRenderer(SOURCES, LINKS, **options).render_html(text))


def extract_text(element):
    for boilerplate in element.find_class("code-head") + element.xpath("//*[contains(@class, 'continued')]//thead"):
        boilerplate.drop_tree()
    return "".join(element.text_content().split())


def assert_sanitized(element):
    for node in element.iter():
        assert node.tag not in ("img", "script", "iframe", "form", "style")
        assert not [name for name in node.attrib if name.startswith(("hx-", "on", "src", "style", "id"))]
        assert node.tag != "a" or node.get("href") in ALLOWED_URLS


def stream_frames(text, chunk_size):
    """Yield each frame with the page's HTML after it."""
    renderer, finalized_html = IncrementalRenderer(AnswerRenderer(SOURCES, LINKS, streaming=True)), ""
    for start in range(0, len(text), chunk_size):
        frame = renderer.append_text(text[start : start + chunk_size])
        finalized_html += frame.finalized_html
        yield frame, finalized_html + frame.tail_html


@given(markdown)
@settings(max_examples=400)
def test_no_text_makes_an_image_raw_html_or_an_unknown_link(text):
    assert_sanitized(render_answer(text))


@given(markdown, st.integers(1, 9))
@settings(max_examples=60)
def test_no_partial_stream_makes_an_image_raw_html_or_an_unknown_link(text, chunk_size):
    for _, html in stream_frames(text, chunk_size):
        assert_sanitized(parse_html(html))


@given(markdown)
@settings(max_examples=600)
def test_exported_markdown_has_no_image_raw_html_or_unknown_link_in_a_trusting_viewer(text):
    exported = MarkdownSanitizer(LINKS, lambda marker: f"[{marker.source_numbers[0]}]").sanitize_markdown(text)
    for token in MarkdownIt("commonmark").enable("table").parse(exported):
        for node in [token, *(token.children or ())]:
            assert node.type not in ("image", "html_inline", "html_block")
            assert node.type != "link_open" or node.attrs["href"] in ALLOWED_URLS


def test_exported_markdown_keeps_its_structure():
    text = "## Title\n\nSome **bold** snake_case, 5 * 3 and `a[0]` [1].\n\n3. one\n4. two\n\n> quote\n\n```py\nx\n```"
    assert MarkdownSanitizer(LINKS, lambda marker: "[1]").sanitize_markdown(text) == text


@pytest.mark.parametrize("markers", ["[1, 2]", "[1-2]", "[[1]][[2]]", "【1】【2】", "[1][2]"])
def test_each_marker_format_becomes_chips_that_name_the_site(markers):
    chips = render_answer(f"It opened {markers}.").find_class("chip")
    assert [chip.text_content() for chip in chips] == ["example.org · Harbour news", "example.com · <b>Tides</b>"]
    assert (chips[0].get("target"), chips[0].get("rel")) == ("_blank", "noopener noreferrer")


@pytest.mark.parametrize("code", ["`a[1]`", "```\na[1]\n```", ">     a[1]"])
def test_markers_in_code_are_unchanged(code):
    assert render_answer(code).findtext(".//code") == "a[1]"


@pytest.mark.parametrize(
    "forgery",
    ['<a class="chip" href="https://example.org/news">x</a>', "{\ufdd00}", "{&#xFDD0;0}", '<form class="approval">'],
)
def test_text_cannot_forge_a_chip_or_a_card(forgery):
    html = render_answer(f"Real [2]. {forgery}")
    assert [node.get("data-cite") for node in html.find_class("chip")] == ["2"]
    assert not html.find_class("approval")


def test_a_number_with_no_source_is_flagged():
    assert render_answer("It opened [7].").find_class("unknown")[0].text == "[7] no such source"


@pytest.mark.parametrize("url", [NEWS, USER_AUTHORED_URL])
def test_a_source_or_user_authored_url_is_a_link_with_its_real_host_and_no_added_fragment(url):
    html = render_answer(f"[your-bank.example]({url}#secret)")
    assert html.find(".//a").get("href") == url
    assert html.text_content() == f"your-bank.example ({url.split('/')[2]})"


@pytest.mark.parametrize("url", ["https://made-up.example/", f"{NEWS}?secret", "javascript:alert(1)", "/logout"])
def test_any_other_link_shows_its_words_and_offers_copy_link(url):
    html = render_answer(f"[the words]({url})")
    assert html.find(".//a") is None
    assert html.text_content() == "the words Copy link"
    assert html.find(".//button").get("data-copy") == url


def test_only_failed_verdicts_are_shown_and_a_chip_links_to_its_sentence():
    text = f"{OPENING[:-1]} [1]. {OPENING[:-1].replace('3.5', '9.9')} [1]. The mayor fled abroad by submarine [1]."
    html = render_answer(text, claims=[asdict(claim) for claim in verify_answer(text, SOURCES)[1]])
    partial, not_found = (node.text for node in html.find_class("verdict"))
    assert re.fullmatch("partly found: missing .*9.9.*", partial)
    assert not_found == "not found"
    fragment = "#:~:text=The%20new%20harbour%20bridge%20opened,and%20cost%203.5%20million%20euros."
    assert html.find_class("chip")[0].get("href") == NEWS + fragment


@pytest.mark.parametrize(
    ("fields", "href"),
    [
        ({}, f"{NEWS}#:~:text=well%2Dknown%2C%20too"),
        ({"url": f"{NEWS}.pdf#page=4"}, f"{NEWS}.pdf#page=4"),
        ({"url": "/documents/1#p3", "kind": "archive"}, "/documents/1#p3"),
        ({"depth": "hosted"}, NEWS),
        ({"url": "javascript:alert(1)"}, ""),
        ({"url": "//made-up.example"}, ""),
        ({"removed": True}, ""),
    ],
)
def test_build_source_href(fields, href):
    assert build_source_href(build_source(**fields), "- **well-known**, too") == href


def test_code_is_highlighted_and_escaped():
    code = render_answer('```python\nif x: print("<b>")\n```').find(".//code")
    assert code.text_content() == 'if x: print("<b>")'
    assert code.find_class("keyword")[0].text == "if"


def test_an_incomplete_marker_or_link_is_buffered():
    text = f"It **opened** [1, 2] or 【1】 or [[2]], see [the story]({NEWS}) and [more](https://made-up.example/a)."
    for _, html in stream_frames(text, 1):
        assert not re.search(r"[\[\]【*]|https|no such", parse_html(html).text_content())


LONG_ANSWERS = {
    "paragraphs": "A sentence about the harbour [1]. And **one** more.\n\n" * 150,
    "list": "".join(f"{n}. An item about the harbour [2]\n" for n in range(1, 250)),
    "code": "```python\n" + "total = total + a[1]  # and so on\n\n" * 250 + "```\n\nDone [1].",
    "table": "| Name | Count |\n|---|---|\n" + "| The harbour | 12 |\n" * 400,
    "one paragraph": "A sentence about the harbour [1]. " * 250,
    "code in a list": "1. Run:\n\n   ```\n" + "   echo a[1] and so on\n" * 400 + "   ```\n",
    "no spaces": "港" * 8000,
}


@pytest.mark.parametrize("shape", LONG_ANSWERS)
def test_a_long_answer_streams_with_a_short_tail_and_loses_nothing(shape):
    frames = list(stream_frames(LONG_ANSWERS[shape], 197))
    assert max(len(extract_text(parse_html(frame.tail_html))) for frame, _ in frames) < 1.7 * MAX_TAIL_LENGTH
    assert extract_text(parse_html(frames[-1][1])) == extract_text(render_answer(LONG_ANSWERS[shape]))


@pytest.mark.parametrize(
    ("text", "expected_text", "code"),
    [
        (r"So \(a*b*c\).", "So a*b*c.", ["a*b*c"]),
        ("\\[\n\\{x\\} \\\\ y_1\n\\]", r"\{x\} \\ y_1", [r"\{x\} \\ y_1"]),
        ("$$E = mc^2$$", "E = mc^2", ["E = mc^2"]),
        (r"From $$ to $$$ \[sic\]", "From $$ to $$$ [sic]", []),
        (r"Quoted: \\(x\\) \[a=b\\]", r"Quoted: \(x\) [a=b\]", []),
    ],
)
def test_a_formula_keeps_its_backslashes_and_stars(text, expected_text, code):
    page = render_answer(text)
    assert (page.text_content(), page.xpath("//code/text()")) == (expected_text, code)


def test_a_line_break_in_a_table_cell_is_one_and_does_not_split_the_exported_row():
    text = "| a |\n|---|\n| one<br>two `<br>` |"
    assert render_answer(text).xpath("//td/br")[0].tail == "two "
    assert MarkdownSanitizer(LINKS, str).sanitize_markdown(text).endswith("\n| one two `<br>` |")
