"""The settings of one model. There are four slots; each is visible once the previous one is configured."""

import re
from collections.abc import Sequence
from typing import Any

from lense.config import field_types
from lense.config.registry import Config, Setting
from lense.llm import capability_cache
from lense.llm.providers import PROVIDERS

NO_PROVIDER = "none"


class ModelSlot:
    def __init__(self, id: str, previous_slot: ModelSlot | None = None) -> None:  # noqa: A002
        self.id, self.previous_slot = id, previous_slot
        self.title = f"{id.capitalize()} model"
        prefix, group = (f"ai.{id}.", self.title) if previous_slot else ("ai.", "")
        provider_labels = {name: provider.label for name, provider in PROVIDERS.items()}
        self.provider = Setting(
            f"{prefix}provider",
            field_types.ChoiceType({NO_PROVIDER: "None", **provider_labels}),
            NO_PROVIDER,
            "Provider",
            "Another model that users can pick in the chat."
            if previous_slot
            else "Who runs the model. With none, Lense answers with quotes from its sources.",
            group,
            is_visible=self._is_provider_visible,
        )
        self.base_url = Setting(
            f"{prefix}base_url",
            field_types.ServiceUrlType(),
            "",
            "URL",
            "The server's base URL, such as http://localhost:11434/v1.",
            group,
            is_visible=self.has_provider,
            get_notice=self._get_base_url_notice,
        )
        self.api_key = Setting(
            f"{prefix}api_key",
            field_types.SecretType(),
            "",
            "API key",
            "Local servers seldom need one. Enter it again after changing the provider or the URL.",
            group,
            is_visible=self.has_provider,
            bound_to=(self.provider, self.base_url),
        )
        self.model = Setting(
            f"{prefix}model",
            field_types.TextType(),
            "",
            "Model",
            "Its name on that server. List models fills in the choices.",
            group,
            is_visible=self.has_provider,
            get_notice=lambda config: "" if config[self.model] else "Lense uses this provider once a model is named.",
            get_suggestions=self._get_model_suggestions,
        )
        self.context_tokens = Setting(
            f"{prefix}context_tokens",
            field_types.IntegerType(0, 10_000_000),
            0,
            "Context window",
            "How many tokens the model can take in. With 0, Lense asks the server.",
            group or "Advanced",
            is_visible=self.has_provider,
            is_editable_by_tool=True,
        )
        self.tools = Setting(
            f"{prefix}tools",
            field_types.ChoiceType({"auto": "Find out", "yes": "Yes", "no": "No"}),
            "auto",
            "Can call tools",
            "A model that cannot is told to request its search as text. The Test finds out.",
            group or "Advanced",
            is_visible=self.has_provider,
            is_editable_by_tool=True,
        )

    @property
    def settings(self) -> tuple[Setting[Any], ...]:
        return self.provider, self.base_url, self.api_key, self.model, self.context_tokens, self.tools

    def has_provider(self, config: Config) -> bool:
        return config[self.provider] != NO_PROVIDER

    def is_configured(self, config: Config) -> bool:
        return self.has_provider(config) and bool(config[self.model] and self.resolve_base_url(config))

    def resolve_base_url(self, config: Config) -> str:
        """Return the configured URL, normalized to the form of the provider's default URL, or that default."""
        default_url, configured_url = PROVIDERS[config[self.provider]].default_base_url, config[self.base_url]
        url = re.sub(r"/(chat/completions|responses|messages)$", "", configured_url) or default_url
        if default_url.endswith("/v1"):
            return url if url.count("/") > 2 else f"{url}/v1"
        return re.sub(r"/v1(beta)?$", "", url) if default_url else url

    def _is_provider_visible(self, config: Config) -> bool:
        return self.previous_slot is None or self.previous_slot.is_configured(config) or self.has_provider(config)

    def _get_base_url_notice(self, config: Config) -> str:
        if not self.has_provider(config) or not (default_url := PROVIDERS[config[self.provider]].default_base_url):
            return ""
        is_default = self.resolve_base_url(config) == config[self.base_url] == default_url
        return "" if is_default else f"Leave it empty for {default_url}."

    def _get_model_suggestions(self, config: Config) -> Sequence[str]:
        if not self.has_provider(config):
            return ()
        return capability_cache.get_stored_capability(config, "models", self.resolve_base_url(config)) or ()


MAIN_SLOT = ModelSlot("main")
SECOND_SLOT = ModelSlot("second", MAIN_SLOT)
THIRD_SLOT = ModelSlot("third", SECOND_SLOT)
FOURTH_SLOT = ModelSlot("fourth", THIRD_SLOT)
MODEL_SLOTS = {slot.id: slot for slot in (MAIN_SLOT, SECOND_SLOT, THIRD_SLOT, FOURTH_SLOT)}
