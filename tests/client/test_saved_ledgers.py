"""A keyed session's ledger passes from process to process, but only for the same folder."""

import asyncio
import errno
import fcntl
import os
import shutil

import pytest

from mayrun import MayrunError
from mayrun._files import saved
from mayrun._files.saved import Saved, SavedLedger
from tests.client.folders import BEFORE, RUN, Opened, fill


@pytest.fixture(autouse=True)
def ledgers(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state/mayrun/ledgers"


def ledger_of(work, session="first"):
    return SavedLedger("http://localhost", session, work)


def save(work, session="first", **lists):
    opened = Opened(work, **lists)
    opened.bring_back(RUN)
    opened.send()
    ledger_of(work, session).write(written := Saved("7", opened.ledger.agreed))
    return written


def test_another_process_reads_all_of_it_once(work):
    written = save(work, inputs=fill(work.parent / "caf\udce9", {"in": "1"}) / "in")
    reader = ledger_of(work)

    assert (reader.first_read(), reader.read()) == (written, None)
    assert ledger_of(work, "second").first_read() is None


@pytest.mark.parametrize("has_birth_times", [True, False])
def test_a_copy_in_the_folders_place_is_another_folder(work, monkeypatch, has_birth_times):
    if not has_birth_times:
        # The worst case, in which the copy has the folder's inode too.
        monkeypatch.setattr(SavedLedger, "_identity", lambda _: [1, None])
    save(work)
    assert ledger_of(work).first_read()

    shutil.copytree(work.rename(work.with_name("old")), work)

    assert ledger_of(work).first_read() is None


def test_that_of_an_emptied_folder_never_counts_again(work):
    save(work)
    for path in work.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()

    assert ledger_of(work).first_read() is None
    assert ledger_of(fill(work, BEFORE)).first_read() is None


def test_old_ones_are_deleted(work, ledgers):
    written = save(work)
    ledger_of(work, "second").write(written)
    for path in ledgers.iterdir():
        os.utime(path, (0, 0))
    ledger_of(work, "third").write(written)

    assert ledger_of(work).first_read()
    kept = [bool(ledger_of(work, each).first_read()) for each in ("third", "second", "first")]
    assert kept == [True, False, True]


@pytest.mark.parametrize("can_lock_folders", [True, False])
async def test_processes_take_turns(work, monkeypatch, can_lock_folders):
    flock = fcntl.flock

    def only_files(descriptor, how):
        if os.path.samestat(os.fstat(descriptor), work.stat()):
            raise OSError(errno.EBADF, "As on NFS")
        flock(descriptor, how)

    monkeypatch.setattr(fcntl, "flock", flock if can_lock_folders else only_files)
    monkeypatch.setattr(saved, "LOCK_SECONDS", 0.05)

    async def take():
        async with ledger_of(work).locked():
            return True

    async with ledger_of(work).locked():
        with pytest.raises(MayrunError, match=r"Another process keeps .* locked"):
            await take()
        waiting = asyncio.create_task(take())
    assert await waiting
