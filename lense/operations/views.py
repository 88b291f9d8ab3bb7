"""The Status page, and /metrics."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from asgiref.sync import async_to_sync
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.module_loading import import_string
from django.views.decorators.http import require_POST

from lense.accounts.tokens import authenticate_token
from lense.core.errors import NotFoundError
from lense.operations.diagnostics import explain_url_policy, run_diagnostic_check
from lense.operations.registry import CHECKS, METRIC_COLLECTOR_PATHS
from lense.web.access import get_page_caller, require_admin

if TYPE_CHECKING:
    from prometheus_client import Metric


@require_admin
def show_status(request: HttpRequest) -> HttpResponse:
    return render(request, "operations/status.html", {"checks": CHECKS.values()})


@require_POST
@require_admin
def run_check(request: HttpRequest, slug: str) -> HttpResponse:
    if slug not in CHECKS:
        raise NotFoundError("There is no such check.")
    result = async_to_sync(run_diagnostic_check)(CHECKS[slug], get_page_caller(request))
    return render(request, "operations/check.html", {"check": result.check, "finding": result})


@require_POST
@require_admin
def explain_url(request: HttpRequest) -> HttpResponse:
    return render(request, "operations/address.html", {"verdict": explain_url_policy(request.POST.get("url", ""))})


class _MetricsCollector:
    def collect(self) -> Iterator[Metric]:
        from prometheus_client import PROCESS_COLLECTOR

        yield from PROCESS_COLLECTOR.collect()
        for path in METRIC_COLLECTOR_PATHS:
            yield from import_string(path)()


def export_metrics(request: HttpRequest) -> HttpResponse:
    from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

    caller = authenticate_token(request.headers.get("Authorization", "").partition(" ")[2])
    if caller is None:
        return HttpResponse(
            "Send an admin's token as “Authorization: Bearer TOKEN”.",
            status=401,
            content_type="text/plain; charset=utf-8",
            headers={"WWW-Authenticate": "Bearer"},
        )
    caller.require_admin()
    caller.require_scope("activity")
    return HttpResponse(generate_latest(_MetricsCollector()), content_type=CONTENT_TYPE_LATEST)
