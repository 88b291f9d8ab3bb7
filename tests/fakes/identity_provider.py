"""An OpenID Connect provider on loopback: django-oauth-toolkit, in a process of its own.

Two views replace its admin interface and sign-in form: POST /clients registers a client, and POST /sign-in takes the
claims of the user to sign in.
"""

import json
import sys
from pathlib import Path
from wsgiref.simple_server import make_server

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from django.conf import settings
from django.contrib.auth import login
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import include, path

from tests.servers import _Daemon

CLAIMS = {}
urlpatterns = []


class IdentityProvider(_Daemon):
    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def build_command(self):
        root = str(Path(__file__).resolve().parents[2])
        code = f"import sys; sys.path.insert(0, {root!r}); from {__name__} import serve; serve({self.port})"
        return [sys.executable, "-c", code]


def register_client(request):
    from oauth2_provider.models import Application

    client = Application.objects.create(
        redirect_uris=request.POST["redirect_uri"],
        client_secret=request.POST["secret"],
        client_type="confidential",
        authorization_grant_type="authorization-code",
        algorithm="RS256",
        skip_authorization=True,
    )
    return HttpResponse(client.client_id)


def sign_in(request):
    from django.contrib.auth.models import User

    claims = json.loads(request.body)
    CLAIMS[claims["sub"]] = claims
    login(request, User.objects.get_or_create(username=claims["sub"])[0])
    return HttpResponse()


def build_validator():
    from oauth2_provider.oauth2_validators import OAuth2Validator

    class Validator(OAuth2Validator):
        oidc_claim_scope = None

        def get_additional_claims(self, request):
            return CLAIMS[request.user.username]

    return Validator()


def serve(port):
    key = rsa.generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    settings.configure(
        SECRET_KEY="for tests only",
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=__name__,
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider"],
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ],
        SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        MIGRATION_MODULES=dict.fromkeys(["auth", "contenttypes", "oauth2_provider"]),
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        OAUTH2_PROVIDER={
            "OIDC_ENABLED": True,
            "OIDC_RSA_PRIVATE_KEY": key.decode(),
            "PKCE_REQUIRED": True,
            "SCOPES": dict.fromkeys(["openid", "profile", "email"], ""),
            "OAUTH2_VALIDATOR_CLASS": f"{__name__}.build_validator",
        },
    )
    application = get_wsgi_application()
    call_command("migrate", run_syncdb=True, verbosity=0, skip_checks=True)
    urlpatterns.extend(
        [path("clients", register_client), path("sign-in", sign_in), path("o/", include("oauth2_provider.urls"))]
    )
    make_server("127.0.0.1", port, application).serve_forever()
