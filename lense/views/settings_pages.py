"""One page per registered section. During editing, htmx updates only the notices and errors around the inputs."""

from collections.abc import Collection, Mapping
from typing import Any

from asgiref.sync import async_to_sync
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.module_loading import import_string
from django_htmx.http import reswap

from lense.config.forms import SettingField, SettingsForm
from lense.config.registry import SECTIONS, Probe, Setting, SettingsSection, get_sorted_sections
from lense.config.store import load_config, save_settings
from lense.core.caller import Caller
from lense.core.errors import LenseError, NotFoundError
from lense.web.access import get_page_caller, require_admin


@login_required
def redirect_to_settings_home(request: HttpRequest) -> HttpResponse:
    if get_page_caller(request).is_admin:
        return redirect("settings", get_sorted_sections()[0].slug)
    return redirect("account")


@require_admin
def edit_settings_section(request: HttpRequest, slug: str) -> HttpResponse:
    if (section := SECTIONS.get(slug)) is None:
        raise NotFoundError("There is no such page of settings.")
    caller, posted = get_page_caller(request), request.POST.dict()
    action = posted.get("action", "save") if request.method == "POST" else "show"
    if action == "flip":
        if (toggle := _get_primary_toggle(section)) is None:
            raise NotFoundError("This page has no main switch.")
        save_settings({toggle.key: toggle.key in posted}, caller=caller)
        posted[f"was:{toggle.key}"] = posted.get(toggle.key, "")
    form = SettingsForm(section.settings, load_config(), posted)
    context: dict[str, Any] = _build_context(section, form) | {"action": action}
    if action == "flip":
        context["result"] = {"worked": True, "text": f"Switched {'on' if context['main'].text else 'off'}."}
    if action == "show":
        return render(request, "settings/section.html", context)
    if action in ("preview", "flip") or form.errors:
        return render_unsaved_form(request, "settings/section.html", context)
    config = save_settings(form.changes, caller=caller)
    probe = {f"test-{index}": probe for index, probe in enumerate(section.probes)}.get(action)
    if probe is None and form.changes:
        probe = next((probe for probe in section.probes if probe.runs_on_save and probe.is_visible(config)), None)
    result = _run_probe(probe, caller) if probe else {"worked": True, "text": "Saved."}
    context = _build_context(section, SettingsForm(section.settings, config, {}), form.changes) | {"result": result}
    template = "settings/section.html#form" if "HX-Request" in request.headers else "settings/section.html"
    return render(request, template, context)


def render_unsaved_form(request: HttpRequest, template: str, context: Mapping[str, Any]) -> HttpResponse:
    """For htmx, leave the inputs unchanged, so that no entered text is lost and no secret is echoed."""
    if "HX-Request" in request.headers:
        return reswap(render(request, "settings/updates.html", context), "none")
    return render(request, template, context, status=422)


def _get_primary_toggle(section: SettingsSection) -> Setting[Any] | None:
    """Return the section's first setting if it is a boolean. That toggle is saved as soon as it changes."""
    return next((setting for setting in section.settings[:1] if setting.field_type.widget == "switch"), None)


def _build_context(section: SettingsSection, form: SettingsForm, saved_keys: Collection[str] = ()) -> dict[str, Any]:
    fields = form.build_fields()
    toggle_field = fields[0] if _get_primary_toggle(section) else None
    groups: dict[str, list[SettingField]] = {"": []}
    for field in fields:
        if field is not toggle_field:
            groups.setdefault(field.setting.group, []).append(field)
    expanded_fields = (
        field for field in fields if field.is_edited or field.secret_state == "lost" or field.setting.key in saved_keys
    )
    return {
        "section": section,
        "fields": fields,
        "main": toggle_field,
        "groups": groups,
        "open_groups": {field.setting.group for field in expanded_fields},
        "probes": [(probe, probe.is_visible(form.draft_config)) for probe in section.probes],
        "result": form.errors and {"worked": False, "text": "Nothing was saved. Correct the marked fields."},
    }


def _run_probe(probe: Probe, caller: Caller) -> dict[str, object]:
    try:
        return {"worked": True, "text": async_to_sync(import_string(probe.path))(caller)}
    except LenseError as error:
        return {"worked": False, "text": f"Saved, but the test failed. {error}"}
