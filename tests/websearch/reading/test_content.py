from tests.websearch.reading.samples import MENU, PARAGRAPHS, STORY, build_article, build_document, parse_body

BOATS = ["Puffin", "Gannet", "Skua", "Fulmar", "Petrel", "Tern"]
COMMENT_TEMPLATE = (
    "I took the {} last week, and thought the crossing a good deal smoother than it used to be in winter."
)
COMMENTS = "".join(f"<div class=comment><p>{COMMENT_TEMPLATE.format(boat)}</p><div>Reply</div></div>" for boat in BOATS)


def test_banners_bylines_and_teasers_inside_an_article_are_left_out():
    text = parse_body(
        build_article(
            "<div class=shareBar>Tell your friends about this story.</div>"
            "<div id=cookie-notice>We use cookies to remember your choices.</div>"
            "<h2>More stories</h2><div><h3><a href=/pier>Pier closes</a></h3><p>It needs new planks.</p></div>"
        )
    ).text
    assert text == "\n\n".join(["# Second ferry", *STORY])


def test_comments_under_an_article_are_left_out():
    assert "smoother" not in parse_body(build_article(PARAGRAPHS.upper() + COMMENTS)).text


def test_every_post_of_a_thread_is_kept_without_its_buttons():
    text = parse_body(build_document(f"{MENU}<main><h1>Which boat?</h1><p>Which is best?</p>{COMMENTS}</main>")).text
    assert text == "\n\n".join(["# Which boat?", "Which is best?", *map(COMMENT_TEMPLATE.format, BOATS)])


def test_a_listing_keeps_its_linked_names_and_repeated_prices():
    cards = "".join(f"<li><h3><a href=/{boat}>{boat} model</a></h3><p>£20</p><p>Add to basket</p>" for boat in BOATS)
    text = parse_body(build_document(f"{MENU}<main><h1>Model boats</h1><ul>{cards}</ul></main>")).text
    assert text == "\n\n".join(["# Model boats", *(f"### {boat} model\n\n£20" for boat in BOATS)])


def test_a_manual_keeps_sections_named_like_boilerplate_and_its_short_last_one():
    sections = (
        f"<section id=start><h2>Start</h2>{PARAGRAPHS * 8}</section>"
        "<section id=cookies><h2>Cookies</h2><p>The client keeps cookies between requests.</p>"
        "<aside class=warning>They are not kept between runs of a program.</aside></section>"
    )
    text = parse_body(build_document(f"{MENU}<main><h1>Client</h1>{sections}</main>")).text
    assert "## Cookies\n\nThe client keeps cookies between requests.\n\nThey are not kept" in text


def test_a_wrapper_named_like_boilerplate_is_still_the_content():
    assert STORY[1] in parse_body(build_document(f"{MENU}<form><div class=sidebar-left>{PARAGRAPHS}</div></form>")).text


def test_a_lead_outside_the_body_is_kept():
    lead = "Islanders win their long campaign for a morning boat."
    header = f"<header><h1>Ferry</h1><p>{lead}</p><p>5 min</p><p><a href=/listen>Listen</a></p></header>"
    body = f"<article>{header}<div>{PARAGRAPHS * 4}</div></article>"
    assert f"{lead}\n\n{STORY[0]}" in parse_body(build_document(body)).text


def test_a_fallback_extractor_finds_an_article_that_the_main_element_leaves_out():
    notice = "<main><p>Our office is closed on Mondays, and on every public holiday in the year.</p></main>"
    assert STORY[2] in parse_body(build_document(f"{notice}<article>{PARAGRAPHS}</article>")).text


def test_a_plain_page_keeps_even_its_shortest_parts():
    last = "<section><h2>Install</h2><ul><li>One<li>Two</ul><pre>make</pre><p>Open 9-5</p></section>"
    text = parse_body(build_document(f"{MENU}<section>{PARAGRAPHS * 6}</section>{last}")).text
    assert text.endswith("## Install\n\n- One\n- Two\n\n```\nmake\n```\n\nOpen 9-5")


def test_long_small_print_does_not_displace_a_short_notice():
    page = parse_body(
        build_document(f"<div>The ferry leaves at seven.</div><footer>{'No liability is accepted. ' * 40}</footer>")
    )
    assert page.text == "The ferry leaves at seven."
