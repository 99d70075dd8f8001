"""The offline checks, on stamps that OpenSSL made."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives.serialization import Encoding

from mayrun_verify import NotProven
from mayrun_verify.stamps import (
    TOLERANCE,
    Gap,
    Timeline,
    authorities_in,
    claimed_time,
    in_words,
    stamped_time,
)
from tests.rig.authority import YEAR, Authority

NOTE = "example.com/mayrun/1\n7\nroot\n\n— a signature\n"
NOON = datetime(2026, 3, 9, 12, tzinfo=UTC)
SECOND = timedelta(seconds=1)


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


def checked(stamp, authority, note=NOTE):
    return stamped_time(stamp, note, authorities_in(authority.root))


@pytest.mark.parametrize(("kind", "intermediates"), [("ec", 0), ("ec", 2), ("rsa", 1)])
def test_a_stamp_proves_its_time_from_the_root_alone(tmp_path, kind, intermediates):
    authority, before = Authority(tmp_path, kind, intermediates), datetime.now(UTC)

    stamp = authority.stamp(NOTE)

    assert before - SECOND <= checked(stamp, authority) <= datetime.now(UTC)
    assert claimed_time(stamp, NOTE) == checked(stamp, authority)


@pytest.mark.parametrize("digest", ["sha384", "sha512"])
def test_the_imprint_may_be_a_longer_hash(authority, digest):
    stamp = authority.reply(authority.query(NOTE, digest))

    assert checked(stamp, authority) == claimed_time(stamp, NOTE)


def test_another_root_with_the_same_name_vouches_for_nothing(tmp_path):
    # With no intermediates, the stamp has its own root in it too.
    ours, theirs = (Authority(tmp_path / name, intermediates=0) for name in ("ours", "theirs"))
    stamp = theirs.stamp(NOTE)

    with pytest.raises(NotProven, match="none of your authorities"):
        checked(stamp, ours)
    with pytest.raises(NotProven, match="No authority was given"):
        stamped_time(stamp, NOTE, [])
    both = authorities_in(ours.root) + authorities_in(theirs.root)
    assert all(stamped_time(each, NOTE, both) for each in (stamp, ours.stamp(NOTE)))


def test_a_stamp_is_of_one_checkpoint(authority):
    stamp, other = authority.stamp(NOTE), NOTE.replace("7", "8")

    with pytest.raises(NotProven, match="other than this checkpoint"):
        checked(stamp, authority, other)
    with pytest.raises(NotProven, match="other than this checkpoint"):
        claimed_time(stamp, other)


def test_its_time_cannot_be_edited(authority):
    stamp = authority.stamp(NOTE, at=NOON).replace(b"20260309", b"20250309")

    assert claimed_time(stamp, NOTE) == NOON - YEAR
    with pytest.raises(NotProven, match="does not match its signature"):
        checked(stamp, authority)


def test_the_same_root_cannot_stamp_with_a_certificate_for_other_work(authority):
    stamp = authority.stamp(NOTE)
    authority.new_signer(for_stamping=False)

    with pytest.raises(NotProven, match="not one for time-stamping"):
        checked(authority.signed_again(stamp, NOON), authority)


def test_a_certificate_must_have_been_valid_then_and_need_not_be_now(authority):
    now = datetime.now(UTC).replace(microsecond=0)
    authority.new_signer(until=now - YEAR)

    assert checked(authority.stamp(NOTE, at=now - 2 * YEAR), authority) == now - 2 * YEAR
    for at in (now, now - 20 * YEAR):
        with pytest.raises(NotProven, match="not valid at the stamp's time"):
            checked(authority.stamp(NOTE, at=at), authority)


def test_a_refusal_is_no_stamp(authority):
    with pytest.raises(NotProven, match="did not grant"):
        claimed_time(authority.reply(authority.query(NOTE, "sha1")), NOTE)


def test_no_damage_to_a_stamp_gives_another_time_or_a_crash(authority):
    stamp, roots, chance = authority.stamp(NOTE), authorities_in(authority.root), random.Random(21)
    time, refused = stamped_time(stamp, NOTE, roots), 0
    for place in range(0, len(stamp), 3):
        flipped = bytearray(stamp)
        flipped[place] ^= chance.randrange(1, 256)
        try:
            # Some bytes, such as a spare certificate's, are not signed.
            assert stamped_time(bytes(flipped), NOTE, roots) == time
        except NotProven:
            refused += 1
        for broken in (stamp[:place], stamp + stamp[: place + 1], chance.randbytes(place)):
            with pytest.raises(NotProven):
                claimed_time(broken, NOTE)
    assert refused > len(stamp) / 4


def test_roots_are_read_however_they_were_saved(authority, tmp_path):
    (root,), other = authorities_in(authority.root), Authority(tmp_path / "other").root
    bundle = f"Ours\n{authority.root.read_text()}\n# Theirs\n{other.read_text()}"
    path = tmp_path / "saved"

    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_text(bundle, encoding, newline="\r\n")
        assert authorities_in(path) == [root, *authorities_in(other)]
    path.write_text(authority.root.read_text(), "utf-8-sig")
    assert authorities_in(path) == [root]
    path.write_bytes(root.public_bytes(Encoding.DER))
    assert authorities_in(path) == [root]


@pytest.mark.parametrize("name", ["missing", ".", "signer.key", "tsa.cnf", "empty"])
def test_a_file_that_is_no_root_is_named(authority, name):
    (authority.folder / "empty").touch()

    with pytest.raises(NotProven, match=r"cannot be read|holds no certificate"):
        authorities_in(authority.folder / name)


def test_the_gap_is_to_the_earliest_stamp_that_covers_an_event():
    for chance in map(random.Random, range(200)):
        stamps = [(chance.randint(1, 30), NOON + chance.randrange(999) * SECOND) for _ in range(5)]
        events = [(n, NOON - chance.randrange(1, 999) * SECOND) for n in range(1, 36)]
        chance.shuffle(events)
        gaps = {
            number: min(times) - at
            for number, at in events
            if (times := [time for size, time in stamps if size >= number])
        }

        timeline = Timeline(stamps)
        for event in events:
            timeline.check(*event)

        assert timeline.longest.length == gaps[timeline.longest.event] == max(gaps.values())
        assert timeline.covered == max(gaps)


def test_an_event_may_follow_its_stamp_only_by_the_tolerance():
    timeline = Timeline([(2, NOON)])

    timeline.check(3, NOON + YEAR)
    assert "No time stamp covers" in timeline.summary
    timeline.check(1, NOON + TOLERANCE)
    assert timeline.longest == Gap(1, timedelta(0))
    with pytest.raises(NotProven, match=r"Event 2 is dated 2026-03-09 12:05:00 UTC.*5 minutes"):
        timeline.check(2, "2026-03-09T12:05:00.000001Z")


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (0.2, "1 second"),
        (119, "119 seconds"),
        (301, "6 minutes"),
        (7201, "3 hours"),
        (2e5, "3 days"),
    ],
)
def test_a_bound_is_rounded_up(seconds, words):
    assert in_words(seconds * SECOND) == words
