"""Context window sizes and token count estimates."""

import json
import math
from contextlib import suppress

from lense.llm import capability_cache
from lense.llm.errors import ModelError
from lense.llm.messages import ModelRequest, ModelTurn
from lense.llm.model_registry import LanguageModel
from lense.llm.providers import PROVIDERS

DEFAULT_CONTEXT_WINDOW = 8192
VENDOR_CONTEXT_WINDOW = 128_000  # the smallest among the vendors' current chat models
TOKENS_PER_TURN = 8
TOKENS_PER_TOOL = 30
TOKENS_PER_IMAGE = 1200
_LETTERS_AND_SPACE = b" abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
_NON_ASCII_BYTES = bytes(range(128, 256))


async def get_context_window(model: LanguageModel) -> int:
    """Return `model.context_tokens` if set, else the size that the server reports, else a conservative default."""
    if tokens := model.context_tokens or capability_cache.get_cached_capability("window", model.base_url, model.name):
        return tokens
    if model.is_vendor_endpoint:
        return VENDOR_CONTEXT_WINDOW
    default_tokens = VENDOR_CONTEXT_WINDOW if model.provider in ("anthropic", "gemini") else DEFAULT_CONTEXT_WINDOW
    tokens = await fetch_reported_context_window(model) or default_tokens
    # A short TTL, because the size can change once the server loads the model.
    capability_cache.cache_capability(tokens, "window", model.base_url, model.name, ttl_seconds=60)
    return tokens


async def fetch_reported_context_window(model: LanguageModel) -> int | None:
    from lense.llm import discovery

    if model.provider == "openai" or not PROVIDERS[model.provider].is_vendor:
        with suppress(ModelError):
            return await discovery.query_context_window(model)
    return None


def estimate_tokens(text: str) -> int:
    """Overestimate: small vocabularies use a token per digit or symbol, and more per letter in most scripts."""
    encoded = text.encode(errors="replace")
    non_letters = encoded.translate(None, _LETTERS_AND_SPACE)
    symbol_count = len(non_letters.translate(None, _NON_ASCII_BYTES))
    letter_count = len(encoded) - len(non_letters)
    non_ascii_byte_count = len(non_letters) - symbol_count
    letters_per_token = 2.3 if non_ascii_byte_count > letter_count / 50 else 4  # accents imply non-English text
    continuation_byte_count = len(encoded) - len(text)  # one for a Greek or Arabic letter, two for Chinese or Thai
    return math.ceil(letter_count / letters_per_token + symbol_count + continuation_byte_count * 1.15)


def estimate_request_tokens(request: ModelRequest) -> int:
    """Estimate the input tokens: the turns and the tool declarations."""
    declarations = (f"{tool.name} {tool.description} {json.dumps(tool.parameters)}" for tool in request.tools)
    tool_tokens = sum(TOKENS_PER_TOOL + estimate_tokens(declaration) for declaration in declarations)
    return tool_tokens + sum(map(_estimate_turn_tokens, request.turns))


def _estimate_turn_tokens(turn: ModelTurn) -> int:
    calls = "".join(f"{call.name}{call.arguments}" for call in turn.calls if turn.role == "assistant")
    return TOKENS_PER_TURN + estimate_tokens(turn.text + calls) + TOKENS_PER_IMAGE * len(turn.images)
