import re

import pytest

from assistant.archive import help_index
from assistant.archive.models import Document, Namespace
from tests.assistant.archive.samples import add_document, search_documents


@pytest.fixture
def page_client(create_page_client, user):
    return create_page_client(user)


def test_a_long_document_opens_at_the_part_that_holds_the_passage(api, page_client):
    add_document(api, "log.md", "\n\n".join(f"## Day {day}\n\nEntry number{day}." for day in range(300)))
    html = page_client.get(search_documents(api, "number250")[0]["url"]).text
    assert re.search(r'class="cited" id="at"><p>Entry number250\.', html)
    assert "Part 4 of 4" in html
    assert "number10." not in html


@pytest.mark.parametrize("suffix", [".md", ".txt", ".csv"])
def test_a_documents_markup_stays_text(api, page_client, suffix):
    hostile = "<img src=x onerror=f()> ![a](https://e.example/a.png) [b](javascript:f()) <https://e.example>"
    document = add_document(api, f"<img src=y>{suffix}", f"# <img src=z>\n\n{hostile}\n\n| a |\n|:-:|\n| b |")
    for path in (f"/documents/{document}", "/documents", "/documents?q=onerror"):
        assert not re.search(r'<img|href="(?:javascript|https)|style=', page_client.get(path).text)


def test_a_namespace_is_made_changed_and_deleted_with_its_documents(api, page_client):
    page_client.post("/documents/namespaces", data={"name": "Tax"})
    add_document(api, namespace="Tax")
    path = f"/documents/namespaces/{Namespace.objects.get(name='Tax').id}"
    html = page_client.post(path, data={"name": "Taxes", "forbids_web": "on"}, follow_redirects=True).text
    assert all(phrase in html for phrase in ("Taxes", "No web", "1 document"))
    page_client.post(f"{path}/delete")
    assert not Document.objects.exists()


def test_save_to_archive_captures_a_web_source(chat, model, sample_web, page_client, api, create_page_client, admin):
    model.script = ["It opened in May [1]."]
    source = chat.ask_question("When did the harbour bridge open?", web="always")["sources"][0]
    assert create_page_client(admin).post(f"/documents/save/{chat.id}/1").status_code == 404
    assert "Saved" in page_client.post(f"/documents/save/{chat.id}/1").text
    [document] = api.get("/documents").json()["items"]
    assert (document["title"], document["url"]) == (source["title"], source["url"])


def test_help_has_an_index_tables_cross_links_and_highlights(page_client, settings, tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (docs / "README.md").write_text("# Manual\n\n[Tides](tides.md#high-water) and [source](../lense/cli.py)")
    (docs / "tides.md").write_text(
        "# Tides\n\nFirst.\n\n## High `water`\n\n| Port | Time |\n|---|--:|\n| Leith | noon |"
    )
    settings.ASSETS_DIR = tmp_path
    assert '<a href="/help/tides#high-water">Tides</a> and source' in page_client.get("/help").text
    [url] = re.findall(r'href="(/help/tides\?at=[^"]+)"', page_client.get("/help?q=leith").text)
    html = page_client.get(url).text
    assert '<h2 id="high-water">' in html
    assert '<tr class="cited" id="at">\n<td>Leith</td>\n<td>noon</td>' in html
    assert "<p>First.</p>" in html
    assert page_client.get("/help/..%2Ftides").status_code == 404


def test_every_installed_help_page_opens(page_client):
    slugs = help_index.get_help_index().pages
    assert "archive" in slugs
    assert {slug: page_client.get(f"/help/{slug}").status_code for slug in slugs} == dict.fromkeys(slugs, 200)
