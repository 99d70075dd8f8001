"""Django's settings for the database, the stored files and Redis, embedded or not."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any

from console.settings.environment import Environment
from sandbox.extras import needs_extra

# Threads keep their connections. `console.http.handler` caps how many there are.
_KEPT_OPEN = {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
_REDIS_PATIENCE = {"socket_connect_timeout": 1, "socket_timeout": 2}


def database(environment: Environment) -> dict[str, Any]:
    if environment.database_url is None:
        return sqlite(environment.database_file)
    with needs_extra("postgresql", "DATABASE_URL"):
        import dj_database_url

        import_module("psycopg")
    given = dj_database_url.parse(str(environment.database_url))
    options = {
        "application_name": "mayrun",
        "connect_timeout": 5,
        "keepalives_idle": 30,
        "tcp_user_timeout": 20_000,
    }
    return {**given, **_KEPT_OPEN, "OPTIONS": options | given.get("OPTIONS", {})}


def sqlite(path: Path) -> dict[str, Any]:
    # Without secure_delete, erased content would stay in the file's free pages.
    pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON"
    options = {"transaction_mode": "IMMEDIATE", "timeout": 20, "init_command": pragmas}
    return {"ENGINE": "django.db.backends.sqlite3", "NAME": path, "OPTIONS": options, **_KEPT_OPEN}


def storages(environment: Environment) -> dict[str, Any]:
    files: dict[str, Any] = {"BACKEND": "approvals.files.folder.Folder"}
    if url := environment.storage_url:
        with needs_extra("s3", "MAYRUN_STORAGE_URL"):
            import_module("boto3")
            import_module("storages")
        place = {"bucket_name": url.host, "location": (url.path or "").strip("/")}
        files = {"BACKEND": "approvals.files.bucket.Bucket", "OPTIONS": place}
    static = {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"}
    return {"default": files, "staticfiles": static}


def channel_layers(environment: Environment) -> dict[str, Any]:
    layers: dict[str, Any] = {"default": {"BACKEND": "console.sockets.layer.EmbeddedLayer"}}
    if url := environment.redis_url:
        with needs_extra("redis", "REDIS_URL"):
            import_module("channels_redis")
        host = {"address": str(url), "health_check_interval": 10, **_REDIS_PATIENCE}
        layers["shared"] = {
            "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
            "CONFIG": {"hosts": [host], "prefix": "mayrun"},
        }
    return layers


def cache(environment: Environment, key_prefix: str) -> dict[str, Any]:
    if environment.redis_url is None:
        # It holds sign-in and rate counts, which a flood of new keys must not push out.
        options = {"MAX_ENTRIES": 100_000}
        return {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "OPTIONS": options}
    return {
        "BACKEND": "django.core.cache.backends.redis.RedisCache",
        # Django splits a string at each comma, even one in the password.
        "LOCATION": [str(environment.redis_url)],
        "KEY_PREFIX": f"mayrun-{key_prefix}",
        # With Django's pickle, whoever can write to Redis could run code beside the signing key.
        "OPTIONS": {"serializer": json, **_REDIS_PATIENCE},
    }
