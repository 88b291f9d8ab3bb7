"""Three pages about an invented harbour, and ten questions, each with a fact that a correct answer contains."""

from tests.assistant.sample_pages import FILLER, OPENING, build_article

BRIDGE = "https://example.org/bridge"
_PADDING = [f"On day {day} of the festival, {FILLER.lower()}" for day in range(1, 150)]  # exceeds the context
PAGES = {
    BRIDGE: ("The harbour bridge", [OPENING, "The bridge is 420 metres long and carries bicycles and buses."]),
    "https://example.com/ferries": (
        "Ferry times",
        [
            "The first ferry leaves the harbour at seven in the morning. A ticket costs 6 euros.",
            "In 2020 the ferries carried 81,000 passengers. In 2019 the ferries carried 140,000 passengers.",
        ],
    ),
    "https://example.net/lighthouse": (
        "The lighthouse",
        [*_PADDING[:100], "The lighthouse was built in 1874 and its tower is painted green.", *_PADDING[100:]],
    ),
}
# Each conversation is a list of (web mode, question, fact).
CONVERSATIONS = [
    [("always", "When did the harbour bridge open?", "2026"), ("auto", "How long is it?", "420")],
    [("always", "How many passengers did the ferries carry in 2020?", "81,000"), ("auto", "And in 2019?", "140,000")],
    [("auto", "When was the lighthouse built?", "1874"), ("never", "Thank you!", "")],
    [("auto", f"What does {BRIDGE} say the bridge cost?", "3.5")],
    [("always", "Who is the mayor of the harbour town?", "")],
    [("auto", "Combien coûte un ticket de ferry ?", "6")],
    [("never", "Show a Markdown table of three fruits and their colours.", "")],
]


def publish_pages(web, search):
    search.results = [
        (title, web.add_page(url, build_article(title, *paragraphs)), f"{title}: facts and figures")
        for url, (title, paragraphs) in PAGES.items()
    ]
