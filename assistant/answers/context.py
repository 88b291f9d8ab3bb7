"""The state of a running answer, loaded from the database."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from uuid import UUID

from django.db.models import Max

from assistant.answers.queries import build_local_query, shorten_question
from assistant.answers.streaming import AnswerPublisher
from assistant.approvals.provenance import Provenance
from assistant.archive.access import get_readable_documents
from assistant.archive.search import ArchiveSearcher
from assistant.browser.sessions import is_connected
from assistant.conversations.models import Conversation, Message, Source, Step, WebMode
from assistant.conversations.tree import MessageTree, load_messages_in_order
from assistant.tools.context import ConversationPolicy, QuestionDetails, ToolContext
from assistant.tools.registry import TOOLS
from lense.accounts.tokens import reload_caller
from lense.config.registry import Config
from lense.core import database
from lense.core.caller import Caller
from lense.jobs.models import LeaseLostError
from lense.llm import model_registry
from lense.llm.model_registry import LanguageModel
from websearch.gateway import AnswerQuota, Gateway
from websearch.options import READS_PER_ANSWER, SEARCHES_PER_ANSWER

MAX_SOURCE_LOOKBACK_MESSAGE_COUNT = 12  # how far back a follow-up looks for sources
MAX_HISTORY_MESSAGE_COUNT = 200  # more than fit in the history's share of any context window


@dataclass
class AnswerContext:
    publisher: AnswerPublisher
    conversation: Conversation
    caller: Caller
    question: Message
    archive_searcher: ArchiveSearcher  # the documents that the caller may search
    history: list[Message] = field(default_factory=list)  # the branch before the question
    steps: list[Step] = field(default_factory=list)
    previous_steps: list[Step] = field(default_factory=list)  # back to the last answer that has sources
    sources: dict[int, Source] = field(default_factory=dict)  # of `steps` and `previous_steps`, by source number
    last_source_number: int = 0
    revoked_document_ids: frozenset[str] = frozenset()  # referenced above, but since deleted or unshared
    provenance: Provenance = field(default_factory=Provenance)
    gateway: Gateway = field(init=False)
    quota: AnswerQuota = field(default_factory=lambda: AnswerQuota(remaining_searches=0, remaining_fetches=0))
    models: list[LanguageModel] = field(default_factory=list)  # the current model, then the remaining fallbacks
    has_used_fallback: bool = False  # whether the fallback tool calls have been made
    character_budget: int = 10**9  # for evidence, derived from the model's context window

    @property
    def message(self) -> Message:
        return self.publisher.message

    @property
    def config(self) -> Config:
        return self.gateway.config

    @property
    def ranking_query(self) -> str:
        return shorten_question(self.question.text)

    @cached_property
    def _question_details(self) -> QuestionDetails:
        return QuestionDetails(
            text=self.question.text,
            ranking_query=self.ranking_query,
            local_query=build_local_query(self.history, self.question) if self.history else self.ranking_query,
            attachment_ids=[attachment["id"] for attachment in self.question.attachments],
            previous_attachment_ids=[
                attachment["id"] for message in reversed(self.history) for attachment in message.attachments
            ],
            web_mode=WebMode(self.message.web),
            is_interactive=self.message.attended,
        )

    def build_tool_context(self) -> ToolContext:
        """Return a snapshot of the current state. Build a new one for each call."""
        conversation = self.conversation
        policy = ConversationPolicy(
            self.provenance,
            tuple(self.steps),
            is_untrusted=conversation.outside,
            is_private=conversation.private,
            searches_allowed=conversation.searches_allowed,
            is_web_forbidden=bool(conversation.web_forbidden_by),
        )
        return ToolContext(
            self.gateway,
            self._question_details,
            policy,
            self.archive_searcher,
            self.message.browser_session,
            self.previous_steps,
            self.character_budget,
            model_uses_tools=bool(self.models and self.models[0].uses_tools),
        )

    def is_tool_available(self, name: str) -> bool:
        return TOOLS[name].is_available(self.build_tool_context())

    @property
    def can_use_web(self) -> bool:
        return self.message.web != WebMode.NEVER and not self.conversation.web_forbidden_by

    @property
    def current_sources(self) -> list[Source]:
        return self.get_step_sources(self.steps)

    def get_step_sources(self, steps: Iterable[Step]) -> list[Source]:
        numbers = dict.fromkeys(number for step in steps for number in step.source_numbers)
        sources = (self.sources[number] for number in numbers if not self.sources[number].removed)
        return [source for source in sources if str(source.document_id) not in self.revoked_document_ids]

    def is_withheld(self, row: Message | Step) -> bool:
        """Return whether `row` may repeat a document that the user can no longer read."""
        return not self.revoked_document_ids.isdisjoint(row.document_ids)

    def exclude_withheld_steps(self, steps: Iterable[Step]) -> list[Step]:
        return [step for step in steps if not self.is_withheld(step)]

    def get_prompt_document_ids(self) -> list[str]:
        """Return the documents whose text, title or paraphrase a prompt built from the current rows can hold."""
        return sorted(self._collect_document_ids(skip_withheld=True) - self.revoked_document_ids)

    def _collect_document_ids(self, *, skip_withheld: bool) -> set[str]:
        rows: list[Message | Step] = [*self.history, *self.previous_steps, *self.steps]
        if skip_withheld:
            rows = [row for row in rows if not self.is_withheld(row)]
        return {
            *(document_id for row in rows for document_id in row.document_ids),
            *(attachment["id"] for message in (*self.history, self.question) for attachment in message.attachments),
            *(str(source.document_id) for source in self.sources.values() if source.kind == Source.Kind.ARCHIVE),
        }

    @property
    def next_round(self) -> int:
        return self.steps[-1].round + 1 if self.steps else 0

    def get_quota_usage(self) -> dict[str, int]:
        """Return the used part of `quota`, as Message fields."""
        return {
            "searches_used": max(0, self.config[SEARCHES_PER_ANSWER] - self.quota.remaining_searches),
            "reads_used": max(0, self.config[READS_PER_ANSWER] - self.quota.remaining_fetches),
        }

    async def reload_permissions(self) -> None:
        """Call before each step and each prompt. Raises ForbiddenError if the user or the token is no longer valid."""
        await database.run_in_reader_pool(self._load_permissions, self._collect_document_ids(skip_withheld=False))

    def _load_permissions(self, document_ids: set[str]) -> None:
        conversation = self.conversation
        self.caller = reload_caller(self.caller)
        self.gateway = Gateway.load_for_caller(
            self.caller, cache_partition=conversation.cache_partition, quota=self.quota
        )
        if not conversation.private:  # only a private conversation can reference documents
            return
        # The user's access decides, not the token's scopes: `chat` covers whatever a conversation quotes.
        readable = get_readable_documents(Caller(self.caller.user, self.caller.via)).filter(pk__in=document_ids)
        rows = list(readable.values_list("id", "namespace__forbids_web", "namespace__name"))
        self.revoked_document_ids = frozenset(document_ids - {str(document_id) for document_id, _, _ in rows})
        stored = Conversation.objects.filter(pk=conversation.pk).values_list("web_forbidden_by", flat=True)
        if name := next(filter(None, [*stored, *(name for _, forbids_web, name in rows if forbids_web)]), ""):
            conversation.web_forbidden_by = name

    async def record_prompt_documents(self) -> list[str]:
        """Store the prompt's documents before any text is written from it, and return them."""
        document_ids = self.get_prompt_document_ids()
        if not set(document_ids).issubset(self.message.document_ids):
            self.message.document_ids = sorted({*document_ids, *self.message.document_ids})
            await database.run_in_writer_pool(self.message.save_checkpoint, document_ids=self.message.document_ids)
        return document_ids


