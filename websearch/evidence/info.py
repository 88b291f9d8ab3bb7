"""The web features and limits that apply to a caller."""

from activity import budgets
from lense.accounts.tokens import REQUESTS_PER_MINUTE
from lense.llm import model_registry
from websearch import options
from websearch.evidence.schemas import MAX_RESULT_COUNT, MAX_URL_COUNT, WebCapabilities
from websearch.gateway import Gateway
from websearch.providers.options import get_configured_providers
from websearch.reading.page import MAX_CHARS
from websearch.rendering.browser import describe_missing_dependency


async def get_capabilities(gateway: Gateway) -> WebCapabilities:
    config, providers = gateway.config, get_configured_providers(gateway.config)
    methods = {
        "auto": True,
        "http": True,
        "browse": config[options.RENDER] and not describe_missing_dependency(config[options.CHROMIUM]),
        "vision": config[options.VISION] and model_registry.get_vision_model(config),
    }
    return WebCapabilities(
        can_search=gateway.can_search,
        can_search_images=gateway.can_search and any(provider.supports_images for provider in providers),
        can_read=gateway.can_read,
        can_extract_snippets=bool(model_registry.get_configured_models(config)),
        providers=[provider.name for provider in providers],
        fetch_methods=[method for method, is_available in methods.items() if is_available and gateway.can_read],
        searches_left=await budgets.get_remaining_searches(gateway.caller),
        limits={
            "query_chars": options.MAX_QUERY_LENGTH,
            "query_words": options.MAX_QUERY_WORD_COUNT,
            "results": MAX_RESULT_COUNT,
            "urls": MAX_URL_COUNT,
            "default_chars": config[options.READ_CHARS],
            "max_chars": MAX_CHARS,
            "requests_per_minute": config[REQUESTS_PER_MINUTE],
        },
    )
