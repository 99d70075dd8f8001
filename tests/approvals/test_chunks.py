"""Large files are stored in chunks that their versions share."""

import hashlib
import io
import os
import random
from datetime import timedelta
from itertools import pairwise
from unittest.mock import Mock

import pytest
from django.utils import timezone

from approvals.backups import archive
from approvals.errors import Invalid
from approvals.files import folder
from approvals.files.chunks import cut
from approvals.files.store import Files, SharedFiles, TeamFiles

MIB = 1024 * 1024
NOISE = random.Random(1).randbytes(6 * MIB)
TABLE = b"".join(b"%d,north,%d.50\n" % (n, n * 7919 % 1000) for n in range(330_000))


@pytest.fixture
def files(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "files"
    return TeamFiles(1)


@pytest.fixture
def stored(settings, files):
    return lambda: {path.name: path for path in settings.MEDIA_ROOT.glob("*/*/*")}


def size_of(paths):
    return sum(path.stat().st_size for path in paths.values())


@pytest.mark.parametrize("content", [NOISE, TABLE], ids=["noise", "table"])
@pytest.mark.parametrize("at", [0, 3 * MIB, 7 * MIB], ids=["top", "middle", "end"])
def test_an_inserted_line_stores_little(files, stored, content, at):
    files.save([content])
    before, edited = size_of(stored()), content[:at] + b"a,new,line\n" + content[at:]

    sha256 = files.save([edited])

    assert size_of(stored()) - before < 1.1 * MIB
    assert sha256 == hashlib.sha256(edited).hexdigest()
    assert files.read(sha256) == edited


def test_cuts_do_not_depend_on_how_the_bytes_arrive():
    ends = sorted(random.Random(2).sample(range(len(NOISE)), 50))
    pieces = (NOISE[start:end] for start, end in pairwise([0, *ends, None]))

    assert list(cut(pieces, MIB)) == list(cut([NOISE], MIB))


def test_cuts_stay_where_stored_files_have_them():
    assert [len(chunk) for chunk in cut([TABLE], MIB)][:3] == [291851, 339103, 588934]


@pytest.mark.parametrize("size", [0, 1, MIB, MIB + 1, 3 * MIB])
def test_content_with_no_place_to_cut_comes_back(files, size):
    assert files.read(files.save([bytes(size)])) == bytes(size)


def test_it_reads_and_seeks_as_a_file_does(files):
    chance, plain = random.Random(3), io.BytesIO(NOISE)
    with files.open(files.save([NOISE])) as stream:
        for _ in range(60):
            place = chance.choice([(chance.randrange(7 * MIB), 0), (-chance.randrange(MIB), 2)])
            size = chance.choice([0, 5, 70_000, 2 * MIB, -1])
            assert stream.seek(*place) == plain.seek(*place)
            assert stream.read(size) == plain.read(size)
            assert stream.readline() == plain.readline()


def test_a_file_that_looks_like_a_list_is_only_a_file(files):
    listed = files.read_list(files.save([NOISE]))

    assert files.read(files.save([listed])) == listed


def test_a_large_file_that_was_stored_whole_opens(files, settings):
    sha256 = hashlib.sha256(NOISE).hexdigest()
    (settings.MEDIA_ROOT / "1" / sha256[:2]).mkdir(parents=True)
    (settings.MEDIA_ROOT / "1" / sha256[:2] / sha256).write_bytes(NOISE)

    assert files.is_intact(sha256)


@pytest.mark.parametrize("part", ["chunk", "list"])
@pytest.mark.parametrize("harm", ["gone", "short", "altered"])
def test_damage_is_found_and_saving_again_mends_it(files, stored, part, harm):
    sha256 = files.save([NOISE])
    path = stored()[files.chunk_hashes(sha256)[3] if part == "chunk" else f"{sha256}.chunks"]
    content = path.read_bytes()
    path.unlink()
    if harm != "gone":
        path.write_bytes(content[:-1] if harm == "short" else content[:20] + b"????" + content[24:])

    assert not files.is_intact(sha256)
    assert files.is_intact(files.save([NOISE]))


def test_a_save_that_breaks_off_leaves_nothing(files, settings):
    def pieces():
        yield NOISE
        raise EOFError

    with pytest.raises(EOFError):
        files.save(pieces())

    assert list(settings.MEDIA_ROOT.iterdir()) == []


def test_bytes_are_flushed_before_they_have_a_name_and_the_name_after(files, stored, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda _: seen.append(len(stored())))

    files.save([b"new"])
    files.save([b"new"])

    # The file, then its folder and the two new ones above that.
    assert seen == [0, 1, 1, 1]


@pytest.mark.skipif(not folder._syncfs, reason="Only Linux can flush many files at once")
def test_many_files_share_two_flushes(files, stored, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", Mock(side_effect=AssertionError))
    monkeypatch.setattr(folder, "_syncfs", lambda _: seen.append(len(stored())))

    with files.together():
        for number in range(200):
            files.save([b"%d" % number])

    assert seen == [0, 200]


def test_a_file_that_is_deleted_as_it_is_saved_again_is_stored_anew(files, monkeypatch):
    sha256, lock = files.save([b"wanted"]), folder.fcntl.flock

    def delete_first(file, kind):
        if kind == folder.fcntl.LOCK_SH:
            assert not files.delete_unless_saved_after(sha256, timezone.now() + timedelta(days=1))
        lock(file, kind)

    monkeypatch.setattr(folder.fcntl, "flock", delete_first)

    assert files.read(files.save([b"wanted"])) == b"wanted"


def test_a_sweep_takes_only_what_no_held_file_needs(stored, monkeypatch):
    monkeypatch.setattr(SharedFiles, "WHOLE_BYTES", MIB)
    shared = SharedFiles()
    kept = shared.save([NOISE])
    needed = stored()
    removed = shared.save([NOISE + b"more"])
    shared.drop_note()
    SharedFiles().expect(removed)
    SharedFiles().save([b"of an add that was killed", NOISE])

    SharedFiles().sweep([kept])

    assert stored() == needed
    assert not SharedFiles.has_notes()


def backup_of(tmp_path, hashes):
    (tmp_path / "rows").write_bytes(b"rows")
    target = io.BytesIO()
    missing = archive.write(target, tmp_path / "rows", {}, [(1, each) for each in hashes])
    return target.getvalue(), missing


def test_a_backup_keeps_files_in_the_form_that_they_have(files, stored, settings, tmp_path):
    hashes = [files.save([NOISE + bytes(number)]) for number in range(3)]
    hashes.append(Files(1).save_whole(io.BytesIO(TABLE * 2)))
    before, (backup, missing) = stored(), backup_of(tmp_path, hashes)
    settings.MEDIA_ROOT = tmp_path / "restored"

    archive.unpack(io.BytesIO(backup), tmp_path)

    assert len(backup) < size_of(before) + MIB / 8
    assert (stored().keys(), missing) == (before.keys(), 0)
    assert all(map(files.is_intact, hashes))


def test_a_backup_counts_a_file_that_lacks_a_chunk_as_missing(files, tmp_path):
    sha256 = files.save([NOISE])
    files.delete(files.chunk_hashes(sha256)[2])

    assert backup_of(tmp_path, [sha256])[1] == 1


def test_a_backup_whose_list_was_altered_is_refused(files, tmp_path):
    sha256 = files.save([NOISE])
    first, second = map(bytes.fromhex, files.chunk_hashes(sha256)[:2])
    backup = backup_of(tmp_path, [sha256])[0].replace(first, second)

    with pytest.raises(Invalid, match="damaged"):
        archive.unpack(io.BytesIO(backup), tmp_path)


def test_long_output_that_is_saved_again_is_spared_by_an_erasure(files):
    output = bytes(9 * MIB)
    sha256 = files.save_whole(io.BytesIO(output))
    moment = files.saved_at(sha256)

    files.save_whole(io.BytesIO(output))

    assert files.delete_unless_saved_after(sha256, moment)
    assert files.is_intact(sha256)
