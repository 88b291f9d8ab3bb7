"""The Evidence API's requests and responses. The MCP server and the commands use them too."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from lense.core.errors import InvalidInputError
from lense.web.schemas import RequestBody
from websearch.fetching.passage_selection import FetchMethod
from websearch.field_types import CountryCodeType, LanguageCodeType
from websearch.network.domains import parse_domains
from websearch.providers.base import SearchQuery, TimeRange
from websearch.reading.page import MAX_CHARS

MAX_URL_COUNT = 20
MAX_RESULT_COUNT = 50
MAX_QUERY_COUNT = 10
MAX_SITE_COUNT = 200
MAX_CLAIM_LENGTH = 5000


def _build_validator[T](parse: Callable[[Any], T]) -> AfterValidator:
    def validate_value(value: Any) -> T:
        try:
            return parse(value)
        except InvalidInputError as error:
            raise ValueError(str(error)) from None

    return AfterValidator(validate_value)


_CaseInsensitive = BeforeValidator(lambda value: value.strip().lower() or None if isinstance(value, str) else value)
_StringOrList = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
DomainList = Annotated[
    list[str], Field(max_length=MAX_SITE_COUNT), _StringOrList, _build_validator(lambda sites: [*parse_domains(sites)])
]


class _StrictRequest(RequestBody):
    """Rejects unknown fields, because ignoring a misspelt one could drop a filter."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class SearchRequest(_StrictRequest):
    query: str = Field(min_length=1, description="At most 400 characters and 50 words.")
    time_range: Annotated[TimeRange | None, _CaseInsensitive] = None
    sites: DomainList = Field([], description="Only these domains, with their subdomains.")
    exclude_sites: DomainList = []
    language: Annotated[str | None, _build_validator(LanguageCodeType().parse_value)] = Field(
        None, description="Such as en."
    )
    region: Annotated[str | None, _build_validator(CountryCodeType().parse_value)] = Field(
        None, description="Such as GB."
    )
    safe_search: Annotated[Literal["off", "moderate", "strict"] | None, _CaseInsensitive] = None
    max_results: int = Field(10, ge=1, le=MAX_RESULT_COUNT)

    def build_query(self, *, images: bool = False) -> SearchQuery:
        return SearchQuery(
            self.query,
            self.time_range,
            sites=tuple(self.sites),
            exclude_sites=tuple(self.exclude_sites),
            language=self.language or "",
            region=self.region or "",
            safe_search=self.safe_search or "",
            count=self.max_results,
            images=images,
        )


class _BaseSearchResponse(BaseModel):
    outcome: str = Field(
        description="found or empty; if the provider failed: blocked, rate_limited, out_of_credit, bad_key, "
        "misconfigured or unavailable."
    )
    provider: str = ""
    message: str = Field("", description="Why there are no results.")


class PageResult(BaseModel):
    title: str
    url: str
    site: str
    snippet: str
    date: str


class SearchResponse(_BaseSearchResponse):
    results: list[PageResult] = []


class ImageResult(BaseModel):
    title: str
    image_url: str
    thumbnail_url: str
    page_url: str
    site: str
    width: int | None
    height: int | None


class ImageSearchResponse(_BaseSearchResponse):
    results: list[ImageResult] = []


class _BaseFetchRequest(_StrictRequest):
    fetch_method: Annotated[FetchMethod, _CaseInsensitive] = "auto"
    auto_fallback: bool = Field(True, description="Fall back to Chromium and vision, if they are enabled.")


class FetchRequest(_BaseFetchRequest):
    urls: Annotated[list[str], Field(min_length=1, max_length=MAX_URL_COUNT), _StringOrList]
    find: str | None = Field(None, max_length=MAX_CLAIM_LENGTH, description="Keep only the passages about this.")
    max_chars: int | None = Field(None, ge=1, le=MAX_CHARS, description="For each page. Default: web.read_chars.")


class PageLink(BaseModel):
    text: str
    url: str


class FetchedPageOut(BaseModel):
    requested_url: str
    url: str
    title: str
    date: str
    text: str
    truncated: bool
    method: str = Field(description="http, pdf, browse, or vision for a model's transcription.")
    notes: list[str] = Field(description="Why each earlier method failed.")
    links: list[PageLink]


class FailedPage(BaseModel):
    url: str
    reason: str
    outcome: str


class FetchResponse(BaseModel):
    pages: list[FetchedPageOut]
    failed: list[FailedPage]


class GatherRequest(_BaseFetchRequest):
    claim: str = Field(min_length=1, max_length=MAX_CLAIM_LENGTH)
    search_queries: Annotated[list[str], Field(max_length=MAX_QUERY_COUNT), _StringOrList] = Field(
        [], description="Default: derived from the claim."
    )
    max_search_results: int = Field(10, ge=5, le=MAX_RESULT_COUNT)
    site_allowlist: DomainList = []
    site_blocklist: DomainList = []
    time_range: Annotated[TimeRange | None, _CaseInsensitive] = None
    extract_snippets: bool = Field(False, description="Let the model choose and score the quotes.")
    max_evidence_items: int = Field(15, ge=1, le=200)
    dedupe: bool = Field(True, description="Keep only the best of near-identical passages.")


class EvidenceItem(BaseModel):
    url: str
    title: str
    snippet: str = Field(description="An exact quote from the page.")
    relevance_score: float = Field(description="From 0 to 1. It says nothing about whether the claim is true.")
    heading: str
    page: int | None = Field(description="Of a PDF.")
    date: str
    method: str


class StageFailure(BaseModel):
    item: str = Field(description="The URL, the query or the model.")
    reason: str
    outcome: str


class GatherStage(BaseModel):
    stage: Literal["search", "fetch", "evidence"]
    success: bool
    items_processed: int
    failures: list[StageFailure]


class GatherResponse(BaseModel):
    claim: str
    evidence: list[EvidenceItem]
    stages: list[GatherStage]
    execution_time_ms: int


class WebCapabilities(BaseModel):
    can_search: bool
    can_search_images: bool
    can_read: bool
    can_extract_snippets: bool
    providers: list[str]
    fetch_methods: list[str]
    searches_left: int | None = Field(description="Under your lowest limit; null is no limit.")
    limits: dict[str, int]
