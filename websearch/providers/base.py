"""The provider interface. `django.setup()` imports the providers for their settings, so avoid slow imports."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from lense.config.registry import Config, Setting
from websearch.errors import SearchFailedError
from websearch.options import MAX_QUERY_LENGTH, MAX_QUERY_WORD_COUNT

TimeRange = Literal["day", "week", "month", "year"]


@dataclass(frozen=True)
class SearchQuery:
    """Empty `language`, `region` and `safe_search` default to the settings."""

    text: str
    time_range: TimeRange | None = None
    sites: tuple[str, ...] = ()
    exclude_sites: tuple[str, ...] = ()
    language: str = ""  # ISO 639: en
    region: str = ""  # ISO 3166: GB
    safe_search: str = ""  # off, moderate or strict
    count: int = 10
    page: int = 1
    images: bool = False

    @property
    def text_with_sites(self) -> str:
        """`text` with site: operators, for APIs with no site field. Sites that do not fit are filtered afterwards."""
        site_filter = " OR ".join(f"site:{site}" for site in self.sites)
        text = self.text
        exclusions = (f"-site:{site}" for site in self.exclude_sites[:10])
        for operator in (f"({site_filter})" if " " in site_filter else site_filter, *exclusions):
            candidate = f"{text} {operator}".strip()
            if len(candidate) <= MAX_QUERY_LENGTH and len(candidate.split()) <= MAX_QUERY_WORD_COUNT:
                text = candidate
        return text


@dataclass(frozen=True)
class ProviderHit:
    """One raw result. `build_search_response` validates each value, so providers pass them unchanged."""

    title: Any
    url: Any
    snippet: Any = ""
    date: Any = ""
    image_url: Any = ""
    thumbnail_url: Any = ""
    width: Any = None
    height: Any = None


@dataclass(frozen=True)
class SearchTokenUsage:
    input: int = 0
    output: int = 0


@dataclass(frozen=True)
class ModelSearchHits:
    """Returned by a provider whose search is a model call, with tokens billed in addition to its price."""

    hits: list[ProviderHit]
    tokens: SearchTokenUsage


@dataclass(frozen=True)
class SearchProvider:
    name: str
    label: str
    # Blocks. Returns [] only if the service reports that nothing was found.
    search: Callable[[SearchQuery, Config], list[ProviderHit] | ModelSearchHits]
    settings: tuple[Setting[Any], ...] = ()
    price: float = 0  # US dollars for 1,000 searches
    requests_per_minute: int = 0  # the default rate limit; 0 is no limit
    cooldown_minutes: int = 0  # how long to skip the provider after the outcome "blocked"
    supports_images: bool = False
    supports_pagination: bool = False
    is_cacheable: bool = True
    timeout: int = 10  # seconds for one request
    admin_notice: str = ""  # shown on the settings page until the first search
    get_model_name: Callable[[Config], str] | None = None  # the model whose price applies to `ModelSearchHits`


def get_required_setting(config: Config, setting: Setting[str]) -> str:
    if value := config[setting]:
        return value
    reason = "can no longer be decrypted" if setting.is_secret and config.is_undecryptable(setting) else "is not set"
    raise SearchFailedError(
        f"{setting.key} {reason}. An admin can enter it under Settings › Web search.", "misconfigured"
    )


def omit_empty_fields(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, "", ())}
