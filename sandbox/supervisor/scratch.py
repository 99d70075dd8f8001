"""The writable places outside the workspace: filled for a run, and emptied after it."""

from __future__ import annotations

import json
import os
import shutil
import sys
from pathlib import Path

from sandbox.supervisor.settings import Settings
from sandbox.supervisor.workspace import make_plain

_PREBUILT_FONT_LIST = Path("/opt/mayrun/matplotlib")


def installed_packages() -> list[str]:
    records = (
        record.stem.lower().replace("_", "-").rpartition("-")
        for folder in sys.path
        for record in Path(folder).glob("*.dist-info")
    )
    return sorted({f"{name}=={version}" for name, _, version in records if name != "pip"})


def seed_home(settings: Settings) -> None:
    cache = Path(settings.home, ".cache/matplotlib")
    for font_list in _PREBUILT_FONT_LIST.glob("*.json"):
        cache.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(font_list, cache / font_list.name)


def write_kit(settings: Settings, importable: list[str] | None, packages: list[str]) -> None:
    """Written afresh before each block, so that one block cannot disarm the hooks of the next."""
    kit, user_base = Path(settings.kit), Path(settings.home, ".local/lib")
    user_site = user_base / f"python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
    for folder in (kit / "python", kit / "bin", user_site):
        if os.path.lexists(folder):
            empty(folder)
        folder.mkdir(parents=True, exist_ok=True)

    writable = [settings.workspace, settings.kit, settings.home, *settings.temporary]
    arguments = (settings.workspace, settings.kit, writable, importable, settings.threads)
    hooks = f"{settings.hooks}\ninstall(*{arguments!r})\n"
    # A block finds the first through PYTHONPATH. Any Python that it starts finds the second.
    (kit / "python/sitecustomize.py").write_text(hooks, "utf-8")
    (user_site / "usercustomize.py").write_text(hooks, "utf-8")
    pip = f"#!{sys.executable} -I\n{settings.pip}\nsys.exit(main({json.dumps(packages)}))\n"
    for name in ("pip", "pip3"):
        (kit / "bin" / name).write_text(pip, "utf-8")
        (kit / "bin" / name).chmod(0o755)


def reset(settings: Settings) -> list[str]:
    """Empty them all, and name what the code seems to have put there on purpose."""
    empty(Path(settings.kit))
    return [
        f"{folder}/{name}"
        for folder in filter(os.path.isdir, (*settings.temporary, settings.home))
        for name in empty(Path(folder))
        if not name.startswith((".", "pymp-", "joblib_", "sem."))
    ]


def empty(folder: Path) -> list[str]:
    if folder.is_symlink():
        folder.unlink()
        return []
    if folder.stat().st_uid == os.getuid():
        make_plain(str(folder), 0o755)
    items = list(os.scandir(folder))
    for item in items:
        if item.is_dir(follow_symlinks=False):
            empty(Path(item))
            Path(item).rmdir()
        else:
            Path(item).unlink()
    return sorted(item.name for item in items)
