"""The loop of model turns and tool calls. Each step is stored, so any process can resume it."""

import asyncio
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any

from assistant.answers import fallback_calls, model_calls, provider_search, tool_calls
from assistant.answers.context import AnswerContext
from assistant.answers.extractive import build_extractive_answer
from assistant.citations.verification import verify_answer
from assistant.conversations.citation_markers import find_cited_numbers
from assistant.conversations.models import Message, Step, WebMode, sanitize_text
from assistant.tools.base import DEFAULT_MAX_ROUND_COUNT
from assistant.tools.registry import get_available_tools
from lense.core import database
from lense.core.errors import ForbiddenError, LenseError
from lense.llm.context_window import get_context_window
from lense.llm.errors import ModelError, ToolsRejectedError
from lense.llm.messages import ModelResponse
from lense.llm.model_registry import LanguageModel

MAX_IDLE_ROUND_COUNT = 2
TRUNCATION_NOTICE = "The model reached its length limit, so this answer is cut short."


async def generate_answer(context: AnswerContext) -> None:
    await tool_calls.fail_interrupted_steps(context)
    if not context.steps:
        await tool_calls.add_prefetched_steps(context)
    failures: list[str] = []
    while not context.publisher.is_finalizing:
        await tool_calls.execute_ready_steps(context)
        if any(step.status == Step.Status.WAITING for step in context.steps):
            await _persist_final_state(context, status=Message.Status.WAITING, text="")
        elif context.models:
            await _run_model_with_failover(context, failures)
        elif failures:
            await _recover_from_model_failure(context, failures)
        elif not await _schedule_fallback_web_calls(context):
            await _finish_with_quotes(context, failures)


async def _recover_from_model_failure(context: AnswerContext, failures: list[str]) -> None:
    """Quote the sources, or raise ModelError. Search only with Web: Always, and never replace `previous_text`."""
    if not context.message.previous_text:
        if context.message.web == WebMode.ALWAYS and await _schedule_fallback_web_calls(context):
            return
        if context.current_sources:
            await _finish_with_quotes(context, failures)
            return
    raise ModelError(f"The model did not answer. {' '.join(failures)}")


async def _run_model_with_failover(context: AnswerContext, failures: list[str]) -> None:
    """If the model fails before its first token, append the error to `failures` and move to the next fallback."""
    model = context.models[0]
    try:
        await _run_model_turn(context, model, failures)
    except LenseError as error:
        if context.publisher.text or isinstance(error, ForbiddenError):
            raise
        if isinstance(error, ToolsRejectedError) and model.uses_tools:
            context.models[0] = replace(model, uses_tools=False)
        else:
            failures.append(f"{model.label}: {error}")
            del context.models[0]


async def _run_model_turn(context: AnswerContext, model: LanguageModel, failures: list[str]) -> None:
    """Plan the next round of tool calls, or finish the answer."""
    must_search = (
        context.message.web == WebMode.ALWAYS
        and not fallback_calls.has_attempted_web_call(context)
        and bool(fallback_calls.build_fallback_web_calls(context))
    )
    is_last_round = _is_last_round(context)
    prefers_fallback = (
        must_search
        and (is_last_round or fallback_calls.is_standalone_query(context))
        and not await provider_search.get_provider_search_quota(context, model)
    )
    if prefers_fallback or not model.uses_tools:
        # This sets `context.character_budget`, so that the results fit this model's context window.
        model_calls.create_prompt_builder(context, model, await get_context_window(model))
        if await _schedule_fallback_web_calls(context):
            return
    response, document_ids = await model_calls.call_model(
        context, model, require_tool_call=must_search and not is_last_round, is_last_round=is_last_round
    )
    text = response.text
    if response.searches or response.citations:
        text = await provider_search.store_provider_searches(context, response)
    context.message.reasoning += sanitize_text(response.reasoning)
    context.message.input_tokens += response.input_tokens
    context.message.output_tokens += response.output_tokens
    if response.calls and not is_last_round:
        context.has_used_fallback |= not model.uses_tools  # only one text search, even if it is refused
        await context.publisher.reset_text()
        await tool_calls.plan_round(
            context, response.calls, preamble=response.text, replay=response.replay, document_ids=document_ids
        )
    elif must_search and await _schedule_fallback_web_calls(context):
        await context.publisher.reset_text()
    else:
        await _finish_with_model_response(context, model, response, sanitize_text(text).strip(), failures)


def _is_last_round(context: AnswerContext) -> bool:
    rounds = [{step.status for step in steps} for _, steps in groupby(context.steps, lambda step: step.round)]
    idle_round_count = sum(statuses <= {Step.Status.REPEATED, Step.Status.REFUSED} for statuses in rounds)
    tool_context = context.build_tool_context()
    limits = [tool.get_max_round_count(tool_context) for tool in get_available_tools(tool_context)]
    return idle_round_count >= MAX_IDLE_ROUND_COUNT or len(rounds) >= max(limits, default=DEFAULT_MAX_ROUND_COUNT)


async def _schedule_fallback_web_calls(context: AnswerContext) -> bool:
    """Plan the fallback calls, at most once. They pass the same checks as a model's calls."""
    calls = [] if fallback_calls.has_attempted_web_call(context) else fallback_calls.build_fallback_web_calls(context)
    if calls:
        context.has_used_fallback = True
        await tool_calls.plan_round(context, calls)
    return bool(calls)


async def _finish_with_model_response(
    context: AnswerContext, model: LanguageModel, response: ModelResponse, text: str, failures: list[str]
) -> None:
    if not text:
        await context.publisher.reset_text()
        raise ModelError("It kept calling tools and gave no answer." if response.calls else "Its reply was empty.")
    notices = [f"Another model answered, because the first did not. {' '.join(failures)}"] * bool(failures)
    notices += [TRUNCATION_NOTICE] * response.hit_length_limit
    await _finalize_answer(
        context, text, written_by=model.label, notice=" ".join(notices), search_suggestions=response.suggestions_html
    )


async def _finish_with_quotes(context: AnswerContext, failures: list[str]) -> None:
    await context.reload_permissions()
    await context.record_prompt_documents()
    text = build_extractive_answer(context, model_failure=" ".join(failures))
    await context.publisher.append_text(text)
    await _finalize_answer(context, text, quoted=True)


async def _finalize_answer(context: AnswerContext, text: str, **fields: Any) -> None:
    sources = dict(context.sources)
    cited_numbers = [number for number in find_cited_numbers(text) if number <= context.last_source_number]
    if unloaded_numbers := [number for number in cited_numbers if number not in sources]:
        rows = context.conversation.sources.filter(n__in=unloaded_numbers)
        sources |= await database.run_in_reader_pool(lambda: {source.n: source for source in rows})
    prompt_sources = context.current_sources or context.get_step_sources(context.previous_steps)
    text, claims = await asyncio.to_thread(verify_answer, text, sources, auto_citation_sources=prompt_sources)
    fields |= {"text": text, "cited": find_cited_numbers(text), "claims": [asdict(claim) for claim in claims]}
    fields |= {"document_ids": context.get_prompt_document_ids(), "previous_text": ""}
    await _persist_final_state(context, status=Message.Status.DONE, **fields)


async def _persist_final_state(context: AnswerContext, **fields: Any) -> None:
    context.publisher.is_finalizing = True
    fields |= {name: getattr(context.message, name) for name in ("reasoning", "input_tokens", "output_tokens")}
    await database.run_in_writer_pool(context.message.save_checkpoint, lease=None, lease_until=None, **fields)
