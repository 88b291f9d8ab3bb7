"""Setting types. Each normalizes a JSON value or user-entered text, then validates it."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar
from urllib.parse import urlsplit

from django import forms
from django.core.exceptions import ValidationError

from lense.core.errors import InvalidInputError

MAX_TEXT_LENGTH = 2000
MAX_ITEM_COUNT = 5000
# Separators in an entered or pasted list: comments, bullets, item numbers, whitespace and commas.
ITEM_SEPARATOR_PATTERN = r"(?m)(?:(?<![^\s\ufeff])#.*|^[ \t]*(?:[-*•–]|\d{1,4}[.)])[ \t]|[\s,;，、；\ufeff])+"
BOOLEAN_NAMES = dict.fromkeys(["true", "on", "yes", "1"], True) | dict.fromkeys(["false", "off", "no", "0"], False)


def _clean_text(field: forms.Field, text: str, reason: str) -> Any:
    try:
        return field.clean(text)
    except ValidationError:
        raise InvalidInputError(reason) from None


def _parse_choice[T](text: str, values_by_name: Mapping[str, T], reason: str) -> T:
    field = forms.ChoiceField(choices=[(name, name) for name in values_by_name], required="" not in values_by_name)
    return values_by_name[_clean_text(field, text, reason)]


def _parse_number(text: str, minimum: int, maximum: int, reason: str) -> float:
    """Also accepts thousands separators."""
    if re.fullmatch(r"[1-9]\d{0,2}([,_\s]\d{3})+(\.\d+)?", text := text.strip()):
        text = re.sub(r"[,_\s]", "", text)
    return float(_clean_text(forms.FloatField(min_value=minimum, max_value=maximum), text, reason))


class SettingType[T]:
    widget: ClassVar[str]

    def parse_value(self, value: object) -> T:
        """Raise InvalidInputError with a message that completes a sentence starting with the setting's key."""
        raise NotImplementedError


class BooleanType(SettingType[bool]):
    widget = "switch"

    def parse_value(self, value: object) -> bool:
        return _parse_choice(str(value).strip().lower(), BOOLEAN_NAMES, "must be true or false")


@dataclass(frozen=True)
class IntegerType(SettingType[int]):
    widget = "number"
    minimum: int = 0
    maximum: int = 10**9

    def parse_value(self, value: object) -> int:
        reason = f"must be a whole number from {self.minimum:,} to {self.maximum:,}"
        number = _parse_number(str(value), self.minimum, self.maximum, reason)  # forms.IntegerField rejects "1e3"
        if not number.is_integer():
            raise InvalidInputError(reason)
        return int(number)


class MoneyType(SettingType[float]):
    widget = "money"

    def parse_value(self, value: object) -> float:
        text = str(value).strip().removeprefix("$")
        return _parse_number(text, 0, 10**9, "must be an amount in US dollars, such as 2.50")


class TextType(SettingType[str]):
    widget = "text"

    def parse_value(self, value: object) -> str:
        if isinstance(value, bool | list | dict):
            raise InvalidInputError("must be text")
        reason = f"must be one line of at most {MAX_TEXT_LENGTH:,} characters"
        field = forms.CharField(max_length=MAX_TEXT_LENGTH, required=False)
        text: str = _clean_text(field, "" if value is None else str(value), reason)
        if not text.isprintable():
            raise InvalidInputError(reason)
        return text


class SecretType(TextType):
    """Stored encrypted, and write-only."""

    widget = "secret"

    def parse_value(self, value: object) -> str:
        if not (text := super().parse_value(value)).isascii():
            raise InvalidInputError("has a character that no key has; paste it again")
        return text


@dataclass(frozen=True)
class ServiceUrlType(TextType):
    widget = "address"
    schemes: tuple[str, ...] = ("http", "https")

    def parse_value(self, value: object) -> str:
        if not (text := super().parse_value(value)):
            return ""
        try:
            url = urlsplit(text)
            # Django's URLValidator rejects single-label hosts such as http://ollama:11434.
            is_valid = url.scheme in self.schemes and url.hostname and url.port != 0 and " " not in text
        except ValueError:
            is_valid = False
        if not is_valid:
            prefixes = " or ".join(f"{scheme}://" for scheme in self.schemes)
            raise InvalidInputError(f"must be a URL that starts with {prefixes}")
        if url.username is not None:
            raise InvalidInputError("cannot hold a user name or password, since URLs are shown and stored unencrypted")
        return f"{url.scheme}://{url.netloc.lower()}{url.path.rstrip('/')}"


@dataclass(frozen=True)
class ChoiceType(SettingType[str]):
    widget = "choice"
    labels: Mapping[str, str]

    def parse_value(self, value: object) -> str:
        options_by_name = {
            name.casefold(): option for option, label in reversed([*self.labels.items()]) for name in (option, label)
        }
        reason = f"must be one of {', '.join(option or '(empty)' for option in self.labels)}"
        return _parse_choice(str(value).strip().casefold(), options_by_name, reason)


@dataclass(frozen=True)
class ListType[T](SettingType[list[T]]):
    widget = "list"
    parse_item: Callable[[Any], T]
    separators: str = ITEM_SEPARATOR_PATTERN

    def parse_value(self, value: object) -> list[T]:
        if isinstance(value, str) and re.match(r'\s*\[\s*("|\d+\s*[,\]]|\])', value):
            try:
                value = json.loads(value)
            except ValueError:
                raise InvalidInputError("must be a JSON list, or items separated by commas or lines") from None
        items = value if isinstance(value, list) else re.split(self.separators, "" if value is None else str(value))
        if len(items) > MAX_ITEM_COUNT:
            raise InvalidInputError(f"can have at most {MAX_ITEM_COUNT:,} items")
        return list(dict.fromkeys(self._validate_item(text) for item in items if (text := str(item).strip())))

    def _validate_item(self, text: str) -> T:
        try:
            return self.parse_item(text)
        except (InvalidInputError, ValueError) as error:
            raise InvalidInputError(f"cannot take “{text[:80]}”: {str(error).rstrip('.')}") from None
