"""Whoever drops, adds or alters a request in a pack is caught, even with the signing key."""

import copy
import io
import struct
import uuid
from zipfile import ZIP_BZIP2, ZipFile
from zlib import crc32

import pytest
from django.db import transaction
from django.test import override_settings
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from approvals.actions import endings, erasure
from approvals.actions.writing import writing
from approvals.audit.log import Entry, record
from approvals.audit.packs.choice import Choice, Part
from approvals.models import EventKind
from approvals.queries.access import System
from mayrun_verify import NotProven
from mayrun_verify.packs import archive
from tests.rig.cast import FLAGGED
from tests.rig.packs import Forgery, members_of, pack_of, rows_of, told, zipped

SEEDED = {
    "derandomize": True,
    "deadline": None,
    "database": None,
    "suppress_health_check": list(HealthCheck),
}
STEPS = {
    "run": lambda cast: cast.finished(files={"out.csv": b"1"}),
    "allowed": lambda cast: cast.finished("print(1)"),
    "rejected": lambda cast: cast.rejected(f"{FLAGGED}# {uuid.uuid4()}"),
    "released": lambda cast: cast.release(cast.finished(files={f".{uuid.uuid4()}": b"1"})),
    "discarded": lambda cast: cast.discard(cast.finished(files={".env": b"1"})),
    "masked": lambda cast: cast.finished(f"{FLAGGED}# 4111 1111 1111 1111"),
}


@pytest.fixture
def pack(cast):
    cast.with_inputs({"upi.csv": b"1"})
    erased = cast.finished()
    for step in STEPS.values():
        step(cast)
    endings.end_session(cast.session, System.OPERATOR, "Done.")
    erasure.erase(cast.session, erased, "Asked for.", cast.ada)
    return pack_of(cast.team)


def drop(forged, request, draw):
    events = forged.events_of(request)
    how = draw(st.sampled_from(["delete", "hide", "strip", "row alone", "one event"]))
    if how == "one event":
        return forged.hide(draw(st.sampled_from(events)))
    forged.rows.remove(forged.row_of(request))
    if how == "delete":
        forged.items = [item for item in forged.items if item not in events]
    elif how == "hide":
        forged.hide(*events)
    elif how == "strip":
        forged.strip(*events)
    return None


def add(forged, request, draw):
    new, row = str(uuid.uuid4()), forged.row_of(request)
    forged.rows.insert(
        draw(st.integers(1, len(forged.rows))), [new if c == request else c for c in row]
    )
    how = draw(st.sampled_from(["row alone", "at the end", "in place of hashes"]))
    free = [place for place, item in enumerate(forged.items) if "hash" in item]
    for count, item in enumerate(copy.deepcopy(forged.events_of(request)), 1):
        item["event"]["request"] = new
        if how == "at the end":
            item["event"]["number"] = int(forged.index["checkpoint"].split("\n")[1]) + count
            forged.items.append(item)
        elif how == "in place of hashes" and free:
            forged.items[free.pop(0)] = item


def alter(forged, request, draw):
    row, item = forged.row_of(request), draw(st.sampled_from(forged.events_of(request)))
    how = draw(st.sampled_from(["cell", "time", *["content", "withheld"] * ("content" in item)]))
    if how == "cell":
        row[draw(st.integers(0, len(row) - 1))] += "x"
    elif how == "time":
        item["event"]["at"] = "2" + item["event"]["at"][1:-2] + "xZ"
    else:
        name = draw(st.sampled_from(sorted(item["content"])))
        if how == "content":
            item["content"][name] = [item["content"][name]]
        else:
            forged.strip(item, keeping=item["content"].keys() - {name})


def test_a_pack_that_is_taken_apart_and_signed_again_verifies(pack):
    assert "COMPLETE" in told(Forgery(pack).signed())


@pytest.mark.parametrize("change", [drop, add, alter])
@settings(max_examples=25, **SEEDED)
@given(data=st.data())
def test_a_changed_request_is_caught_even_if_the_pack_is_signed_again(pack, change, data):
    forged = Forgery(pack)
    request = rows_of(pack)[data.draw(st.integers(0, len(STEPS)))]["request"]

    change(forged, request, data.draw)

    for made in (forged.unsigned(), forged.signed()):
        with pytest.raises(NotProven):
            told(made)


@settings(max_examples=40, **SEEDED)
@given(data=st.data())
def test_no_byte_of_a_pack_can_change_what_it_says(pack, data):
    members = members_of(pack)
    name = data.draw(st.sampled_from(sorted(members)))
    content = bytearray(members[name])
    places = [place for place, byte in enumerate(content) if chr(byte).isalnum()]
    content[places[data.draw(st.integers(0, 10**6)) % len(places)]] ^= 1

    with pytest.raises(NotProven):
        told(zipped(members | {name: bytes(content)}))


def test_a_pack_takes_no_other_member(pack):
    with pytest.raises(NotProven, match=r"'notes\.html' does not belong"):
        told(zipped(members_of(pack) | {"notes.html": b"All is well."}))


