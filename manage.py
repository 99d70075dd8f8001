#!/usr/bin/env python
"""The same commands as `mayrun`, and Django's own, such as `check` and `makemigrations`."""

import sys

from django.core.management import execute_from_command_line, get_commands

from console.commands import main
from console.process import startup
from console.settings.environment import CannotStart

if __name__ == "__main__":
    if len(sys.argv) > 1 and sys.argv[1] in get_commands():
        try:
            startup.load_django()
            if sys.argv[1] in ("migrate", "flush"):
                startup.ensure_database_is_ours()
        except CannotStart as error:
            sys.exit(f"Error: {error}")
        execute_from_command_line()
    else:
        main()
