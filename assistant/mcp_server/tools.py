"""The MCP tools: the chat's tools, `gather` and `ask`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from activity.actions import LedgerAction
from assistant.answers import service
from assistant.answers.noninteractive import (
    format_answer_text,
    require_successful_answer,
    submit_noninteractive_question,
)
from assistant.answers.submission import Question
from assistant.conversations.models import MAX_USER_AUTHORED_LENGTH, Conversation, Source, WebMode
from assistant.mcp_server import token_taint
from assistant.tools.archive import ArchiveArguments, ArchiveSearchTool, search_archive
from assistant.tools.base import Tool, ToolArguments, ToolResult
from assistant.tools.results import format_result
from assistant.tools.web import (
    WebReadArguments,
    WebReadTool,
    WebSearchArguments,
    WebSearchTool,
    fetch_web_page,
    search_web,
)
from lense.core import database
from lense.core.caller import Caller
from lense.core.errors import NotFoundError
from lense.web.rest import validate_json_value
from websearch.evidence.gather import gather_claim_evidence
from websearch.evidence.schemas import GatherRequest
from websearch.gateway import Gateway


@dataclass(frozen=True)
class McpCallContext:
    caller: Caller
    origin: str  # prefixed to the path of a document on this server


class GatherArguments(GatherRequest, ToolArguments):
    pass


class GatherTool(Tool[GatherArguments]):
    name = "gather"
    description = "Search the web for a claim, read the results, and get exact quotes that bear on it, best first."
    arguments_type = GatherArguments


class AskArguments(ToolArguments):
    question: str = Field(
        description=f"Over {MAX_USER_AUTHORED_LENGTH} characters it counts as private text, "
        "and is not searched for on the web."
    )
    web: Literal["auto", "always", "never"] = "auto"


class AskTool(Tool[AskArguments]):
    name = "ask"
    description = "Ask Lense one self-contained question. Gives an answer with checked citations, and their URLs."
    arguments_type = AskArguments


def _format_tool_result(call: McpCallContext, result: ToolResult) -> str:
    for source_number, source in enumerate(result.sources, 1):
        source.n = source_number
        if source.url.startswith("/"):
            source.url = call.origin + source.url
    return format_result(result.note, [(source, source.passage) for source in result.sources], result.links)


async def _run_web_search(call: McpCallContext, arguments: WebSearchArguments) -> str:
    await token_taint.require_search_permission(call.caller, WebSearchTool.name)
    result = await search_web(await Gateway.aload_for_caller(call.caller), arguments)
    await database.run_in_reader_pool(token_taint.cache_result_urls, call.caller, result.result_urls)
    return _format_tool_result(call, result)


async def _run_web_read(call: McpCallContext, arguments: WebReadArguments) -> str:
    gateway = await Gateway.aload_for_caller(call.caller)
    async with gateway.record_rejections(LedgerAction.WEB_READ):
        url = gateway.validate_fetch_url(arguments.url).url
    await token_taint.require_fetch_permission(call.caller, WebReadTool.name, url)
    return _format_tool_result(call, await fetch_web_page(gateway, arguments.model_copy(update={"url": url})))


async def _run_gather(call: McpCallContext, arguments: GatherArguments) -> str:
    await token_taint.require_search_permission(call.caller, GatherTool.name)
    result = await gather_claim_evidence(await Gateway.aload_for_caller(call.caller), arguments)
    urls = [evidence.url for evidence in result.evidence]
    await database.run_in_reader_pool(token_taint.cache_result_urls, call.caller, urls)
    return result.model_dump_json()


async def _run_archive_search(call: McpCallContext, arguments: ArchiveArguments) -> str:
    result = await search_archive(call.caller, arguments)
    if result.private:
        web_forbidden = bool(result.web_forbidden_by)
        await database.run_in_writer_pool(token_taint.set_private_taint, call.caller, web_forbidden=web_forbidden)
    return _format_tool_result(call, result)


async def _run_ask(call: McpCallContext, arguments: AskArguments) -> str:
    answer = await submit_noninteractive_question(call.caller, Question(arguments.question, WebMode(arguments.web)))
    detail = await service.wait_for_answer(call.caller, answer)
    if any(source.kind == Source.Kind.ARCHIVE for source in detail.sources.values()):
        web_forbidden_rows = Conversation.objects.filter(pk=answer.conversation_id).exclude(web_forbidden_by="")
        await database.run_in_writer_pool(
            lambda: token_taint.set_private_taint(call.caller, web_forbidden=web_forbidden_rows.exists())
        )
    return format_answer_text(require_successful_answer(detail), call.caller, origin=call.origin)


@dataclass(frozen=True)
class ToolRegistration:
    tool: Tool[Any]
    scope: str
    handler: Callable[[McpCallContext, Any], Awaitable[str]]


TOOLS = {
    registration.tool.name: registration
    for registration in (
        ToolRegistration(WebSearchTool(), "web", _run_web_search),
        ToolRegistration(WebReadTool(), "web", _run_web_read),
        ToolRegistration(ArchiveSearchTool(), "archive", _run_archive_search),
        ToolRegistration(GatherTool(), "web", _run_gather),
        ToolRegistration(AskTool(), "ask", _run_ask),
    )
}


async def call_tool(call: McpCallContext, name: str, arguments: dict[str, Any]) -> str:
    if name not in TOOLS:
        raise NotFoundError("There is no tool of that name.")
    registration = TOOLS[name]
    call.caller.require_scope(registration.scope)
    validate_json_value(arguments)
    return await registration.handler(call, registration.tool.parse_arguments(arguments))
