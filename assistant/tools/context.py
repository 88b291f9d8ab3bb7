"""A tool's immutable view of the job that called it. A tool's effects go into its ToolResult."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from django.utils import timezone

from assistant.approvals.policy import ArgumentOrigin, PolicyDecision, evaluate_policy
from assistant.approvals.provenance import Provenance
from assistant.archive.search import ArchiveSearcher
from assistant.conversations.models import Step, WebMode
from lense.config.registry import Config
from lense.core.caller import Caller
from websearch.gateway import Gateway
from websearch.network.urls import ParsedUrl


@dataclass(frozen=True)
class QuestionDetails:
    text: str
    ranking_query: str  # the text, shortened for ranking passages
    local_query: str  # with the subject of earlier questions. It may be private, so it never goes to the web
    attachment_ids: list[str]
    previous_attachment_ids: list[str]  # newest first
    web_mode: WebMode
    is_interactive: bool  # whether the user can be asked for approval


@dataclass(frozen=True)
class ConversationPolicy:
    """The approval policy, applied to one conversation's taint flags and to the steps taken so far."""

    provenance: Provenance
    steps: Sequence[Step]
    is_untrusted: bool
    is_private: bool
    searches_allowed: bool
    is_web_forbidden: bool

    def classify_query(self, query: str) -> ArgumentOrigin:
        is_initial_query = not any(step.brought_text for step in self.steps)
        return self.provenance.classify_query(query, is_initial_query=is_initial_query, today=timezone.localdate())

    def classify_url(self, url: ParsedUrl) -> tuple[ArgumentOrigin, ParsedUrl]:
        """Also return the URL to open, which may lack parameters that the model added."""
        return self.provenance.classify_url(url, is_tainted=self.is_untrusted or self.is_private)

    def evaluate_origin(self, origin: ArgumentOrigin) -> PolicyDecision:
        call_count = sum(step.origin == origin and step.status != Step.Status.REPEATED for step in self.steps)
        return evaluate_policy(
            origin,
            untrusted=self.is_untrusted,
            private=self.is_private,
            previous_call_count=call_count,
            searches_allowed=self.searches_allowed,
        )


@dataclass(frozen=True)
class ToolContext:
    gateway: Gateway
    question: QuestionDetails
    policy: ConversationPolicy
    archive_searcher: ArchiveSearcher
    browser_session_id: UUID | None
    previous_steps: Sequence[Step]  # of earlier answers
    character_budget: int  # for one result
    model_uses_tools: bool

    @property
    def caller(self) -> Caller:
        return self.gateway.caller

    @property
    def config(self) -> Config:
        return self.gateway.config

    @property
    def steps(self) -> Sequence[Step]:
        return self.policy.steps

    @property
    def can_use_web(self) -> bool:
        return self.question.web_mode != WebMode.NEVER and not self.policy.is_web_forbidden
