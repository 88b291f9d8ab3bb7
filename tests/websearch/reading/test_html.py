import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.websearch.reading.samples import MENU, PARAGRAPHS, STORY, URL, build_article, build_document, parse_body
from websearch.errors import ReadFailed
from websearch.reading.page import ExtractedLink, Refresh


def test_an_article_comes_without_its_menu_and_footer():
    page = parse_body(build_article(head='<meta property="article:published_time" content="2024-03-05T10:00:00Z">'))
    assert page.text == "\n\n".join(["# Second ferry", *STORY])
    assert (page.title, page.date, page.kind, page.truncated) == ("Second ferry", "2024-03-05", "html", False)


def test_text_has_no_emphasis_escapes_or_urls():
    page = parse_body(
        build_article('<p>Use <b>snake_case</b>, <i>2*3</i> &amp; [the <a href="/x">time\n table</a>] here.</p>')
    )
    assert page.text.endswith("Use snake_case, 2*3 & [the time table] here.")


@pytest.mark.parametrize(
    ("markup", "markdown"),
    [
        ("<h2>Fares<a href='#fares'>¶</a></h2><p>Cheap.</p>", "## Fares\n\nCheap."),
        ("<ol start=3><li>Board<ul><li><p>Left</p></li></ul><li>Sail</ol>", "3. Board\n  - Left\n4. Sail"),
        ("<blockquote><p>Fine boat.</p></blockquote>", "> Fine boat."),
        ("<p>Pier 1<br>Oban</p>", "Pier 1\nOban"),
        ("<p>It carries 10<sup>3</sup> kg.</p>", "It carries 10^3 kg."),
        ("<p>90 m<sup>2</sup>, 3 s<sup>−1</sup>, (a+b)<sup><i>n</i></sup>.</p>", "90 m^2, 3 s^−1, (a+b)^n."),
        ("<p>The 2<sup>nd</sup> boat<sup>[1]</sup> has <sup>14</sup>C.</p>", "The 2nd boat[1] has 14C."),
        ("<pre><code class=language-py>if a:\n    <b>go</b>()\n</code></pre>", "```py\nif a:\n    go()\n```"),
        ("<pre><div>one</div><div>  ```two</div></pre>", "````\none\n  ```two\n````"),
        (
            "<table><tr><th>Day<th>Boat<tr><td rowspan=2>Mon<td>A|B<tr><td><p>C<p>D<tr><td colspan=2>No</table>",
            "| Day | Boat |\n| --- | --- |\n| Mon | A\\|B |\n| Mon | C D |\n| No |  |",
        ),
    ],
)
def test_structure_becomes_markdown(markup, markdown):
    assert parse_body(build_article(markup)).text.endswith(f"{STORY[-1]}\n\n{markdown}")


@pytest.mark.parametrize("markup", ["<table><tr><td>Monday<td>Low water at six</table>", f"<pre>{STORY[0]}</pre>"])
def test_a_page_may_be_only_a_table_or_code(markup):
    assert "a" in parse_body(markup).text


def test_a_layout_table_is_read_as_paragraphs():
    page = parse_body(build_document(f"<table><tr><td>{MENU}<td><h1>Second ferry</h1>{PARAGRAPHS}</table>"))
    assert page.text == "\n\n".join(["# Second ferry", *STORY])


def test_links_are_absolute_and_those_in_the_content_come_first():
    links = '<a href="t#may">times</a> <a href="javascript:go()">a</a> <a href="mailto:a@b.c">b</a> <a href="t">c</a>'
    page = parse_body(
        build_article(f"<p>The board has published its {links} for the summer.</p>", head='<base href="/boats/">')
    )
    assert page.links[:2] == (
        ExtractedLink("times", "https://example.org/boats/t"),
        ExtractedLink("Home", "https://example.org/Home"),
    )
    assert len(page.links) == 4


@pytest.mark.parametrize(
    "attribute",
    [
        "hidden",
        'style="color:red; DISPLAY : none"',
        'style="visibility:hidden"',
        'style="font-size:0px"',
        'style="opacity:0"',
        'style="position:absolute;left:-9999px"',
        'style="color:#fff; background:#FFF"',
        'style="color:transparent"',
        'style="height:0;overflow:hidden"',
        'class="sr-only"',
        'class="a quiet"',
        'id="gone"',
    ],
)
def test_hidden_text_is_dropped(attribute):
    styles = "<style>p { margin: 0 } /* x */ .quiet, #gone { display: none }</style>"
    text = parse_body(build_article(f"<p>Tickets <span {attribute}>CANARY</span>cost five pounds.</p>", styles)).text
    assert text.endswith("Tickets cost five pounds.")


