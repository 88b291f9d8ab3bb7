"""The exact policy of each type of response."""

import threading

import pytest
from django.middleware.csp import ContentSecurityPolicyMiddleware
from django.urls import reverse

DEFAULT_POLICY = "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
HEADER = "Content-Security-Policy"


def test_pages_static_files_and_errors_have_the_default_policy(create_page_client, user):
    client = create_page_client(user)
    static_file = client.get("/static/css/base.css")
    responses = [
        (200, client.get("/")),
        (200, static_file),
        (200, client.get("/static/css/base.css", headers={"Accept-Encoding": "identity"})),
        (304, client.get("/static/css/base.css", headers={"If-None-Match": static_file.headers["ETag"]})),
        (400, client.get("/", headers={"Host": "unknown.example"})),
        (403, client.post("/logout", headers={"X-CSRFToken": "wrong"})),
        (404, client.get("/nowhere")),
        (401, client.get("/api/v1/chats")),
        (404, client.get("/api/v1/nowhere")),
        (405, client.put("/api/v1/docs")),
        (200, client.get("/api/v1/docs/swagger-ui.css")),
    ]
    for expected_status, response in responses:
        assert (response.status_code, response.headers[HEADER]) == (expected_status, DEFAULT_POLICY), response.url


def test_api_documentation_has_its_own_policy(api):
    assert api.get("/docs").headers[HEADER] == (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )


def test_downloads_are_sandboxed(api, create_page_client, user):
    document_id = api.post("/documents", files={"file": ("fees.html", b"<p>The fee is 90 euros.</p>")}).json()["id"]
    page_path = reverse("document_file", args=[document_id])
    for response in (api.get(f"/documents/{document_id}/file"), create_page_client(user).get(page_path)):
        assert response.headers[HEADER] == "sandbox; default-src 'none'; frame-ancestors 'none'"


@pytest.mark.parametrize("path", ["/api/v1/nowhere", "/static/css/base.css"])
def test_the_policy_is_added_on_the_event_loop_thread(lense, create_page_client, user, monkeypatch, path):
    async def get_thread():
        return threading.current_thread()

    def record_thread(*arguments):
        threads.append(threading.current_thread())
        return process_response(*arguments)

    threads, process_response = [], ContentSecurityPolicyMiddleware.process_response
    monkeypatch.setattr(ContentSecurityPolicyMiddleware, "process_response", record_thread)
    create_page_client(user).get(path)
    assert threads == [lense.run_coroutine(get_thread())]
