from lense.config.field_types import SecretType
from lense.config.registry import Config, Setting
from websearch.providers import http
from websearch.providers.base import ProviderHit, SearchProvider, SearchQuery, get_required_setting, omit_empty_fields

API_URL = "https://google.serper.dev"
KEY = Setting("web.serper_key", SecretType(), "", "Serper API key", "From the Serper dashboard.")


def search_serper(query: SearchQuery, config: Config) -> list[ProviderHit]:
    body = omit_empty_fields(
        q=query.text_with_sites,
        num=10,  # more cost extra
        page=query.page,
        hl=query.language,
        gl=query.region.lower(),
        tbs=query.time_range and f"qdr:{query.time_range[0]}",
    )
    response = http.send_request(
        PROVIDER, "POST", f"{API_URL}/search", json=body, headers={"X-API-KEY": get_required_setting(config, KEY)}
    )
    if response.status == 400 and response.has_error_text("credit"):
        raise http.build_out_of_credit_error(PROVIDER)
    rows = response.parse_json(KEY)["organic"]
    return [ProviderHit(row.get("title"), row.get("link"), row.get("snippet"), row.get("date")) for row in rows]


PROVIDER = SearchProvider(
    "serper", "Serper", search_serper, (KEY,), price=1, requests_per_minute=300, supports_pagination=True
)
