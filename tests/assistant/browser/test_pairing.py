import base64
import io
import json
import zipfile

from assistant.browser.framing import create_ticket, decrypt_ticket
from assistant.browser.models import BrowserSession, Pairing

EXTENSION_ID = "a" * 32
ORIGIN = f"chrome-extension://{EXTENSION_ID}"


def fetch_token(page_client, origin=ORIGIN):
    return page_client.post("/extension/hello", headers={"Origin": origin, "X-CSRFToken": ""}).json()["token"]


def pair_extension(page_client):
    page_client.post(f"/extension/pair/{EXTENSION_ID}").raise_for_status()
    return fetch_token(page_client)


def get_frame_ancestors(page_client, path="/"):
    return page_client.get(path).headers["Content-Security-Policy"].partition("frame-ancestors ")[2]


def test_the_zip_has_the_server_url_and_asks_for_no_other_site(create_page_client, user, lense):
    files = zipfile.ZipFile(io.BytesIO(create_page_client(user).get("/extension/lense-extension.zip").content))
    manifest = json.loads(files.read("manifest.json"))
    assert (manifest["homepage_url"], manifest["host_permissions"]) == (f"{lense.url}/", [f"{lense.url}/*"])
    assert manifest["permissions"] == [
        "activeTab",
        "declarativeNetRequest",
        "scripting",
        "sidePanel",
        "storage",
        "webRequest",
    ]


def test_only_the_confirmed_extension_in_the_confirming_browser_gets_a_token_and_only_once(create_page_client, user):
    page_client = create_page_client(user)
    page_client.get(f"/extension/pair/{EXTENSION_ID}").raise_for_status()
    assert page_client.post(f"/extension/pair/{EXTENSION_ID}", headers={"X-CSRFToken": ""}).status_code == 403
    assert page_client.post("/extension/pair/*").status_code == 422
    assert fetch_token(page_client) is None
    page_client.post(f"/extension/pair/{EXTENSION_ID}").raise_for_status()
    assert fetch_token(create_page_client(user)) is fetch_token(page_client, f"chrome-extension://{'b' * 32}") is None
    assert fetch_token(page_client).startswith("lense_")
    assert fetch_token(page_client) is None


def test_only_that_users_paired_extension_may_frame_the_chat_and_nothing_else(create_page_client, user, admin):
    page_client = create_page_client(user)
    assert get_frame_ancestors(page_client) == "'none'"
    assert "framed.js" not in page_client.get("/").text
    pair_extension(page_client)
    assert get_frame_ancestors(page_client) == ORIGIN
    assert get_frame_ancestors(page_client, "/extension") == get_frame_ancestors(create_page_client(admin)) == "'none'"


def test_unpairing_revokes_the_token_and_ends_its_sessions(create_page_client, user, admin, api):
    page_client = create_page_client(user)
    api.headers["Authorization"] = f"Bearer {pair_extension(page_client)}"
    api.post("/browser/sessions", json={}).raise_for_status()
    path = f"/extension/{Pairing.objects.get().pk}/unpair"
    assert create_page_client(admin).post(path).status_code == 404
    assert page_client.post(path).status_code == 302
    assert api.get("/browser/sessions").status_code == 401
    assert not BrowserSession.objects.exists()
    assert get_frame_ancestors(page_client) == "'none'"


def test_a_socket_ticket_hides_its_session_key_and_cannot_be_altered(lense):
    ticket = create_ticket("k" * 32)
    assert decrypt_ticket(ticket) == "k" * 32
    assert b"kkkk" not in base64.urlsafe_b64decode(bytes.fromhex(ticket))
    assert [decrypt_ticket(invalid_ticket) for invalid_ticket in (ticket[:60] + "4141" * 4 + ticket[76:], "", "é")] == [
        None
    ] * 3
