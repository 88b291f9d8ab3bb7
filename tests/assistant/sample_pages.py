"""A tiny web about an invented harbour."""


def build_article(title, *paragraphs):
    body = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
    return f"<html><head><title>{title}</title></head><body><article><h1>{title}</h1>{body}</article></body></html>"


NEWS = "https://example.org/news"
OPENING = "The new harbour bridge opened on 4 May 2026 and cost 3.5 million euros."
FILLER = "Gulls circle above the quay each morning while crews mend their nets and the market stalls are set out."
PAGES = {
    NEWS: ("Harbour news", build_article("Harbour news", OPENING, FILLER)),
    "https://example.com/tides": (
        "Tide tables",
        build_article(
            "Tide tables", "High tide reaches the harbour wall at noon on most days in spring, and again at night."
        ),
    ),
    "https://example.net/ferries": (
        "Ferry times",
        build_article(
            "Ferry times", "Ferries leave the harbour every hour between seven in the morning and nine at night."
        ),
    ),
}
PASTED = "Minutes of the board, strictly internal. The project's code name is canaryword. " * 8
