"""Builds LanguageModel objects from the settings."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from lense.config.registry import Config
from lense.core.errors import InvalidInputError
from lense.llm import capability_cache
from lense.llm.options import FALLBACK_MODELS, VISION_MODEL
from lense.llm.providers import PROVIDERS
from lense.llm.slots import MODEL_SLOTS, ModelSlot


@dataclass(frozen=True)
class LanguageModel:
    id: str  # the id of its ModelSlot
    label: str
    provider: str
    name: str
    base_url: str
    api_key: str = field(default="", repr=False)
    context_tokens: int = 0  # 0: detected by get_context_window()
    uses_tools: bool = True
    is_vendor_endpoint: bool = False  # `base_url` is the vendor's default
    supports_provider_search: bool = False

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).hostname or ""


def build_model(config: Config, slot: ModelSlot) -> LanguageModel:
    """`slot` must have a provider. Its model name may still be empty."""
    provider, name, base_url = PROVIDERS[config[slot.provider]], config[slot.model], slot.resolve_base_url(config)
    is_vendor_endpoint = provider.is_vendor and base_url == provider.default_base_url
    same_name_count = sum(other.has_provider(config) and config[other.model] == name for other in MODEL_SLOTS.values())
    return LanguageModel(
        id=slot.id,
        label=f"{name} ({urlsplit(base_url).netloc})" if same_name_count > 1 else name,
        provider=config[slot.provider],
        name=name,
        base_url=base_url,
        api_key=config[slot.api_key],
        context_tokens=config[slot.context_tokens],
        uses_tools=_supports_tools(config, slot, base_url),
        is_vendor_endpoint=is_vendor_endpoint,
        supports_provider_search=is_vendor_endpoint and bool(re.search(provider.search_model_pattern, name)),
    )


def _supports_tools(config: Config, slot: ModelSlot, base_url: str) -> bool:
    if config[slot.tools] != "auto":
        return config[slot.tools] == "yes"
    cache_key = ("no tools", base_url, config[slot.model])
    stored_rejection = capability_cache.get_stored_capability(config, *cache_key)
    return not (stored_rejection or capability_cache.get_cached_capability(*cache_key))


def get_configured_models(config: Config) -> list[LanguageModel]:
    """Return the models that users can select, the default first. An empty list means quote mode."""
    return [build_model(config, slot) for slot in MODEL_SLOTS.values() if slot.is_configured(config)]


def get_fallback_chain(config: Config, chosen_id: str) -> list[LanguageModel]:
    """Return the model `chosen_id`, or the default if it is empty, followed by the configured fallbacks.

    Raises InvalidInputError for an unknown `chosen_id`: the default may be hosted where the chosen model was local.
    """
    models_by_id = {model.id: model for model in get_configured_models(config)}
    if chosen_id and chosen_id not in models_by_id:
        choices = ", ".join(f"{model.id} ({model.label})" for model in models_by_id.values())
        advice = f"Choose one of these: {choices}." if choices else "No model is connected."
        raise InvalidInputError(f"There is no model “{chosen_id}”. It may have been removed. {advice}")
    if not models_by_id:
        return []
    first_id = chosen_id or next(iter(models_by_id))
    model_ids = dict.fromkeys([first_id, *config[FALLBACK_MODELS]])
    return [models_by_id[model_id] for model_id in model_ids if model_id in models_by_id]


def get_vision_model(config: Config) -> LanguageModel | None:
    slot = MODEL_SLOTS.get(config[VISION_MODEL])
    return build_model(config, slot) if slot and slot.is_configured(config) else None


def get_base_urls(config: Config) -> list[str]:
    base_urls = (slot.resolve_base_url(config) for slot in MODEL_SLOTS.values() if slot.has_provider(config))
    return list(filter(None, base_urls))
