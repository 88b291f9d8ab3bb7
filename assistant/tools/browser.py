"""The browser tools. The extension confirms actions with side effects; this module decides what may be sent."""

from dataclasses import replace
from typing import Any, ClassVar
from uuid import UUID

from django.template.defaultfilters import filesizeformat
from django.utils import timezone
from pydantic.json_schema import SkipJsonSchema

from activity.actions import LedgerAction
from assistant.approvals.policy import (
    NO_APPROVAL_REQUIRED,
    PRIVATE_REASON_PREFIX,
    UNTRUSTED_REASON_PREFIX,
    ArgumentOrigin,
    PolicyDecision,
    evaluate_policy,
)
from assistant.archive import access as archive
from assistant.archive.ingestion import publish_document
from assistant.archive.pending_uploads import discard_upload, find_pending_upload
from assistant.browser import actions, sessions
from assistant.browser.options import BROWSER_ENABLED, BROWSER_STEPS
from assistant.conversations.models import Step, WebMode
from assistant.tools.base import PrivateToolError, Tool, ToolArguments, ToolPlan, ToolResult
from assistant.tools.browser_arguments import (
    BrowserImportArguments,
    BrowserReadArguments,
    ClickArguments,
    OpenArguments,
    PressArguments,
    TabsArguments,
    TypeArguments,
    format_url_with_fragment,
    validate_browser_url,
)
from assistant.tools.browser_results import build_browser_tool_result, find_element_host, sanitize_value
from assistant.tools.context import ToolContext
from assistant.tools.results import format_single_line, quote_lines
from lense.core import database
from lense.core.caller import Caller
from lense.core.errors import LenseError, LimitExceededError
from lense.llm.messages import Json
from websearch.network.urls import find_urls
from websearch.options import READ_CHARS

PAGE_QUESTION_PREFIX = "about this page:"  # how the panel's "Ask about this page" starts a question
PAGE_NOT_READ_MESSAGE = "The page was not read."
_WEB_NEVER_DECISION = PolicyDecision("Web is set to Never, and this would send words to a site.")
_UNSENT_STATUSES = (Step.Status.REFUSED, Step.Status.REPEATED, Step.Status.DECLINED)


class BrowserTool[Arguments: ToolArguments](Tool[Arguments]):
    ledger_action = LedgerAction.BROWSER_ACTION
    is_idempotent = False
    is_sequential = True
    has_untrusted_errors = True
    label_templates: ClassVar[tuple[str, str]]  # (pending, done), formatted with the arguments

    def is_available(self, context: ToolContext) -> bool:
        return (
            context.browser_session_id is not None
            and context.config[BROWSER_ENABLED]
            and sessions.SCOPE in context.caller.scopes
            and not context.policy.is_web_forbidden
        )

    def get_max_round_count(self, context: ToolContext) -> int:
        return context.config[BROWSER_STEPS]

    def format_label(self, arguments: Arguments, *, done: bool = False) -> str:
        values = {
            name: format_single_line(sanitize_value(value), 80)
            for name, value in arguments.model_dump(mode="json").items()
        }
        return self.label_templates[done].format(**values, host=actions.get_url_host(getattr(arguments, "url", "")))

    async def plan_call(self, context: ToolContext, arguments: Arguments) -> ToolPlan[Arguments]:
        action_count = sum(
            step.tool.startswith("browser_") and step.status not in _UNSENT_STATUSES and "upload" not in step.arguments
            for step in context.steps
        )
        if action_count >= context.config[BROWSER_STEPS]:
            raise LimitExceededError(
                "This answer has made all the browser actions that ai.browser_steps allows. Answer now."
            )
        return self.build_plan(context, arguments)

    def build_plan(self, context: ToolContext, arguments: Arguments) -> ToolPlan[Arguments]:
        return ToolPlan(arguments)

    async def execute_call(self, context: ToolContext, arguments: Arguments) -> ToolResult:
        return build_browser_tool_result(
            await self.perform_action(context, arguments),
            character_budget=context.character_budget,
            max_text_length=context.config[READ_CHARS],
            ranking_query=getattr(arguments, "find", "") or context.question.ranking_query,
        )

    async def perform_action(self, context: ToolContext, arguments: Arguments) -> Any:
        values = arguments.model_dump(mode="json", exclude_defaults=True)
        host = _get_element_host(context, values["ref"]) if "ref" in values else ""
        if context.browser_session_id is None:
            raise sessions.PanelClosedError
        action = self.name.removeprefix("browser_")
        try:
            return await run_browser_action(context.caller, context.browser_session_id, action, values, host=host)
        except actions.BrowserActionError as error:
            message = f"The browser says:\n{quote_lines(sanitize_value(str(error))[:1000])}"
            raise PrivateToolError(message, error.outcome) from None


