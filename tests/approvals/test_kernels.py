"""A session's Jupyter kernel in the digest, on the pages and on the record."""

import json
from unittest.mock import Mock

import nbformat
import pytest
from django.db import OperationalError, connection
from django.test import Client

from approvals.actions import (
    deadlines,
    decisions,
    disclosures,
    erasure,
    executions,
    kernels,
    processes,
    rehearsals,
    sessions,
)
from approvals.actions.processes import Found
from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.digests import Binding, KernelState
from approvals.errors import Conflict
from approvals.models import Content, Event, Execution, ProfileVersion, Session
from approvals.models.sessions import KernelLoss
from approvals.queries import erasable, obstacles
from approvals.queries.access import System
from approvals.queries.answers import message_for
from approvals.workers.runner.service import RunnerService
from mayrun_verify import NotProven
from mayrun_verify.runs import check_cell_order
from sandbox.jobs import CellResult, Ending, Image, Outcome, Table
from sandbox.manifest import Manifest
from sandbox.selftest import Probe
from tests.rig.cast import FLAGGED, fresh, key
from tests.rig.evidence import checked, receipt_of

MARKUP = "<script>alert('table')</script>"
TABLE = Table((("city",),), ((MARKUP,),))


@pytest.fixture
def cast(cast):
    profile = ProfileVersion.current("jupyter")
    processes.store_self_test(profile, Image("sha256:first", ()), [Probe("frozen", True, "")])
    processes.publish_statuses(cast.runner_id, profile, [Found(image_id="sha256:first")])
    cast.session = cast.open_session(profile="jupyter")
    return cast


def run(cast, code, *, keeps_state=True, is_complete=True, tables=(), files=None):
    request = cast.running(code)
    manifest = cast.files(files) if files else request.verdict.workspace.manifest
    cell = CellResult(keeps_state, is_complete, tables)
    executions.finish(request.id, Outcome(Ending.FINISHED, 0, b"done\n", manifest, cell=cell))
    return fresh(request)


def lose(loss=KernelLoss.IDLE):
    kernels.lose_those(kernels.with_state(), lambda session: loss)


def page(user, path):
    browser = Client()
    browser.force_login(user)
    return browser.get(path).text


def notebook_of(cast):
    text = b"".join(disclosures.export_notebook(fresh(cast.session), cast.rita))
    nbformat.validate(json.loads(text))
    return nbformat.reads(text.decode(), 4)


def test_the_same_code_has_another_digest_in_each_state(cast):
    requests = [run(cast, "x = 1"), run(cast, "x = 1", keeps_state=False), run(cast, "x = 1")]

    assert [request.verdict.kernel["cells"] for request in requests] == [0, 1, 0]
    assert len({request.verdict.digest for request in requests}) == 3
    assert "state is gone" in requests[1].execution.notices[-1]


@pytest.mark.parametrize("change", [{"kernel_id": key()}, {"kernel_cells": 1}, {"kernel_cells": 9}])
def test_an_approval_is_void_in_any_other_state(cast, change):
    run(cast, "x = 1")
    run(cast, "x = 2")
    request = cast.queued()

    Session.objects.filter(id=cast.session.id).update(**change)

    assert executions.start(request.id, cast.runner_id) is None
    assert "approval is void" in fresh(request).close_reason


def test_the_policy_and_an_edit_see_the_cells_of_this_kernel_only(cast):
    run(cast, "p = '/etc/hosts'\np = 'a'", is_complete=False)
    request = cast.submit("open(p)")
    assert "/etc/hosts" in request.verdict.findings[0].message
    decisions.edit_and_approve(request, cast.rita, request.verdict.digest, ["print(open(p))"])
    assert "/etc/hosts" in fresh(request).verdict.findings[0].message

    lose()

    assert "/etc/hosts" not in str(cast.submit("open(p).read()").verdict.findings)


