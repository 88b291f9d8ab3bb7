from typing import Any

from django import forms
from django.contrib import admin
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest

from activity import budgets, ledger
from activity.actions import LedgerAction
from activity.admin.base import build_caller
from activity.models import Cap
from lense.core.models import Installation


def _record_cap_change(request: HttpRequest, cap: Cap, outcome: str) -> None:
    ledger.record_event(build_caller(request), LedgerAction.SETTINGS_CHANGE, outcome, detail=f"cap for {cap}")


class CapForm(forms.ModelForm):  # type: ignore[type-arg]
    """An unedited field takes its stored value, so that submitting a stale page reverts no concurrent change."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.pk:
            return
        for field in self.fields.values():
            field.show_hidden_initial = True
        if self.is_bound:
            data = dict(self.data.items())
            for bound_field in self:
                if bound_field.name not in self.changed_data:
                    data[bound_field.html_name] = data[bound_field.html_initial_name] = bound_field.initial
            self.data = data


class CapAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    form = CapForm
    list_display = ("format_owner", "format_limit", "format_usage")
    list_select_related = ("person", "group")
    ordering = ("group__name", "person__username", "measure", "period")
    change_list_template = "admin/caps.html"

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_superuser

    has_module_permission = has_add_permission = has_change_permission = has_delete_permission = has_view_permission

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().changelist_view(request, {"title": "Caps"})

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        with transaction.atomic():
            if request.method == "POST":
                Installation.acquire_lock()
            return super().changeform_view(request, *args, **kwargs)

    @admin.display(description="For")
    def format_owner(self, cap: Cap) -> str:
        return f"{cap.group} (the group together)" if cap.group else str(cap.person)

    @admin.display(description="Limit")
    def format_limit(self, cap: Cap) -> str:
        return f"{budgets.get_cap_budget(cap).formatted_limit} a {cap.period}"

    @admin.display(description="Used so far")
    def format_usage(self, cap: Cap) -> str:
        return budgets.get_cap_budget(cap).formatted_usage

    def save_model(self, request: HttpRequest, obj: Cap, form: Any, change: bool) -> None:
        obj.save()
        if not change or form.has_changed():
            _record_cap_change(request, obj, "changed" if change else "added")

    @transaction.atomic
    def delete_model(self, request: HttpRequest, obj: Cap) -> None:
        Installation.acquire_lock()
        deleted_count, _ = Cap.objects.filter(pk=obj.pk).delete()
        if deleted_count:
            _record_cap_change(request, obj, "removed")

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Cap]) -> None:
        for cap in queryset:
            self.delete_model(request, cap)
