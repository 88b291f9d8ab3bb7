from collections.abc import Callable
from typing import Any, cast

from django.contrib.admin import ModelAdmin
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from django.template.response import TemplateResponse
from django.urls import URLPattern, path

from lense.core.caller import Caller


def build_caller(request: HttpRequest) -> Caller:
    return Caller(cast(User, request.user), "page")


class CustomViewAdmin(ModelAdmin):  # type: ignore[type-arg]
    """A ModelAdmin with custom views instead of the default change list and forms."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def build_url_pattern(self, pattern: str, view: Callable[..., HttpResponseBase], name: str) -> URLPattern:
        def dispatch_with_permission_check(request: HttpRequest, **arguments: Any) -> Any:
            if not self.has_view_permission(request):
                raise PermissionDenied
            return view(request, **arguments)

        admin_view = self.admin_site.admin_view(dispatch_with_permission_check)
        return path(pattern, admin_view, name=f"activity_{self.opts.model_name}_{name}")

    def render_page(self, request: HttpRequest, template: str, **context: Any) -> TemplateResponse:
        return TemplateResponse(request, f"admin/{template}.html", self.admin_site.each_context(request) | context)
