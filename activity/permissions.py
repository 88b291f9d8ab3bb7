"""Permission to read all users' activity."""

from typing import Any

from django.apps import apps as installed_apps
from django.apps.registry import Apps
from django.contrib.auth.models import AnonymousUser, User

from lense.accounts.users import AUDITOR_GROUP_NAME


def can_audit(user: User | AnonymousUser) -> bool:
    return user.is_active and (
        user.is_staff or user.is_superuser or user.groups.filter(name=AUDITOR_GROUP_NAME).exists()
    )


def create_auditors_group(using: str, apps: Apps = installed_apps, **_: Any) -> None:
    """A post_migrate receiver, so that the group always exists."""
    apps.get_model("auth", "Group").objects.using(using).get_or_create(name=AUDITOR_GROUP_NAME)
