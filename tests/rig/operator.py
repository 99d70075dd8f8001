"""Runs beside a test console and carries out commands, to save starting Python for each."""

import json
import sys

from click.testing import CliRunner
from django.conf import settings
from django.db import close_old_connections, connection
from django.test import Client, override_settings
from django.test.utils import CaptureQueriesContext

from console.commands import main
from console.process import startup


def command(*arguments, stdin=None):
    result = CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)
    return [result.exit_code, result.stdout, result.stderr]


def signed_in(name, team, role):
    """Add a user and return their cookie's name and value, sparing a slow password hash."""
    from approvals.models import User

    with override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"]):
        added = ["user", "add", name, "--team", team, "--role", role, "--password-stdin"]
        assert command(*added, stdin="not used to sign in")[0] == 0
    browser = Client()
    browser.force_login(User.objects.get(name=name))
    return settings.SESSION_COOKIE_NAME, browser.cookies[settings.SESSION_COOKIE_NAME].value


def query(sql, *values):
    with connection.cursor() as cursor:
        return cursor.connection.execute(sql, values).fetchall()


def queries_for(path, cookie):
    browser = Client(headers={"Host": "localhost"})
    browser.cookies[settings.SESSION_COOKIE_NAME] = cookie
    with CaptureQueriesContext(connection) as queries:
        assert browser.get(path).status_code == 200
    return len(queries)


def console_id():
    from console.process import joining

    return joining.console_id()


if __name__ == "__main__":
    startup.load_django()
    startup.prepare()
    for line in sys.stdin:
        name, arguments, options = json.loads(line)
        close_old_connections()
        print(json.dumps(globals()[name](*arguments, **options)), flush=True)