def test_code_that_waits_is_refused_when_the_kernel_is_lost(cast):
    run(cast, "x = 1")
    request = cast.submit()

    lose(KernelLoss.CROWDED_OUT)

    assert "state is gone, because its place was needed" in message_for(fresh(request))
    with pytest.raises(Conflict):
        decisions.approve(request, cast.rita, request.verdict.digest)
    assert run(cast, "x = 1").execution.notices == []


def test_a_loss_between_requests_is_told_once_with_the_next_result(cast):
    run(cast, "x = 1")

    processes.retire_runner(cast.runner_id)
    processes.clear_away_the_dead()
    processes.renew_runner_lease(cast.runner_id)
    found = [Found(image_id="sha256:first")]
    processes.publish_statuses(cast.runner_id, ProfileVersion.current("jupyter"), found)

    assert "the runner that held it stopped" in run(cast, "x").execution.notices[0]
    assert run(cast, "x").execution.notices == []


def test_a_kernel_is_not_given_up_while_a_cell_runs_and_is_when_the_outcome_is_unknown(cast):
    run(cast, "x = 1")
    request = cast.running()

    lose()
    assert fresh(cast.session).kernel_cells == 1
    executions.give_up(request.id, "the console stopped.")

    assert "state is gone" in fresh(request).execution.notices[-1]
    assert cast.submit().verdict.kernel["cells"] == 0


def test_only_a_first_cell_can_be_rehearsed(cast):
    first = cast.submit()
    assert not obstacles.to_rehearsal(first, first.verdict)
    decisions.reject(first, cast.rita, first.verdict.digest)
    run(cast, "x = 1")
    later = cast.submit(FLAGGED + "x")

    with pytest.raises(Conflict, match="lack the kernel's state"):
        rehearsals.rehearse(later, cast.rita, later.verdict.digest)
    assert "/rehearse" not in page(cast.rita, f"/requests/{later.id}/")


def test_the_reviewer_sees_the_cells_of_this_kernel_and_tables_as_text(cast):
    run(cast, "forgotten = 1", keeps_state=False)
    run(cast, "remembered = 1")
    last = run(cast, "x = 2", tables=(TABLE,))

    shown = page(cast.rita, f"/requests/{last.id}/").partition('id="pane"')[2]

    assert ("remembered" in shown, "forgotten" in shown) == (True, False)
    assert "<td>&lt;script&gt;alert(" in shown
    assert MARKUP not in shown


def test_the_record_and_receipts_verify_before_and_after_a_cell_is_erased(cast):
    secret = run(cast, "pin = 'hunter2'", tables=(Table((), (("hunter2",),)),))
    later = run(cast, "x = 1")
    lose()
    run(cast, "x = 2")
    digest = secret.verdict.digest
    assert b"hunter2" in receipt_of(cast.session, secret)
    checked(receipt_of(cast.session))
    sessions.leave(cast.session)

    erasure.erase(cast.session, secret, "A PIN.", System.OPERATOR)

    verify()
    for receipt in (receipt_of(cast.session), receipt_of(cast.session, later)):
        checked(receipt)
        assert b"hunter2" not in receipt
        assert digest.encode() not in receipt
    assert "hunter2" not in str([*Content.objects.values(), *Execution.objects.values()])
    assert "It was erased." in page(cast.rita, f"/requests/{later.id}/")
    assert "erased" in notebook_of(cast).cells[0].source


def test_verify_notices_a_changed_table(cast):
    run(cast, "x = 1", tables=(TABLE,))
    verify()

    Execution.objects.update(cell={"is_complete": True, "tables": []})

    with pytest.raises(Damage, match="result"):
        verify()


def test_a_receipt_does_not_verify_if_a_cell_is_missing_from_the_order(cast):
    middle = [run(cast, f"x = {number}") for number in range(3)][1]
    events = checked(receipt_of(cast.session)).events

    with pytest.raises(NotProven, match="another kernel state"):
        check_cell_order([event for event in events if event.fields["request"] != str(middle.id)])


