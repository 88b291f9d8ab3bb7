"""The admin site: accessible to auditors, with the usage overview as its index page.

It is outside the `admin` package, whose modules require the site to exist on import.
"""

from typing import Any

from django.contrib.admin import AdminSite
from django.http import HttpRequest
from django.template.response import TemplateResponse

from activity import overview
from activity.permissions import can_audit


class LenseAdminSite(AdminSite):
    site_title = site_header = "Lense"
    enable_nav_sidebar = False

    def has_permission(self, request: HttpRequest) -> bool:
        return can_audit(request.user)

    def index(self, request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
        days = next((count for count in overview.PERIOD_DAY_COUNTS if str(count) == request.GET.get("days")), 30)
        metrics = overview.USAGE_METRICS
        metric = next((metric for metric in metrics if metric.key == request.GET.get("by")), metrics[0])
        summary = overview.UsageOverview(days)
        context = {
            **self.each_context(request),
            "title": "Overview",
            "spans": overview.PERIOD_DAY_COUNTS,
            "days": days,
            "since": summary.days[0],
            "figures": metrics,
            "ranked_by": metric,
            "charts": summary.build_charts(),
            "rankings": {"person": summary.rank_users(metric), "provider": summary.rank_providers(metric)},
            "most_ranked": overview.MAX_RANKING_ROW_COUNT,
        }
        return TemplateResponse(request, "admin/overview.html", context)