async def run_browser_action(caller: Caller, session_id: UUID, action: str, values: Json, *, host: str = "") -> Any:
    """`actions.perform_action`, which also deletes a file that was imported from an excluded site."""
    try:
        return await actions.perform_action(caller, session_id, action, values, host=host)
    except actions.ResultWithheldError as error:
        if action == "import":
            await discard_upload(caller, error.result)
        raise


def _get_element_host(context: ToolContext, ref: str) -> str:
    return find_element_host([*context.previous_steps, *context.steps], ref)


def _build_url_plan[Arguments: ToolArguments](
    context: ToolContext, arguments: Arguments, url: str, approval_prompt: str
) -> ToolPlan[Arguments]:
    requested_url = validate_browser_url(url, context.config)
    origin, resolved_url = context.policy.classify_url(requested_url)
    fragment = requested_url.fragment
    if fragment and not (origin is ArgumentOrigin.USER_AUTHORED and f"#{fragment}" in context.question.text):
        origin, resolved_url = ArgumentOrigin.OTHER_URL, requested_url  # a page's scripts can read the fragment
    url = format_url_with_fragment(replace(resolved_url, fragment=fragment))
    note = "" if resolved_url.query == requested_url.query else f"The added parameters were dropped: {url} was opened."
    violates_web_never = context.question.web_mode == WebMode.NEVER and origin is not ArgumentOrigin.USER_AUTHORED
    decision = _WEB_NEVER_DECISION if violates_web_never else context.policy.evaluate_origin(origin)
    return ToolPlan(arguments.model_copy(update={"url": url}), decision, origin, approval_prompt, url, note)


class BrowserTabsTool(BrowserTool[TabsArguments]):
    name = "browser_tabs"
    description = "List the tabs of the user's own signed-in browser. Look in their archive first."
    label_templates = ("List your tabs", "Listed your tabs")
    arguments_type = TabsArguments


class BrowserOpenTool(BrowserTool[OpenArguments]):
    name = "browser_open"
    description = "Open an address in their browser, for sites where they are signed in."
    label_templates = ("Open {host} in your browser", "Opened {host} in your browser")
    arguments_type = OpenArguments

    def build_plan(self, context: ToolContext, arguments: OpenArguments) -> ToolPlan[OpenArguments]:
        return _build_url_plan(context, arguments, arguments.url, "Open this URL in your browser?")


class BrowserReadTool(BrowserTool[BrowserReadArguments]):
    name = "browser_read"
    description = "Read a tab: its text, and its links, buttons and fields with refs like e12. Try the archive first."
    label_templates = ("Read a page in your browser", "Read a page in your browser")
    arguments_type = BrowserReadArguments

    async def prefetch_context(self, context: ToolContext) -> tuple[BrowserReadArguments, ToolResult] | None:
        """Read the active tab, so that "Ask about this page" works without tool calls. A failure fails the answer."""
        text = context.question.text
        if not text.casefold().startswith(PAGE_QUESTION_PREFIX):
            return None
        active_tab = BrowserReadArguments.model_validate({})
        if not self.is_available(context):
            if find_urls(text):  # the question names the page itself
                return None
            raise LenseError(f"{PAGE_NOT_READ_MESSAGE} The side panel is closed, or this conversation may not use it.")
        try:
            result = await self.execute_call(context, active_tab)
        except LenseError as error:
            reason = " ".join(line.removeprefix("> ") for line in str(error).splitlines())
            raise LenseError(f"{PAGE_NOT_READ_MESSAGE} {reason}", error.outcome) from None
        if not result.sources:
            raise LenseError(f"{PAGE_NOT_READ_MESSAGE} It has no text that the side panel can extract.", "empty")
        return active_tab, result


class BrowserClickTool(BrowserTool[ClickArguments]):
    name = "browser_click"
    description = "Click an element by its ref."
    label_templates = ("Click on the page", "Clicked on the page")
    arguments_type = ClickArguments


