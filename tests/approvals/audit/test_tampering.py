"""Whatever is done to the record, its files or a receipt, verification catches it."""

import json
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from approvals.actions import checkpoints, indexing, uploads
from approvals.audit import keys, proofs
from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.models import Checkpoint, Decision, Event, User
from mayrun_verify import NotProven
from mayrun_verify.receipt import root_from_path
from tests.rig import rfc9162
from tests.rig.evidence import checked, history, receipt_of, rewrite, unguarded


def examples(count):
    quiet = list(HealthCheck)
    return settings(
        max_examples=count, derandomize=True, deadline=None, suppress_health_check=quiet
    )


@pytest.fixture
def kept(cast):
    """A checkpoint of a short history, as an auditor would keep it."""
    uploads.set_inputs(cast.session, cast.files({"in.csv": b"a,b\n1,2\n"}))
    cast.finished(files={"in.csv": b"a,b\n1,2\n", "out.csv": b"3\n"}, note="Fine.")
    cast.release(cast.finished("1", files={"in.csv": b"a\n", "out/more.csv": b"4\n"}))
    cast.rejected("import os\nos.remove('in.csv')")
    cast.finished("print('é')", output="é\n".encode())
    note = checkpoints.sign().note
    assert verify({"Mine": note}).signed == Event.objects.count()
    return {"Mine": note}


def forged(data, events):
    """The history after one change, and the number of the first event that differs."""
    here, there = sorted(
        data.draw(st.sets(st.sampled_from(range(len(events))), min_size=2, max_size=2))
    )
    match data.draw(st.sampled_from(["edit", "drop", "insert", "reorder", "truncate"])):
        case "edit":
            events[here][0].fields["data"] = {"forged": data.draw(st.integers(0, 9))}
        case "drop":
            del events[here]
        case "insert":
            events.insert(here, events[there])
        case "reorder":
            events[here], events[there] = events[there], events[here]
        case "truncate":
            del events[here:]
    return events, here + 1


@examples(40)
@given(data=st.data())
def test_the_first_damaged_event_is_named(kept, data):
    with unguarded():
        events, first = forged(data, history())
        rewrite(events, carefully=False)

        with pytest.raises(Damage, match=rf"^Event {first}\b"):
            verify()


@examples(40)
@given(data=st.data())
def test_a_kept_checkpoint_exposes_a_forger_who_holds_the_key(kept, data):
    with unguarded():
        rewrite(forged(data, history())[0], carefully=True)
        keys.last_signed_file().unlink(missing_ok=True)
        replace(keys.Signer.load(), is_unused=True).save()
        Checkpoint.objects.all().delete()
        checkpoints.sign()

        with pytest.raises(Damage, match=r"Mine (signed another history|vouches for)"):
            verify(kept)


@examples(20)
@given(data=st.data())
def test_any_change_to_a_stored_file_is_named(kept, settings, data):
    path = data.draw(
        st.sampled_from(sorted(settings.MEDIA_ROOT.glob("*/*/*"), key=lambda p: p.name))
    )
    original = path.read_bytes()
    cut = data.draw(st.integers(0, len(original)))
    changed = original[:cut] + data.draw(st.binary(max_size=2)) + original[cut + 1 :]
    assume(changed != original)
    path.write_bytes(changed)
    try:
        with pytest.raises(Damage, match=path.name):
            verify()
    finally:
        path.write_bytes(original)


@examples(10)
@given(data=st.data())
def test_no_decision_can_be_put_down_to_someone_else(kept, data):
    decision = data.draw(st.sampled_from(list(Decision.objects.all())))
    other = data.draw(st.sampled_from(list(User.objects.exclude(id=decision.reviewer_id))))
    with unguarded():
        Decision.objects.filter(id=decision.id).update(reviewer=other)

        with pytest.raises(Damage, match="'actor'"):
            verify()


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM approvals_searchentry WHERE outcome = 'rejected'",
        "UPDATE approvals_searchentry SET reviewers = ''",
        "UPDATE approvals_searchtext SET code = ''",
    ],
)
def test_a_request_cannot_be_hidden_from_search(kept, sql):
    indexing.catch_up()
    verify()
    with unguarded() as cursor:
        cursor.execute(sql)
        with pytest.raises(Damage, match="search index"):
            verify()

        indexing.rebuild()
        verify()


@pytest.fixture
def receipt(cast, kept):
    text = receipt_of(cast.session)
    checked(text)
    return text


def places(value):
    """Each member and item, at every depth, as its container and key."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@examples(200)
@given(data=st.data())
def test_no_part_of_a_receipt_can_be_changed_dropped_or_added(receipt, data):
    document = json.loads(receipt)
    everywhere = list(places(document))
    container, key = everywhere[data.draw(st.integers(0, 10**6)) % len(everywhere)]
    match data.draw(st.sampled_from(["change", "drop", "add"])):
        case "change":
            container[key] = data.draw(st.none() | st.integers(0, 99) | st.text(max_size=3))
        case "drop":
            del container[key]
        case "add" if isinstance(container, list):
            container.insert(key, container[key])
        case "add":
            container["added"] = container[key]
    assume(document != json.loads(receipt))

    with pytest.raises(NotProven):
        checked(document)


@examples(200)
@given(position=st.integers(0, 10**6), bit=st.integers(0, 7))
def test_no_bit_of_a_receipt_can_be_flipped(receipt, position, bit):
    flipped = bytearray(receipt)
    flipped[position % len(flipped)] ^= 1 << bit
    # The two cases of an escape's hex digits spell the same text.
    assume(b"\\u" not in receipt[max(0, position % len(flipped) - 5) : position % len(flipped)])

    with pytest.raises(NotProven):
        checked(bytes(flipped))


def test_proofs_agree_with_the_definition_for_every_event_at_every_size(kept):
    leaves = [bytes(body) for body in Event.objects.values_list("body", flat=True)]
    for size in range(1, len(leaves) + 1):
        root = rfc9162.merkle_tree_hash(leaves[:size])
        assert proofs.tree_at(size).root == root
        for index in range(size):
            path = rfc9162.inclusion_path(index, leaves[:size])
            assert proofs.inclusion_path(index + 1, size) == path
            assert root_from_path(leaves[index], index, size, path) == root
            assert root_from_path(leaves[index], index + 1, size, path) != root
