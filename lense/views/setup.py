from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from lense.accounts.setup import complete_setup, validate_setup_token
from lense.accounts.users import InvalidFieldError
from lense.config.forms import SettingsForm
from lense.config.registry import SETTINGS
from lense.config.store import load_config
from lense.views.login import complete_login
from lense.views.settings_pages import render_unsaved_form

# The settings on the setup page, with replacements for labels and help that need the settings page's context.
SETUP_FIELD_OVERRIDES: dict[str, dict[str, Any]] = {
    "web.enabled": {},
    "ai.provider": {"label": "Language model"},
    "ai.base_url": {},
    "ai.api_key": {"help": "Local servers seldom need one."},
    "ai.model": {"help": "Its name on that server."},
}


def show_setup_page(request: HttpRequest, token: str = "") -> HttpResponse:
    validate_setup_token(token)
    posted = request.POST.dict()
    settings = [replace(SETTINGS[key], **overrides) for key, overrides in SETUP_FIELD_OVERRIDES.items()]
    form = SettingsForm(settings, load_config(), posted)
    context: dict[str, Any] = {
        "fields": form.build_fields(),
        "action": posted.get("action"),
        "own": ("username", "password"),
    }
    if request.method != "POST":
        return render(request, "accounts/setup.html", context)
    if context["action"] != "preview" and not form.errors:
        name, password = request.POST.get("username", ""), request.POST.get("password", "")
        try:
            admin = complete_setup(token, name=name, password=password, settings=form.changes)
        except InvalidFieldError as error:
            context["problem"] = error
        else:
            return complete_login(request, admin)
    return render_unsaved_form(request, "accounts/setup.html", context)
