"""The writable places outside the workspace: filled for a run, and emptied after it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import BinaryIO, Optional

from sandbox.supervisor.forked.wire import PREBUILT_FONT_LIST
from sandbox.supervisor.frames import Settings
from sandbox.supervisor.workspace import make_plain

Rules = tuple[str, str, list[str], Optional[list[str]], list[str], int]  # noqa: UP045 (Python 3.9)

_FEW_FILES, _FEW_BYTES = 50, 1 << 20


def installed_packages() -> list[str]:
    records = (
        record.stem.lower().replace("_", "-").rpartition("-")
        for folder in sys.path
        for record in Path(folder).glob("*.dist-info")
    )
    return sorted({f"{name}=={version}" for name, _, version in records if name != "pip"})


@cache
def font_lists() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in Path(PREBUILT_FONT_LIST).glob("*.json")}


def seed_home(settings: Settings) -> None:
    folder = Path(settings.home, ".cache/matplotlib")
    _cut_links(settings, folder)
    for name, contents in font_lists().items():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)


def environment(settings: Settings, language: str) -> dict[str, str]:
    path = f"{settings.kit}/bin:{os.environ.get('PATH', os.defpath)}"
    variables = {"PATH": path, "HOME": settings.home, "LANG": "C.UTF-8"}
    if settings.own_tmp:
        variables["TMPDIR"] = settings.own_tmp
    if language == "python":
        variables["PYTHONPATH"] = f"{settings.kit}/python"  # the hooks take it out again
    if proxy := sys._xoptions.get("proxy"):  # only a granted run's command names one
        variables |= dict.fromkeys(
            ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), proxy
        )
        variables |= dict.fromkeys(("NO_PROXY", "no_proxy"), "localhost,127.0.0.1")
    return variables


def python_command(script: Path) -> list[str]:
    return [sys.executable, "-u", "-B", str(script)]


def compiled_block(settings: Settings) -> Path:
    """The script that a fork server was started on. The hooks write it for each block."""
    return Path(settings.kit, "python/block.pyc")


def import_rules(settings: Settings, importable: list[str] | None, uploads: list[str]) -> Rules:
    """The arguments of `hooks.start.install`. `uploads` are the paths of the user's own modules."""
    writable = [settings.workspace, settings.kit, settings.home, *settings.temporary]
    clashes = [
        f"{settings.workspace}/{path}"
        for path in uploads
        if _is_library(Path(path.removesuffix("/__init__.py").removesuffix(".py")).name)
    ]
    return (settings.workspace, settings.kit, writable, importable, clashes, settings.threads)


@cache
def _is_library(name: str) -> bool:
    if not name.isidentifier() or name in ("__init__", "__main__"):
        return False
    return name in sys.builtin_module_names or PathFinder.find_spec(name) is not None


class Kit:
    """Made afresh for each block, so that one block cannot disarm the hooks of the next."""

    def __init__(self, settings: Settings, packages: list[str]) -> None:
        self._settings = settings
        pip = f"#!{sys.executable} -I\n{settings.pip}\nsys.exit(main({packages!r}))\n"
        cpus = min(settings.threads, len(os.sched_getaffinity(0)))
        self._commands = {"pip": pip, "pip3": pip, "nproc": f"#!/bin/sh\necho {cpus}\n"}
        self._folder = Path(settings.kit)
        version = f"python{sys.version_info.major}.{sys.version_info.minor}"
        self._user_site = Path(settings.home, ".local/lib", version, "site-packages")
        self._hooks = f"{settings.hooks}\n".encode()
        self._unfinished: list[BinaryIO] = []
        # The folder's own, as of the last `lay_out`.
        self.descriptor: int | None = None

    def lay_out(self) -> None:
        """The part that can be done before the block is known, while no code runs."""
        self._close_hooks()
        if self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None
        for folder in (self._folder / "python", self._folder / "bin", self._user_site):
            _cut_links(self._settings, folder)
            if os.path.lexists(folder):
                empty(folder)
            folder.mkdir(parents=True, exist_ok=True)
        for name, program in self._commands.items():
            (self._folder / "bin" / name).write_text(program, "utf-8")
            (self._folder / "bin" / name).chmod(0o755)
        # A block finds the first through PYTHONPATH. Any Python that it starts finds the second.
        for path in self._folder / "python/sitecustomize.py", self._user_site / "usercustomize.py":
            path.write_bytes(self._hooks)
            self._unfinished.append(path.open("ab"))
        self.descriptor = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)

    def complete(self, rules: Rules) -> None:
        if not self._unfinished or self.descriptor is None:
            self.lay_out()
        try:
            for file in self._unfinished:
                file.write(f"start.install(*{rules!r})\n".encode())
                file.flush()
        finally:
            self._close_hooks()

    def _close_hooks(self) -> None:
        while self._unfinished:
            with suppress(OSError):  # only after a write has failed
                self._unfinished.pop().close()


