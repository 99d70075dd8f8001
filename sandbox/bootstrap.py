"""How a bare Python in a container becomes the supervisor, and the folders that it expects."""

import json
import math
from functools import cache
from importlib.resources import files

from sandbox.manifest import MAX_PATH_BYTES
from sandbox.profiles import MIB, Limits
from sandbox.supervisor.frames import HEADER, Tag, frame, message
from sandbox.supervisor.settings import Settings

USER_ID = 65532
WORKSPACE = "/workspace"
HOME = "/home/sandbox"
KIT = "/mayrun"

# In the order of their imports.
_MODULES = ("frames", "settings", "link", "kernel", "output", "workspace", "scratch", "run", "main")

_LOADER = f"""
import json, os, sys
def read(count, data=b""):
    while len(data) < count:
        data += os.read(0, count - len(data)) or sys.exit()
    return data
for name, source in json.loads(read(int.from_bytes(read({HEADER.size})[1:], "big"))):
    module = sys.modules[name] = type(sys)(name)
    exec(compile(source, name, "exec"), vars(module))
module.main()
"""
COMMAND = ("python3", "-I", "-X", "utf8", "-c", _LOADER)


def opening(limits: Limits) -> bytes:
    """The first bytes on the stream: the supervisor's source for the loader, then its settings."""
    settings = Settings(
        workspace=WORKSPACE,
        home=HOME,
        kit=KIT,
        temporary=["/tmp", "/dev/shm", "/dev/mqueue"],
        hooks=source_of("hooks"),
        pip=source_of("pip_stand_in"),
        threads=math.ceil(limits.cpus),
        output_bytes=limits.output_mib * MIB,
        file_bytes=limits.file_mib * MIB,
        workspace_bytes=limits.workspace_mib * MIB,
        files=limits.files,
        path_bytes=MAX_PATH_BYTES,
    )
    modules = [("sandbox", ""), ("sandbox.supervisor", "")]
    modules += [(f"sandbox.supervisor.{name}", source_of(name)) for name in _MODULES]
    return frame(Tag.DATA, json.dumps(modules).encode()) + message(
        Tag.SETTINGS, **settings._asdict()
    )


@cache
def source_of(module: str) -> str:
    return files("sandbox.supervisor").joinpath(f"{module}.py").read_text("utf-8")
