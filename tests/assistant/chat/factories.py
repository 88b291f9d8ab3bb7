"""Factories that write conversations directly to the database."""

from dataclasses import asdict
from datetime import timedelta

from django.utils import timezone

from assistant.citations.verification import verify_answer
from assistant.conversations.citation_markers import find_cited_numbers
from assistant.conversations.models import MAX_USER_AUTHORED_LENGTH, Conversation, Message, Source, Step
from tests.assistant.sample_pages import FILLER, NEWS, OPENING


def build_source(n=1, **fields):
    defaults = {"kind": "web", "title": "Harbour news", "url": NEWS, "site": "example.org"}
    return Source(n=n, **{**defaults, "passage": f"{OPENING} {FILLER}", **fields})


def create_conversation(owner, *exchanges, title="Harbour"):
    """Each exchange is (question, answer, *sources), where the sources are the results of one search."""
    conversation = Conversation.objects.create(owner=owner, title=title)
    messages, steps, sources = [], [], {}
    start = timezone.now() - timedelta(hours=1)

    def add_message(role, text, **fields):
        parent, created = messages[-1].id if messages else None, start + timedelta(seconds=len(messages))
        messages.append(Message(conversation=conversation, parent_id=parent, role=role, text=text, **fields))
        messages[-1].created = created

    for question, answer, *step_sources in exchanges:
        for step_source in step_sources:
            step_source.conversation, sources[step_source.n] = conversation, step_source
        add_message("user", question, sensitivity="pasted" if len(question) > MAX_USER_AUTHORED_LENGTH else "public")
        claims = [asdict(claim) for claim in verify_answer(answer, sources)[1]]
        add_message("assistant", answer, cited=find_cited_numbers(answer), claims=claims)
        if step_sources:
            step_fields = {"tool": "web_search", "status": "done", "label": "Searched the web for “harbour”"}
            source_numbers = [step_source.n for step_source in step_sources]
            steps.append(Step(message=messages[-1], round=0, position=0, source_numbers=source_numbers, **step_fields))
    for model, rows in ((Message, messages), (Source, sources.values()), (Step, steps)):
        model.objects.bulk_create(rows)
    conversation.leaf_id = messages[-1].id
    conversation.save()
    return conversation