def bytes_in_files(settings: Settings) -> int:
    """In a container, each of these is a volume of its own, in memory."""
    folders = filter(os.path.isdir, (settings.workspace, settings.home, *settings.temporary))
    return sum((each.f_blocks - each.f_bfree) * each.f_frsize for each in map(os.statvfs, folders))


class Leftovers:
    """What a run leaves in the kit, the home folder and the temporary folders."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._is_put_off = False
        self._volumes: dict[str, int] = {}
        folders = (settings.kit, *self._places())
        # Code cannot move or replace a volume, so its descriptor stays true.
        if all(map(os.path.ismount, folders)):
            with suppress(OSError):
                self._volumes = {each: os.open(each, os.O_RDONLY) for each in folders}

    def drop(self) -> list[str]:
        """Name what the code seems to have put there on purpose. `finish` may have to follow."""
        # A little cannot crowd the listing or be too deep to remove, so the answer can go first.
        self._is_put_off = bool(self._volumes) and all(map(_holds_little, self._volumes.values()))
        if self._is_put_off:
            names = {each: os.listdir(volume) for each, volume in self._volumes.items()}  # noqa: PTH208
            del names[self._settings.kit]
        else:
            names = self._empty_all()
        return [
            f"{folder}/{name}"
            for folder in names
            for name in names[folder]
            if not name.startswith((".", "pymp-", "joblib_", "sem."))
        ]

    def finish(self) -> None:
        if self._is_put_off:
            self._is_put_off = False
            self._empty_all()

    def _empty_all(self) -> dict[str, list[str]]:
        empty(Path(self._settings.kit))
        return {folder: empty(Path(folder)) for folder in self._places()}

    def _places(self) -> Iterator[str]:
        return filter(os.path.isdir, (*self._settings.temporary, self._settings.home))


def _holds_little(volume: int) -> bool:
    usage = os.fstatvfs(volume)
    size = (usage.f_blocks - usage.f_bfree) * usage.f_frsize
    return usage.f_files - usage.f_ffree <= _FEW_FILES and size <= _FEW_BYTES


def _cut_links(settings: Settings, folder: Path) -> None:
    """Unlink any symbolic link on the way from the home folder or the kit down to this one."""
    if not settings.is_containerless:
        return
    for step in (*reversed(folder.parents), folder):
        is_ours = step.is_relative_to(settings.home) or step.is_relative_to(settings.kit)
        if is_ours and step.is_symlink():
            step.unlink()


def empty(folder: Path) -> list[str]:
    if folder.is_symlink():
        folder.unlink()
        return []
    if (status := folder.stat()).st_uid == os.getuid():
        make_plain(str(folder), 0o755, status)
    return sorted(_remove_all_in(str(folder), parent=None))


def _remove_all_in(name: str, parent: int | None) -> list[str]:
    """By descriptor, since under fuse-overlayfs each path from the root is a call to a daemon."""
    folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        items = list(os.scandir(folder))
        for item in items:
            if not item.is_dir(follow_symlinks=False):
                os.unlink(item.name, dir_fd=folder)
                continue
            if item.stat(follow_symlinks=False).st_uid == os.getuid():
                os.chmod(item.name, 0o755, dir_fd=folder)
            _remove_all_in(item.name, folder)
            os.rmdir(item.name, dir_fd=folder)
    finally:
        os.close(folder)
    return [item.name for item in items]
