"""Setting declarations, the registry that apps fill in `AppConfig.ready()`, and snapshots of the values."""

import difflib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from lense.config import encryption
from lense.config.field_types import SecretType, SettingType
from lense.core.errors import InvalidInputError


@dataclass(frozen=True, eq=False)
class Setting[T]:
    key: str
    field_type: SettingType[T]
    default: T
    label: str
    help: str = ""
    group: str = ""  # a collapsible group on the page; if empty, the field is never collapsed
    is_visible: Callable[[Config], bool] = lambda config: True
    get_notice: Callable[[Config], str] = lambda config: ""  # a dynamic note under the field
    get_suggestions: Callable[[Config], Sequence[str]] = lambda config: ()
    bound_to: tuple[Setting[str], ...] = ()  # for a secret: the settings that determine where it is sent
    is_editable_by_tool: bool = False  # whether the `change_settings` tool may change it

    @property
    def is_secret(self) -> bool:
        return isinstance(self.field_type, SecretType)

    def parse_value(self, value: object) -> T:
        try:
            return self.field_type.parse_value(value)
        except InvalidInputError as error:
            raise InvalidSettingError(self.key, str(error)) from None


class InvalidSettingError(InvalidInputError):
    def __init__(self, key: str, reason: str) -> None:
        super().__init__(f"{key} {reason}.")
        self.key, self.reason = key, reason


@dataclass(frozen=True)
class Probe:
    """A Test button. `path` names `async def (caller) -> str`, which returns a success message or raises LenseError."""

    label: str
    path: str
    is_visible: Callable[[Config], bool] = lambda config: True
    runs_on_save: bool = False  # also run after each saved change, because it detects capabilities


@dataclass(frozen=True)
class SettingsSection:
    """One page of the settings."""

    slug: str
    heading: str
    title: str
    summary: str
    settings: Sequence[Setting[Any]]
    probes: Sequence[Probe] = ()
    order: int = 50


SETTINGS: dict[str, Setting[Any]] = {}
SECTIONS: dict[str, SettingsSection] = {}


def register_section(section: SettingsSection) -> None:
    SECTIONS[section.slug] = section
    SETTINGS.update({setting.key: setting for setting in section.settings})


def get_sorted_sections() -> list[SettingsSection]:
    return sorted(SECTIONS.values(), key=lambda section: section.order)


def find_setting(key: str) -> Setting[Any]:
    if setting := SETTINGS.get(key.strip().lower()):
        return setting
    matches = difflib.get_close_matches(key[:100], SETTINGS, n=1)
    suggestion = f" Did you mean {matches[0]}?" if matches else ""
    raise InvalidInputError(f"There is no setting named “{key[:100]}”.{suggestion}")


@dataclass(frozen=True)
class Config:
    """A snapshot of the settings: `config[WEB_ENABLED]`. A secret that cannot be decrypted reads as empty."""

    stored_values: Mapping[str, Any] = field(repr=False)

    def __getitem__[T](self, setting: Setting[T]) -> T:
        if setting.key not in self.stored_values:
            return setting.default
        value = self.stored_values[setting.key]
        if setting.is_secret:
            value = encryption.decrypt_secret(value, self.get_associated_data(setting))
        return cast(T, value)

    def get_associated_data(self, secret: Setting[Any]) -> str:
        return json.dumps([secret.key, *(self[destination] for destination in secret.bound_to)])

    def is_undecryptable(self, secret: Setting[Any]) -> bool:
        """Return whether `secret` is stored but cannot be decrypted, and so must be entered again."""
        return secret.key in self.stored_values and not self[secret]

    def get_secret_state(self, secret: Setting[Any]) -> str:
        """Return the only information about `secret` that pages, the API and the CLI expose."""
        return "lost" if self.is_undecryptable(secret) else "saved" if secret.key in self.stored_values else "empty"

    def get_secret_values(self) -> list[str]:
        settings = (SETTINGS[key] for key in self.stored_values if key in SETTINGS)
        return [value for setting in settings if setting.is_secret and (value := self[setting])]

    def apply_changes(self, changes: Mapping[str, object]) -> Config:
        """Return a copy with `changes` parsed and applied. An empty secret removes the stored one."""
        parsed_values = {(setting := find_setting(key)): setting.parse_value(value) for key, value in changes.items()}
        plain_values = {setting.key: value for setting, value in parsed_values.items() if not setting.is_secret}
        stored_values = {**self.stored_values, **plain_values}
        new_config = Config(stored_values)
        for secret in (setting for setting in SETTINGS.values() if setting.is_secret):
            if secret in parsed_values:
                value = parsed_values[secret]
            elif new_config.get_associated_data(secret) != self.get_associated_data(secret):
                value = self[secret] if self._is_initial_binding(secret, new_config) else ""
            else:
                continue
            stored_values.pop(secret.key, None)
            if value:
                stored_values[secret.key] = encryption.encrypt_secret(value, new_config.get_associated_data(secret))
        return new_config

    def _is_initial_binding(self, secret: Setting[Any], new_config: Config) -> bool:
        """A secret entered before its provider was chosen is kept while only default values are replaced."""
        provider = secret.bound_to[0]
        only_defaults_replaced = all(
            self[setting] in (setting.default, new_config[setting]) for setting in secret.bound_to
        )
        return self[provider] == provider.default and only_defaults_replaced
