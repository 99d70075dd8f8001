"""Files are indexed once and long texts in passages, and searches cannot tell."""

import hashlib
from random import Random

import pytest
from django.db.models import F

from approvals.actions import erasure, indexing, processes, sessions, submissions
from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.models import Request
from approvals.models.search import SearchFile, SearchPassage
from approvals.queries.bundles import bundles_of
from approvals.search import documents, matches
from approvals.search.excerpts import excerpts
from approvals.search.lookup import Search
from mayrun_verify.file_names import FilePattern
from tests.approvals.audit.test_forged_rows import setting, unnoticed
from tests.rig.cast import fresh

NAMES = [
    *("a.csv", "data.csv", "old/a.csv", "two  spaces.txt", "two spaces.txt"),
    *("asha@corp-mail.in.txt", "4111111111111111.pdf", "1/ssn", "219-09-9999", "219099999"),
    "0 ssn:",
]
CONTENTS = [b"1", b"2", b"3"]


def found(cast, **asked):
    search = Search(team_ids=[cast.team.id], **asked)
    exported = [request_id for batch in search.batches() for request_id in batch]
    assert [entry.request_id for entry in search.newest(999)] == exported[::-1]
    return set(exported)


def files_by_request():
    """The slow way: all of each request's names, masked as one column."""
    had = {}
    for rows in bundles_of(Request.objects.values_list("id", flat=True)):
        files = list(rows.request.verdict.workspace.manifest.files) if rows.request.verdict else []
        files += [change.entry for change in rows.execution.file_changes] if rows.execution else []
        names = documents.mask_of(rows.request, rows.answer).names([each.path for each in files])
        pairs = zip(names, files, strict=True)
        had[rows.request.id] = {(" ".join(name.split()), each.sha256) for name, each in pairs}
    return had


def assert_searches_agree_with_the_rows(cast):
    had = files_by_request()

    def having(test):
        return {each for each, files in had.items() if any(test(*file) for file in files)}

    for asked in {*NAMES, *(name for files in had.values() for name, _ in files)}:
        assert found(cast, file=asked) == having(FilePattern(asked).matches), asked
    for part in ("a.cs", "v", "[card:", "spaces"):
        assert found(cast, text=part) >= having(lambda name, _, part=part: part in name), part
    for sha256 in (hashlib.sha256(content).hexdigest() for content in CONTENTS):
        expected = having(lambda _, its, sha256=sha256: its == sha256)
        assert found(cast, file=sha256[:12]) == found(cast, text=sha256[30:40]) == expected


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_a_file_is_found_in_just_the_requests_that_had_it(cast, monkeypatch, seed):
    def perhaps_index():
        if chance.random() < 0.4:
            indexing.catch_up(chance.choice([1e-4, 10]))

    chance = Random(seed)
    monkeypatch.setattr(indexing, "EVENTS_A_STEP", chance.choice([2, 7, 600]))
    monkeypatch.setattr(matches, "NEWEST_TRIED", 3)
    both = [cast.session, cast.open_session()]
    for _ in range(16):
        # On a busy machine, these rounds outlast a lease.
        processes.renew_runner_lease(cast.runner_id)
        session = chance.choice(both)
        request = cast.approved("pass", session=session)
        perhaps_index()
        submissions.withdraw(cast.submit("pass", session=session))
        files = {name: chance.choice([*CONTENTS, None]) for name in chance.sample(NAMES, 3)}
        request = cast.finish(request, chance.choice([b"", b"asha@corp-mail.in.txt"]), files)
        perhaps_index()
        if request.is_open:
            chance.choice([cast.release, cast.discard])(request)
    indexing.catch_up()
    assert_searches_agree_with_the_rows(cast)
    verify()

    sessions.leave(both[0])
    erased = chance.choice(list(both[0].requests.exclude(verdict=None).order_by("submitted_at")))
    erasure.erase(fresh(both[0]), erased, "Asked.", cast.ada)
    verify()
    indexing.catch_up()
    assert_searches_agree_with_the_rows(cast)
    verify()


def test_a_name_is_masked_once_a_later_file_labels_it(cast):
    cast.with_inputs({"tr0ub4dor-3": b"1"})
    before = cast.finished("pass")
    cast.finished("pass", files={"password": b"1"})
    after = cast.finished("pass")
    indexing.catch_up()

    assert found(cast, file="tr0ub4dor-3") & {before.id, after.id} == {before.id}
    assert_searches_agree_with_the_rows(cast)


def test_a_request_adds_only_its_changes_to_the_index(cast):
    cast.with_inputs({f"data/{n}.csv": b"1" for n in range(100)})

    for n in range(3):
        request = cast.approved("pass")
        indexing.catch_up()
        cast.finish(request, files={f"out-{n}.txt": b"2"})
    indexing.catch_up()

    assert SearchFile.objects.count() == 103
    assert [len(found(cast, file=name)) for name in ("7.csv", "out-1.txt")] == [3, 2]


def test_words_are_found_anywhere_in_long_code_and_together_with_a_files_name(cast):
    cast.with_inputs({"ledger.csv": b"1"})
    phrase = "across the seam " * 60
    filler = "#" * (2 * documents.PASSAGE_LENGTH - 500)
    request = cast.finished(f"first = 1 {filler}{phrase}{filler}\nlast_zq = 2")
    cast.finished("first = 1")
    indexing.catch_up()

    for text in (f'"{phrase}"', "first last_zq ledger", "zq"):
        assert found(cast, text=text) == {request.id}
    search = Search(team_ids=[cast.team.id], text="last_zq ledger")
    (shown,) = excerpts(search, [search.newest(1)[0].number]).values()
    assert [(each.place, each.match) for each in shown] == [
        ("code", "last_zq"),
        ("files", "ledger"),
    ]


def test_an_erasure_takes_names_and_passages_out_at_once(cast):
    cast.with_inputs({"private.csv": b"1"})
    cast.finished("#" * 40_000)
    sessions.leave(cast.session)
    indexing.catch_up()

    erasure.erase(fresh(cast.session), None, "Asked.", cast.ada)

    assert (SearchFile.objects.count(), SearchPassage.objects.count()) == (0, 0)


def test_verify_notices_a_file_or_a_passage_that_is_hidden_or_made_up(cast):
    cast.finished("#" * 40_000, files={"kept.csv": b"1", "gone.csv": b"2"})
    cast.finished("pass", files={"gone.csv": None})
    cast.finished("pass")
    indexing.catch_up()
    kept, gone = (SearchFile.objects.filter(name=f"/{name}.csv\t") for name in ("kept", "gone"))

    def copy(rows, **changes):
        return lambda: rows.model.objects.create(**rows.values()[0] | {"id": None} | changes)

    forgeries = {
        "deleted": kept.delete,
        "renamed": setting(kept, name="/other.csv\t"),
        "other content": setting(kept, sha256="\t" + "0" * 64),
        "later": setting(kept, since=F("since") + 1),
        "ended early": setting(kept, until=gone.get().until),
        "ended between turns": setting(kept, until=gone.get().until - 1),
        "never ended": setting(gone, until=None),
        "another session's": setting(kept, session_id=cast.open_session().id),
        "twice": copy(gone, until=None),
        "made up": copy(kept, key=1, since=1),
        "passage deleted": SearchPassage.objects.filter(start__gt=20_000).delete,
        "passage added": copy(SearchPassage.objects.all(), text="other"),
    }

    assert unnoticed(forgeries) == []
    kept.delete()
    with pytest.raises(Damage, match="reindex"):
        verify()
    indexing.rebuild()
    verify()
