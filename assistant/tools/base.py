"""The tool interface: `plan_call` has no side effects and decides on approval; `execute_call` does the work."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from pydantic import BaseModel, ValidationError, model_validator

from activity.actions import LedgerAction
from assistant.approvals.policy import NO_APPROVAL_REQUIRED, ArgumentOrigin, PolicyDecision
from assistant.conversations.models import Source
from assistant.tools.context import ToolContext
from lense.core.errors import InvalidInputError, LenseError
from lense.llm.messages import Json, ToolSpec

DEFAULT_MAX_ROUND_COUNT = 8


class ToolArguments(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _drop_empty_values(cls, values: Any) -> Any:
        """Models fill optional arguments with null or an empty string."""
        if isinstance(values, dict):
            return {name: value for name, value in values.items() if value not in (None, "")}
        return values


@dataclass(frozen=True)
class ToolPlan[Arguments: ToolArguments]:
    arguments: Arguments  # as they would be sent
    decision: PolicyDecision = NO_APPROVAL_REQUIRED
    origin: ArgumentOrigin | None = None
    approval_prompt: str = ""  # for the approval card, with the subject
    approval_subject: str = ""
    note: str = ""  # for the model, if the arguments were changed


@dataclass(frozen=True)
class ToolResult:
    """Untrusted and private text goes in `sources` and `links`. Pass any such text in `note` through `quote_lines`."""

    note: str = ""
    sources: list[Source] = field(default_factory=list)  # unsaved and unnumbered
    links: list[tuple[str, str]] = field(default_factory=list)  # (link text, URL)
    result_urls: list[str] = field(default_factory=list)
    untrusted: bool = False
    private: bool = False
    web_forbidden_by: str = ""
    added_document: bool = False
    next_arguments: Json | None = None  # of a further call of the same tool, which the policy checks like any other


class PrivateToolError(LenseError):
    """A failure whose message holds private text."""


class Tool[Arguments: ToolArguments]:
    name: ClassVar[str]
    description: ClassVar[str]
    ledger_action: ClassVar[LedgerAction | None] = None  # the action under which a rejection is recorded
    is_idempotent: ClassVar[bool] = True  # whether repeating a call is safe and gives the same result
    is_sequential: ClassVar[bool] = False  # whether its calls must run one at a time
    has_untrusted_errors: ClassVar[bool] = False
    arguments_type: type[Arguments]

    def is_available(self, context: ToolContext) -> bool:
        """Checked again just before each execution."""
        raise NotImplementedError

    def format_label(self, arguments: Arguments, *, done: bool = False) -> str:
        """Return the step's label for the user: "Search the web for …", or with `done` "Searched the web for …"."""
        raise NotImplementedError

    async def plan_call(self, context: ToolContext, arguments: Arguments) -> ToolPlan[Arguments]:
        """Raise a LenseError to reject the call."""
        return ToolPlan(arguments)

    async def execute_call(self, context: ToolContext, arguments: Arguments) -> ToolResult:
        raise NotImplementedError

    async def prefetch_context(self, context: ToolContext) -> tuple[Arguments, ToolResult] | None:
        """Return evidence for the first prompt. It runs even if the tool is unavailable, and must send nothing out.

        A LenseError fails the answer.
        """
        return None

    def get_deduplication_key(self, arguments: Json) -> object:
        """A call with the same key as a declined call is dropped without a new approval request."""
        return arguments

    def get_max_round_count(self, context: ToolContext) -> int:
        return DEFAULT_MAX_ROUND_COUNT

    @cached_property
    def spec(self) -> ToolSpec:
        schema = self.arguments_type.model_json_schema()
        properties = {
            name: {key: value for key, value in definition.items() if key not in ("title", "default")}
            for name, definition in schema.get("properties", {}).items()
        }
        return ToolSpec(
            self.name,
            self.description,
            {"type": "object", "properties": properties, "required": schema.get("required", [])},
        )

    def parse_arguments(self, arguments: Json | None) -> Arguments:
        if arguments is None:
            raise InvalidInputError("The arguments were not a valid JSON object.")
        try:
            return self.arguments_type.model_validate(arguments)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()[:3])
            raise InvalidInputError(f"The arguments are wrong ({'; '.join(problems)}).") from None
