from typing import cast

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from activity import budgets, queries
from activity.filters import parse_page_cursor
from activity.overview import UsageOverview
from lense.core.caller import Caller


@login_required
def show_own_activity(request: HttpRequest) -> HttpResponse:
    user, before = cast(User, request.user), parse_page_cursor(request.GET.get("before"))
    context = {
        "budgets": budgets.get_caller_budgets(Caller(user, "page")),
        "charts": UsageOverview(30, user.pk).build_charts(),
        "page": queries.get_page(queries.LedgerFilter(person_id=user.pk), before=before),
    }
    return render(request, "activity/mine.html", context)