def build_answer_caller(answer: Message) -> Caller:
    return Caller(answer.conversation.owner, answer.via, frozenset(answer.scopes), answer.token_id)


def _load_context_rows(publisher: AnswerPublisher) -> AnswerContext:
    message = publisher.message
    try:
        conversation = Conversation.objects.select_related("owner").get(pk=message.conversation_id)
    except Conversation.DoesNotExist:
        raise LeaseLostError from None
    message.conversation = conversation
    tree = MessageTree(conversation.id)
    *history, question = load_messages_in_order(tree.get_branch(message.parent_id)[-MAX_HISTORY_MESSAGE_COUNT:])
    caller = build_answer_caller(message)
    searcher = ArchiveSearcher.load_for_caller(caller) if "archive" in caller.scopes else ArchiveSearcher({})
    # A new version of an old answer may name a session that has ended.
    if message.browser_session and not ("browser" in caller.scopes and is_connected(caller, message.browser_session)):
        message.browser_session = None
    context = AnswerContext(publisher, conversation, caller, question, searcher, history)

    for ancestor in (*history, question):  # only this branch: text removed by an edit is not user-authored
        if ancestor.sensitivity != Message.Sensitivity.PRIVATE:
            is_public = ancestor.sensitivity == Message.Sensitivity.PUBLIC
            context.provenance.add_user_text(ancestor.text, include_words=is_public)
    steps_by_message: defaultdict[UUID, list[Step]] = defaultdict(list)
    for step in Step.objects.filter(message__conversation=conversation):
        context.provenance.add_known_urls(result_urls=step.result_urls, link_urls=[url for _, url in step.links])
        steps_by_message[step.message_id].append(step)
    context.steps = steps_by_message[message.id]
    for ancestor in reversed(history[-MAX_SOURCE_LOOKBACK_MESSAGE_COUNT:]):
        context.previous_steps[:0] = steps_by_message[ancestor.id]
        if any(step.source_numbers for step in steps_by_message[ancestor.id]):
            break

    context.last_source_number = conversation.sources.aggregate(last=Max("n", default=0))["last"]
    if context.last_source_number:
        numbers = {number for step in context.steps + context.previous_steps for number in step.source_numbers}
        context.sources = {source.n: source for source in conversation.sources.filter(n__in=numbers)}
    return context


async def load_answer_context(publisher: AnswerPublisher) -> AnswerContext:
    context = await database.run_in_reader_pool(_load_context_rows, publisher)
    await context.reload_permissions()
    context.quota.remaining_searches = context.config[SEARCHES_PER_ANSWER] - context.message.searches_used
    context.quota.remaining_fetches = context.config[READS_PER_ANSWER] - context.message.reads_used
    if not context.message.quoted:
        context.models = model_registry.get_fallback_chain(context.config, context.message.model)
    return context
