"""Settings for tests that call Django in their own process. Others start a real console."""

import os
import re

# Tests never touch the console that a developer's shell is set up for.
for _name in list(os.environ):
    if re.fullmatch("DATABASE_URL|REDIS_URL|MAYRUN_(?!DEBIAN_MIRROR).*", _name):
        del os.environ[_name]

import dj_database_url  # noqa: E402

from console.settings.base import *  # noqa: E402, F403

SECRET_KEY = "only for tests"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Set by `python -m tests.rig.on_postgresql`.
if _url := os.environ.get("TEST_POSTGRESQL"):
    DATABASES = {"default": dj_database_url.parse(f"{_url}/postgres")}
