"""Parses ledger filters from user input, for the admin and the command line."""

from typing import Any
from urllib.parse import urlsplit

import idna
from django import forms

from activity import queries
from activity.actions import ACTION_LABELS


def _build_date_field(label: str) -> forms.DateField:
    # ISO format only: the meaning of 03/04 depends on the locale.
    return forms.DateField(
        label=label,
        required=False,
        input_formats=["%Y-%m-%d"],
        widget=forms.DateInput({"type": "date"}),
        error_messages={"invalid": "Write the day as 2030-05-17."},
    )


class LedgerFilterForm(forms.Form):
    person = forms.CharField(
        label="User", required=False, widget=forms.TextInput({"list": "people", "placeholder": "Anyone"})
    )
    action = forms.ChoiceField(required=False, choices=[("", "Any"), *ACTION_LABELS.items()])
    provider = forms.CharField(required=False, widget=forms.Select)
    host = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "example.org"}))
    outcome = forms.CharField(required=False, widget=forms.Select)
    since = _build_date_field("From")
    until = _build_date_field("To")

    def __init__(self, data: Any) -> None:
        super().__init__(data, label_suffix="")
        self.usernames = queries.get_distinct_values("person")
        for column in ("provider", "outcome"):
            values = sorted({*queries.get_distinct_values(column), data.get(column) or ""} - {""})
            self.fields[column].widget.choices = [("", "Any"), *((value, value.replace("_", " ")) for value in values)]

    def clean_person(self) -> str:
        text: str = self.cleaned_data["person"]
        matches = (name for name in self.usernames if name.casefold() == text.casefold())
        return text if text in self.usernames else next(matches, text)

    def clean_host(self) -> str:
        text: str = self.cleaned_data["host"]
        try:
            host = (urlsplit(text if "//" in text else f"//{text}").hostname or "").rstrip(".")
            if text and not host:
                raise ValueError
            return host if host.isascii() else idna.encode(host, uts46=True).decode()
        except ValueError:
            raise forms.ValidationError("Type a host, such as example.org.") from None

    @property
    def ledger_filter(self) -> queries.LedgerFilter:
        """Available once `is_valid()` has returned True."""
        return queries.LedgerFilter(**self.cleaned_data)

    @property
    def error_summary(self) -> str:
        return " ".join(f"{name}: {' '.join(map(str, errors))}" for name, errors in self.errors.items())


def parse_page_cursor(text: str | None) -> int | None:
    """Parse the `before` query parameter. An invalid value gives None, which selects the first page."""
    return int(text) if text and text.isdecimal() and len(text) < 19 else None
