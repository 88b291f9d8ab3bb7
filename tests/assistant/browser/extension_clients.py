"""A scripted panel that speaks the REST protocol, and the real extension in Chromium."""

import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from tests.executables import require_program
from tests.fixtures.browser import ONLY_LOOPBACK, QUIET
from tests.fixtures.chat import parse_server_events


class ScriptedPanel:
    """`results[tool]` is a result, or a function from arguments to a whole response. `seen` records each action."""

    def __init__(self, api):
        self.api, self.results, self.seen = api, {}, []
        self.id = api.post("/browser/sessions", json={"label": "Test"}).raise_for_status().json()["id"]
        self.actions_path = f"/browser/sessions/{self.id}/actions"
        self._thread = None

    def listen(self):
        connected = threading.Event()

        def read_stream():
            with suppress(httpx.TransportError), self.api.stream("GET", self.actions_path) as stream:
                connected.set()
                for name, action in parse_server_events(stream):
                    if name == "action":
                        self._respond_to_action(action)

        self._thread = threading.Thread(target=read_stream, daemon=True)
        self._thread.start()
        assert connected.wait(20)
        return self

    def _respond_to_action(self, action):
        self.seen.append((action["tool"], action["args"]))
        result = self.results.get(action["tool"], {})
        response = result(action["args"]) if callable(result) else {"ok": True, "result": result}
        self.api.post(f"/browser/actions/{action['id']}", json=response)

    def poll_actions(self):
        with self.api.stream("GET", self.actions_path, params={"once": True}) as stream:
            return [action for _, action in parse_server_events(stream)]

    def run_action(self, tool, **args):
        return self.api.post(f"/browser/sessions/{self.id}/run", json={"tool": tool, "args": args})

    def close(self):
        self.api.delete(f"/browser/sessions/{self.id}")
        if self._thread:
            self._thread.join(20)


class Extension:
    """The downloaded zip, unchanged, in a dedicated Chromium. The side panel's page is driven as a tab."""

    def __init__(self, playwright, directory, zip_content):
        zipfile.ZipFile(io.BytesIO(zip_content)).extractall(directory / "extension")
        self.context = playwright.chromium.launch_persistent_context(
            directory / "profile",
            executable_path=require_program("chromium"),
            args=[*QUIET, ONLY_LOOPBACK, f"--load-extension={directory / 'extension'}"],
            ignore_default_args=["--disable-extensions"],
            viewport={"width": 400, "height": 720},
        )
        self.context.set_default_timeout(20_000)
        worker = self.context.service_workers or [self.context.wait_for_event("serviceworker")]
        self.id = worker[0].url.split("/")[2]
        self.errors, self._executor = [], ThreadPoolExecutor(1)
        self.panel = self.context.pages[0]
        self.panel.on("pageerror", lambda error: self.errors.append(str(error)))
        self.chat = self.panel.frame_locator("iframe")

    def reset_state(self):
        for page in self.context.pages[1:]:
            page.close()
        self.context.clear_cookies()
        self.panel.goto(f"chrome-extension://{self.id}/panel.css")
        self.panel.evaluate("Promise.all([chrome.storage.local.clear(), chrome.storage.session.clear()])")

    def open_panel(self):
        self.panel.goto(f"chrome-extension://{self.id}/panel.html")

    def pair_with_server(self):
        self.open_panel()
        with self.context.expect_page() as new_page:
            self.panel.get_by_role("button", name="Pair with Lense").click()
        new_page.value.get_by_role("button", name="Pair", exact=True).click()
        self.wait_until_connected()
        new_page.value.close()

    def wait_until_connected(self):
        self.panel.wait_for_selector("body[data-connected]")
        self.chat.locator("#composer [name=browser]:enabled").wait_for(state="attached")

    def grant_host_permission(self, origin):
        """Replaces Chromium's permission prompt, which a headless browser does not show."""
        settings = self.context.new_page()
        settings.goto("chrome://extensions")
        settings.evaluate(
            "([id, site]) => chrome.developerPrivate.addHostPermission(id, site)", [self.id, f"{origin}/*"]
        )
        settings.close()

    def allow_site(self, origin):
        self.panel.get_by_role("button", name="Allowed sites").click()
        self.panel.get_by_label("A site to allow").fill(origin)
        self.panel.get_by_role("button", name="Allow", exact=True).click()
        self.panel.get_by_role("button", name=f"Remove {origin}").wait_for()
        self.panel.keyboard.press("Escape")

    def open_tab(self, url):
        page = self.context.new_page()
        page.goto(url)
        page.bring_to_front()
        return page

    def submit_question(self, text):
        self.chat.get_by_label("Your question").fill(text)
        self.chat.get_by_role("button", name="Send").press("Enter")
        self.chat.locator("#question:placeholder-shown").wait_for()  # the field clears once the server accepts it

    def answer_dialog(self, button):
        """Click `button` in the panel's confirmation dialog, and return the dialog's text."""
        dialog = self.panel.locator("#question[open]")
        dialog_text = dialog.inner_text()
        dialog.get_by_role("button", name=button, exact=True).click()
        return dialog_text

    def run_action(self, api, tool, *, answer=None, expected_status=200, **args):
        """Run one action through the API. With `answer`, the panel must show a dialog, and that button is clicked."""
        [session] = api.get("/browser/sessions").json()["items"]
        future = self._executor.submit(
            api.post, f"/browser/sessions/{session['id']}/run", json={"tool": tool, "args": args}
        )
        dialog_text = ""
        while not future.done():
            if not dialog_text and self.panel.locator("#question[open]").count():
                assert answer, f"Unexpected dialog: {self.answer_dialog('No')}"
                dialog_text = self.answer_dialog(answer)
            self.panel.wait_for_timeout(20)  # new tabs wait for Playwright, which works only while it is called
        assert dialog_text or not answer, f"The panel did not ask. {future.result().text}"
        assert future.result().status_code == expected_status, future.result().text
        return future.result().json() | {"dialog_text": dialog_text}

    def close(self):
        self.context.close()
        self._executor.shutdown()
