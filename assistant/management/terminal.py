"""`lense ask`: writes the answer to stdout, and progress, prompts and errors to stderr."""

import asyncio
import sys
import threading
from concurrent.futures import Future
from uuid import UUID

from django.conf import settings

from assistant.answers import runner, service, streaming
from assistant.answers.approvals import ApprovalResolution, ApprovalVerdict
from assistant.answers.schemas import serialize_message
from assistant.answers.submission import Question
from assistant.approvals.highlight import ConversationVocabulary, highlight_subject
from assistant.citations.export import QUOTE_MODE_NOTICE, format_plain_text, format_source_list
from assistant.citations.render import FAILED_VERDICTS, format_verdict
from assistant.conversations.citation_markers import find_citation_markers
from assistant.conversations.models import Message, Step
from assistant.conversations.selectors import MessageDetail
from lense.core import database
from lense.core.caller import Caller
from websearch.passages.tokenization import strip_invisible_characters

VERDICTS_BY_INPUT = {"y": ApprovalVerdict.APPROVE, "yes": ApprovalVerdict.APPROVE, "a": ApprovalVerdict.ALLOW_SEARCHES}


def _write_stdout(text: str, end: str = "\n") -> None:
    """Strip control characters, with which a model or a web page could control the terminal."""
    print(strip_invisible_characters(text), end=end, flush=True)


def _write_stderr(text: str, end: str = "\n") -> None:
    print(strip_invisible_characters(text), end=end, file=sys.stderr, flush=True)


async def _read_line() -> str:
    """Read stdin on a daemon thread, so that Ctrl-C still works."""
    line: Future[str] = Future()
    line.set_running_or_notify_cancel()
    threading.Thread(target=lambda: line.set_result(sys.stdin.readline()), daemon=True).start()
    return await asyncio.wrap_future(line)


async def _prompt_for_resolutions(detail: MessageDetail) -> dict[UUID, ApprovalResolution]:
    """Prompt once per call, skipping the searches that an earlier response has allowed."""
    conversation_id = detail.message.conversation_id
    vocabulary = await database.run_in_reader_pool(ConversationVocabulary.load_for_conversation, conversation_id)
    resolutions: dict[UUID, ApprovalResolution] = {}
    searches_allowed = False
    for approval in detail.approvals:
        if searches_allowed and approval.grantable:
            continue
        spans = highlight_subject(approval.subject, vocabulary)
        subject = "".join(f"<{span.text}>" if span.type == "unseen" else span.text for span in spans)
        _write_stderr(f"\n{approval.question}\n    {subject}\n{approval.reason}")
        if private_terms := [span.text for span in spans if span.type == "private"]:
            _write_stderr(f"From private text: {', '.join(private_terms)}")
        _write_stderr("Approve? [y/N" + ", a: allow searches for this conversation" * approval.grantable + "] ", end="")
        verdict = VERDICTS_BY_INPUT.get((await _read_line()).strip().lower(), ApprovalVerdict.DECLINE)
        if verdict is ApprovalVerdict.ALLOW_SEARCHES and not approval.grantable:
            verdict = ApprovalVerdict.DECLINE
        searches_allowed |= verdict is ApprovalVerdict.ALLOW_SEARCHES
        resolutions[approval.id] = ApprovalResolution(verdict)
    return resolutions


async def _print_answer_updates(answer: Message, *, quiet: bool, reported_step_ids: set[str]) -> str:
    """Return the answer text that was printed."""
    printed_text = ""
    async for update in streaming.stream_answer_updates(answer):
        if quiet:
            continue
        if update.type == "text":
            printed_text += update.text
            _write_stdout(update.text, end="")
        elif update.type == "restart":
            printed_text = ""
            _write_stdout("\n")
        elif (step := update.step) and step["status"] not in Step.OPEN_STATUSES and step["id"] not in reported_step_ids:
            reported_step_ids.add(step["id"])
            _write_stderr(step["label"] + ("" if step["status"] == Step.Status.DONE else f" ({step['status']})"))
    return printed_text


def _print_final_answer(detail: MessageDetail, printed_text: str) -> None:
    message = detail.message
    if not printed_text:
        _write_stdout(format_plain_text(detail, origin=settings.PUBLIC_ORIGIN))
        return
    _write_stdout(message.text[len(printed_text) :] if message.text.startswith(printed_text) else "")
    if message.claims and not find_citation_markers(printed_text) and not message.text.startswith(printed_text):
        _write_stdout(f"\nWith the citations that Lense matched to it:\n\n{message.text}")
    if sources := format_source_list(detail, origin=settings.PUBLIC_ORIGIN):
        _write_stdout(f"\n{sources}")
    for claim in message.claims:
        if claim["verdict"] in FAILED_VERDICTS:
            sentence = message.text[claim["start"] : claim["end"]]
            _write_stdout(f"\nChecked against its source, {format_verdict(claim)}: {sentence}")
    if message.quoted and detail.cited_sources:
        _write_stderr(QUOTE_MODE_NOTICE)
    if message.notice and message.status == Message.Status.DONE:
        _write_stderr(message.notice)


async def run_terminal_question(
    caller: Caller, conversation_id: str | None, question: Question, *, json_output: bool
) -> bool:
    """Return whether the answer's status is DONE. Cancelling this coroutine stops the answer."""
    lease_task = asyncio.create_task(runner.renew_leases())
    answer = await service.submit_question(caller, conversation_id, question)
    reported_step_ids: set[str] = set()
    try:
        while True:
            printed_text = await _print_answer_updates(answer, quiet=json_output, reported_step_ids=reported_step_ids)
            detail = await service.get_message_detail(caller, answer)
            if detail.message.status != Message.Status.WAITING:
                break
            await service.resolve_approvals(caller, await _prompt_for_resolutions(detail))
    except asyncio.CancelledError:
        await service.stop_answer(caller, answer.id)
        _write_stderr("\nStopped.")
        raise
    finally:
        lease_task.cancel()
    if json_output:
        print(serialize_message(detail).model_dump_json(indent=2))
    elif detail.message.text:
        _print_final_answer(detail, printed_text)
    if not (is_done := detail.message.status == Message.Status.DONE):
        _write_stderr(f"lense: {detail.message.notice or 'The answer was stopped.'}")
    return is_done
