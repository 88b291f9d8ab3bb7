"""The chat page's forms."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib.auth.models import User
from django.http import QueryDict

from assistant.answers.approvals import ApprovalResolution, ApprovalVerdict
from assistant.conversations.access import find_approval
from assistant.conversations.models import WebMode
from lense.core.errors import InvalidInputError

MAX_ID_COUNT = 20
WEB_OFF = "off"  # the composer showed Web: Off


class UuidListField(forms.Field):
    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[Any]:
        if len(value or ()) > MAX_ID_COUNT:
            raise forms.ValidationError(f"At most {MAX_ID_COUNT} are allowed.")
        return [forms.UUIDField().clean(item) for item in value or () if item]


class AnswerOptionsForm(forms.Form):
    web = forms.ChoiceField(choices=[*WebMode.choices, (WEB_OFF, "Off")], required=False)
    model = forms.CharField(max_length=100, required=False)
    browser = forms.UUIDField(required=False)

    def clean_model(self) -> str | None:
        """Return None if the page has no model selector. An empty value selects no model."""
        return self.cleaned_data["model"] if "model" in self.data else None

    def clean(self) -> dict[str, Any]:
        """Treat Web: Off as Never, because an admin may have enabled the web since the page loaded."""
        web = self.cleaned_data.get("web")
        mode = WebMode.NEVER if web == WEB_OFF else WebMode(web) if web else None
        return self.cleaned_data | {"web": mode, "remember_web": web != WEB_OFF}


class QuestionForm(AnswerOptionsForm):
    conversation = forms.UUIDField(required=False)
    attachments = UuidListField(required=False)


class ApprovalForm(forms.Form):
    approvals = UuidListField()
    verdict = forms.ChoiceField(choices=[(verdict.value, verdict.value) for verdict in ApprovalVerdict], required=False)


class PaginationForm(forms.Form):
    before = forms.DateTimeField(required=False)


def parse_resolutions(data: QueryDict, user: User) -> dict[UUID, ApprovalResolution]:
    """Parse an approval card. A call without a decision stays pending.

    A per-call choice or an edited query resolves only that call. Approve applies to the whole card only if no call
    has either, and Allow searches applies only to grantable approvals.
    """
    cleaned_data = validate_form(ApprovalForm, data)
    verdict = cleaned_data["verdict"]
    queries = {approval_id: data.get(f"query-{approval_id}") for approval_id in cleaned_data["approvals"]}
    choices = {
        approval_id: data.get(f"choice-{approval_id}", "" if query is None else ApprovalVerdict.APPROVE)
        for approval_id, query in queries.items()
    }
    approves_all = verdict == ApprovalVerdict.APPROVE and not any(choices.values())
    resolutions = {}
    for approval_id, choice in choices.items():
        if ApprovalVerdict.DECLINE in (verdict, choice):
            resolutions[approval_id] = ApprovalResolution(ApprovalVerdict.DECLINE)
        elif verdict == ApprovalVerdict.ALLOW_SEARCHES and find_approval(user, approval_id).grantable:
            resolutions[approval_id] = ApprovalResolution(ApprovalVerdict.ALLOW_SEARCHES, queries[approval_id])
        elif approves_all or choice == ApprovalVerdict.APPROVE:
            resolutions[approval_id] = ApprovalResolution(ApprovalVerdict.APPROVE, queries[approval_id])
    if not resolutions:
        raise InvalidInputError("Choose Approve or Decline for at least one request.")
    return resolutions


def validate_form(form_class: type[forms.Form], data: QueryDict) -> dict[str, Any]:
    form = form_class(data)
    if not form.is_valid():
        raise InvalidInputError(" ".join(f"{name.capitalize()}: {errors[0]}" for name, errors in form.errors.items()))
    return form.cleaned_data
