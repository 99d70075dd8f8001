"""Puts images on the node with no registry."""

import hashlib
import io
import json
import subprocess
import tarfile
from contextlib import closing

from sandbox.engine import connect
from tests.cluster.own import tools


def load_pause(folder):
    """Every pod needs a first process that does nothing."""
    layer = _tar({"busybox": tools.BUSYBOX.read_bytes()})
    with closing(connect()) as engine:
        architecture = engine.version()["Arch"]
    config = {
        "os": "linux",
        "architecture": architecture,
        "config": {"Entrypoint": ["/busybox", "sleep", "365d"], "User": "65535"},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = {"Config": "config", "Layers": ["layer"], "RepoTags": ["localhost/pause:latest"]}
    described = {"config": config, "manifest.json": [manifest]}
    files = {name: json.dumps(value).encode() for name, value in described.items()}
    subprocess.run(_images(folder, "import", "-"), input=_tar(files | {"layer": layer}), **_QUIET)


def load_from_docker(folder, tag):
    """Returns the image's name on the node, with its digest."""
    with (
        closing(connect(timeout=600)) as engine,
        subprocess.Popen(
            _images(folder, "import", "-"), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
        ) as importing,
    ):
        importing.stdin.writelines(engine.images.get(tag).save(named=tag))
    imported = f"docker.io/library/{tag}"
    listed = subprocess.check_output(_images(folder, "list", f"name=={imported}"), text=True)
    name = f"localhost/{tag.partition(':')[0]}@{listed.splitlines()[1].split()[2]}"
    subprocess.run(_images(folder, "tag", imported, name), **_QUIET)
    return name


_QUIET = {"check": True, "stdout": subprocess.DEVNULL}


def _images(folder, *arguments):
    ctr = [tools.FOLDER / "debian/usr/bin/ctr", "--address", folder / "containerd.sock"]
    return [*ctr, "--namespace", "k8s.io", "images", *arguments]


def _tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, contents in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(contents), 0o755
            archive.addfile(member, io.BytesIO(contents))
    return buffer.getvalue()
