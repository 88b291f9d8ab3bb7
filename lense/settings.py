"""Django's settings. What admins can change while Lense runs is in `lense.config`."""

from pathlib import Path
from urllib.parse import urlsplit

from django.utils.csp import CSP
from django.utils.functional import lazy

from lense.core import environment
from lense.core.keys import read_session_key

# The wheel carries templates, static files and docs inside the package; a checkout keeps them at its root.
_PACKAGE_DIRECTORY = Path(__file__).resolve().parent
ASSETS_DIR = _PACKAGE_DIRECTORY if (_PACKAGE_DIRECTORY / "templates").is_dir() else _PACKAGE_DIRECTORY.parent

DATA_DIR = environment.get_data_directory()
PUBLIC_URL = environment.get_public_url()
REDIS_URL = environment.get_redis_url()
_parsed_public_url = urlsplit(PUBLIC_URL)
SUB_PATH = _parsed_public_url.path
PUBLIC_ORIGIN = PUBLIC_URL.removesuffix(SUB_PATH)
LISTENING_ON: list[tuple[str, int]] = []  # set by `lense serve`

DEBUG = False
SECRET_KEY = lazy(read_session_key, str)()
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if _hostname := _parsed_public_url.hostname:
    ALLOWED_HOSTS.append(f"[{_hostname}]" if ":" in _hostname else _hostname)
CSRF_TRUSTED_ORIGINS = [PUBLIC_ORIGIN] if PUBLIC_URL else []
CSRF_FAILURE_VIEW = "lense.web.error_pages.render_csrf_failure"
FORCE_SCRIPT_NAME = SUB_PATH or None
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "lense_session", "lense_csrf"
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = f"{SUB_PATH}/"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _parsed_public_url.scheme == "https"
SECURE_CSP = {
    "default-src": [CSP.SELF],
    "object-src": [CSP.NONE],
    "base-uri": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
}

INSTALLED_APPS = [
    "lense",
    "activity",
    "websearch",
    "assistant",
    "django.contrib.admin.apps.SimpleAdminConfig",  # lense.urls runs autodiscovery, so commands start sooner
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
]
MIDDLEWARE = [
    "lense.web.middleware.AsyncContentSecurityPolicyMiddleware",  # first, to cover static files and error pages
    "lense.web.middleware.build_security_headers_middleware",
    "lense.web.api_handler.build_api_middleware",  # API requests skip all the middleware below
    "lense.web.middleware.build_asset_compression_middleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "lense.web.error_pages.build_allowed_hosts_middleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "lense.web.error_pages.ErrorPageMiddleware",
]
ROOT_URLCONF = "lense.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["lense.templatetags.layout"],
        },
    }
]
STATIC_URL = f"{SUB_PATH}/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_ALLOW_ALL_ORIGINS = False
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 2**20  # a million characters of any script, as JSON
MAX_REQUEST_BYTES = 101 * 2**20  # the maximum upload size plus multipart overhead

DATABASES = {"default": environment.build_database_settings(DATA_DIR)}
if REDIS_URL:
    _channel_layer = {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [REDIS_URL]}}
    _cache = {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": REDIS_URL, "OPTIONS": {}}
else:
    _channel_layer = {"BACKEND": "lense.core.events.LocalChannelLayer", "CONFIG": {"capacity": 2000}}
    _cache = {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "OPTIONS": {"MAX_ENTRIES": 20_000}}
CHANNEL_LAYERS = {"default": _channel_layer}
CACHES = {"default": _cache}

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = f"{SUB_PATH}/"
LOGOUT_REDIRECT_URL = "login"

TIME_ZONE = "UTC"
LANGUAGE_CODE = "en-gb"
USE_I18N = False
LOGGING_CONFIG = "lense.core.logs.configure_logging"
LOGGING = {"level": environment.read_variable("LENSE_LOG_LEVEL") or "INFO"}
