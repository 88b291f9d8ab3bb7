from django.apps import AppConfig

CHECK_LABELS = {
    "database": "Database",
    "disk": "Disk",
    "keys": "Stored keys",
    "broker": "Broker",
    "worker": "Worker",
    "public_address": "Public URL",
    "proxy": "Proxy for models and search",
    "certificates": "Certificates",
}


class LenseConfig(AppConfig):
    name = "lense"

    def ready(self) -> None:
        from lense.accounts import options as account_options
        from lense.config.registry import register_section
        from lense.llm import options as model_options
        from lense.operations.registry import register_check
        from lense.web.navigation import is_admin, register_link

        register_section(model_options.SECTION)
        register_section(account_options.SECTION)
        register_link("Organisation", "Users", "people", is_admin, order=65)
        register_link("Organisation", "Status", "status", is_admin, order=75)
        register_link("You", "Account", "account", order=90)
        register_link("You", "API tokens", "tokens", order=91)
        for slug, label in CHECK_LABELS.items():
            register_check(slug, label, f"lense.operations.checks.check_{slug}")
