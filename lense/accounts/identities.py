"""Maps OpenID Connect profiles to users. Accounts are matched only by issuer and subject."""

import itertools
import re
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db import transaction

from lense.accounts import options, users
from lense.accounts.models import Identity
from lense.accounts.signals import send_account_changed
from lense.config.registry import Config
from lense.core.caller import Caller
from lense.core.errors import ConflictError, ForbiddenError
from lense.core.models import Installation

OIDC_CALLER = Caller(None, "oidc")


@dataclass(frozen=True)
class OidcProfile:
    issuer: str
    subject: str
    name: str
    verified_email: str
    groups: frozenset[str]


@transaction.atomic
def authenticate_profile(profile: OidcProfile, config: Config) -> User:
    """Return the user for `profile`, creating one on the first login if the allowlists permit it."""
    Installation.acquire_lock()
    identity = Identity.objects.filter(issuer=profile.issuer, subject=profile.subject).first()
    if (identity is None or identity.managed) and not _is_login_allowed(profile, config):
        raise ForbiddenError(
            "Your provider knows you, but you have not been allowed into Lense. Ask an admin for access."
        )
    if identity is None:
        user = users.add_user(_generate_unique_username(profile.name), password=None, caller=OIDC_CALLER)
        identity = user.identities.create(issuer=profile.issuer, subject=profile.subject, managed=True)
    if not identity.owner.is_active:
        raise ForbiddenError("Your account has been deactivated. Ask an admin.")
    if identity.managed:
        role = _resolve_role(identity.owner, profile, config)
        groups = _resolve_groups(identity.owner, profile, config)
        users.update_user(identity.owner, role=role, groups=groups, caller=OIDC_CALLER)
    return identity.owner


@transaction.atomic
def link_identity(profile: OidcProfile, caller: Caller) -> None:
    identity, created = Identity.objects.get_or_create(
        issuer=profile.issuer, subject=profile.subject, defaults={"owner": caller.authenticated_user, "managed": False}
    )
    if identity.owner != caller.authenticated_user:
        raise ConflictError("That sign-in already belongs to another account here.")
    if created:
        send_account_changed(caller, "identity.link", caller.authenticated_user)


@transaction.atomic
def unlink_identities(caller: Caller) -> None:
    require_local_password(caller.authenticated_user)
    deleted_count, _ = caller.authenticated_user.identities.all().delete()
    if deleted_count:
        send_account_changed(caller, "identity.unlink", caller.authenticated_user)


def require_local_password(user: User) -> None:
    """An SSO-only user must not add a login method that the provider cannot revoke."""
    if not user.has_usable_password():
        raise ForbiddenError("Your account has no password of its own, so only an admin can change how you sign in.")


def _is_in_any_group(profile: OidcProfile, groups: list[str]) -> bool:
    # Case-sensitive: if users can create groups at the provider, “ADMINS” must not match “admins”.
    return not profile.groups.isdisjoint(groups)


def _is_login_allowed(profile: OidcProfile, config: Config) -> bool:
    email = profile.verified_email.lower()
    is_email_allowed = "@" in email and not {email, email[email.rindex("@") :]}.isdisjoint(
        config[options.ALLOWED_EMAILS]
    )
    group_settings = (options.ALLOWED_GROUPS, options.ADMIN_GROUPS, options.AUDITOR_GROUPS)
    return is_email_allowed or any(_is_in_any_group(profile, config[setting]) for setting in group_settings)


def _resolve_role(user: User, profile: OidcProfile, config: Config) -> str:
    """A role with no provider groups configured is assigned manually by admins."""
    if users.is_last_admin(user):
        return "admin"
    for role, setting in (("admin", options.ADMIN_GROUPS), ("auditor", options.AUDITOR_GROUPS)):
        groups = config[setting]
        has_role = _is_in_any_group(profile, groups) if groups else users.get_role(user) == role
        if has_role:
            return role
    return "member"


def _resolve_groups(user: User, profile: OidcProfile, config: Config) -> list[str]:
    pairs = [entry.rsplit(" = ", 1) for entry in config[options.GROUP_MAP]]
    mapped_names = {users.normalize_name(local_name) for _, local_name in pairs}
    unmapped_names = [name for name in users.get_group_names(user) if users.normalize_name(name) not in mapped_names]
    return unmapped_names + [local_name for provider_name, local_name in pairs if provider_name in profile.groups]


def _generate_unique_username(requested_name: str) -> str:
    name = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(requested_name)).strip("-")[:100] or "person"
    candidates = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if not users.find_user_by_name(candidate))
