"""A stand-in for deploy/Dockerfile's image: the checkout and its packages on the sandbox's Python."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.cluster.own import tools

CHECKOUT = Path(__file__).parents[3]
FOLDER = tools.FOLDER / "console"


def prepare():
    """It needs a package index, which is out of reach from inside the cluster's network."""
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode"]
    install += ["--python", sys.executable, "--python-version", "3.11", "--target", FOLDER]
    pinned = ["--constraint", CHECKOUT / "requirements.lock", "--reinstall-package", "mayrun"]
    subprocess.run([*install, *pinned, CHECKOUT], check=True)
    shutil.rmtree(FOLDER / "bin", ignore_errors=True)
