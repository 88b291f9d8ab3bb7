"""Tool calls made without a model: for Web: Always, quote mode, and the URLs in a question."""

import re

from assistant.answers.context import AnswerContext
from assistant.answers.queries import build_web_query, remove_urls
from assistant.answers.tool_calls import build_tool_call
from assistant.conversations.models import Message, Step, WebMode
from assistant.tools.web import PROVIDER_SEARCH_TOOL_NAME, WebReadTool, WebSearchTool
from lense.llm.messages import ToolCall
from websearch.network.urls import find_urls

MAX_QUESTION_URL_COUNT = 3
MAX_STANDALONE_QUERY_WORD_COUNT = 30

_GREETING_PATTERN = re.compile(
    r"\W*((hi|hello|hey|thanks?|thank you|ok(ay)?|great|good (morning|evening)|bye)\W*)+", re.IGNORECASE
)


def has_attempted_web_call(context: AnswerContext) -> bool:
    """A refused call, such as one with invalid arguments, does not count as an attempt."""
    return context.has_used_fallback or any(
        step.tool in (WebSearchTool.name, WebReadTool.name, PROVIDER_SEARCH_TOOL_NAME)
        and step.status != Step.Status.REFUSED
        for step in context.steps
    )


def is_standalone_query(context: AnswerContext) -> bool:
    """Return whether the question can be the search query, which saves a model call."""
    return (
        not context.history
        and len(context.question.text.split()) <= MAX_STANDALONE_QUERY_WORD_COUNT
        and context.ranking_query == context.question.text
    )


def build_fallback_web_calls(context: AnswerContext) -> list[ToolCall]:
    """Return a fetch for each URL in the question, or else one search.

    With Web: Auto it searches only in quote mode, and only with no sources, attachments or pasted text.
    """
    question, is_always = context.question, context.message.web == WebMode.ALWAYS
    is_pasted = question.sensitivity == Message.Sensitivity.PASTED
    urls = find_urls(question.text)[:MAX_QUESTION_URL_COUNT] if is_always or not is_pasted else []
    if urls and context.is_tool_available(WebReadTool.name):
        ranking_query = remove_urls(context.ranking_query)
        return [build_tool_call(WebReadTool.name, url=parsed_url.url, find=ranking_query) for parsed_url in urls]
    has_evidence = context.current_sources or question.attachments or is_pasted
    needs_quotes = context.message.quoted and not (has_evidence or _GREETING_PATTERN.fullmatch(question.text))
    if not ((is_always or needs_quotes) and context.is_tool_available(WebSearchTool.name)):
        return []
    query = build_web_query(context.history, question)
    return [build_tool_call(WebSearchTool.name, query=query)] if query else []
