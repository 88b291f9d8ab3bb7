from datetime import UTC, datetime, timedelta

from lense.config.field_types import SecretType
from lense.config.registry import Config, Setting
from websearch.providers import http
from websearch.providers.base import ProviderHit, SearchProvider, SearchQuery, get_required_setting, omit_empty_fields

API_URL = "https://api.exa.ai"
KEY = Setting("web.exa_key", SecretType(), "", "Exa API key", "From the Exa dashboard.")

_DAYS_BY_TIME_RANGE = {"day": 1, "week": 7, "month": 31, "year": 365}


def search_exa(query: SearchQuery, config: Config) -> list[ProviderHit]:
    start_date = datetime.now(UTC) - timedelta(_DAYS_BY_TIME_RANGE[query.time_range]) if query.time_range else None
    body = omit_empty_fields(
        query=query.text,
        numResults=min(query.count, 10),  # more cost extra
        includeDomains=query.sites,
        excludeDomains=() if query.sites else query.exclude_sites,
        startPublishedDate=start_date and f"{start_date:%Y-%m-%dT%H:%M:%SZ}",
        userLocation=query.region,
        moderation=query.safe_search == "strict" or None,
        contents={"highlights": True},
    )
    response = http.send_request(
        PROVIDER, "POST", f"{API_URL}/search", json=body, headers={"x-api-key": get_required_setting(config, KEY)}
    )
    return [
        ProviderHit(row.get("title"), row.get("url"), " … ".join(row.get("highlights") or ()), row.get("publishedDate"))
        for row in response.parse_json(KEY)["results"]
    ]


PROVIDER = SearchProvider("exa", "Exa", search_exa, (KEY,), price=7, requests_per_minute=600)
