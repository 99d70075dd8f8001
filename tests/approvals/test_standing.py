from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.actions import decisions, erasure, executions, people, sessions, standing, tokens
from approvals.audit.verify import verify
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import Role, StandingApproval, Token
from approvals.queries.access import System
from mayrun_verify.summary import summary
from tests.network.test_approval import ASKS, HOST, offer
from tests.rig.cast import fresh, key
from tests.rig.evidence import checked, everything_stored, receipt_of

HOME = "import os\nprint(os.environ.get('HOME'))\n"
HOME_AGAIN = "import os\nhome = os.environ.get('HOME')\nprint(len(home))\n"


def stand(cast, code=HOME, days=None, files=None, **options):
    request = cast.submit(code, **options)
    given = standing.grant(request, cast.rita, request.verdict.digest, days=days)
    cast.finish(request, files=files)
    return given


def elsewhere(cast, code=HOME, **options):
    return cast.submit(code, session=cast.open_session(**options))


def test_a_sessions_approval_covers_other_code_with_the_same_findings(cast):
    given = stand(cast)

    later = cast.finish(cast.submit(HOME_AGAIN))

    assert (later.status, later.verdict.standing, later.decisions.count()) == ("finished", given, 0)
    said = "\n".join(summary(checked(receipt_of(cast.session, later))))
    assert f"STANDING APPROVAL {given.id}, by rita, for this session" in said
    verify()


@pytest.mark.parametrize(
    "code",
    [
        "import os\nprint(os.environ.get('TOKEN'))",
        "import os\nprint(os.environ)",
        "import os\nprint(os.environ.get(input()))",
        HOME + "import socket",
    ],
)
def test_another_target_or_finding_asks_again(cast, code):
    stand(cast)

    assert cast.submit(code).status == "pending"


@pytest.mark.parametrize(
    ("read", "other"),
    [
        ("os.system('make')", "os.chdir('docs')\nos.system('make')"),
        ("os.system('bash job.sh')", "open('jo' 'b.sh', 'w').write('')\nos.system('bash job.sh')"),
        (
            "password = 'k3Jx9vQ2mZ'\nos.system('report ' + password)",
            "password = 'p7Wd4nR8tY'\nos.system('report ' + password)",
        ),
    ],
)
def test_a_command_that_the_rest_of_the_code_can_steer_is_covered_only_in_that_code(
    cast, read, other
):
    stand(cast, f"import os\n{read}")

    assert cast.finish(cast.submit(f"import os\n{read}")).verdict.standing
    assert cast.submit(f"import os\n{other}").status == "pending"
    verify()
    checked(receipt_of(cast.session))


def test_a_script_that_puts_a_command_together_never_stands(cast):
    cast.with_inputs({"job.py": b"import os\nos.system(input())\n"})
    request = cast.submit("!python job.py")

    with pytest.raises(Conflict, match="nobody can read"):
        standing.grant(request, cast.rita, request.verdict.digest, days=7)


def test_a_sessions_approval_stays_in_its_session(cast):
    stand(cast)

    assert elsewhere(cast).status == "pending"


def test_code_with_no_findings_is_covered_only_if_it_is_the_same(cast):
    cast.use_policy('no_findings = "review"')
    stand(cast, "print(1)")

    assert cast.finish(cast.submit("print(1)")).verdict.standing
    assert cast.submit("print(2)").status == "pending"


def test_exact_code_is_covered_in_the_agents_later_sessions_and_nowhere_else(cast):
    stand(cast, days=30)
    other = Token.holding(tokens.create("other", cast.team, System.OPERATOR))

    assert elsewhere(cast).status == "approved"
    assert elsewhere(cast, HOME + "# tonight").status == "pending"
    assert cast.submit(HOME, session=sessions.open_session(other, key(), "x")).status == "pending"


def test_it_does_not_follow_the_code_to_a_real_folder_or_another_image(cast):
    stand(cast, days=7, session=cast.open_session(work_dir=False))

    assert elsewhere(cast, work_dir=True).status == "pending"
    cast.publish_image("sha256:second")
    assert elsewhere(cast, work_dir=False).status == "pending"


