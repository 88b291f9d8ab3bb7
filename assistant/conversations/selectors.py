"""Messages with their steps, sources and approvals, in a fixed number of queries."""

from collections import defaultdict
from dataclasses import dataclass
from uuid import UUID

from assistant.conversations.citation_markers import find_cited_numbers
from assistant.conversations.models import Approval, Conversation, Message, Source, Step
from assistant.conversations.tree import MessageTree, load_messages_in_order


@dataclass(frozen=True)
class MessageDetail:
    message: Message
    steps: list[Step]
    sources: dict[int, Source]  # by number: those of its steps, and earlier sources that it cites
    approvals: list[Approval]  # pending ones

    @property
    def cited_sources(self) -> list[Source]:
        return [source for number, source in self.sources.items() if number in self.message.cited]

    @property
    def uncited_sources(self) -> list[Source]:
        return [source for number, source in self.sources.items() if number not in self.message.cited]


def load_message_details(messages: list[Message]) -> list[MessageDetail]:
    """All `messages` must belong to one conversation."""
    answers = [message for message in messages if message.role == Message.Role.ASSISTANT]
    for answer in answers:
        if answer.status in (Message.Status.STOPPED, Message.Status.FAILED):
            answer.cited = find_cited_numbers(answer.text)  # only a finished answer has them stored
    steps: defaultdict[UUID, list[Step]] = defaultdict(list)
    for step in Step.objects.filter(message__in=answers).defer("replay"):
        steps[step.message_id].append(step)
    numbers = {
        message.id: sorted({*message.cited, *(number for step in steps[message.id] for number in step.source_numbers)})
        for message in messages
    }
    sources: dict[int, Source] = {}
    if all_numbers := set().union(*numbers.values()):
        rows = Source.objects.filter(conversation=messages[0].conversation_id, n__in=all_numbers)
        sources = {source.n: source for source in rows}
    approvals: defaultdict[UUID, list[Approval]] = defaultdict(list)
    if waiting := [answer for answer in answers if answer.status == Message.Status.WAITING]:
        pending = Approval.objects.filter(step__message__in=waiting, state=Approval.State.PENDING)
        for approval in pending.select_related("step").order_by("step__position"):
            approvals[approval.step.message_id].append(approval)
    details = []
    for message in messages:
        message_sources = {number: sources[number] for number in numbers[message.id] if number in sources}
        details.append(MessageDetail(message, steps[message.id], message_sources, approvals[message.id]))
    return details


def load_message_detail(message_id: UUID) -> MessageDetail | None:
    """Return None if the conversation has been deleted."""
    return next(iter(load_message_details(list(Message.objects.filter(pk=message_id)))), None)


def load_branch_details(conversation: Conversation) -> list[MessageDetail]:
    return load_message_details(load_messages_in_order(MessageTree(conversation.id).get_branch(conversation.leaf_id)))
