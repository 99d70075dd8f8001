"""The supervisor's workspace, on a file system that keeps whole seconds only."""

import hashlib
import os
from types import SimpleNamespace

from sandbox.supervisor.workspace import Workspace

LIMITS = SimpleNamespace(
    workspace=".",
    path_bytes=99,
    files=9,
    file_bytes=9,
    workspace_bytes=9,
    is_containerless=False,
    has_own_datasets=False,
)


def test_a_time_that_the_file_system_rounds_is_no_change(tmp_path, monkeypatch):
    set_time = os.utime
    monkeypatch.setattr(os, "utime", lambda path, ns: set_time(path, (ns[1] // 10**9,) * 2))
    monkeypatch.chdir(tmp_path)
    workspace = Workspace(LIMITS)
    workspace.put("empty", "file", False, 0, hashlib.sha256().hexdigest(), 1_741_000_000_123_456)

    listing = workspace.new_listing()
    listing.take()

    assert (tmp_path / "empty").stat().st_mtime == 1_741_000_000
    assert workspace.catch_up(listing)[0] == []
