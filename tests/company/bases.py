"""Stand-ins for the base images of deploy/ and of the sandbox, made of Debian's packages."""

import io
import shutil
import subprocess
import sys
import tarfile

from sandbox.image import debian
from tests.rig.installs import SERVER_EXTRAS

PROGRAMS = (
    "python3-venv",
    "libstdc++6",
    "procps",
    "tzdata",
    "postgresql-15",
    "redis-server",
    "caddy",
)
# The part of the official image's entry point that the Compose file relies on.
START_POSTGRESQL = (
    "test -f $PGDATA/PG_VERSION || { "
    "echo $POSTGRES_PASSWORD > /tmp/password && "
    "initdb --encoding=UTF8 --auth=scram-sha-256 -U $POSTGRES_USER --pwfile=/tmp/password && "
    "echo CREATE DATABASE $POSTGRES_USER | postgres --single postgres && "
    "echo host all all all scram-sha-256 >> $PGDATA/pg_hba.conf; }; "
    "exec postgres -h 0.0.0.0 -k /tmp"
)
RECIPES = {
    "PYTHON_IMAGE": "COPY wheels /wheels\nENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels",
    "POSTGRES_IMAGE": (
        "ENV PGDATA=/var/lib/postgresql/data PATH=/usr/lib/postgresql/15/bin:/usr/bin\n"
        "RUN install -d -o nobody -m 700 $PGDATA\n"
        f"USER nobody\nSTOPSIGNAL SIGINT\nCMD {START_POSTGRESQL}"
    ),
    "REDIS_IMAGE": "USER nobody",
    "CADDY_IMAGE": "ENV XDG_DATA_HOME=/data XDG_CONFIG_HOME=/config",
}


def build(engine, checkout, scratch, name):
    """Returns each setting with its image's tag."""
    packages = (*debian.PACKAGES, *PROGRAMS)
    debian.write_root_filesystem(scratch / "root.tar", engine.version()["Arch"], scratch, packages)
    engine.api.import_image_from_file(str(scratch / "root.tar"), repository=name, tag="root")
    _download_wheels(checkout, scratch / "wheels")
    for setting, steps in RECIPES.items():
        context = io.BytesIO()
        (scratch / "Dockerfile").write_text(f"FROM {name}:root\n{steps}\n")
        with tarfile.open(fileobj=context, mode="w") as archive:
            for part in ("Dockerfile", "wheels") if "wheels" in steps else ("Dockerfile",):
                archive.add(scratch / part, part)
        context.seek(0)
        engine.images.build(fileobj=context, custom_context=True, tag=f"{name}:{setting}", rm=True)
    return {setting: f"{name}:{setting}" for setting in RECIPES}


def import_official_python(engine, scratch, tag):
    """Like python:3.11-slim-bookworm: Debian with apt, and a Python of its own under /usr/local."""
    packages = (*debian.PACKAGES, "apt", "libstdc++6")
    debian.write_root_filesystem(scratch / "root.tar", engine.version()["Arch"], scratch, packages)
    installed = b""
    with tarfile.open(scratch / "root.tar") as root, tarfile.open(scratch / "py.tar", "w") as moved:
        for member in root:
            contents = root.extractfile(member) if member.isfile() else None
            if member.name.startswith("var/lib/dpkg/status.d/"):
                if "python" not in member.name:
                    installed += contents.read() + b"Status: install ok installed\n\n"
                continue
            if member.name.startswith(("usr/bin/python", "usr/lib/python")):
                member.name = member.name.replace("usr/", "usr/local/", 1)
                member.pax_headers = {}
            moved.addfile(member, contents)
        for name, contents in {
            "var/lib/dpkg/status": installed,
            "etc/apt/sources.list": (scratch / "sources.list").read_bytes(),
            "usr/local/lib/python3.11/site-packages/wheel-1.dist-info/METADATA": b"Name: wheel",
        }.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            moved.addfile(member, io.BytesIO(contents))
    engine.api.import_image_from_file(str(scratch / "py.tar"), *tag.split(":"))
    shutil.rmtree(scratch)


def _download_wheels(checkout, folder):
    """Those that Mayrun needs, at their locked versions, and none of the development tools."""
    needed = folder.parent / "requirements.txt"
    resolve = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "pyproject.toml"]
    # Debian's Python, which may be an earlier patch than this one.
    resolve += ["--python-version", "3.11.2", "--constraint", "requirements.lock"]
    resolve += [f"--extra={extra}" for extra in SERVER_EXTRAS]
    subprocess.run([*resolve, "--output-file", needed], cwd=checkout, check=True)
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", folder]
    target = ["--python-version", "3.11", "--only-binary", ":all:"]
    for wanted in (["--no-deps", "--requirement", needed], ["hatchling"]):
        subprocess.run([*pip, *target, *wanted], check=True)
