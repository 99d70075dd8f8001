"""How a bare Python in a container becomes the supervisor, and the folders that it expects."""

import json
import math
from functools import cache
from importlib.resources import files

from sandbox.manifest import MAX_PATH_BYTES
from sandbox.profiles import MIB, Limits
from sandbox.supervisor.frames import HEADER, Settings, Tag, frame, message

USER_ID = 65532
WORKSPACE = "/workspace"
HOME = "/home/sandbox"
KIT = "/mayrun"
KIT_BYTES = 8 * MIB
_PAGE_BYTES = 4096

# In the order of their imports.
_MODULES = (
    *("frames", "link", "linux", "forked", "forked.wire", "watches", "opens", "workspace"),
    *("scratch", "needs", "servers", "hooks", "run", "main"),
)
_HOOK_MODULES = (
    *("hooks", "hooks.start", "hooks.imports", "hooks.libraries", "hooks.block", "hooks.notebook"),
    *("hooks.values", "hooks.pictures", "forked", "forked.process", "forked.cpython"),
)
_SERVER_MODULES = (
    *_HOOK_MODULES,
    "forked.wire",
    "forked.memory",
    "forked.libraries",
    "forked.server",
)

# MiB of memory and processes below which a tier of fork servers would crowd the code.
_ROOM_FOR_TIER = ((64, 16), (512, 64), (512, 64))
# More than the supervisor ever takes, apart from the output that it holds.
_SUPERVISOR_MIB = 48

LOAD_MODULES = f"""
import json, os, sys
def read(count, data=b""):
    while len(data) < count:
        data += os.read(0, count - len(data)) or sys.exit()
    return data
for name, source in json.loads(read(int.from_bytes(read({HEADER.size})[1:], "big"))):
    module = sys.modules[name] = type(sys)(name)
    exec(compile(source, name, "exec"), vars(module))
"""
_LOADER = f"{LOAD_MODULES}module.main()\n"

# A fork server's `sitecustomize`. It leaves no trace on the path or among the modules.
_SERVER_LOADER = """
import os, sys
{loader}
try:
    sys.path[:] = [entry for entry in sys.path if not entry.startswith({kit!r})]
    load({modules!r}, "sandbox.supervisor.forked.server").serve({threads}, {workspace!r})
except BaseException:
    sys.excepthook(*sys.exc_info())
    os._exit(1)
"""
# That of any other Python. The supervisor adds a line that calls `start.install`.
_HOOKS_LOADER = """
{loader}
start = load({modules!r}, "sandbox.supervisor.hooks.start")
"""
COMMAND = ("python3", "-I", "-X", "utf8", "-c", _LOADER)


def workspace_bytes(limits: Limits) -> int:
    """The size of the workspace's volume, with a page for each file to waste.

    Any manifest within the limits then fits, and a full workspace is past them, so is rolled back.
    """
    return (limits.workspace_mib + 1) * MIB + limits.files * _PAGE_BYTES


def opening(
    limits: Limits,
    *,
    single_use: bool,
    preload: bool,
    more_modules: tuple[str, ...] = (),
    **changed: object,
) -> bytes:
    """The first bytes on the stream: the supervisor's source for the loader, then its settings."""
    threads = math.ceil(limits.cpus)
    # Under the name of a file in the kit, the import rules would take it for the code's own.
    loader = f"exec(compile({source_of('hooks.loader')!r}, 'sandbox.supervisor.hooks', 'exec'))"
    tiers = sum(limits.memory_mib >= m and limits.processes >= p for m, p in _ROOM_FOR_TIER)
    # The kernel adds this many thousandths of the limit to a process's size, and kills the largest.
    oom_score = math.ceil(1000 * (_SUPERVISOR_MIB + limits.output_mib) / limits.memory_mib)
    settings = Settings(
        workspace=WORKSPACE,
        home=HOME,
        kit=KIT,
        temporary=["/tmp", "/dev/shm", "/dev/mqueue"],
        hooks=_HOOKS_LOADER.format(loader=loader, modules=dict(sources(_HOOK_MODULES))),
        pip=source_of("pip_stand_in"),
        fork_server=_SERVER_LOADER.format(
            loader=loader,
            kit=KIT,
            workspace=WORKSPACE,
            modules=dict(sources(_SERVER_MODULES)),
            threads=threads,
        ),
        # A server that starts with its only run saves nothing.
        last_tier=-1 if single_use and not preload else tiers - 1,
        preload=preload,
        oom_score=min(oom_score, 1000),
        threads=threads,
        output_bytes=limits.output_mib * MIB,
        file_bytes=limits.file_mib * MIB,
        workspace_bytes=limits.workspace_mib * MIB,
        files=limits.files,
        path_bytes=MAX_PATH_BYTES,
    )
    # The loader calls the last module's `main`.
    source = frame(Tag.DATA, json.dumps(sources(_MODULES + more_modules)).encode())
    return source + message(Tag.SETTINGS, **settings._asdict() | changed)


def sources(modules: tuple[str, ...]) -> list[tuple[str, str]]:
    packages = [("sandbox", ""), ("sandbox.supervisor", "")]
    return packages + [(f"sandbox.supervisor.{name}", source_of(name)) for name in modules]


@cache
def source_of(module: str, package: str = "sandbox.supervisor") -> str:
    folder, path = files(package), module.replace(".", "/")
    file = f"{path}/__init__.py" if folder.joinpath(path).is_dir() else f"{path}.py"
    return folder.joinpath(file).read_text("utf-8")
