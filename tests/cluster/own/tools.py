"""The cluster's programs, unpacked into the virtual environment. Nothing is installed."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sandbox.image.debian import download_packages
from tests.rig.installs import SERVER_EXTRAS

FOLDER = Path(sys.prefix, "cluster")
PATH = [
    FOLDER / "conda/bin",
    *(FOLDER / "debian" / part for part in ("usr/bin", "usr/sbin", "bin")),
]
CNI_PLUGINS = FOLDER / "debian/usr/lib/cni"
BUSYBOX = FOLDER / "debian/bin/busybox"
CONSOLE = FOLDER / "console"

_CHECKOUT = Path(__file__).parents[3]
_CONDA = ("kubernetes-server=1.34", "kubernetes-client=1.34", "etcd")
_DEBIAN = ("containerd", "runc", "containernetworking-plugins", "busybox-static")


def unpack():
    if (done := FOLDER / "unpacked").exists():
        return
    print(f"Unpacking Kubernetes, etcd and containerd into {FOLDER}", flush=True)
    shutil.rmtree(FOLDER, ignore_errors=True)
    create = ["micromamba", "create", "--quiet", "--yes", "--prefix", FOLDER / "conda"]
    subprocess.run([*create, "--override-channels", "-c", "conda-forge", *_CONDA], check=True)
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    with tempfile.TemporaryDirectory() as scratch:
        for archive in download_packages(_DEBIAN, architecture, Path(scratch)):
            if archive.name.partition("_")[0] in _DEBIAN:
                subprocess.run(["dpkg-deb", "--extract", archive, FOLDER / "debian"], check=True)
    done.touch()


def unpack_console():
    """Mayrun and its packages, for pods to mount. No index is in reach inside the cluster."""
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode"]
    install += ["--python", sys.executable, "--python-version", "3.11", "--target", CONSOLE]
    pinned = ["--constraint", _CHECKOUT / "requirements.lock", "--reinstall-package", "mayrun"]
    subprocess.run([*install, *pinned, f"{_CHECKOUT}[{','.join(SERVER_EXTRAS)}]"], check=True)
