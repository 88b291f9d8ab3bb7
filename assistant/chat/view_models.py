"""View models of messages, loaded in a fixed number of queries."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from uuid import UUID

from django.utils.safestring import SafeString

from assistant.answers.streaming import get_current_text
from assistant.approvals.highlight import ConversationVocabulary, HighlightSpan, highlight_subject
from assistant.citations.incremental_renderer import IncrementalRenderer, RenderFrame
from assistant.citations.links import LinkAllowlist, build_source_href
from assistant.citations.recheck import can_recheck
from assistant.citations.render import VERDICT_LABELS, AnswerRenderer, get_supporting_span
from assistant.conversations.models import Approval, Message, Source, Step, WebMode
from assistant.conversations.selectors import MessageDetail, load_message_details
from assistant.conversations.tree import MessageTree, load_messages_in_order
from assistant.tools.browser import PAGE_NOT_READ_MESSAGE
from assistant.tools.web import WebSearchTool

MESSAGES_PER_PAGE = 20  # even, so that a page starts with a question


@dataclass(frozen=True)
class SourceCard:
    source: Source
    href: str
    citation_key: str  # identifies the passage, in the format of a chip's data-cite

    @property
    def is_external(self) -> bool:
        return self.href.startswith("http")

    @property
    def can_recheck(self) -> bool:
        return can_recheck(self.source)


@dataclass(frozen=True)
class ApprovalView:
    approval: Approval
    spans: list[HighlightSpan]

    @property
    def is_editable(self) -> bool:
        return self.approval.tool == WebSearchTool.name


@dataclass(frozen=True)
class VersionNavigation:
    number: int
    count: int
    previous_id: UUID | None
    next_id: UUID | None


@dataclass
class MessageView:
    detail: MessageDetail
    links: LinkAllowlist
    versions: VersionNavigation | None = None
    approval_views: list[ApprovalView] = field(default_factory=list)
    citable_sources: dict[int, Source] = field(default_factory=dict)  # a running answer may cite any earlier source

    @property
    def message(self) -> Message:
        return self.detail.message

    @cached_property
    def fingerprint(self) -> str:
        """The message's ID and a hash of its visible state. The page sends its last one to request changes."""
        message = self.message
        state = (message.status, message.notice, get_current_text(message), [step.status for step in self.detail.steps])
        return f"{message.id}.{hashlib.sha256(ascii(state).encode()).hexdigest()[:10]}"

    def create_renderer(self) -> AnswerRenderer:
        is_running = self.message.status == Message.Status.RUNNING
        sources = self.citable_sources or self.detail.sources
        return AnswerRenderer(sources, self.links, self.message.claims, streaming=is_running)

    @cached_property
    def html(self) -> SafeString:
        return self.create_renderer().render_html(self.message.text)

    @cached_property
    def draft(self) -> RenderFrame:
        return IncrementalRenderer(self.create_renderer()).append_text(get_current_text(self.message))

    @property
    def activity(self) -> str:
        if open_labels := [step.label for step in self.detail.steps if step.status in Step.OPEN_STATUSES]:
            return open_labels[0] + (f" and {len(open_labels) - 1} more" if len(open_labels) > 1 else "")
        return "Writing the answer" if self.detail.steps or get_current_text(self.message) else "Working on it"

    @property
    def failed_step_count(self) -> int:
        return sum(step.status in (Step.Status.FAILED, Step.Status.REFUSED) for step in self.detail.steps)

    def _build_card(self, source: Source) -> SourceCard:
        claim = next((claim for claim in self.message.claims if get_supporting_span(claim, source)[1]), None)
        href = build_source_href(source, source.passage[slice(*get_supporting_span(claim, source))])
        return SourceCard(source, href, f"{source.n}?at={claim['marks'][0]}" if claim else str(source.n))

    @cached_property
    def cited_cards(self) -> list[SourceCard]:
        return [self._build_card(source) for source in self.detail.cited_sources]

    @cached_property
    def uncited_cards(self) -> list[SourceCard]:
        return [self._build_card(source) for source in self.detail.uncited_sources]

    @property
    def has_web_citations(self) -> bool:
        return any(source.kind == Source.Kind.WEB for source in self.detail.cited_sources)

    @property
    def verdict_summary(self) -> str:
        counts = Counter(claim["verdict"] for claim in self.message.claims)
        return ", ".join(f"{counts[verdict]} {label}" for verdict, label in VERDICT_LABELS.items() if counts[verdict])

    @property
    def can_search_and_quote(self) -> bool:
        """Whether Search and quote is available as a fallback for a failed model call."""
        message = self.message
        model_failed = not (message.quoted or message.notice.startswith(PAGE_NOT_READ_MESSAGE))
        return message.status == Message.Status.FAILED and message.web != WebMode.NEVER and model_failed

    @property
    def has_grantable_approval(self) -> bool:
        return any(approval.grantable for approval in self.detail.approvals)

    @property
    def approval_reasons(self) -> list[str]:
        return list(dict.fromkeys(approval.reason for approval in self.detail.approvals))

    @property
    def highlight_types(self) -> set[str]:
        return {span.type for approval_view in self.approval_views for span in approval_view.spans}


def _build_version_navigation(tree: MessageTree, message_id: UUID) -> VersionNavigation | None:
    ids = tree.get_versions(message_id)
    index, padded_ids = ids.index(message_id), [None, *ids, None]
    return VersionNavigation(index + 1, len(ids), padded_ids[index], padded_ids[index + 2]) if len(ids) > 1 else None


def load_message_views(conversation_id: UUID, ids: list[UUID], tree: MessageTree | None = None) -> list[MessageView]:
    """Load the views of the messages `ids`. Without `tree`, they have no version navigation."""
    links, messages = LinkAllowlist.load_for_conversation(conversation_id), load_messages_in_order(ids)
    message_views = [
        MessageView(detail, links, _build_version_navigation(tree, detail.message.id) if tree else None)
        for detail in load_message_details(messages)
    ]
    for message_view in message_views:
        if message_view.detail.approvals:
            vocabulary = ConversationVocabulary.load_for_conversation(conversation_id)
            message_view.approval_views = [
                ApprovalView(approval, highlight_subject(approval.subject, vocabulary))
                for approval in message_view.detail.approvals
            ]
        if message_view.message.status == Message.Status.RUNNING:
            sources = Source.objects.filter(conversation=conversation_id).defer("passage")
            message_view.citable_sources = {source.n: source for source in sources}
    return message_views