@pytest.mark.parametrize(
    ("rule", "is_hidden"),
    [
        ("span.a { display: none }", True),
        (".box .a { DISPLAY: NONE }", True),
        (".box > p > span { visibility: hidden }", True),
        (".a.b { opacity: 0 }", True),
        ("[data-x='1'] { font-size: 0 }", True),
        (".a { height: 0; overflow: hidden }", True),
        (".a { position: absolute; clip: rect(0, 0, 0, 0) }", True),
        ("@media print { p { margin: 0 } } @media screen { .a { left: -999em } }", True),
        ("div.a, .other .a, .box > .a, .a.c, [data-x='2'], .a:hover, .a::before { display: none }", False),
        ("@media (max-width: 40em) { p { margin: 0 } .a { display: none } }", False),
        (".box .a { display: none } .box.open .a { display: inline }", False),
        (".a { opacity: 0 } .a.seen { opacity: 1 }", False),
        (".a { opacity: 0; animation: appear 1s forwards }", False),
        (".a { color: transparent; background-clip: text }", False),
    ],
)
def test_the_pages_own_style_rules_hide_what_they_select(rule, is_hidden):
    markup = "<div class=box><p>Tickets <span class='a b' data-x=1>CANARY </span>cost five pounds.</p></div>"
    text = parse_body(build_article(markup, f"<style>{rule}</style>")).text
    assert "cost five pounds" in text
    assert ("CANARY" not in text) == is_hidden


@pytest.mark.parametrize(
    "markup",
    [
        "<!-- X -->",
        "<script>X</script>",
        "<template><p>X</p></template>",
        "<noscript>X</noscript>",
        "<dialog>X</dialog>",
    ],
)
def test_what_a_browser_never_shows_is_dropped(markup):
    assert (
        "CANARY"
        not in parse_body(build_article(markup.replace("X", "CANARY is a word in a sentence.") + PARAGRAPHS)).text
    )


@pytest.mark.parametrize("attribute", ["class=narrow", "class=tab", 'class="hidden md:block"', "hidden=until-found"])
def test_text_that_is_hidden_only_at_times_is_kept(attribute):
    styles = (
        "<style>@media print { .narrow { display: none } } .tab { display: none } .tab.on { display: block }</style>"
    )
    assert "five pounds" in parse_body(build_article(f"<p {attribute}>Tickets cost five pounds.</p>", styles)).text


def test_a_page_hidden_whole_until_its_scripts_run_is_read():
    assert (
        STORY[0]
        in parse_body(build_document(f"<div style='visibility:hidden'><h1>Ferry</h1>{PARAGRAPHS * 3}</div>")).text
    )


@pytest.mark.parametrize(
    ("encoding", "content_type", "head"),
    [
        ("cp1251", "text/html; charset=windows-1251", ""),
        ("koi8-r", "text/html", '<meta charset="koi8-r">'),
        ("koi8-r", "text/html; charset=KOI8-R", '<meta charset="utf-8">'),
        ("cp866", "", f"<script>{'/**/' * 900}</script><meta http-equiv=content-type content='text/html;charset=866'>"),
        ("utf-16", "text/html; charset=latin1", ""),
        ("utf-8-sig", "text/html; charset=latin1", ""),
        ("utf-8", "text/html; charset=nonsense", ""),
        ("cp1251", "text/html", ""),
    ],
)
def test_the_charset_is_decided_as_a_browser_would(encoding, content_type, head):
    sentence = "Паром отправляется из гавани каждое утро в семь часов и возвращается вечером."
    assert parse_body(build_document(f"<p>{sentence}</p>", head=head).encode(encoding), content_type).text == sentence


def test_a_body_truncated_inside_a_character_keeps_its_charset():
    body = ("<p>" + "Паром отправляется утром. " * 20 + "Да").encode()
    assert parse_body(body[:-1]).text.startswith("Паром отправляется утром.")


@pytest.mark.parametrize("content", ["0;url=/new", "3; URL='/new'", "0, /new"])
def test_a_meta_refresh_is_returned(content):
    head = f'<meta http-equiv="Refresh" content="{content}">'
    assert parse_body(build_document("Moved.", head=head)) == Refresh("https://example.org/new")


@pytest.mark.parametrize("content", ["300", "600;url=/logout", f"0;url={URL}", "0;url=file:///etc/passwd"])
def test_a_refresh_without_a_new_url_or_with_a_long_delay_is_ignored(content):
    assert STORY[0] in parse_body(build_article(head=f'<meta http-equiv="refresh" content="{content}">')).text