def test_a_module_that_has_changed_asks_again(cast):
    code = f"import helper\n{HOME}"
    cast.with_inputs({"helper.py": b"x = 1\n"})
    stand(cast, code, days=7)

    cast.with_inputs({"helper.py": b"x = 1\n"})
    assert cast.submit(code).status == "approved"
    cast.with_inputs({"helper.py": b"x = 2\n"})
    assert cast.submit(code).status == "pending"


def test_it_covers_harm_only_to_the_files_that_were_named(cast):
    code = "import os\nos.remove('a.csv')"
    cast.with_inputs({"a.csv": b"1", "b.csv": b"2"})
    stand(cast, code)

    assert cast.finish(cast.submit(code), files={"a.csv": None, "b.csv": None}).status == (
        "awaiting_release"
    )


@pytest.mark.parametrize(
    ("start", "left", "status"),
    [
        ("", b"a\n", "finished"),
        ("x = 1\n", b"a\n1\n2\n", "finished"),
        ("x = 1\n", b"a\n", "awaiting_release"),
    ],
)
def test_code_that_nobody_read_may_change_a_named_file_but_not_wipe_it(cast, start, left, status):
    code = "import pandas as pd\npd.read_csv('a.csv').dropna().to_csv('a.csv')"
    cast.with_inputs({"a.csv": b"a\n1\n2\n3\n"})
    stand(cast, code)

    later = cast.submit(start + code)

    assert later.verdict.standing
    assert cast.finish(later, files={"a.csv": left}).status == status


@pytest.mark.parametrize(
    ("read", "later", "status"),
    [
        ("os.environ['A']", "os.getenv('A', 'none')", "approved"),
        ("os.environ['A']", "os.unsetenv('A')", "pending"),
        (
            "subprocess.run(['date', '-u'])",
            "subprocess.check_output('date -u', shell=True)",
            "approved",
        ),
    ],
)
def test_the_target_matters_and_not_the_function_that_reaches_it(cast, read, later, status):
    stand(cast, f"import os, subprocess\n{read}")

    assert cast.submit(f"import os, subprocess\n{later}").status == status


def test_a_planted_file_counts_as_shown_only_in_the_code_that_was_read(cast):
    cast.session = cast.open_session(work_dir=True)
    stand(cast)
    code = f"# filename: conftest.py\n{HOME}"

    later = cast.submit(code)

    assert later.verdict.standing
    assert cast.finish(later, files={"conftest.py": code.encode()}).status == "awaiting_release"


@pytest.mark.parametrize(
    ("code", "policy", "cause"),
    [
        (ASKS, "", "network access"),
        (HOME, "approvals_needed = 2", "does not allow"),
        (HOME, "standing_approvals = false", "does not allow"),
        ("eval(input())", "", "nobody can read"),
        ("%%sh\nls\nif true; then", "", "nobody can read"),
        ("!echo a; for", "", "nobody can read"),
        ("import pickle\npickle.loads(bytes(input(), 'ascii'))", "", "nobody can read"),
        ("import os\nos.system(input())", "", "nobody can read"),
        (HOME, '[groups]\nsecurity = ["raj"]\n[routes]\nenvironment = "security"', "group"),
    ],
)
@pytest.mark.parametrize("days", [None, 7])
def test_some_things_never_stand(cast, code, policy, cause, days):
    offer(cast, HOST)
    cast.use_policy(policy)
    request = cast.submit(code)

    with pytest.raises(Conflict, match=cause):
        standing.grant(request, cast.rita, request.verdict.digest, days=days)

    assert (fresh(request).status, request.decisions.count()) == ("pending", 0)


@pytest.mark.parametrize("days", [0, -1, 31])
def test_it_lasts_from_one_day_to_thirty(cast, days):
    request = cast.submit(HOME)

    with pytest.raises(Invalid, match="1 to 30 days"):
        standing.grant(request, cast.rita, request.verdict.digest, days=days)


