"""The OpenID Connect client. Authlib validates the state, nonce, signature, issuer, audience and expiry."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.http import HttpRequest

from lense.accounts import options
from lense.accounts.identities import OidcProfile
from lense.config.registry import Config
from lense.config.store import load_config_async
from lense.core.caller import Caller
from lense.core.errors import ConflictError, ForbiddenError, LenseError

TIMEOUT_SECONDS = 10
OAUTH_ERROR_MESSAGES = {
    "access_denied": "The provider did not let you in, or you cancelled. Start again from the sign-in page.",
    "mismatching_state": "This sign-in has expired or began in another browser. Start again from the sign-in page.",
    "mismatching_issuer": "The provider reports a different issuer URL. Set oidc.issuer to the issuer that it gives.",
    "invalid_client": "The provider does not accept Lense's client ID and secret. An admin should enter them again.",
    "invalid_scope": "The provider does not offer one of the scopes in oidc.scopes. An admin should remove it.",
}


def build_authorization_url(request: HttpRequest, base_url: str, config: Config) -> str:
    with _open_provider_client(config) as provider:
        return str(provider.authorize_redirect(request, f"{base_url}/{options.CALLBACK_PATH}").url)


def fetch_verified_profile(request: HttpRequest, config: Config) -> OidcProfile:
    """Exchange the authorization code in the callback `request` for the user's profile."""
    with _open_provider_client(config) as provider:
        token = provider.authorize_access_token(request)
        if "id_token" not in token:
            raise LenseError("The provider sent no ID token. An admin should enable OpenID Connect for Lense there.")
        claims = id_token_claims = token["userinfo"]
        if provider.server_metadata.get("userinfo_endpoint"):  # many providers return groups and e-mail only there
            claims = {**provider.userinfo(token=token), **id_token_claims}
    groups = claims.get(config[options.GROUPS_CLAIM]) or []
    email = str(claims.get("email") or "")
    return OidcProfile(
        issuer=id_token_claims["iss"],
        subject=str(id_token_claims["sub"]),
        name=str(claims.get("preferred_username") or email or claims.get("name") or ""),
        verified_email=email if claims.get("email_verified") in (True, "true") else "",
        groups=frozenset(map(str, groups if isinstance(groups, list) else [groups])),
    )


async def probe_provider(caller: Caller) -> str:
    config = await load_config_async()

    def count_signing_keys() -> int:
        with _open_provider_client(config) as provider:
            return len(provider.fetch_jwk_set()["keys"])

    count = await asyncio.to_thread(count_signing_keys)
    return f"The provider answered, with {count} signing key{'s' * (count != 1)}. Only a sign-in can test the secret."


@contextmanager
def _open_provider_client(config: Config) -> Iterator[Any]:
    """Yield Authlib's client and convert its exceptions to LenseError, without the provider's error text."""
    if not options.get_provider_name(config):
        raise ConflictError(
            "Single sign-on is not set up. An admin gives its provider and client ID in Settings › Access."
        )
    if config.is_undecryptable(options.CLIENT_SECRET):
        raise ConflictError(
            "The client secret can no longer be read. An admin has to enter it again in Settings › Access."
        )
    if message := options.get_missing_extra_message():
        raise ConflictError(message)
    from authlib.common.errors import AuthlibBaseError
    from joserfc.errors import JoseError

    try:
        yield _build_oauth_client(config)
    except (AuthlibBaseError, JoseError) as error:
        default_message = (
            "The provider's response did not pass validation. Try again, or ask an admin to check the client."
        )
        raise ForbiddenError(OAUTH_ERROR_MESSAGES.get(str(error.error), default_message)) from None
    except OSError, ValueError, KeyError, RuntimeError:
        raise LenseError(
            f"No OpenID Connect provider answered at {config[options.ISSUER]}. Check the URL, that the provider "
            "is running, and that its certificate is trusted (SSL_CERT_FILE)."
        ) from None


def _build_oauth_client(config: Config) -> Any:
    from authlib.integrations.django_client import OAuth

    return OAuth().register(  # type: ignore[no-untyped-call,unused-ignore]
        "provider",
        client_id=config[options.CLIENT_ID],
        client_secret=config[options.CLIENT_SECRET] or None,
        server_metadata_url=f"{config[options.ISSUER]}/.well-known/openid-configuration",
        compliance_fix=lambda session: setattr(session, "max_redirects", 0),  # a redirect could leak the secret
        client_kwargs={
            "scope": " ".join(dict.fromkeys(["openid", *config[options.SCOPES]])),
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_SECONDS,
            "verify": os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR") or True,
        },
    )
