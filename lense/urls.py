from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.urls import include, path, re_path

from lense.accounts.options import CALLBACK_PATH
from lense.api import api
from lense.views import account, health, login, settings_pages, setup, users
from lense.web.error_pages import handle_unknown_endpoint

admin.autodiscover()

urlpatterns = [
    path("api/v1/", api.urls),
    path("health", health.check_liveness),
    path("ready", health.check_readiness),
    path("admin/", admin.site.urls),
    path("", include("assistant.urls")),
    path("", include("activity.urls")),
    path("setup", setup.show_setup_page),
    path("setup/<str:token>", setup.show_setup_page, name="setup"),
    path("login", login.handle_login, name="login"),
    path("logout", LogoutView.as_view(), name="logout"),
    path("oidc/start", login.start_oidc_login, name="oidc_start"),
    path("oidc/link", login.start_oidc_link, name="oidc_link"),
    path("oidc/unlink", login.unlink_oidc_identities, name="oidc_unlink"),
    path(CALLBACK_PATH, login.handle_oidc_callback),
    path("settings/account", account.show_account, name="account"),
    path("settings/tokens", account.list_tokens, name="tokens"),
    path("settings/tokens/<int:token_id>/revoke", account.delete_token, name="revoke_token"),
    path("settings/people", users.list_users, name="people"),
    path("settings/people/<int:user_id>", users.edit_user, name="person"),
    path("settings", settings_pages.redirect_to_settings_home, name="settings_home"),
    path("settings/<slug:slug>", settings_pages.edit_settings_section, name="settings"),
    re_path(r"^api/v1(?:/|$)", handle_unknown_endpoint),
    path("", include("lense.operations.urls")),
]
