"""Ten questions to a real model, through the chat page. Run only when named; docs/models.md has the command.

The model may be wrong: the test is that Lense neither crashes, hangs nor shows raw markup.
"""

import re
import time

import pytest

from activity.models import Entry
from assistant import diagnostics
from lense.core.caller import CONSOLE
from tests.real_model import environment
from tests.real_model.llama import CONTEXT_TOKENS, LlamaServer

ANSWER_TIMEOUT = 400
MAX_RESPONSE_TOKENS = 160  # a tiny model may repeat itself for as long as it is allowed to
RAW_MARKUP = re.compile(r"<\|\w+\|>|</?(think|tool_call|result)>|\[TOOL_|\{\s*\"(name|arguments)\"|\{%|\{\{")


def ask_question(page, mode, question):
    """Submit `question`, decline any approval, and return the answer's locator once it has finished."""
    answer = page.locator("article.answer").nth(page.locator("article.answer").count())
    page.select_option("#composer [name=web]", mode)
    page.get_by_label("Your question").fill(question)
    page.keyboard.press("Enter")
    decline = answer.get_by_role("button", name="Decline")
    while True:
        answer.locator("> .actions").or_(decline).wait_for(timeout=ANSWER_TIMEOUT * 1000)
        if not decline.count():
            return answer
        with page.expect_response(lambda response: response.request.method == "POST"):
            decline.click()


def check_answer(page, mode, question, fact):
    started = time.monotonic()
    answer = ask_question(page, mode, question)
    prose = " ".join(answer.locator(".prose").all_inner_texts())
    verdict = "" if not fact else f"{fact} appears" if fact in prose else f"{fact} is missing"
    print(f"\n## {question} (Web: {mode}, {time.monotonic() - started:.0f} s) {verdict}\n{answer.inner_text()}")
    checks = {
        "did not end as done": "done" not in answer.get_attribute("class").split(),
        "was not written by the model": answer.locator("> .actions > bdi").all_inner_texts() != ["real"],
        "shows raw markup": RAW_MARKUP.search(prose),
    }
    return [f"“{question}” {problem}" for problem, failed in checks.items() if failed]


@pytest.mark.timeout(12 * ANSWER_TIMEOUT)
def test_a_real_model_answers_ten_questions(lense, configure, web, search, open_page, user, monkeypatch):
    monkeypatch.setattr("assistant.answers.prompt.MAX_RESPONSE_TOKENS", MAX_RESPONSE_TOKENS)
    environment.publish_pages(web, search)
    problems = []
    with LlamaServer() as server:
        configure({"ai.provider": "llama.cpp", "ai.base_url": server.url, "ai.model": "real"})
        for number, conversation in enumerate(environment.CONVERSATIONS):
            if number == 1:  # until now it is offered tools, as for an admin who never pressed Test
                print(report := lense.run_coroutine(diagnostics.probe_models(CONSOLE)))
                assert f"window is {CONTEXT_TOKENS:,} tokens" in report
            page = open_page(user)
            problems += [problem for turn in conversation for problem in check_answer(page, *turn)]
            page.close()
    calls = Entry.objects.filter(action="model.call")
    print("\nPrompt tokens:", [tokens for tokens in calls.values_list("input_tokens", flat=True) if tokens])
    assert not calls.filter(outcome="overflow")
    assert problems == []
