from lense.config.field_types import SecretType
from lense.config.registry import Config, Setting
from websearch.providers import http
from websearch.providers.base import ProviderHit, SearchProvider, SearchQuery, get_required_setting, omit_empty_fields

API_URL = "https://api.tavily.com"
KEY = Setting("web.tavily_key", SecretType(), "", "Tavily API key", "It starts with tvly-.")


def search_tavily(query: SearchQuery, config: Config) -> list[ProviderHit]:
    body = omit_empty_fields(
        query=query.text,
        search_depth="basic",
        max_results=min(query.count, 20),
        time_range=query.time_range,
        include_domains=query.sites[:300],
        exclude_domains=query.exclude_sites[:150],
        language=query.language,
        safe_search=query.safe_search == "strict" or None,
        include_published_date=True,
    )
    headers = {"Authorization": f"Bearer {get_required_setting(config, KEY)}"}
    response = http.send_request(PROVIDER, "POST", f"{API_URL}/search", json=body, headers=headers)
    if response.status in (432, 433):
        raise http.build_out_of_credit_error(PROVIDER)
    rows = response.parse_json(KEY)["results"]
    return [
        ProviderHit(row.get("title"), row.get("url"), row.get("content"), row.get("published_date")) for row in rows
    ]


PROVIDER = SearchProvider("tavily", "Tavily", search_tavily, (KEY,), price=8, requests_per_minute=100)
