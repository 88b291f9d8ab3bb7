from django.apps import AppConfig


class WebsearchConfig(AppConfig):
    name = "websearch"

    def ready(self) -> None:
        from activity.prices import SEARCH_MODELS, register_search_price
        from lense.config.registry import register_section
        from lense.operations.registry import URL_EXPLAINER_PATHS, register_check
        from websearch.providers.registry import PROVIDERS
        from websearch.settings_section import SECTION

        register_section(SECTION)
        register_check("page_reads", "Proxy and certificates for pages", "websearch.diagnostics.check_page_reads")
        register_check("chromium", "Chromium", "websearch.diagnostics.check_chromium")
        register_check("search", "Search provider", "websearch.diagnostics.check_search", makes_external_call=True)
        URL_EXPLAINER_PATHS.append("websearch.diagnostics.explain_url_policy")
        for provider in PROVIDERS.values():
            if provider.price:
                register_search_price(provider.name, provider.price)
            if provider.get_model_name:
                SEARCH_MODELS[provider.name] = provider.get_model_name
