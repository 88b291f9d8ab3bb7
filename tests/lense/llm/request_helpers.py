import asyncio
from concurrent.futures import ThreadPoolExecutor

from lense.llm import client
from lense.llm.messages import ModelRequest, ModelTurn, TextDelta, ToolSpec
from lense.llm.model_registry import LanguageModel

SEARCH = ToolSpec("web_search", "Search.", {"type": "object", "properties": {"query": {"type": "string"}}})
READ = ToolSpec("web_read", "Read.", {"type": "object", "properties": {"url": {"type": "string"}}})
QUESTION = (ModelTurn("system", "Be brief."), ModelTurn("user", "When is high tide?"))
REQUEST = ModelRequest(QUESTION, tools=(SEARCH, READ))


def build_model(base_url, provider="openai-compatible", name="scripted", **fields):
    return LanguageModel("main", name, provider, name, base_url, **fields)


def run_coroutine(coroutine):
    """Run it on a separate thread, because the browser tests leave an event loop running on this one."""
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(asyncio.run, coroutine).result()


def collect_events(model, request=REQUEST):
    async def collect_stream():
        return [event async for event in client.stream_response(model, request)]

    return run_coroutine(collect_stream())


def join_text(events):
    return "".join(event.text for event in events if isinstance(event, TextDelta))
