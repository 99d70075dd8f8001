"""Runs pytest with a PostgreSQL of its own, for Django's tests and for every console."""

import os
import subprocess
import sys

from tests.rig.services import PostgreSQL

if __name__ == "__main__":
    with PostgreSQL() as server:
        environment = os.environ | {"TEST_POSTGRESQL": server.url}
        ran = subprocess.run([sys.executable, "-m", "pytest", *sys.argv[1:]], env=environment)
    sys.exit(ran.returncode)
