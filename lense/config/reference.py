"""Generates the reference tables of docs/settings.md from the registry."""

import json
from typing import Any

from lense.config.field_types import ChoiceType, IntegerType
from lense.config.registry import Setting, get_sorted_sections

REFERENCE_HEADING = "## Reference"


def render_reference() -> str:
    lines = [REFERENCE_HEADING]
    for section in get_sorted_sections():
        lines += ["", f"### {section.title}", "", "| Key | Default | Takes | Meaning |", "|---|---|---|---|"]
        lines += [_format_table_row(setting) for setting in section.settings]
    return "\n".join(lines) + "\n"


def replace_reference_section(page: str) -> str:
    """Return `page` with everything from REFERENCE_HEADING onward regenerated."""
    return f"{page.partition(REFERENCE_HEADING)[0].rstrip()}\n\n{render_reference()}"


def _format_table_row(setting: Setting[Any]) -> str:
    default = setting.default if isinstance(setting.default, str) else json.dumps(setting.default)
    description = f"{setting.label.rstrip('.')}. {setting.help}".strip()
    cells = [f"`{setting.key}`", default and f"`{default}`", _describe_accepted_values(setting), description]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _describe_accepted_values(setting: Setting[Any]) -> str:
    match setting.field_type:
        case ChoiceType(labels=labels):
            return ", ".join(f"`{option}`" if option else "empty" for option in labels)
        case IntegerType(minimum=minimum, maximum=maximum):
            return f"{minimum:,} or more" if maximum == IntegerType.maximum else f"{minimum:,} to {maximum:,}"
        case field_type:
            descriptions = {"switch": "true or false", "money": "US dollars", "address": "URL"}
            return descriptions.get(field_type.widget, field_type.widget)
