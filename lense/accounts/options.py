"""The Access page: the API's rate limit, and single sign-on."""

from importlib.util import find_spec

from django.conf import settings

from lense.accounts.tokens import REQUESTS_PER_MINUTE
from lense.config.field_types import ListType, SecretType, ServiceUrlType, TextType
from lense.config.registry import Config, Probe, Setting, SettingsSection
from lense.core.errors import InvalidInputError

CALLBACK_PATH = "oidc/callback"
ROLE_MAPPING_GROUP, ADVANCED_GROUP = "Roles and groups from the provider", "More about the provider"
GROUP_NAME_SEPARATORS = r"[\n,;]+"  # group names may contain spaces


def get_missing_extra_message() -> str:
    return "" if find_spec("authlib") else "Single sign-on needs an extra: install lense[oidc] and start Lense again."


def get_provider_name(config: Config) -> str:
    """Return the provider name for the sign-in button, or an empty string if SSO is not configured."""
    return (config[PROVIDER_NAME] or PROVIDER_NAME.default) if config[ISSUER] and config[CLIENT_ID] else ""


def _has_issuer(config: Config) -> bool:
    return bool(config[ISSUER])


def _get_issuer_notice(config: Config) -> str:
    if not config[ISSUER]:
        return ""
    url = f"{settings.PUBLIC_URL}/{CALLBACK_PATH}" if settings.PUBLIC_URL else f"Lense's URL, then /{CALLBACK_PATH}"
    return get_missing_extra_message() or f"The redirect URL to give the provider is {url}"


def _get_allowlist_notice(config: Config) -> str:
    if any(config[setting] for setting in (ALLOWED_GROUPS, ALLOWED_EMAILS, ADMIN_GROUPS, AUDITOR_GROUPS)):
        return ""
    return "Nobody is allowed yet, apart from users who link the provider to the account they have here."


def _parse_email_or_domain(text: str) -> str:
    name, _, domain = text.lower().removeprefix("*").rpartition("@")
    if "." not in domain or "/" in domain:
        raise InvalidInputError("write an e-mail address, or a domain such as @example.org")
    return f"{name}@{domain}"


def _parse_group_mapping(text: str) -> str:
    provider_name, equals, local_name = (part.strip() for part in text.rpartition("="))
    if not local_name or (equals and not provider_name):
        raise InvalidInputError("write a group's name, or “provider's group = group in Lense”")
    return f"{provider_name or local_name} = {local_name}"


def _build_group_list_setting(key: str, label: str, help_text: str, group: str = "") -> Setting[list[str]]:
    return Setting(key, ListType(str, GROUP_NAME_SEPARATORS), [], label, help_text, group=group, is_visible=_has_issuer)


ISSUER = Setting(
    "oidc.issuer",
    ServiceUrlType(),
    "",
    "Single sign-on provider",
    "The issuer URL of an OpenID Connect provider. Leave it empty to use passwords only.",
    get_notice=_get_issuer_notice,
)
CLIENT_ID = Setting("oidc.client_id", TextType(), "", "Client ID", is_visible=_has_issuer)
CLIENT_SECRET = Setting(
    "oidc.client_secret", SecretType(), "", "Client secret", is_visible=_has_issuer, bound_to=(ISSUER,)
)
ALLOWED_GROUPS = _build_group_list_setting(
    "oidc.allowed_groups", "Groups that may sign in", "The provider's groups. Members get an account on first sign-in."
)
ALLOWED_EMAILS: Setting[list[str]] = Setting(
    "oidc.allowed_emails",
    ListType(_parse_email_or_domain),
    [],
    "E-mail addresses that may sign in",
    "Whole addresses, or domains such as @example.org. The provider must have verified the address.",
    is_visible=_has_issuer,
    get_notice=_get_allowlist_notice,
)
ADMIN_GROUPS = _build_group_list_setting(
    "oidc.admin_groups", "Groups of admins", "Their members may sign in, as admins.", ROLE_MAPPING_GROUP
)
AUDITOR_GROUPS = _build_group_list_setting(
    "oidc.auditor_groups", "Groups of auditors", "Their members may sign in, as auditors.", ROLE_MAPPING_GROUP
)
GROUP_MAP: Setting[list[str]] = Setting(
    "oidc.group_map",
    ListType(_parse_group_mapping, GROUP_NAME_SEPARATORS),
    [],
    "Groups to carry over",
    "One a line: a group's name, or “provider's group = group in Lense”. Updated at each sign-in.",
    group=ROLE_MAPPING_GROUP,
    is_visible=_has_issuer,
)
PROVIDER_NAME = Setting(
    "oidc.name",
    TextType(),
    "single sign-on",
    "Name on the sign-in button",
    group=ADVANCED_GROUP,
    is_visible=_has_issuer,
)
SCOPES: Setting[list[str]] = Setting(
    "oidc.scopes",
    ListType(str),
    ["profile", "email"],
    "Scopes to ask for",
    "Beside openid. Some providers return a user's groups only for the scope “groups”.",
    group=ADVANCED_GROUP,
    is_visible=_has_issuer,
)
GROUPS_CLAIM = Setting(
    "oidc.groups_claim",
    TextType(),
    "groups",
    "Claim that lists the groups",
    group=ADVANCED_GROUP,
    is_visible=_has_issuer,
)

SECTION = SettingsSection(
    "access",
    "Organisation",
    "Access",
    "How users and programs authenticate.",
    [
        *(REQUESTS_PER_MINUTE, ISSUER, CLIENT_ID, CLIENT_SECRET, ALLOWED_GROUPS, ALLOWED_EMAILS),
        *(ADMIN_GROUPS, AUDITOR_GROUPS, GROUP_MAP, PROVIDER_NAME, SCOPES, GROUPS_CLAIM),
    ],
    [Probe("Test the provider", "lense.accounts.oidc.probe_provider", _has_issuer)],
    order=70,
)