def test_it_expires(cast, monkeypatch):
    given = stand(cast, days=1)
    assert given.expires_at == given.decision.decided_at + timedelta(days=1)

    StandingApproval.objects.update(expires_at=timezone.now())

    assert elsewhere(cast).status == "pending"


def test_a_denial_outranks_it(cast):
    stand(cast)
    cast.use_policy('[categories]\nenvironment = "deny"')

    assert cast.submit(HOME).status == "denied"


def test_a_rejection_of_the_same_code_outranks_it_until_that_code_is_approved_anew(cast):
    waiting = cast.open_session()
    cast.submit(HOME, session=waiting)
    stand(cast, days=7)
    rejected = waiting.requests.get()
    decisions.reject(rejected, cast.raj, rejected.verdict.digest)

    assert elsewhere(cast).status == "pending"
    stand(cast, days=7, session=cast.open_session())
    assert elsewhere(cast).status == "approved"


def test_a_rejection_outranks_it_after_an_edit_too(cast):
    cast.with_inputs({"helper.py": b"x = 1\n"})
    request = cast.submit(HOME_AGAIN)
    decisions.edit_and_approve(request, cast.raj, request.verdict.digest, ["import helper"])
    decisions.reject(request, cast.raj, fresh(request).verdict.digest)
    cast.session = cast.open_session()
    stand(cast)

    assert cast.submit(HOME_AGAIN).status == "pending"


def test_erasing_a_rejection_does_not_bring_back_what_it_outranked(cast):
    rejected = elsewhere(cast)
    given = stand(cast, days=7)
    decisions.reject(rejected, cast.raj, rejected.verdict.digest)
    sessions.end(rejected.session, cast.raj)

    erasure.erase(rejected.session, None, "Asked for", cast.ada)

    assert elsewhere(cast).status == "pending"
    assert fresh(given).end == "rejected"
    verify()


def test_other_code_that_was_ever_rejected_is_not_covered(cast):
    cast.rejected(HOME_AGAIN, session=cast.open_session())
    stand(cast)

    assert cast.submit(HOME_AGAIN).status == "pending"


def _lose_the_role(cast, given):
    people.set_role(cast.rita, cast.team, Role.AUDITOR, cast.ada)
    people.set_role(cast.rita, cast.team, Role.REVIEWER, cast.ada)


def _disable(cast, given):
    people.set_active(cast.rita, False, cast.ada)
    people.set_active(cast.rita, True, cast.ada)


def _turn_off(cast, given):
    cast.use_policy("standing_approvals = false")
    cast.use_policy("")


def _revoke(cast, given):
    standing.revoke(given, cast.raj)


@pytest.mark.parametrize("end", [_lose_the_role, _disable, _turn_off, _revoke])
def test_once_ended_it_starts_nothing_and_never_comes_back(cast, end):
    given = stand(cast)
    queued = cast.queued(HOME)

    end(cast, given)

    assert executions.start(queued.id, cast.runner_id) is None
    assert fresh(queued).close_reason == executions.NO_LONGER_STANDING
    assert cast.submit(HOME).status == "pending"
    verify()
    checked(receipt_of(cast.session))


def test_an_auditor_cannot_revoke_one(cast):
    with pytest.raises(Forbidden):
        standing.revoke(stand(cast), cast.otto)


def test_erasing_its_request_ends_it_and_leaves_the_proofs_whole(cast, settings):
    given = stand(cast, days=7)
    later = cast.finish(elsewhere(cast))
    for session in (cast.session, later.session):
        sessions.end(session, cast.rita)

    erasure.erase(cast.session, None, "Asked for", cast.ada)

    assert fresh(given).end == "erased"
    verify()
    checked(receipt_of(later.session, later))
    erasure.erase(later.session, None, "Asked for", cast.ada)
    verify()
    checked(receipt_of(later.session, later))
    assert given.salt not in everything_stored(settings)
