"""`archive_search` and `import_urls`."""

import asyncio
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from activity.actions import LedgerAction
from assistant.approvals.policy import PolicyDecision
from assistant.archive.access import SCOPE
from assistant.archive.help_index import HelpHit, HelpPage
from assistant.archive.ingestion import capture_page
from assistant.archive.models import Document
from assistant.archive.namespaces import HELP_NAMESPACE_NAME
from assistant.archive.relevance import RelevanceThreshold, select_prefetch_threshold
from assistant.archive.retrieval import (
    RetrievalRequest,
    RetrievalResult,
    build_document_path,
    estimate_hit_length,
    prefetch_passages,
    search_archive_for_model,
)
from assistant.archive.search import ArchiveHit
from assistant.conversations.models import Source
from assistant.tools.base import Tool, ToolArguments, ToolPlan, ToolResult
from assistant.tools.context import ToolContext
from assistant.tools.results import format_single_line
from lense.core import database
from lense.core.caller import Caller
from lense.core.errors import LenseError
from websearch.options import READ_CHARS
from websearch.passages.chunking import Passage, join_passages

MAX_IMPORT_URL_COUNT = 10
MAX_LABEL_QUERY_LENGTH = 100
MAX_SOURCE_LENGTH = 2000  # so that a citation stays specific


class ArchiveArguments(ToolArguments):
    corpus_label: ClassVar[str] = "your documents"
    query: str = ""


class HelpArguments(ArchiveArguments):
    corpus_label = "Help"


class AttachmentArguments(ArchiveArguments):
    corpus_label = "your attachments"


def _split_url_string(value: Any) -> Any:
    return value.split() if isinstance(value, str) else value


class ImportUrlsArguments(ToolArguments):
    urls: Annotated[list[str], BeforeValidator(_split_url_string)] = Field(
        min_length=1, max_length=MAX_IMPORT_URL_COUNT
    )


def _build_tool_result(retrieved: RetrievalResult) -> ToolResult:
    """Merge adjacent passages of one page into one source. Order the sources by their best passage."""
    hits = retrieved.hits
    ranks = {(hit.document.id, hit.passage.position): rank for rank, hit in reversed(list(enumerate(hits)))}
    sorted_hits = [hits[rank] for _, rank in sorted(ranks.items())]
    runs: list[list[ArchiveHit | HelpHit]] = []
    for hit in sorted_hits:
        if runs and _can_extend_run(runs[-1], hit):
            runs[-1].append(hit)
        else:
            runs.append([hit])
    runs.sort(key=lambda run: min(ranks[hit.document.id, hit.passage.position] for hit in run))
    documents = [hit.document for hit in hits if isinstance(hit, ArchiveHit)]
    namespaces = [document.namespace for document in documents]
    return ToolResult(
        retrieved.note,
        [_build_source(run[0].document, [hit.passage for hit in run]) for run in runs],
        private=bool(documents),
        untrusted=any(document.url for document in documents),
        web_forbidden_by=next((namespace.name for namespace in namespaces if namespace.forbids_web), ""),
    )


def _can_extend_run(run: list[ArchiveHit | HelpHit], hit: ArchiveHit | HelpHit) -> bool:
    last = run[-1]
    return (
        (hit.document.id, hit.passage.page) == (last.document.id, last.passage.page)
        and hit.passage.position == last.passage.position + 1
        and sum(map(estimate_hit_length, [*run, hit])) <= MAX_SOURCE_LENGTH
    )


def _build_source(document: Document | HelpPage, passages: list[Passage]) -> Source:
    return Source(
        kind=Source.Kind.ARCHIVE if isinstance(document, Document) else Source.Kind.HELP,
        document_id=document.id,
        title=document.title,
        site=document.namespace.name if isinstance(document, Document) else HELP_NAMESPACE_NAME,
        url=build_document_path(document, passages[0].position, passages[-1].position),
        passage=join_passages(passages),
    )


async def search_archive(caller: Caller, arguments: ArchiveArguments, *, character_budget: int = 10**9) -> ToolResult:
    retrieved = await database.run_in_reader_pool(search_archive_for_model, caller, arguments.query, character_budget)
    return _build_tool_result(retrieved)


