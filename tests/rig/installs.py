"""Installs for tests: what the console's image has, and the client alone."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

_CHECKOUT = Path(__file__).parents[2]
_DOCKERFILE = _CHECKOUT / "deploy/Dockerfile"
SERVER_EXTRAS = re.search(r"/source\[(.+)\]", _DOCKERFILE.read_text())[1].split(",")


def client_alone(folder):
    """A new environment with the client and what it needs. Returns its folder of programs."""
    # A build leaves files beside its source.
    leftovers = shutil.ignore_patterns("__pycache__", "build", "*.egg-info")
    source = shutil.copytree(_CHECKOUT / "client", folder / "client", ignore=leftovers)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    install = ["pip", "install", "--python", folder / "venv/bin/python", source]
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *install], check=True, cwd=folder)
    return folder / "venv/bin"
