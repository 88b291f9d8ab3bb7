"""Model diagnostics and answer metrics. Probes make real model calls, which the ledger records."""

import re
import secrets
import struct
import zlib
from collections.abc import Awaitable, Callable, Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from activity import metering
from assistant.answers import runner
from lense.config.registry import Config
from lense.config.store import load_config_async
from lense.core import database
from lense.core.caller import Caller
from lense.core.errors import InvalidInputError
from lense.llm import capability_cache, client, context_window, model_registry
from lense.llm.errors import ModelError, ToolsRejectedError
from lense.llm.messages import ModelRequest, ModelTurn, ToolSpec
from lense.llm.model_registry import LanguageModel
from lense.llm.slots import MODEL_SLOTS, ModelSlot

MAX_OUTPUT_TOKENS = 1024  # enough for a model that reasons first
MAX_LISTED_MODEL_COUNT = 8
MIN_RECOMMENDED_CONTEXT_TOKENS = 8192
_RGB_BY_COLOR = {"red": b"\xff\x00\x00", "green": b"\x00\xa0\x00", "blue": b"\x00\x00\xff", "yellow": b"\xff\xff\x00"}
_SEARCH_TOOL_SPEC = ToolSpec(
    "web_search",
    "Search the web.",
    {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
)


async def probe_models(caller: Caller) -> str:
    """Probe every model. If any fails, the ModelError also includes the results of the others."""
    config = await load_config_async()
    capability_cache.clear_capability_cache()
    return await _run_for_each_connection(config, lambda slot: _probe_model(caller, config, slot))


async def list_models(caller: Caller) -> str:
    config = await load_config_async()
    return await _run_for_each_connection(
        config, lambda slot: _fetch_model_list(model_registry.build_model(config, slot))
    )


async def _run_for_each_connection(config: Config, action: Callable[[ModelSlot], Awaitable[str]]) -> str:
    if not (slots := [slot for slot in MODEL_SLOTS.values() if slot.has_provider(config)]):
        raise InvalidInputError("Choose a provider first. Without one, Lense answers with quotes.")
    lines, last_error = [], None
    for slot in slots:
        try:
            if not slot.resolve_base_url(config):
                raise ModelError("Enter the server's URL first.", "misconfigured")
            result = await action(slot)
        except ModelError as error:
            result, last_error = str(error), error
        lines.append(f"{slot.title}: {result}" if len(slots) > 1 else result)
    if last_error:
        raise ModelError("\n".join(lines), last_error.outcome)
    return "\n".join(lines)


async def _fetch_model_list(model: LanguageModel) -> str:
    names = await client.list_models(model)
    await database.run_in_writer_pool(capability_cache.store_capability, names, "models", model.base_url)
    if not names:
        return "The server has no models yet. Download or load one there."
    suffix = f" and {len(names) - MAX_LISTED_MODEL_COUNT:,} more" if len(names) > MAX_LISTED_MODEL_COUNT else ""
    return f"The server has {', '.join(names[:MAX_LISTED_MODEL_COUNT])}{suffix}."


async def _probe_model(caller: Caller, config: Config, slot: ModelSlot) -> str:
    model = model_registry.build_model(config, slot)
    if not model.name:
        raise ModelError(f"Name a model first. {await _fetch_model_list(model)}", "misconfigured")
    calls_tools = await _probe_tool_support(caller, model)
    if calls_tools is not None:
        await database.run_in_writer_pool(
            capability_cache.store_capability, not calls_tools, "no tools", model.base_url, model.name
        )
    if calls_tools is None:
        tool_support = "It reasoned too long to show whether it calls tools."
    elif calls_tools:
        tool_support = "It can call tools."
    elif config[slot.tools] == "yes":
        tool_support = "It does not call tools."
    else:
        tool_support = "It does not call tools, so it will request searches as text."
    image_support = "It can see images." if await _probe_image_support(caller, model) else "It cannot see images."
    return f"{model.name} answered. {tool_support} {image_support} {await _describe_context_window(model)}"


async def _probe_tool_support(caller: Caller, model: LanguageModel) -> bool | None:
    turns = (ModelTurn("user", "Use the web_search tool to find today's weather in Lisbon."),)
    request = ModelRequest(turns, tools=(_SEARCH_TOOL_SPEC,), max_tokens=MAX_OUTPUT_TOKENS)
    try:
        response = await metering.call_model(caller, model, request)
    except ToolsRejectedError:
        request = ModelRequest((ModelTurn("user", "Say hello."),), max_tokens=MAX_OUTPUT_TOKENS)
        await metering.call_model(caller, model, request)
        return False
    if response.hit_length_limit and not (response.text or response.calls):
        return None
    return any(call.name == _SEARCH_TOOL_SPEC.name and call.arguments for call in response.calls)


async def _probe_image_support(caller: Caller, model: LanguageModel) -> bool:
    """Some servers silently drop images, so the model must name the image's colors."""
    colors = secrets.SystemRandom().sample(list(_RGB_BY_COLOR), 2)
    question = "Name the colour of this image's top half, then of its bottom half. Answer in two words."
    turns = (ModelTurn("user", question, images=(_build_striped_png(colors),)),)
    request = ModelRequest(turns, max_tokens=MAX_OUTPUT_TOKENS)
    try:
        response = await metering.call_model(caller, model, request)
    except ModelError as error:
        if error.outcome in ("rate_limited", "out_of_credit", "timed_out"):
            raise
        return False
    return list(dict.fromkeys(re.findall("|".join(_RGB_BY_COLOR), response.text.lower()))) == colors


def _build_striped_png(colors: list[str], side_length: int = 128) -> bytes:
    def build_png_chunk(chunk_type: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", zlib.crc32(chunk_type + data))

    rows = b"".join((b"\0" + _RGB_BY_COLOR[color] * side_length) * (side_length // len(colors)) for color in colors)
    header = build_png_chunk(b"IHDR", struct.pack(">IIBBBBB", side_length, side_length, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + build_png_chunk(b"IDAT", zlib.compress(rows)) + build_png_chunk(b"IEND", b"")


async def _describe_context_window(model: LanguageModel) -> str:
    reported = await context_window.fetch_reported_context_window(model)
    tokens = await context_window.get_context_window(model)
    if not reported and not model.context_tokens:
        return f"The server reports no window, so Lense assumes {tokens:,} tokens; set Context window if you know."
    if reported and tokens > reported:
        return (
            f"The server's window is {reported:,} tokens, but Context window says {tokens:,}: lower it, or set it to 0."
        )
    description = f"Its window is {tokens:,} tokens."
    if tokens < MIN_RECOMMENDED_CONTEXT_TOKENS:
        description += " More would fit more evidence (in Ollama, set OLLAMA_CONTEXT_LENGTH)."
    return description


async def check_models(caller: Caller) -> str:
    config = await load_config_async()
    if not any(slot.has_provider(config) for slot in MODEL_SLOTS.values()):
        return "None is connected, so Lense answers with quotes."
    return await probe_models(caller)


def collect_answer_metrics() -> Iterator[Metric]:
    running_count = runner.answer_runner.queue.running_count
    yield GaugeMetricFamily("lense_answers_running", "Answers that this process is writing.", running_count)
    queued_count = max(0, len(runner.answer_runner.tasks) - running_count)
    yield GaugeMetricFamily("lense_answers_queued", "Answers waiting for a slot in this process.", queued_count)
