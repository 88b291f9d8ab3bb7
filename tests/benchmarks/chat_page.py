"""The chat page in Chromium, against a real server: python -m tests.benchmarks.chat_page [--runs N]"""

import argparse
import os
import sys
import tempfile
import time
from statistics import median

import django
import httpx
import psutil
from playwright.sync_api import sync_playwright

from tests.assistant.sample_pages import FILLER, OPENING
from tests.executables import require_program
from tests.fakes.model import Say, ScriptedModel
from tests.fixtures.browser import ONLY_LOOPBACK, QUIET
from tests.fixtures.installation import InstallationUnderTest

TOKEN_COUNT = 10_000
LONG_ANSWERS = {
    "paragraphs": ("", f"{FILLER} **Indeed** so.\n\n"),
    "one list": ("", f"- {FILLER}\n"),
    "one code block": ("```python\n", "total = total + rows[1] * 2  # and so on\n"),
}
TIME_TO_FIRST_WORD = """() => new Promise((resolve) => {
    const start = performance.now();
    new MutationObserver(() => document.querySelector(".answer:last-child .prose")?.textContent.includes("Word")
        && requestAnimationFrame(() => resolve(performance.now() - start))
    ).observe(document.getElementById("thread"), {subtree: true, childList: true});
    document.getElementById("composer").requestSubmit();
})"""


def populate_database(model):
    """Create a user with 10,000 conversations. Return their cookies, and a conversation of 500 messages."""
    django.setup()
    from django.contrib.auth.models import User
    from django.test import Client

    from assistant.conversations.models import Conversation, Message
    from lense.config.store import save_settings
    from lense.core.caller import CONSOLE
    from lense.management.base import prepare_database
    from tests.assistant.chat.factories import build_source, create_conversation

    prepare_database()
    save_settings(model.build_settings(), caller=CONSOLE)
    user = User.objects.create_superuser("reader")
    chats = Conversation.objects.bulk_create(
        Conversation(owner=user, title=f"{FILLER[:50]} {n}") for n in range(10_000)
    )
    Message.objects.bulk_create(
        Message(conversation=chat, role=role, text=FILLER * 5) for chat in chats for role in ("user", "assistant")
    )
    Conversation.objects.update(leaf_id=chats[0].id)

    def build_exchange(first_number):
        numbers = range(first_number, first_number + 5)
        answer = "\n\n".join(f"{OPENING[:-1]} [{n}]. {FILLER} [More](https://example.org/{n})" for n in numbers[:3])
        return "When did it open?", answer, *(build_source(n, url=f"https://example.org/{n}") for n in numbers)

    long_chat = create_conversation(user, *map(build_exchange, range(1, 1250, 5)))
    client = Client()
    client.force_login(user)
    return {name: morsel.value for name, morsel in client.cookies.items()}, long_chat


def get_cpu_seconds(server):
    return sum(psutil.Process(server.pid).cpu_times()[:2])


def measure_requests(server, cookies, long_chat, runs):
    paths = {
        "new chat among 10,000": "/",
        "500 messages": f"/c/{long_chat.id}",
        "search of 10,000, no match": "/c/list?q=nowhere",
        "search of 10,000, no match, Cyrillic": "/c/list?q=нигде",
    }
    with httpx.Client(base_url=server.url, cookies=cookies, timeout=60) as client:
        for name, path in paths.items():
            size, before, times = len(client.get(path).raise_for_status().content), get_cpu_seconds(server), []
            for _ in range(runs):
                times.append(client.get(path).elapsed.total_seconds())
            cpu = (get_cpu_seconds(server) - before) / runs
            print(f"{name}: {median(times) * 1000:.0f} ms, {cpu * 1000:.0f} ms of server CPU, {size / 1000:.0f} kB")


def measure_first_word(page, model, runs):
    for name, is_new in (("new chat", True), ("follow-up", False)):
        times = []
        for _ in range(runs):
            if is_new:
                page.goto("/")
            model.script = [Say("Word " * 5, pause=0.05)]
            page.fill("#question", "Hello")
            page.evaluate("document.querySelector('.answer:last-child .prose')?.remove()")
            times.append(page.evaluate(TIME_TO_FIRST_WORD))
            page.wait_for_selector(".done:last-child")
        print(f"question to first painted word, {name}, model replying at once: {median(times):.0f} ms")


def measure_long_answers(page, server, model):
    frame_sizes = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frame_sizes.append(len(frame))))
    for name, (opening, unit) in LONG_ANSWERS.items():
        page.goto("/")
        frame_sizes.clear()
        text = opening + unit * (TOKEN_COUNT // len(unit.split()))
        model.script = [Say(text, pause=0.001)]
        before, start = get_cpu_seconds(server), time.perf_counter()
        page.fill("#question", "Go on")
        page.keyboard.press("Enter")
        page.wait_for_selector(".done", timeout=300_000)
        print(
            f"{TOKEN_COUNT:,} tokens, {name} ({len(text) / 1000:.0f} kB): {time.perf_counter() - start:.1f} s, "
            f"{get_cpu_seconds(server) - before:.1f} s of server CPU, {len(frame_sizes)} frames of median "
            f"{median(frame_sizes):.0f} bytes, {sum(frame_sizes) / 1000:.0f} kB in all"
        )


def main(argv):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    runs = parser.parse_args(argv).runs
    with (
        tempfile.TemporaryDirectory() as directory,
        InstallationUnderTest(directory) as installation,
        ScriptedModel() as model,
    ):
        os.environ |= {
            "LENSE_DATA_DIR": installation.environment["LENSE_DATA_DIR"],
            "DJANGO_SETTINGS_MODULE": "lense.settings",
        }
        cookies, long_chat = populate_database(model)
        server = installation.start_server()
        measure_requests(server, cookies, long_chat, runs)
        with sync_playwright() as driver:
            browser = driver.chromium.launch(executable_path=require_program("chromium"), args=[*QUIET, ONLY_LOOPBACK])
            context = browser.new_context(base_url=server.url)
            context.add_cookies([{"name": name, "value": value, "url": server.url} for name, value in cookies.items()])
            page, requests = context.new_page(), []
            page.on("requestfinished", requests.append)
            page.goto("/", wait_until="networkidle")
            sizes = [request.sizes() for request in requests]
            byte_count = sum(size["responseBodySize"] + size["responseHeadersSize"] for size in sizes)
            print(f"chat page, empty cache: {byte_count / 1000:.1f} kB in {len(requests)} requests")
            page.goto(f"/c/{long_chat.id}")
            print(f"500 messages, loaded in Chromium: {page.evaluate('performance.getEntries()[0].duration'):.0f} ms")
            measure_first_word(page, model, runs)
            measure_long_answers(page, server, model)


if __name__ == "__main__":
    main(sys.argv[1:])