class BrowserTypeTool(BrowserTool[TypeArguments]):
    name = "browser_type"
    description = "Replace a field's text, or pick from a list. `enter` submits."
    label_templates = ("Type “{text}”", "Typed “{text}”")
    arguments_type = TypeArguments

    def build_plan(self, context: ToolContext, arguments: TypeArguments) -> ToolPlan[TypeArguments]:
        policy = context.policy
        is_user_authored = policy.provenance.has_only_user_authored_words(arguments.text, timezone.localdate())
        origin = ArgumentOrigin.USER_AUTHORED if is_user_authored else ArgumentOrigin.OTHER_QUERY
        if context.question.web_mode == WebMode.NEVER:
            decision = _WEB_NEVER_DECISION
        # `searches_allowed` is not passed, because it covers web searches and not typing.
        elif evaluate_policy(origin, untrusted=policy.is_untrusted, private=policy.is_private).reason:
            prefix = PRIVATE_REASON_PREFIX if policy.is_private else UNTRUSTED_REASON_PREFIX
            decision = PolicyDecision(prefix + "this has words that you did not type.")
        else:
            decision = NO_APPROVAL_REQUIRED
        host = _get_element_host(context, arguments.ref) or "the page"
        approval_prompt = f"Type this into {host}{' and submit it' * arguments.enter}?"
        return ToolPlan(arguments, decision, origin, approval_prompt, arguments.text)


class BrowserPressTool(BrowserTool[PressArguments]):
    name = "browser_press"
    description = "Press a key in the active tab, like Enter or Escape. PageDown and PageUp scroll."
    label_templates = ("Press {key}", "Pressed {key}")
    arguments_type = PressArguments


class BrowserImportToolArguments(BrowserImportArguments):
    upload: SkipJsonSchema[UUID | None] = None  # set only in the second of an import's two steps


class BrowserImportTool(BrowserTool[BrowserImportToolArguments]):
    """Two steps: the panel downloads the file, and then an approval that names it asks whether to save it."""

    name = "browser_import"
    description = "Save a file (its link's ref, or url) to their archive. With neither, saves the active page."
    label_templates = ("Download from your browser", "Downloaded from your browser")
    arguments_type = BrowserImportToolArguments

    def is_available(self, context: ToolContext) -> bool:
        may_save = archive.SCOPE in context.caller.scopes and context.question.is_interactive
        return super().is_available(context) and may_save

    def format_label(self, arguments: BrowserImportToolArguments, *, done: bool = False) -> str:
        if arguments.upload:
            return f"{'Saved' if done else 'Save'} it to your documents"
        return self.label_templates[done]

    async def plan_call(
        self, context: ToolContext, arguments: BrowserImportToolArguments
    ) -> ToolPlan[BrowserImportToolArguments]:
        if not arguments.upload:
            return await super().plan_call(context, arguments)
        document = await database.run_in_reader_pool(find_pending_upload, context.caller, arguments.upload)
        return ToolPlan(
            BrowserImportToolArguments(upload=arguments.upload),
            PolicyDecision("What is saved can shape later answers, so Lense always asks."),
            approval_prompt="Save this from your browser to your documents?",
            approval_subject=f"{document.title} ({filesizeformat(document.size)})",
        )

    def build_plan(
        self, context: ToolContext, arguments: BrowserImportToolArguments
    ) -> ToolPlan[BrowserImportToolArguments]:
        if not arguments.url:
            return ToolPlan(arguments)
        return _build_url_plan(context, arguments, arguments.url, "Download this in your browser?")

    async def execute_call(self, context: ToolContext, arguments: BrowserImportToolArguments) -> ToolResult:
        if arguments.upload:
            document = await publish_document(context.caller, arguments.upload)
            note, next_arguments = f"Saved. archive_search now finds it. {document.notice}".strip(), None
        else:
            upload = await self.perform_action(context, arguments)
            document = await database.run_in_reader_pool(find_pending_upload, context.caller, upload)
            note, next_arguments = "Downloaded. The user is asked whether to save it.", {"upload": str(document.id)}
        return ToolResult(
            f"{note}\n{quote_lines(document.title)}",
            untrusted=True,
            private=True,
            added_document=bool(arguments.upload),
            next_arguments=next_arguments,
        )


TOOLS: list[Tool[Any]] = [
    BrowserTabsTool(),
    BrowserOpenTool(),
    BrowserReadTool(),
    BrowserClickTool(),
    BrowserTypeTool(),
    BrowserPressTool(),
    BrowserImportTool(),
]
