"""The settings form. Each field posts back its rendered value, so that only the user's edits are saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lense.config.edits import merge_lists
from lense.config.registry import Config, InvalidSettingError, Setting

DESTINATION_CHANGED_MESSAGE = "was not saved, since someone changed where it is sent. Reload the page to see where"


@dataclass(frozen=True)
class SettingField:
    setting: Setting[Any]
    text: str  # never a secret
    original: str
    is_visible: bool
    is_edited: bool
    error: str
    notice: str
    suggestions: Sequence[str]
    secret_state: str  # "saved", "empty", "lost", or "moved" if saving would discard the secret

    @property
    def id(self) -> str:
        return self.setting.key.replace(".", "-")


def format_setting_value(setting: Setting[Any], config: Config) -> str:
    value = "" if setting.is_secret else config[setting]
    if isinstance(value, bool):
        return "on" if value else ""
    if isinstance(value, list | tuple):
        return "\n".join(map(str, value))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


class SettingsForm:
    def __init__(self, settings: Sequence[Setting[Any]], config: Config, posted: Mapping[str, Any]) -> None:
        self._settings, self._saved_config = settings, config
        self._posted = {name: str(value).replace("\r\n", "\n") for name, value in posted.items()}
        edits = {setting: text for setting in settings if (text := self._get_edited_text(setting)) is not None}
        reasons = {setting.key: self._get_validation_error(setting, text) for setting, text in edits.items()}
        valid_edits = {setting.key: text for setting, text in edits.items() if not reasons[setting.key]}
        self.draft_config = config.apply_changes(valid_edits)
        # Edits to fields that are now hidden are discarded.
        self.changes = {setting.key: text for setting, text in edits.items() if setting.is_visible(self.draft_config)}
        self.errors = {key: f"This {reasons[key]}." for key in self.changes if reasons[key]}

    def build_fields(self) -> list[SettingField]:
        return [self._build_field(setting) for setting in self._settings]

    def _get_original_text(self, setting: Setting[Any]) -> str:
        return self._posted.get(f"was:{setting.key}", format_setting_value(setting, self._saved_config))

    def _get_posted_text(self, setting: Setting[Any]) -> str:
        was_rendered = f"was:{setting.key}" in self._posted  # browsers omit unchecked checkboxes
        return self._posted.get(setting.key, "" if was_rendered else self._get_original_text(setting))

    def _get_edited_text(self, setting: Setting[Any]) -> str | None:
        text = self._get_posted_text(setting)
        if setting.is_secret:
            return text.strip() or ("" if f"remove:{setting.key}" in self._posted else None)
        if text == self._get_original_text(setting):
            return None
        if setting.field_type.widget == "list":
            return self._merge_list(setting, text)
        return text or ("off" if setting.field_type.widget == "switch" else "")

    def _merge_list(self, setting: Setting[Any], text: str) -> str:
        """Return `text` with the items that were added to or removed from the stored list since it was rendered."""
        try:
            original, edited = setting.parse_value(self._get_original_text(setting)), setting.parse_value(text)
        except InvalidSettingError:
            return text  # `_get_validation_error` reports it
        return "\n".join(map(str, merge_lists(original=original, edited=edited, stored=self._saved_config[setting])))

    def _get_validation_error(self, setting: Setting[Any], text: str) -> str:
        try:
            setting.parse_value(text)
        except InvalidSettingError as error:
            return error.reason
        is_destination_stale = text and any(map(self._was_changed_concurrently, setting.bound_to))
        return DESTINATION_CHANGED_MESSAGE if is_destination_stale else ""

    def _was_changed_concurrently(self, setting: Setting[Any]) -> bool:
        saved_text = format_setting_value(setting, self._saved_config)
        return self._get_edited_text(setting) is None and self._get_original_text(setting) != saved_text

    def _get_secret_state(self, secret: Setting[Any]) -> str:
        state = self._saved_config.get_secret_state(secret)
        if state != "empty" and secret.key not in self.changes and secret.key not in self.draft_config.stored_values:
            return "moved"
        return state

    def _build_field(self, setting: Setting[Any]) -> SettingField:
        is_visible = setting.is_visible(self.draft_config)
        return SettingField(
            setting,
            text="" if setting.is_secret else self._get_posted_text(setting),
            original="" if setting.is_secret else self._get_original_text(setting),
            is_visible=is_visible,
            is_edited=setting.key in self.changes,
            error=self.errors.get(setting.key, ""),
            notice=setting.get_notice(self.draft_config) if is_visible else "",
            suggestions=setting.get_suggestions(self.draft_config) if is_visible else (),
            secret_state=self._get_secret_state(setting) if setting.is_secret else "",
        )