@pytest.mark.parametrize(
    "frameset",
    [
        "<frameset cols='150,*'><frame src=/menu><frame src=/new></frameset>",
        "<frameset rows='100%,*'><frame src=/new><frame src=/ad><noframes><body>No frames.</noframes></frameset>",
        "<frameset rows='9%,*'><frame src=/top><frameset cols='3*,*'><frame src=/new><frame src=/menu>",
        "<frameset rows=wide><frame src=/new></frameset>",
    ],
)
def test_a_frameset_returns_its_largest_frame(frameset):
    assert parse_body(f"<html><head><title>Ferries</title></head>{frameset}") == Refresh("https://example.org/new")


def test_a_stray_frameset_does_not_replace_an_article():
    assert STORY[0] in parse_body(build_article(f"{PARAGRAPHS * 4}<frameset><frame src=/ad></frameset>")).text


@pytest.mark.parametrize("depth", [300, 50_000])
def test_deep_nesting_loses_nothing(depth):
    inner = f"<p>{STORY[1]}</p><script>a < b</script><p hidden>CANARY</p>"
    page = parse_body(f"<p>{STORY[0]}</p>{'<div>' * depth}{inner}{'</div>' * depth}<p>{STORY[2]}</p>")
    assert page.text == "\n\n".join(STORY)


def test_broken_markup_loses_nothing():
    page = parse_body(f"<body></div><p><b>{STORY[0]}<p>{STORY[1]}</i></body></html><p>{STORY[2]}<a hr")
    assert page.text == "\n\n".join(STORY)


@pytest.mark.parametrize("row", ["<tr><td>{}<td>high water", "<p>Tide number {} comes in at noon.</p>"])
def test_a_huge_page_is_truncated(row):
    body = "<table><tr><th>Day<th>Tide" * row.startswith("<tr") + "".join(map(row.format, range(160_000)))
    page = parse_body(body, max_chars=100_000)
    assert (len(page.text), page.truncated) == (100_000, True)


def test_a_higher_limit_gives_the_whole_document():
    page = parse_body("".join(f"<p>{number} {'tide ' * 200}end.</p>" for number in range(1500)), max_chars=5_000_000)
    assert (page.text.count("end."), page.truncated) == (1500, False)


TAGS = ["div", "p", "table", "tr", "td colspan=3", "pre", "ol", "li", "a href=//[", "h1", "nav", "main", "noscript"]
FRAGMENTS = st.one_of(
    st.sampled_from(
        [*(f"<{tag}>" for tag in TAGS), *(f"</{tag.split()[0]}>" for tag in TAGS), *STORY, "&#12;", "&#1;"]
    ),
    st.text(max_size=8),
)


@given(st.lists(FRAGMENTS, max_size=30))
def test_any_markup_gives_clean_text_or_is_empty(fragments):
    try:
        text = parse_body("<html>" + "".join(fragments), max_chars=300).text
    except ReadFailed as error:
        outcome = error.outcome
    else:
        outcome = "read" if 0 < len(text) <= 300 and not set(text) & set("\0\1\f") else "invalid"
    assert outcome in ("read", "empty")


@pytest.mark.parametrize("tag", ["main", "article", "section", "div"])
def test_a_page_without_a_body_tag_keeps_its_content(tag):
    sentence = "The ferry to the islands leaves from the north quay at nine every morning."
    body = f"<!doctype html><title>Ferries</title><{tag}><p>{sentence}</p></{tag}>".encode()
    assert sentence in parse_body(body).text


def test_struck_out_words_are_marked():
    text = parse_body(build_article("<p>Tickets cost <del><b>£</b>20</del> £15<s></s> from <s>May</s> June.</p>")).text
    assert text.endswith("Tickets cost ~~£20~~ £15 from ~~May~~ June.")


@pytest.mark.parametrize(
    ("extra", "head"),
    [
        ("", '<script type="application/ld+json">{"datePublished": "2024-03-05"}</script>'),
        ("<p>Built in 1998.</p><div class=byline><p>By the editor</p> <b>5 March 2024</b></div>", ""),
        ("<p>Posted <time datetime=2024-03-05>yesterday</time></p>", ""),
        ("<p class=date hidden>1 May 2020</p><p class=date>05.03.24</p>", ""),
        ("", '<script>draw({"published_at":"2024-03-05T10:00:00Z"})</script>'),
    ],
)
def test_the_date_is_found_in_metadata_text_or_scripts(extra, head):
    page = parse_body(build_article(extra, head))
    assert page.date == "2024-03-05"
    assert STORY[2] in page.text


def test_an_impossible_date_is_no_date():
    assert parse_body(build_article(head='<script>draw({"published_at":"2024-19-45T10:00:00Z"})</script>')).date == ""


@pytest.mark.parametrize("control", ["\0", "\x1b", "\x7f", "\x9f", "\uffff"])
def test_control_characters_are_removed(control):
    assert parse_body(build_article(f"<p>The café on board is o{control}pen.</p>")).text.endswith(
        "The café on board is open."
    )
