from contextlib import ExitStack

import httpx
import pytest

from tests.fixtures.lense import PASSWORD


class PageClient(httpx.Client):
    """An HTTP client for pages. It starts without a session, and runs no JavaScript."""

    def post_form(self, path, **fields):
        if "lense_csrf" not in self.cookies:
            self.get("/login")
        return self.post(path, data=fields, headers={"X-CSRFToken": self.cookies["lense_csrf"]})

    def sign_in(self, name, password=PASSWORD, path="/login"):
        return self.post_form(path, username=name, password=password)

    @property
    def is_signed_in(self):
        return self.get("/settings/account").status_code == 200


@pytest.fixture
def create_anonymous_client(lense):
    with ExitStack() as clients:
        yield lambda **options: clients.enter_context(
            PageClient(base_url=lense.url, timeout=60, verify=False, **options)
        )
