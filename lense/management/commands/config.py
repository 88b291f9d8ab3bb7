import json
import sys
from argparse import ArgumentParser
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lense.config.field_types import ChoiceType, TextType
from lense.config.reference import render_reference, replace_reference_section
from lense.config.registry import SETTINGS, Config, Setting, find_setting
from lense.config.store import load_config, save_settings
from lense.core.caller import CONSOLE
from lense.core.errors import InvalidInputError
from lense.management.base import LenseCommand, convert_storage_errors
from lense.operations.installation import describe_installation, has_database

SECRET_STATE_LABELS = {"saved": "(saved)", "empty": "(not set)", "lost": "(lost: enter it again)"}


class Command(LenseCommand):
    help = "Read and change settings."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="print every setting")
        actions.add_parser("get", help="print one setting").add_argument("key")
        set_parser = actions.add_parser("set", help="change one setting")
        set_parser.add_argument("key")
        set_parser.add_argument("value", help="JSON or plain text; - reads it from standard input")
        actions.add_parser("reset", help="reset one setting to its default").add_argument("key")
        reference_parser = actions.add_parser("reference", help="print the reference tables, as Markdown")
        reference_parser.add_argument("page", nargs="?", type=Path, help="a page whose Reference section to replace")

    def can_create_installation(self, options: Mapping[str, Any]) -> bool:
        return options["action"] in ("set", "reset")

    def prepare_installation(self, options: Mapping[str, Any]) -> None:
        with convert_storage_errors():
            needs_database = options["action"] != "reference" and has_database()
        if needs_database or self.can_create_installation(options):
            super().prepare_installation(options)

    def _load_config_or_defaults(self) -> Config:
        if has_database():
            return load_config()
        self.stderr.write(f"There is no Lense installation in {describe_installation()}. Showing the defaults.")
        return Config({})

    def handle(self, *, action: str, key: str = "", value: str = "", page: Path | None = None, **options: Any) -> None:
        if action == "reference":
            self._write_reference(page)
        elif action == "list":
            config = self._load_config_or_defaults()
            self.stdout.write("\n".join(f"{key} = {_format_value(SETTINGS[key], config)}" for key in sorted(SETTINGS)))
        elif action == "get":
            self.stdout.write(_format_value(find_setting(key), self._load_config_or_defaults()))
        else:
            setting = find_setting(key)
            self._save_setting(setting, setting.default if action == "reset" else _parse_value_argument(setting, value))

    def _save_setting(self, setting: Setting[Any], value: object) -> None:
        old_config = load_config()
        new_config = save_settings({setting.key: value}, caller=CONSOLE)
        for key in old_config.stored_values.keys() - new_config.stored_values.keys() - {setting.key}:
            self.stderr.write(f"{key} was for the old {setting.key} and has been cleared. Set it again.")

    def _write_reference(self, page: Path | None) -> None:
        if page is None:
            return self.stdout.write(render_reference())
        try:
            page.write_text(replace_reference_section(page.read_text("utf-8")), "utf-8")
        except OSError as error:
            raise InvalidInputError(f"Cannot rewrite {page}: {error.strerror}.") from None


def _format_value(setting: Setting[Any], config: Config) -> str:
    value = SECRET_STATE_LABELS[config.get_secret_state(setting)] if setting.is_secret else config[setting]
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _parse_value_argument(setting: Setting[Any], text: str) -> object:
    if text == "-" and not (text := sys.stdin.read().removeprefix("\ufeff").strip()):
        raise InvalidInputError(f"Standard input was empty. To clear the setting: lense config reset {setting.key}")
    try:
        value = json.loads(text)
    except ValueError:
        return text
    is_numeric_text = isinstance(setting.field_type, TextType | ChoiceType) and isinstance(value, int | float)
    return text if is_numeric_text else value
