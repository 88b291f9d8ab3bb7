"""Behind a real nginx, under a sub-path, configured as docs/running.md shows."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.fixtures.installation import ROOT, InstallationUnderTest
from tests.scale.environment import ServiceEnvironment
from tests.servers import Nginx

pytestmark = pytest.mark.timeout(240)

LOCATION = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/running.md").read_text(encoding="utf-8"), re.DOTALL)[1]


@pytest.mark.parametrize("upgrade", [True, False], ids=["with the upgrade", "without it, and the sub-path stripped"])
def test_the_main_workflow_under_a_sub_path(chromium, tmp_path, upgrade):
    nginx = Nginx()
    base_url = f"http://127.0.0.1:{nginx.port}/lense"
    with (
        InstallationUnderTest(tmp_path, LENSE_URL=base_url) as installation,
        ServiceEnvironment(installation) as environment,
        chromium.new_context() as context,
    ):
        server = installation.start_server()
        environment.configure(environment.api(server))
        nginx.location = LOCATION.replace("http://127.0.0.1:8000", server.url if upgrade else f"{server.url}/")
        if not upgrade:
            nginx.location = re.sub(r".*[Uu]pgrade.*\n", "", nginx.location)
        environment.enter_context(nginx)
        page, frames, unexpected_urls = context.new_page(), [], []
        page.on("websocket", lambda socket: socket.on("framereceived", frames.append))

        def record_unexpected_response(response):
            if response.status >= 400 or not response.url.startswith(base_url):
                unexpected_urls.append(response.url)

        page.on("response", record_unexpected_response)
        page.set_default_timeout(30_000)
        page.goto(f"{base_url}/")
        page.get_by_label("Name").fill("admin")
        page.get_by_label("Password").fill("a long test password")
        page.get_by_role("button", name="Sign in").click()

        environment.release = threading.Event()
        page.locator("select[name=web]").select_option("always")
        page.locator("#composer textarea").fill("hold and invent nginx")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Approve").click()
        expect(page.locator(".running .prose")).to_contain_text("The harbour bridge", timeout=30_000)
        environment.release.set()
        expect(page.locator(".done .prose")).to_contain_text("4 May 2026", timeout=30_000)
        assert bool(frames) == upgrade

        page.goto(f"{base_url}/admin/activity/entry/")
        expect(page.locator("#result_list")).to_contain_text("web.search")
        assert unexpected_urls == []
        assert "Lense answers at" in installation.run_command("doctor", "--no-calls").stdout
