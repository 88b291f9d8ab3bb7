"""Reasoning in tags, and calls written as text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lense.llm.messages import ModelRequest, TextDelta, TextRetraction
from lense.llm.output_parser import ModelOutputParser
from tests.lense.llm.request_helpers import QUESTION, REQUEST

JSON_CALL = '{"name": "web_search", "arguments": {"query": "tides (Oban)"}}'
TEXT_CALLS = [
    f"<tool_call>\n{JSON_CALL}\n</tool_call>",
    f"<tool_call>[{JSON_CALL}]</tool_call>",
    f"<tool_call>{JSON_CALL}",
    f"[TOOL_CALLS][{JSON_CALL}]",
    '[TOOL_CALLS]web_search[ARGS]{"query": "tides (Oban)"}',
    f"[TOOL_REQUEST]{JSON_CALL}[END_TOOL_REQUEST]",
    '<|python_tag|>{"name": "web_search", "parameters": {"query": "tides (Oban)"}}',
    '<function=web_search>{"query": "tides (Oban)"}</function>',
    "<tool_call>\n<function=web_search>\n<parameter=query>\ntides (Oban)\n</parameter>\n</function>\n</tool_call>",
    "<tool_call>web_search\n<arg_key>query</arg_key>\n<arg_value>tides (Oban)</arg_value>\n</tool_call>",
    JSON_CALL,
    f"{JSON_CALL}\nThe tide is at noon, says the result I imagined.",
    f"```json\n{JSON_CALL}\n```",
    '{\n  "type": "function",\n  "function": {"name": "web_search", "arguments": "{\\"query\\": \\"tides (Oban)\\"}"}}',
    f'{{"tool_calls": [{JSON_CALL}]}}',
    'web_search(query="tides (Oban)")',
    "[web_search('tides (Oban)')]",
    '```tool_code\nprint(web_search(query="tides (Oban)"))\n```',
]


def parse_in_chunks(text, chunk_size, request=REQUEST):
    """Return the parser, after checking that its events reproduce `parser.text`."""
    parser, visible_text = ModelOutputParser(request), ""
    events = [
        event
        for start in range(0, len(text), chunk_size)
        for event in parser.feed_text(text[start : start + chunk_size])
    ]
    for event in [*events, *parser.finish_stream()]:
        if isinstance(event, TextRetraction):
            visible_text = ""
        elif isinstance(event, TextDelta):
            visible_text += event.text
    assert visible_text == parser.text
    return parser


@pytest.mark.parametrize("call_text", TEXT_CALLS)
def test_calls_written_as_text_become_calls_and_are_never_shown(call_text):
    for chunk_size in (1, 7, 1000):
        for prefix in ("", "Let me look.\n"):
            parser = parse_in_chunks(prefix + call_text, chunk_size)
            assert parser.text == prefix
            assert [(call.name, call.arguments) for call in parser.calls] == [("web_search", {"query": "tides (Oban)"})]


def test_multiple_text_calls_are_all_parsed():
    assert len(parse_in_chunks(f"<tool_call>{JSON_CALL}</tool_call>\n" * 3, 5).calls) == 3


@pytest.mark.parametrize("call_text", ['<tool_call>{"name": "web_search", "argum', '{"name": "web_search", "argum'])
def test_a_malformed_text_call_has_no_arguments(call_text):
    parser = parse_in_chunks(call_text, 4)
    assert (parser.text, [(call.name, call.arguments) for call in parser.calls]) == ("", [("web_search", None)])


def test_a_text_call_is_parsed_and_never_executed():
    assert parse_in_chunks('web_search(query=__import__, url="x" + open)', 5).calls[0].arguments is None


def test_call_markup_is_not_shown_when_no_tools_are_offered():
    assert parse_in_chunks(TEXT_CALLS[0], 3, ModelRequest(QUESTION)).text == ""


@pytest.mark.parametrize(
    ("raw", "text", "reasoning"),
    [
        ("<think>Check.</think>\n\nNoon.", "Noon.", "Check."),
        ("\n[THINK]Check.[/THINK]Noon.", "Noon.", "Check."),
        ("Check.\n</think>\n\nNoon.", "Noon.", "Check.\n"),
        ("<think>Never closed", "", "Never closed"),
        ("<think>A.</think>Noon.</think> Yes.", "Noon. Yes.", "A."),
        ("<|channel|>analysis<|message|>A.<|end|><|start|>assistant<|channel|>final<|message|>Noon.", "Noon.", "A."),
        ("Noon.<|im_end|>", "Noon.", ""),
        (f"<think>{JSON_CALL}</think>Noon.", "Noon.", JSON_CALL),
        (f"Perhaps {JSON_CALL}? No.</think>Noon.", "Noon.", f"Perhaps {JSON_CALL}? No."),
        ("An odd ` mark.\n</think>Noon.", "Noon.", "An odd ` mark.\n"),
    ],
)
def test_reasoning_in_tags_reaches_neither_the_answer_nor_a_call(raw, text, reasoning):
    for chunk_size in (1, 3, 1000):
        parser = parse_in_chunks(raw, chunk_size)
        assert (parser.text, parser.reasoning, parser.calls) == (text, reasoning, [])


@pytest.mark.parametrize(
    "answer",
    [
        "It is at noon [1], as a[0] < b and {x} show.",
        "Such models write `<think>` and then `</think>`.",
        "For example:\n```xml\n<tool_call>\n<think>\n```\nThat is all.",
        'Use this:\n```json\n{"name": "my-package", "version": "1"}\n```\nThen install it.',
        "I used web_search(query) to find it.",
        "web_search is the name of a tool.",
        "It ends with <thi",
    ],
)
def test_an_answer_that_only_resembles_markup_is_unchanged(answer):
    for chunk_size in (1, 3, 1000):
        parser = parse_in_chunks(answer, chunk_size)
        assert (parser.text, parser.reasoning, parser.calls) == (answer, "", [])


def test_a_citation_marker_is_not_buffered():
    assert list(ModelOutputParser(REQUEST).feed_text("Noon [1].")) == [TextDelta("Noon [1].")]


FRAGMENTS = [
    "<think>",
    "</think>",
    "<tool_call>",
    JSON_CALL,
    '{"name"',
    "web_search(",
    "```",
    "`",
    "\n",
    "a ",
    "[",
    "<",
    ")",
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=12).map("".join), st.integers(1, 9))
def test_the_result_is_independent_of_chunk_boundaries(text, chunk_size):
    chunked, unchunked = parse_in_chunks(text, chunk_size), parse_in_chunks(text, 10_000)
    assert (chunked.text, chunked.reasoning, len(chunked.calls)) == (
        unchunked.text,
        unchunked.reasoning,
        len(unchunked.calls),
    )
