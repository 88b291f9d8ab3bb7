import pytest

from tests.assistant.sample_pages import NEWS, PAGES


@pytest.fixture
def sample_web(search, web):
    """The web is on, and every search finds the same three pages."""
    search.results = [(title, web.add_page(url, html), f"{title} in brief") for url, (title, html) in PAGES.items()]
    return NEWS