def test_a_session_exports_as_a_notebook_on_the_record(cast):
    run(cast, "x = 1", tables=(TABLE,), files={"a.png": b"picture", "b.svg": b"<svg/>"})
    cast.rejected()
    lose()
    run(cast, "x = 2")

    first, note, second = notebook_of(cast).cells

    assert (first.source, second.source, "new kernel" in note.source) == ("x = 1", "x = 2", True)
    printed, table, picture = first.outputs
    assert (printed.text, picture.data["image/png"]) == ("done\n", "cGljdHVyZQ==")
    assert "<td>&lt;script&gt;" in table.data["text/html"]
    assert Event.objects.filter(kind="file.notebook_exported").count() == 1


def test_the_admin_page_says_when_the_profile_is_tested(cast):
    ProfileVersion.current("jupyter").statuses.all().delete()
    assert "first asks" not in page(cast.ada, "/admin/default/")

    sessions.leave(cast.session)

    assert "self-tested when a session first asks" in page(cast.ada, "/admin/default/")


def test_an_erasures_preview_lists_the_later_cells_of_the_kernel(cast):
    run(cast, "x = 1")
    secret = run(cast, "p = '/home/hunter2'")
    later = run(cast, "open(p)")
    lose()
    for number in range(3):
        run(cast, f"y = {number}")

    assert "hunter2" in later.verdict.findings[0].message
    assert list(erasable.repeats_of(secret)) == [later]


def runner_with_the_kernel(cast):
    session = fresh(cast.session)
    service = RunnerService("console", "store")
    service.id = cast.runner_id
    version, kernel = ProfileVersion.current("jupyter"), KernelState(str(session.kernel_id))
    binding = Binding(
        session.id, (), "sha256:first", version.profile, 5, Manifest(), "", kernel=kernel
    )
    sandbox = Mock(usable=True)
    service._pool.give_back(binding, sandbox, keep=True)
    return service, sandbox


def test_a_kernel_is_not_idle_while_its_next_cell_waits(cast, settings):
    settings.MAYRUN_KERNEL_IDLE_SECONDS = 0
    run(cast, "x = 1")
    waiting = cast.submit()
    service, sandbox = runner_with_the_kernel(cast)

    service.drop_idle_sandboxes()
    assert fresh(waiting).status == "pending"
    decisions.reject(waiting, cast.rita, waiting.verdict.digest)
    service.drop_idle_sandboxes()

    sandbox.close.assert_called_once()


def test_a_kernel_is_given_up_as_soon_as_its_profile_changes(cast):
    run(cast, "x = 1")
    waiting = cast.submit()
    service, sandbox = runner_with_the_kernel(cast)
    service.drop_idle_sandboxes()
    assert fresh(cast.session).kernel_cells == 1

    version = ProfileVersion.current("jupyter")
    version.definition["limits"]["memory_mib"] += 1
    version.save()
    service.drop_idle_sandboxes()

    sandbox.close.assert_called_once()
    assert "its sandbox profile was changed" in message_for(fresh(waiting))


@pytest.mark.parametrize("table", ["execution", "snapshot"], ids=["before analysis", "within it"])
def test_a_passing_database_error_only_delays_the_verdict(cast, table):
    run(cast, "x = 1")

    def failing(execute, sql, *more):
        if f'FROM "approvals_{table}"' in sql:
            raise OperationalError("database is locked")
        return execute(sql, *more)

    with connection.execute_wrapper(failing):
        request = cast.submit("print(x)")
    assert request.status == "held"
    deadlines.move_requests_on()

    assert fresh(request).status == "approved"


def test_a_discarded_confidential_result_takes_the_kernel_with_it(cast):
    cast.session = cast.open_session(profile="jupyter", confidential=["*"])
    cast.release(run(cast, "x = 1"))
    assert fresh(cast.session).kernel_cells == 1

    request = cast.discard(run(cast, "y = 2"))

    assert fresh(cast.session).kernel_cells == 0
    assert "kernel's state is gone" in request.answer.message