def test_a_period_cannot_be_emptied_by_a_hyphen_that_only_looks_like_one(cast):
    request = cast.rejected()
    forged = Forgery(pack_of(cast.team))
    forged.hide(*forged.events_of(request.id))
    forged.rows.pop()
    year = request.submitted_at.year
    forged.index["question"]["since"] = f"{year}\N{NON-BREAKING HYPHEN}01-01T00:00:00.000000Z"

    with pytest.raises(NotProven, match="period is malformed"):
        told(forged.signed())


def test_a_look_alike_letter_in_a_files_name_is_spelled_out(cast):
    pack = pack_of(cast.team, file="u\N{CYRILLIC SMALL LETTER ER}i.csv")

    assert r"spelled 'u\u0440i.csv'" in told(pack)


def test_one_teams_pack_cannot_pass_for_anothers(cast, monkeypatch):
    def named(team):
        with writing():
            return record(
                Entry(kind=EventKind.TEAM_CREATED, team=team, content={"name": "default"})
            )

    named(cast.other_team.id)
    assert "Team: other." in told(pack_of(cast.other_team))

    stray, add_the_rest = named(None), Choice.add_the_rest

    def with_the_stray(choice):
        add_the_rest(choice)
        choice.parts[stray.number] = Part.WHOLE

    monkeypatch.setattr(Choice, "add_the_rest", with_the_stray)
    with pytest.raises(NotProven, match="is of another team"):
        told(pack_of(cast.other_team))


def test_code_that_is_passed_off_as_masked_is_named_as_unchecked(cast):
    request = cast.finished()
    forged = Forgery(pack_of(cast.team))
    submitted, row = forged.events_of(request.id)[0], forged.row_of(request.id)
    blocks = [submitted["content"]["code"][0] | {"code": "print(1)"}]
    forged.strip(submitted, keeping=("actor", "context"))
    submitted["masked"] = {"code": blocks}
    row[forged.rows[0].index("code")] = "print(1)"

    assert f"the console's word:\n  {request.id}  code\n" in told(forged.signed())


def test_a_signed_line_of_any_shape_or_length_is_refused_in_words(cast, monkeypatch):
    forged = Forgery(pack := pack_of(cast.team))
    forged.members["lists.jsonl"] += b'{"withheld": {}}\n'
    with pytest.raises(NotProven, match="well-formed"):
        told(forged.signed())

    monkeypatch.setattr(archive, "MAX_LINE_BYTES", 100)
    with pytest.raises(NotProven, match="has a line of over"):
        told(pack)


def test_no_row_can_hide_behind_the_size_that_the_archive_states(cast):
    file = io.BytesIO()
    with ZipFile(file, "w") as made:
        for name, content in members_of(pack_of(cast.team)).items():
            made.writestr(name, content + b"a,row\r\n" * (name == archive.TABLE))
            made.getinfo(name).file_size, made.getinfo(name).CRC = len(content), crc32(content)

    with pytest.raises(NotProven):
        told(file.getvalue())


def packed_with_bzip2():
    file = io.BytesIO()
    with ZipFile(file, "w", ZIP_BZIP2) as made:
        made.writestr("pack.json", b"{}")
    return file.getvalue()


def with_a_huge_directory():
    size = 20 * 1024 * 1024
    return bytes(size) + struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 1, 1, size, 0, 0)


def with_a_member_before_its_start():
    return zipped({"pack.json": b"{}"})[10:]


@pytest.mark.parametrize(
    ("made", "fault"),
    [
        (packed_with_bzip2, "another method"),
        (with_a_huge_directory, "too many members"),
        (with_a_member_before_its_start, "is damaged"),
    ],
)
def test_a_strange_archive_is_refused_before_it_is_unpacked(tmp_path, made, fault):
    (path := tmp_path / "pack.zip").write_bytes(made())

    with pytest.raises(NotProven, match=fault), archive.opened(path, []):
        pass


@pytest.mark.slow
@settings(max_examples=20, **SEEDED)
@given(
    history=st.lists(st.lists(st.sampled_from(sorted(STEPS)), max_size=3), min_size=1, max_size=3),
    asked=st.sampled_from([{}, {"file": "upi.csv"}, {"file": "out.csv"}, {"agent": "analysts"}]),
    data=st.data(),
)
def test_erased_content_breaks_no_pack(cast, tmp_path_factory, history, asked, data):
    key = tmp_path_factory.mktemp("key") / "signing-key"
    with override_settings(MAYRUN_SIGNING_KEY=key), transaction.atomic():
        made, erased = [], 0
        for number, steps in enumerate(history):
            cast.with_inputs({"upi.csv": b"1"}, title=f"Title {number}")
            requests = [STEPS[step](cast) for step in steps]
            endings.end_session(cast.session, System.OPERATOR, "Done.")
            chosen = [each for each in requests if data.draw(st.booleans())]
            for request in chosen or [None] * (not requests):
                erasure.erase(cast.session, request, "Asked for.", cast.ada)
            made, erased = made + requests, erased + len(chosen)

        pack = pack_of(cast.team, **asked)

        assert told(pack).startswith("VERIFIED")
        if "file" not in asked:
            assert [row["request"] for row in rows_of(pack)] == [str(each.id) for each in made]
            assert sum(bool(row["erased"]) for row in rows_of(pack)) == erased
        transaction.set_rollback(True)
