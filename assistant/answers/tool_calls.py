"""Validates tool calls, stores them as steps (refused, waiting for approval or ready), and executes them."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.utils import timezone

from activity import ledger
from activity.actions import LedgerAction
from assistant.answers.context import AnswerContext
from assistant.archive.models import Document
from assistant.archive.search import ArchiveSearcher
from assistant.browser.sessions import PanelClosedError
from assistant.conversations.models import APPROVAL_LIFETIME, Approval, Conversation, Source, Step, sanitize_text
from assistant.tools.base import PrivateToolError, Tool, ToolArguments, ToolPlan, ToolResult
from assistant.tools.registry import TOOLS
from lense.core import database
from lense.core.errors import ForbiddenError, InvalidInputError, LenseError
from lense.llm.messages import Json, ToolCall
from lense.llm.tool_calls import generate_call_id
from websearch.errors import RequestRejectedError

MAX_CALLS_PER_ROUND = 12
Status = Step.Status


def build_tool_call(tool: str, **arguments: Any) -> ToolCall:
    """Return a call that no model wrote."""
    return ToolCall(generate_call_id(), tool, arguments)


def serialize_arguments(arguments: ToolArguments) -> Json:
    values = arguments.model_dump(mode="json", exclude_defaults=True)
    return {name: sanitize_text(value) if isinstance(value, str) else value for name, value in values.items()}


def build_step(context: AnswerContext, call: ToolCall, round_number: int, position: int) -> Step:
    """Sanitize the name and id of `call`: they return to the model, and strict servers reject bad or duplicate ones."""
    name = re.sub(r"[^\w-]", "_", call.name[:64], flags=re.ASCII) or "unnamed"
    call_id = sanitize_text(call.id)
    is_duplicate = any(step.call_id == call_id for step in context.previous_steps + context.steps)
    return Step(
        message=context.message,
        round=round_number,
        position=position,
        call_id=generate_call_id() if is_duplicate else call_id,
        tool=name,
        label=f"Use {name}",
    )


def require_available_tool(context: AnswerContext, name: str) -> Tool[Any]:
    if name not in TOOLS:
        raise InvalidInputError("There is no tool of that name.")
    if not context.is_tool_available(name):
        namespace = context.conversation.web_forbidden_by
        reason = f"The namespace “{namespace}” forbids this." if namespace else f"{name} is switched off."
        raise ForbiddenError(reason, "switched_off")
    return TOOLS[name]


async def _validate_tool_call(context: AnswerContext, step: Step, call: ToolCall) -> ToolPlan[Any] | None:
    """Set the fields and status of `step`. Return the plan if the call needs approval."""
    if step.position >= MAX_CALLS_PER_ROUND:
        raise InvalidInputError(f"Make at most {MAX_CALLS_PER_ROUND} calls at a time.")
    tool = require_available_tool(context, step.tool)
    plan = await tool.plan_call(context.build_tool_context(), tool.parse_arguments(call.arguments))
    step.arguments, step.label = serialize_arguments(plan.arguments), sanitize_text(tool.format_label(plan.arguments))
    step.origin, step.note = plan.origin or "", plan.note
    same_tool_steps = [other for other in context.steps if other.tool == step.tool]
    declined_arguments = [other.arguments for other in same_tool_steps if other.status == Status.DECLINED]
    visible_arguments = [other.arguments for other in context.exclude_withheld_steps(same_tool_steps)]
    if tool.get_deduplication_key(step.arguments) in map(tool.get_deduplication_key, declined_arguments):
        step.status, step.note = Status.REPEATED, "The user has already declined this."
    elif tool.is_idempotent and step.arguments in visible_arguments:
        step.status, step.note = Status.REPEATED, "You have already made this call. Use its result, and answer."
    elif not plan.decision.reason:
        step.status = Status.RUNNING
    elif context.message.attended:
        step.status = Status.WAITING
        return plan
    else:
        raise ForbiddenError(
            f"This needs the user's approval, which cannot be asked for here. {plan.decision.reason}", "declined"
        )
    return None


def record_rejection(context: AnswerContext, step: Step, error: LenseError) -> None:
    if step.tool in TOOLS and (action := TOOLS[step.tool].ledger_action):
        ledger.record_event(context.caller, action, error.outcome, detail=step.tool)


async def plan_round(
    context: AnswerContext,
    calls: Sequence[ToolCall],
    *,
    preamble: str = "",
    replay: Json | None = None,
    document_ids: Sequence[str] = (),
) -> None:
    """Store a step for each of `calls`, and an approval for each step that needs one. Execute nothing."""
    await context.reload_permissions()
    round_number, steps = context.next_round, []
    approvals: list[Approval] = []
    rejections: list[tuple[Step, LenseError]] = []
    for position, call in enumerate(calls[: 4 * MAX_CALLS_PER_ROUND]):
        step = build_step(context, call, round_number, position)
        step.document_ids = list(document_ids)
        try:
            if plan := await _validate_tool_call(context, step, call):
                approvals.append(_build_approval(step, plan))
        except LenseError as error:
            step.status = Status.DECLINED if error.outcome == "declined" else Status.REFUSED
            step.note = sanitize_text(str(error))
            rejections.append((step, error))
        steps.append(step)
        context.steps.append(step)
    steps[0].preamble, steps[0].replay = sanitize_text(preamble), replay

    @transaction.atomic
    def store_round() -> None:
        context.message.save_checkpoint()
        Step.objects.bulk_create(steps)
        for approval in Approval.objects.bulk_create(approvals):
            ledger.record_event(context.caller, LedgerAction.APPROVAL, "asked", detail=approval.tool)
        for step, error in rejections:
            record_rejection(context, step, error)

    await database.run_in_writer_pool(store_round)
    for step in steps:
        await context.publisher.publish_step(step)


def _build_approval(step: Step, plan: ToolPlan[Any]) -> Approval:
    return Approval(
        step=step,
        tool=step.tool,
        arguments=step.arguments,
        question=plan.approval_prompt,
        subject=sanitize_text(plan.approval_subject),
        reason=plan.decision.reason,
        grantable=plan.decision.grantable,
        expires=timezone.now() + APPROVAL_LIFETIME,
    )


async def fail_interrupted_steps(context: AnswerContext) -> None:
    """An interrupted call may already have been sent, so only idempotent calls that needed no approval run again."""
    for step in context.steps:
        is_repeatable = step.tool in TOOLS and TOOLS[step.tool].is_idempotent and not step.was_approved
        if step.status == Status.RUNNING and not is_repeatable:
            result = ToolResult("Lense was interrupted during this call, and did not repeat it.")
            await _finish_step(context, step, Status.FAILED, result)
        else:
            await context.publisher.publish_step(step)


async def execute_ready_steps(context: AnswerContext) -> None:
    ready = [step for step in context.steps if step.status in (Status.RUNNING, Status.APPROVED)]
    sequential_steps = [step for step in ready if step.tool in TOOLS and TOOLS[step.tool].is_sequential]
    sequences = [sequential_steps, *([step] for step in ready if step not in sequential_steps)]

    async def execute_step_sequence(steps: list[Step]) -> None:
        for step in steps:
            await _execute_step(context, step)
            if step in sequential_steps:  # it may have taken minutes, or changed a setting
                await context.reload_permissions()

    try:
        async with asyncio.TaskGroup() as group:
            for sequence in filter(None, sequences):
                group.create_task(execute_step_sequence(sequence))
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


@transaction.atomic
def _claim_step(context: AnswerContext, step: Step) -> None:
    context.message.save_checkpoint()
    step.status = Status.RUNNING
    step.save(update_fields=["status"])


async def _invoke_tool(context: AnswerContext, step: Step) -> tuple[Step.Status, ToolResult]:
    try:
        tool = require_available_tool(context, step.tool)
    except LenseError as error:
        await database.run_in_writer_pool(record_rejection, context, step, error)
        return Status.REFUSED, ToolResult(str(error))
    arguments = tool.parse_arguments(step.arguments)
    try:
        result = await tool.execute_call(context.build_tool_context(), arguments)
    except LenseError as error:
        status = Status.REFUSED if isinstance(error, RequestRejectedError | ForbiddenError) else Status.FAILED
        if isinstance(error, PanelClosedError):
            context.message.browser_session = None  # so that the browser tools are no longer offered
        note, is_private = f"This did not work. {error}", isinstance(error, PrivateToolError)
        return status, ToolResult(note, untrusted=tool.has_untrusted_errors, private=is_private)
    if result.added_document:  # the user may have had no documents before
        context.archive_searcher = await database.run_in_reader_pool(ArchiveSearcher.load_for_caller, context.caller)
    if result.next_arguments:
        await plan_round(context, [build_tool_call(tool.name, **result.next_arguments)])
    step.label = sanitize_text(tool.format_label(arguments, done=True))
    return Status.DONE, result


async def _execute_step(context: AnswerContext, step: Step) -> None:
    if step.status == Status.APPROVED:
        await database.run_in_writer_pool(_claim_step, context, step)
        await context.publisher.publish_step(step)
    await _finish_step(context, step, *await _invoke_tool(context, step))


async def add_finished_step(
    context: AnswerContext, call: ToolCall, label: str, result: ToolResult, *, failed: bool = False
) -> Step:
    """Store a call that has already run: a prefetch or a provider-side search."""
    step = build_step(context, call, context.next_round, 0)
    step.arguments, step.label = call.arguments or {}, sanitize_text(label)
    context.steps.append(step)
    await _finish_step(context, step, Status.FAILED if failed else Status.DONE, result)
    return step


async def add_prefetched_steps(context: AnswerContext) -> None:
    """If one tool raises, no step is stored, so a retry prefetches again."""
    prefetched = [
        (tool, *prefetch)
        for tool in TOOLS.values()
        if (prefetch := await tool.prefetch_context(context.build_tool_context()))
    ]
    for tool, arguments, result in prefetched:
        call = build_tool_call(tool.name, **serialize_arguments(arguments))
        await add_finished_step(context, call, tool.format_label(arguments, done=True), result)


def _assign_source_numbers(context: AnswerContext, sources: list[Source]) -> tuple[list[int], list[Source]]:
    """Return the number of each of `sources`, and the new sources. A known URL and passage keeps its number."""
    known_numbers = {(source.url, source.passage): source.n for source in context.sources.values()}
    numbers, new_sources = [], []
    for source in sources:
        source.title, source.passage = sanitize_text(source.title), sanitize_text(source.passage)
        if (key := (source.url, source.passage)) not in known_numbers:
            context.last_source_number += 1
            source.conversation, source.n = context.conversation, context.last_source_number
            known_numbers[key], context.sources[source.n] = source.n, source
            new_sources.append(source)
        numbers.append(known_numbers[key])
    return numbers, new_sources


def _redact_deleted_sources(sources: list[Source]) -> None:
    """A document can be deleted between the search and this write. The row lock makes a later deletion wait."""
    if not (archive_sources := [source for source in sources if source.kind == Source.Kind.ARCHIVE]):
        return
    document_ids = {str(source.document_id) for source in archive_sources}
    ready = Document.objects.filter(pk__in=document_ids, state=Document.State.READY)
    ready_ids = set(ready.select_for_update(no_key=True).order_by("pk").values_list("pk", flat=True))
    for source in archive_sources:
        if source.document_id not in ready_ids:
            source.passage, source.removed = "", True


async def _finish_step(context: AnswerContext, step: Step, status: Step.Status, result: ToolResult) -> None:
    """Store `result` and its taint flags in one transaction, before any model sees its text."""
    step.source_numbers, new_sources = _assign_source_numbers(context, result.sources)
    for source in new_sources:
        source.private = result.private and source.kind != Source.Kind.HELP
    step.status, step.note = status, sanitize_text("\n".join(filter(None, [step.note, result.note])))
    step.links, step.result_urls = [list(link) for link in result.links], result.result_urls
    step.brought_text = result.untrusted or result.private
    context.provenance.add_known_urls(result_urls=result.result_urls, link_urls=[url for _, url in result.links])
    taint = {"outside": result.untrusted, "private": result.private, "web_forbidden_by": result.web_forbidden_by}
    taint_flags = {name: value for name, value in taint.items() if value}
    for name, value in taint_flags.items():
        setattr(context.conversation, name, value)

    @transaction.atomic
    def store_step_result(quota_usage: dict[str, int]) -> None:
        if taint_flags:  # every writer locks the conversation before its messages
            Conversation.objects.filter(pk=context.conversation.pk).update(**taint_flags)
        context.message.save_checkpoint(**quota_usage)
        _redact_deleted_sources(new_sources)
        Source.objects.bulk_create(new_sources)
        step.save()

    await database.run_in_writer_pool(store_step_result, context.get_quota_usage())
    await context.publisher.publish_step(step)
