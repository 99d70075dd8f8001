#!/usr/bin/env python
"""The same commands as `mayrun`, and Django's own, such as `check` and `makemigrations`."""

import sys

from django.core.management import execute_from_command_line, get_commands

from console import startup
from console.commands import main

if __name__ == "__main__":
    if len(sys.argv) > 1 and sys.argv[1] in get_commands():
        startup.load_django()
        execute_from_command_line()
    else:
        main()