def _build_retrieval_request(context: ToolContext) -> RetrievalRequest:
    question, can_search = context.question, context.can_use_web and context.gateway.can_search
    return RetrievalRequest(
        query=question.local_query,
        threshold=select_prefetch_threshold(question.ranking_query) if can_search else RelevanceThreshold.MODERATE,
        attachment_chars=min(context.config[READ_CHARS], context.character_budget),
        attachment_ids=question.attachment_ids,
        previous_attachment_ids=question.previous_attachment_ids,
        can_ignore_passages=context.model_uses_tools,
    )


class ArchiveSearchTool(Tool[ArchiveArguments]):
    name = "archive_search"
    description = "Search the user's own documents by keywords. With no query, lists the newest."
    arguments_type = ArchiveArguments

    def is_available(self, context: ToolContext) -> bool:
        return bool(context.archive_searcher.namespaces)

    def format_label(self, arguments: ArchiveArguments, *, done: bool = False) -> str:
        if not arguments.query:
            return f"{'Listed' if done else 'List'} {arguments.corpus_label}"
        query = arguments.query[:MAX_LABEL_QUERY_LENGTH] + "…" * (len(arguments.query) > MAX_LABEL_QUERY_LENGTH)
        return f"{'Searched' if done else 'Search'} {arguments.corpus_label} for “{query}”"

    async def execute_call(self, context: ToolContext, arguments: ArchiveArguments) -> ToolResult:
        return await search_archive(context.caller, arguments, character_budget=context.character_budget)

    async def prefetch_context(self, context: ToolContext) -> tuple[ArchiveArguments, ToolResult] | None:
        request = _build_retrieval_request(context)
        retrieved = await database.run_in_reader_pool(
            prefetch_passages, context.caller, context.archive_searcher, request
        )
        if not retrieved.hits:
            return None
        result = _build_tool_result(retrieved)
        arguments_type = ArchiveArguments if result.private else HelpArguments
        arguments_type = AttachmentArguments if retrieved.from_attachments else arguments_type
        return arguments_type(query=request.query or context.question.ranking_query), result


class ImportUrlsTool(Tool[ImportUrlsArguments]):
    name = "import_urls"
    description = "Save web pages to the user's documents, if they ask."
    ledger_action = LedgerAction.ARCHIVE_IMPORT
    is_idempotent = False
    has_untrusted_errors = True
    arguments_type = ImportUrlsArguments

    def is_available(self, context: ToolContext) -> bool:
        may_save = SCOPE in context.caller.scopes and context.question.is_interactive
        return may_save and context.can_use_web and context.gateway.can_read

    def format_label(self, arguments: ImportUrlsArguments, *, done: bool = False) -> str:
        count = len(arguments.urls)
        return f"{'Saved' if done else 'Save'} {'a page' if count == 1 else f'{count} pages'} to your documents"

    async def plan_call(self, context: ToolContext, arguments: ImportUrlsArguments) -> ToolPlan[ImportUrlsArguments]:
        urls = list(dict.fromkeys(context.gateway.validate_fetch_url(url).url for url in arguments.urls))
        return ToolPlan(
            ImportUrlsArguments(urls=urls),
            PolicyDecision("What is saved can shape later answers, so Lense always asks."),
            approval_prompt=f"Save {'this page' if len(urls) == 1 else 'these pages'} to your documents?",
            approval_subject="\n".join(urls),
        )

    async def execute_call(self, context: ToolContext, arguments: ImportUrlsArguments) -> ToolResult:
        async def import_url(url: str) -> str | LenseError:
            try:
                return f"Saved {url}. {(await capture_page(context.gateway, url)).notice}".strip()
            except LenseError as error:
                return error

        results = dict(zip(arguments.urls, await asyncio.gather(*map(import_url, arguments.urls)), strict=True))
        failures = [result for result in results.values() if isinstance(result, LenseError)]
        if len(failures) == len(results) == 1:
            raise failures[0]
        lines = [
            result if isinstance(result, str) else f"{url} was not saved: {format_single_line(str(result))}"
            for url, result in results.items()
        ]
        if len(failures) == len(results):
            raise LenseError("\n".join(lines))
        return ToolResult("\n".join(lines), untrusted=bool(failures), added_document=True)


TOOLS: list[Tool[Any]] = [ArchiveSearchTool(), ImportUrlsTool()]
