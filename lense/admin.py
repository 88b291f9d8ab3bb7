"""Replaces the login and user management of Django's admin, which would bypass Lense's rate limits and checks."""

from django.contrib import admin
from django.contrib.auth import admin as _registers_users_and_groups  # noqa: F401
from django.contrib.auth.models import Group, User
from django.views.generic import RedirectView

from lense.views.login import redirect_admin_login

admin.site.unregister([User, Group])
admin.site.login = redirect_admin_login  # type: ignore[assignment,method-assign]
admin.site.password_change = RedirectView.as_view(pattern_name="account")  # type: ignore[assignment,method-assign]
