"""The supervisor's tidying, on links to a folder that stands for the rest of the machine."""

import pytest

from sandbox.supervisor import scratch, workspace
from sandbox.supervisor.frames import Settings


@pytest.fixture
def settings(tmp_path, monkeypatch):
    folders = {name: tmp_path / name for name in ("workspace", "home", "kit", "own_tmp")}
    for folder in (*folders.values(), tmp_path / "machine"):
        folder.mkdir()
    monkeypatch.chdir(folders["workspace"])
    values = dict.fromkeys(Settings._fields, 1000) | {"temporary": [], "hooks": "", "pip": ""}
    return Settings(**values | {name: str(folder) for name, folder in folders.items()})


@pytest.mark.parametrize(("is_containerless", "mode"), [(True, 0o600), (False, 0o644)])
def test_a_containerless_supervisor_changes_no_file_that_has_another_name(
    settings, tmp_path, is_containerless, mode
):
    private = tmp_path / "machine/private"
    private.write_text("kept")
    private.chmod(0o600)
    (tmp_path / "workspace/linked").hardlink_to(private)
    files = workspace.Workspace(settings if is_containerless else settings._replace(own_tmp=None))
    listing = files.new_listing()

    listing.take()
    _, contents = files.catch_up(listing)

    assert b"kept" in b"".join(contents)
    assert private.stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("link", ["home", "home/.local", "home/.local/lib", "kit", "kit/bin"])
def test_laying_out_follows_no_link(settings, tmp_path, link):
    kit = scratch.Kit(settings, [])
    kit.complete(scratch.import_rules(settings, None, []))  # for the block that makes the link
    (site,) = tmp_path.glob("home/.local/lib/*/site-packages")
    for folder in (site, tmp_path / "kit/bin"):
        (folder / "theirs").touch()
    real = (tmp_path / link).rename(tmp_path / "machine/real")
    (tmp_path / link).symlink_to(real)
    before = sorted(real.rglob("*"))

    kit.complete(scratch.import_rules(settings, None, []))

    assert sorted(real.rglob("*")) == before
    assert not (tmp_path / link).is_symlink()
    assert (site / "usercustomize.py").exists()
