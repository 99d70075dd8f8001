"""What is held at once, and what is done under the write lock, does not grow with the record."""

import gc
from dataclasses import replace

import pytest
from django.db import connection

from approvals.actions import erasure, indexing, sessions, submissions, uploads, writing
from approvals.audit import request_rows
from approvals.audit.verify import verify
from approvals.models import Snapshot
from approvals.queries import bundles
from approvals.search import text_index
from approvals.search.lookup import Search
from sandbox.manifest import Manifest


@pytest.fixture
def large(cast, monkeypatch):
    """Three requests, each with a workspace that fills a batch."""
    monkeypatch.setattr(bundles, "BATCH_LENGTH", 1000)
    for number in range(3):
        session = cast.open_session()
        uploads.set_inputs(session, cast.files({f"large-{number}/{n}": b"1" for n in range(10)}))
        submissions.withdraw(cast.submit(session=session))


def before_each_call(monkeypatch, module, name, note):
    real = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: (note(*given), real(*given))[1])


def test_verify_holds_one_large_workspace_at_a_time(large, monkeypatch):
    def count(*_):
        gc.collect()
        loaded = [each for each in gc.get_objects() if type(each) is Snapshot]
        held.append(sum("large-" in str(each.stored) for each in loaded))

    held = []
    before_each_call(monkeypatch, request_rows, "check", count)

    verify()

    assert held == [1, 1, 1]


def test_the_index_is_written_a_little_at_a_time_however_much_there_is(cast, monkeypatch):
    def noting(execute, sql, values, is_many, context):
        if sql.startswith("SELECT") and "approvals_searchprogress" in sql:
            written.append(0)
        elif sql.startswith("INSERT"):
            written[-1] += len(str(values))
        return execute(sql, values, is_many, context)

    empty = cast.files({"empty": b""}).files[0]
    many = Manifest.of(replace(empty, path=f"data/{n}.csv") for n in range(2000))
    uploads.set_inputs(cast.session, many)
    cast.submit("# a remark\n" * 30_000)
    written, depths = [0], []
    before_each_call(monkeypatch, indexing, "document_of", lambda *_: depths.append(writing._depth))

    with connection.execute_wrapper(noting):
        indexing.catch_up()

    assert (depths, sum(written) > 500_000, max(written) < 40_000) == ([0], True, True)
    verify()


def test_a_request_is_read_once_for_all_of_its_events(cast, monkeypatch):
    waiting, read = [cast.submit(session=cast.open_session()) for _ in range(12)], []
    for request in waiting:
        cast.finish(request)
    before_each_call(monkeypatch, indexing, "document_of", lambda rows, *_: read.append(rows))

    indexing.catch_up()

    assert len(read) == len(waiting)


def test_text_that_has_not_changed_is_not_indexed_again(cast, monkeypatch):
    request, stored = cast.approved(), []
    indexing.catch_up()
    before_each_call(monkeypatch, text_index, "replace", lambda texts: stored.extend(texts))

    cast.finish(request, output=b"")
    indexing.catch_up()

    assert stored == []
    assert len(Search(team_ids=[cast.team.id], outcome="succeeded").newest(9)) == 1


def test_what_is_erased_while_it_is_being_indexed_does_not_come_back(cast, monkeypatch):
    cast.finished("print('private')")
    sessions.leave(cast.session)
    real = indexing.document_of

    def erase_meanwhile(*given):
        monkeypatch.undo()
        document = real(*given)
        erasure.erase(cast.session, None, "Asked.", cast.ada)
        return document

    monkeypatch.setattr(indexing, "document_of", erase_meanwhile)

    indexing.catch_up()

    assert Search(team_ids=[cast.team.id], text="private").newest(9) == []
