from django.apps import AppConfig, apps
from django.db.models.signals import post_migrate


class ActivityConfig(AppConfig):
    name = "activity"

    def ready(self) -> None:
        from activity import options, permissions, signals, triggers  # noqa: F401  (signals connects on import)
        from lense.config.registry import register_section
        from lense.core.background_tasks import register_service
        from lense.operations.registry import METRIC_COLLECTOR_PATHS
        from lense.operations.table_copy import replaced_rows, replacing_rows
        from lense.web.navigation import is_admin, register_link

        apps.get_app_config("admin").default_site = "activity.admin_site.LenseAdminSite"  # type: ignore[attr-defined]
        post_migrate.connect(permissions.create_auditors_group, sender=self)
        register_service("activity.retention.run_retention_loop")
        replacing_rows.connect(triggers.remove_triggers)
        replaced_rows.connect(triggers.install_triggers)
        METRIC_COLLECTOR_PATHS.append("activity.metrics.collect_metrics")
        register_section(options.SECTION)
        register_link("Organisation", "Caps", "admin:activity_cap_changelist", is_admin, order=71)
        register_link("Organisation", "Prices", "admin:activity_searchprice_changelist", is_admin, order=72)
        register_link("Organisation", "Ledger", "admin:activity_entry_changelist", permissions.can_audit, order=73)
        register_link("You", "My activity", "my_activity")
