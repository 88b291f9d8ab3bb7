"""The providers that an admin can choose from, in the order of the menu."""

from importlib import import_module

from websearch.providers.base import SearchProvider

MODULES = (
    "websearch.providers.duckduckgo",
    "websearch.providers.searxng",
    "websearch.providers.brave",
    "websearch.providers.tavily",
    "websearch.providers.exa",
    "websearch.providers.serper",
    "websearch.providers.openai",
)

PROVIDERS: dict[str, SearchProvider] = {(provider := import_module(name).PROVIDER).name: provider for name in MODULES}
