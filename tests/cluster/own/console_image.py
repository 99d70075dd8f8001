"""A stand-in for deploy/Dockerfile's image: Mayrun and its packages on the sandbox's Python."""

import io
import secrets
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from sandbox.engine import connect
from sandbox.profiles import DEFAULT_IMAGE
from tests.cluster.own import images, tools

_CHECKOUT = Path(__file__).parents[3]
_PACKAGES = tools.FOLDER / "console"
_RECIPE = {
    "Dockerfile": f"""
FROM {DEFAULT_IMAGE}
COPY packages /opt/console
COPY mayrun /usr/bin/mayrun
ENV PYTHONPATH=/opt/console HOME=/tmp MAYRUN_DATA=/data MAYRUN_LOG_FORMAT=json
ENTRYPOINT ["mayrun"]
""",
    "mayrun": '#!/bin/sh\nexec python3 -m console "$@"\n',
}


def prepare():
    """It needs a package index, which is out of reach from inside the cluster's network."""
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode"]
    install += ["--python", sys.executable, "--python-version", "3.11", "--target", _PACKAGES]
    pinned = ["--constraint", _CHECKOUT / "requirements.lock", "--reinstall-package", "mayrun"]
    subprocess.run([*install, *pinned, _CHECKOUT], check=True)


def load(node):
    """Returns its name on the node."""
    tag = f"mayrun-test-{secrets.token_hex(6)}:latest"
    with closing(connect(timeout=600)) as engine, tempfile.TemporaryFile() as context:
        with tarfile.open(fileobj=context, mode="w") as archive:
            archive.add(_PACKAGES, "packages")
            for name, text in _RECIPE.items():
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(text), 0o755
                archive.addfile(member, io.BytesIO(text.encode()))
        context.seek(0)
        engine.images.build(fileobj=context, custom_context=True, tag=tag, forcerm=True)
        try:
            return images.load_from_docker(node.folder, tag)
        finally:
            engine.images.remove(tag)
