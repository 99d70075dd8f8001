import hashlib
from pathlib import Path
from urllib.parse import urlsplit

from console.settings import services
from console.settings.environment import Environment
from console.settings.oidc import read_oidc

_environment = Environment()
_package = Path(__file__).parents[1]
_public_url = _environment.public_url

MAYRUN_DATA = _environment.folder
MAYRUN_PUBLIC_URL = str(_public_url).rstrip("/") if _public_url else ""
MAYRUN_PUBLIC_PATH = urlsplit(MAYRUN_PUBLIC_URL).path
MAYRUN_PUBLIC_ORIGIN = MAYRUN_PUBLIC_URL.removesuffix(MAYRUN_PUBLIC_PATH)
MAYRUN_HAS_REDIS = _environment.redis_url is not None
MAYRUN_TRUSTED_PROXIES = _environment.trusted_proxies
MAYRUN_METRICS_TOKEN = _environment.metrics_token
MAYRUN_LEASE_SECONDS = _environment.lease_seconds
MAYRUN_DRAIN_SECONDS = _environment.drain_seconds
MAYRUN_MAX_SANDBOXES = _environment.max_sandboxes
MAYRUN_WARM_SANDBOXES = _environment.warm_sandboxes
MAYRUN_IDLE_SECONDS = _environment.idle_seconds
MAYRUN_KERNEL_IDLE_SECONDS = _environment.kernel_idle_seconds
MAYRUN_MAX_FAILURES = _environment.max_failures
MAYRUN_MAX_RUNS = _environment.max_runs
MAYRUN_TOKEN_CALLS_A_MINUTE = _environment.token_calls_a_minute
MAYRUN_TOKEN_OPEN_REQUESTS = _environment.token_open_requests
MAYRUN_TOKEN_STORED_MIB = _environment.token_stored_mib
MAYRUN_SIGNING_KEY = (_environment.signing_key or MAYRUN_DATA / "signing-key").expanduser()
MAYRUN_CHECKPOINT_SECONDS = _environment.checkpoint_seconds
MAYRUN_CHECKPOINT_FOLDER = _environment.checkpoint_folder
MAYRUN_CHECKPOINT_WEBHOOK = str(_environment.checkpoint_webhook or "")
MAYRUN_STAMP_URL = str(_environment.stamp_url or "")
MAYRUN_STAMP_ROOT = _environment.stamp_root
MAYRUN_VERIFY_HOURS = _environment.verify_hours
MAYRUN_OIDC = read_oidc()

DEBUG = False
# `console.process.startup` generates the key. Django refuses to use an empty one.
MAYRUN_SECRET_KEY_FILE = _key_file = _environment.secret_key_file
SECRET_KEY = _environment.secret_key or (_key_file.read_text() if _key_file.exists() else "")
MAYRUN_SECRET_KEY_ID = hashlib.sha256(SECRET_KEY.encode()).hexdigest()[:8]
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if _public_url and _public_url.host:
    ALLOWED_HOSTS.append(_public_url.host)
    CSRF_TRUSTED_ORIGINS = [MAYRUN_PUBLIC_ORIGIN]
if _public_url and _public_url.scheme == "https":
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    # Under a path the host is shared, and its subdomains are not the console's to bind.
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = not MAYRUN_PUBLIC_PATH
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"] if MAYRUN_PUBLIC_PATH else []
    SECURE_HSTS_SECONDS = 365 * 24 * 3600

INSTALLED_APPS = [
    "approvals",
    "console",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
]
MIDDLEWARE = [
    "console.http.middleware.AnswerMonitorsFirst",
    "django.middleware.security.SecurityMiddleware",
    "console.http.middleware.SafePages",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "console.api.problems.UnroutedCalls",
]
ROOT_URLCONF = "console.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel has them inside the package, a checkout beside it.
        "DIRS": [_package / "templates", _package.parent / "templates"],
        "OPTIONS": {
            "builtins": [
                "console.templatetags.mayrun",
                "django.contrib.humanize.templatetags.humanize",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
                "console.pages.frame.navigation",
            ],
        },
    }
]

DATABASES = {"default": services.database(_environment)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
MEDIA_ROOT = MAYRUN_DATA / "files"
STORAGES = services.storages(_environment)
CHANNEL_LAYERS = services.channel_layers(_environment)
CACHES = {"default": services.cache(_environment, key_prefix=MAYRUN_SECRET_KEY_ID)}

AUTH_USER_MODEL = "approvals.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
]
AUTHENTICATION_BACKENDS = ["console.sign_in.backend.Backend"]
LOGIN_URL = "sign-in"
# Cookies ignore the port, so one name would clash with other consoles on the same host.
SESSION_COOKIE_NAME = f"mayrun_{MAYRUN_SECRET_KEY_ID}"
if MAYRUN_PUBLIC_PATH:
    # A cookie of the same name for the whole host would be read in place of ours.
    SESSION_COOKIE_NAME += MAYRUN_PUBLIC_PATH.replace("/", "_")
    CSRF_COOKIE_NAME = f"{SESSION_COOKIE_NAME}_csrf"
    SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = MAYRUN_PUBLIC_PATH
CSRF_FAILURE_VIEW = "console.pages.errors.stale_form"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
# A request's code at its limit, with every character escaped.
# A release has a field for each line and file that is struck.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 40_000
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 1024 * 1024

STATIC_URL = f"{MAYRUN_PUBLIC_PATH}/static/"

TIME_ZONE = "UTC"
USE_I18N = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "%(asctime)s %(levelname)s %(message)s"},
        "json": {"()": "console.settings.logs.JsonLines"},
    },
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": _environment.log_format}
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        # A traceback a second while Redis is down. The relay says so in a line.
        "channels_redis": {"level": "CRITICAL"},
        "mayrun.events": {"level": "INFO" if _environment.log_format == "json" else "WARNING"},
    },
}
