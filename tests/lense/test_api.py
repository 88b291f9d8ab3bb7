import logging
import re

import httpx
import pytest
from django.conf import settings
from playwright.sync_api import expect

from lense.accounts.tokens import create_token
from lense.core import database


@pytest.fixture
def schema(lense):
    return httpx.get(f"{lense.url}/api/v1/openapi.json").json()


def iter_operations(schema):
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            yield method.upper(), path.removeprefix("/api/v1"), operation


@pytest.mark.parametrize(
    ("body", "status", "expected_detail"),
    [
        (b'{"claim": ', 400, "line 1, column 11"),
        (b'{"claim": "\xff"}', 400, "not UTF-8"),
        (b"[" * 100_000, 400, "nested"),
        (b"[" * 40 + b"]" * 40, 400, "nested"),
        (b'{"claim": "a\\u0000b", "passages": []}', 400, "NUL"),
        (b'{"claim": "a", "passages": ["\\ud83d"]}', 400, "surrogate"),
        (b'{"\\udc00": 1}', 400, "surrogate"),
        (b'{"claim": NaN}', 400, "finite"),
        (b'{"claim": 1e999}', 400, "finite"),
        (b'{"claim": %s}' % (b"9" * 5000), 400, "digits"),
        (b" " * (settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1), 413, " MB"),
        (b"", 422, "required"),
        (b"[]", 422, "valid dictionary"),
        (b'{"claim": 1, "passages": []}', 422, "claim: Input should be a valid string"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_bad_body_gets_a_clear_error(api, body, status, expected_detail):
    response = api.post("/check", content=body)
    assert response.status_code == status
    assert expected_detail in response.json()["detail"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_may_have_a_byte_order_mark_or_be_utf_16(api, encoding):
    body = '{"claim": "Café \\ud83d\\ude00 opens", "passages": ["Café opens"]}'
    assert api.post("/check", content=body.encode(encoding)).json()["quote"] == "Café opens"


@pytest.mark.parametrize(
    ("method", "path", "content_type", "status", "code"),
    [
        ("GET", "/nothing", "", 404, "not_found"),
        ("GET", "/", "", 404, "not_found"),
        ("DELETE", "/check", "", 405, "method_not_allowed"),
        ("GET", "/documents/a%00b", "", 400, "bad_request"),
        ("GET", "/documents?namespace=a%00b", "", 400, "bad_request"),
        ("GET", "/chats?" + "a=1&" * 1500, "", 400, "bad_request"),
        ("GET", "/chats", "text/plain; charset*=unknown''%41", 400, "bad_request"),
        ("POST", "/documents", "multipart/form-data", 422, "invalid"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_errors_from_outside_any_operation_are_json(api, method, path, content_type, status, code):
    response = api.request(method, path, headers={"Content-Type": content_type})
    assert (response.status_code, response.json()["code"]) == (status, code)
    assert response.headers.get("Allow") == ("POST" if status == 405 else None)


def test_null_is_the_default_of_an_optional_field(api):
    chat_id = api.post("/chats").json()["id"]
    bodies = {
        f"/chats/{chat_id}/messages": {
            "text": "hello",
            "web": None,
            "stream": None,
            "browser": None,
            "attachments": None,
        },
        "/documents/search": {"query": "rent", "namespace": None, "limit": None},
        "/namespaces": {"name": "Notes", "group": None, "forbids_web": None},
        "/browser/sessions": {"label": None},
    }
    assert [path for path, body in bodies.items() if not api.post(path, json=body).is_success] == []


def test_an_internal_error_is_json_without_its_message_and_is_logged_with_the_request_id(api, monkeypatch, caplog):
    def raise_error(claim, passages):
        raise RuntimeError(claim)

    monkeypatch.setattr("assistant.api.citations.check_claim", raise_error)
    response = api.post("/check", json={"claim": "canaryword", "passages": []})
    assert (response.status_code, response.json()["code"]) == (500, "internal_error")
    assert "canaryword" not in response.text
    [error_record] = [record for record in caplog.records if record.levelno == logging.ERROR and record.exc_info]
    assert error_record.facts == {"request_id": response.headers["X-Request-ID"]}


def test_an_internal_error_outside_any_operation_is_json(api, monkeypatch):
    monkeypatch.setattr("lense.api.LenseApi.get_openapi_schema", lambda self, **options: {}["canaryword"])
    response = api.get("/openapi.json")
    assert (response.status_code, response.json()["code"]) == (500, "internal_error")
    assert "canaryword" not in response.text
    assert "X-Request-ID" in response.headers


def test_a_request_id_is_kept_if_valid_and_generated_otherwise(api):
    def get_request_id(request_id, path="/chats"):
        return api.get(path, headers={"X-Request-ID": request_id}).headers["X-Request-ID"]

    assert get_request_id("trace-7.a") == get_request_id("trace-7.a", "/nothing") == "trace-7.a"
    generated_ids = {get_request_id(request_id) for request_id in ("", "two words", "x" * 65)}
    assert len(generated_ids) == 3
    assert all(re.fullmatch("[0-9a-f]{32}", request_id) for request_id in generated_ids)


def test_the_rate_limit_is_per_user_and_sets_retry_after(api, create_api_client, admin, configure):
    configure({"api.requests_per_minute": 2})
    responses = [api.get("/chats") for _ in range(3)]
    assert [response.status_code for response in responses] == [200, 200, 429]
    assert responses[2].json()["code"] == "rate_limited"
    assert 0 < int(responses[2].headers["Retry-After"]) <= 60
    assert create_api_client(admin).get("/chats").status_code == 200


def test_every_operation_needs_a_token_and_ignores_cookies(schema, create_page_client, admin):
    client = create_page_client(admin)
    for method, path, operation in iter_operations(schema):
        response = client.request(method, "/api/v1" + re.sub(r"\{\w+\}", "1", path))
        if operation.get("security"):
            assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer"), path
            assert {"401", "429", "500"} <= operation["responses"].keys()
        else:
            assert not response.is_success, path


def test_streaming_operations_document_both_content_types(schema):
    responses = {
        (method, path): operation["responses"].get("200", {}) for method, path, operation in iter_operations(schema)
    }
    for call in [("POST", "/chat/completions"), ("GET", "/messages/{message_id}")]:
        assert list(responses[call]["content"]) == ["application/json", "text/event-stream"]
    assert list(responses["POST", "/check"]["content"]) == ["application/json"]


def test_the_documentation_lists_every_operation(schema):
    def normalize_paths(path):
        return re.sub(r"\{\w+\}", "{}", path)

    documentation = normalize_paths((settings.ASSETS_DIR / "docs" / "api.md").read_text(encoding="utf-8"))
    signatures = [f"`{method} {normalize_paths(path)}`" for method, path, _ in iter_operations(schema)]
    assert [signature for signature in signatures if signature not in documentation] == []


def test_the_docs_page_calls_the_api_without_external_resources(open_page, lense, user):
    token = lense.run_coroutine(database.run_in_writer_pool(create_token, user, name="docs"))
    page = open_page(None, "/api/v1/docs")
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".auth-container input").fill(token)
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close", exact=True).last.click()
    page.locator(".opblock-summary-control", has_text="List Models").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"owned_by": "lense"')
    page.locator(".opblock-summary-control", has_text="Rename Chat").click()
    expect(page.get_by_role("textbox", name="chat_id")).to_have_attribute("aria-label", re.compile("chat_id"))
    expect(page.locator("button a[href]")).to_have_count(0)
