"""The file API: no person before it, and the record, masking and the release gate after it."""

import io
import json
import random
from pathlib import Path

import pytest

from approvals import limits
from approvals.actions import erasure, file_operations, policies, sessions, workspaces
from approvals.actions.submissions import Context, submit, withdraw
from approvals.audit.verify import verify
from approvals.errors import Invalid
from approvals.file_api.globs import Glob
from approvals.file_api.operations import Failed
from approvals.files.store import TeamFiles
from approvals.models import SpotCheck
from approvals.policy.rules import PRESETS
from approvals.queries.masks import Mask
from mayrun_verify.summary import summary
from sandbox.manifest import Owner
from tests.rig.agent import Agent
from tests.rig.cast import fresh, key
from tests.rig.evidence import checked, everything_stored, receipt_of
from tests.rig.file_operations import operate
from tests.rig.values import CARD, KEY, mails, placeholders

PASSWORD = "k9$Lm2#pQ7x"
SETTINGS = f'debug = True\npassword = "{PASSWORD}"\nport = 80\n'.encode()
# Only its header says what the last column holds.
STAFF = b"name,ssn\n" + b"".join(b"p%d,53622%04d\n" % (n, 1800 + n) for n in range(40))


@pytest.fixture
def cast(cast):
    yield cast
    verify()


def facts(request):
    return json.loads(request.answer.output.partition("\n")[0])


def rows(request):
    return [row for row in request.answer.output.splitlines()[1:] if not row.startswith("[")]


def test_under_review_all_nobody_is_asked(cast):
    policies.adopt(cast.team, PRESETS["review-all"], cast.ada)

    written = operate(cast, "write", "src/a.py", "# network: a.example:443\r\nx = 1\r\n")
    edited = operate(cast, "edit", "src/a.py", "443\nx = 1", "443\nx = 2")

    assert (written.status, edited.status) == ("finished", "finished")
    assert cast.workspace() == {"src/a.py": b"# network: a.example:443\r\nx = 2\r\n"}
    assert rows(operate(cast, "list", "")) == ['"src" folder']
    assert rows(operate(cast, "glob", "", glob="*.py")) == ['"src/a.py" 33']
    assert rows(operate(cast, "grep", "", text="x = ")) == ['"src/a.py" 2: x = 2']
    assert facts(operate(cast, "delete", "src"))["deleted"] == 1
    assert cast.workspace() == {}


def test_a_policy_that_denies_all_code_denies_them_too(cast):
    cast.use_policy('no_findings = "deny"')

    assert operate(cast, "list", "").status == "denied"


def test_they_have_a_limit_of_their_own(cast, monkeypatch):
    monkeypatch.setattr(limits, "FILE_OPERATIONS", 8)
    cast.use_policy("spot_check_percent = 100")
    cast.finished(exit_code=1)

    for _ in range(6):
        assert facts(operate(cast, "read", "missing"))["error"] == "not_found"
    operate(cast, "list", "")
    session = fresh(cast.session)
    assert (session.runs, session.failures_in_a_row, session.ended_at) == (1, 1, None)
    assert not SpotCheck.objects.exists()

    operate(cast, "list", "")
    assert "limit of 8 file operations" in fresh(session).end_reason


def test_those_that_need_a_person_end_a_session_as_failures_do(cast, settings):
    """Otherwise each could tell an agent a bit about a confidential file, thousands of times."""
    settings.MAYRUN_MAX_FAILURES = 2
    cast.use_policy('[categories]\ndestructive = "deny"')
    cast.with_inputs({"pay.txt": b"ann 10\n"}, confidential=["pay.txt"])

    cast.discard(operate(cast, "list", ""))
    cast.release(operate(cast, "read", "missing"))
    assert operate(cast, "edit", "pay.txt", "ann 1", "x").status == "discarded"
    assert not fresh(cast.session).ended_at
    withdraw(operate(cast, "edit", "pay.txt", "ann 2", "x"))

    assert "2 failed or rejected rounds" in fresh(cast.session).end_reason


@pytest.mark.parametrize(
    ("blocks", "cause"),
    [
        ([("file", "{")], "JSON"),
        ([("file", '{"version": 2, "operation": "list"}')], "version"),
        ([("file", '{"version": 1, "operation": "read", "path": "../x"}')], "plain path"),
        ([("file", '{"version": 1, "operation": "delete"}')], "plain path"),
        ([("file", '{"version": 1, "operation": "list", "all": true}')], "takes no `all`"),
        ([("file", '{"version": 1, "operation": "grep"}')], "needs a `text`"),
        ([("file", '{"version": 1, "operation": "write", "path": "a"}')], "takes 1"),
        ([("file", '{"version": 1, "operation": "list"}'), ("sh", "ls")], "and no code"),
        ([("sh", "ls"), ("file", '{"version": 1, "operation": "list"}')], "cannot be run"),
        ([("text", "ls")], "cannot be run"),
    ],
)
def test_a_malformed_one_is_refused_and_none_carries_code(cast, blocks, cause):
    with pytest.raises(Invalid, match=cause):
        submit(cast.session, key(), blocks, Context())


def test_a_row_is_masked_even_if_it_is_read_without_its_header(cast):
    cast.with_inputs({"staff.txt": STAFF})

    read = operate(cast, "read", "staff.txt", offset=30, limit=1)

    assert rows(read) == [f"31: p29,{placeholders(read.answer.output, 'national-id')[0]}"]
    assert "536221829" not in Mask(cast.session).output(read.execution, 1_000)


def test_no_line_of_a_private_key_can_be_read_alone(cast):
    body = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cK" + c for c in "jkl"]
    pem = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", *body, "-----END PRIVATE KEY-----", "end"])
    cast.with_inputs({"key.txt": pem.encode()})

    read = operate(cast, "read", "key.txt", offset=2)

    assert "MIIE" not in read.answer.output
    assert rows(read)[-1] == "6: end"


def test_no_search_edit_or_glob_matches_inside_a_value(cast):
    cast.with_inputs({"settings.txt": SETTINGS, f"{CARD}.txt": b"hello"}, writable=["*"])

    for part in (PASSWORD[:4], f'= "{PASSWORD[0]}', "secret"):
        assert rows(operate(cast, "grep", "", text=part)) == []
        assert facts(operate(cast, "edit", "settings.txt", part, "x"))["error"] == "no_match"
    assert rows(operate(cast, "glob", "", glob="4111*")) == []


def test_a_placeholder_finds_its_value_and_its_file(cast):
    cast.with_inputs({"keys.txt": f"a\n{KEY}\n".encode(), f"{CARD}.txt": b"hello"})
    (secret,) = placeholders(operate(cast, "read", "keys.txt").answer.output)
    (card,) = placeholders(operate(cast, "list", "").answer.output)

    assert rows(operate(cast, "grep", "", text=secret)) == [f'"keys.txt" 2: {secret}']
    assert rows(operate(cast, "read", f"{card}.txt")) == ["1: hello"]


def test_an_edit_around_a_placeholder_keeps_the_real_value(cast):
    cast.with_inputs({"settings.txt": SETTINGS}, writable=["*"])
    (secret,) = placeholders(operate(cast, "read", "settings.txt").answer.output)
    line = f'password = "{secret}"\n'

    operate(cast, "edit", "settings.txt", f"debug = True\n{line}", f"{line}debug = False\n")

    expected = f'password = "{PASSWORD}"\ndebug = False\nport = 80\n'
    assert cast.workspace()["settings.txt"].decode() == expected


@pytest.mark.parametrize(
    ("content", "old", "new"), [(SETTINGS, "password", "colour"), (STAFF, "name,ssn", "name,order")]
)
def test_an_edit_cannot_take_away_what_marks_a_value(cast, content, old, new):
    cast.with_inputs({"a.txt": content}, writable=["*"])
    # The session now knows the values, which is no reason to let their label go.
    operate(cast, "read", "a.txt")

    assert facts(operate(cast, "edit", "a.txt", old, new))["error"] == "sensitive"
    assert cast.workspace() == {"a.txt": content}


def test_a_masked_file_is_not_written_back_over_the_real_one(cast):
    cast.with_inputs({"a.txt": SETTINGS}, writable=["*"])
    (secret,) = placeholders(operate(cast, "read", "a.txt").answer.output)

    written = operate(cast, "write", "a.txt", f'password = "{secret}"', overwrite=True)

    assert (facts(written)["error"], cast.workspace()) == ("sensitive", {"a.txt": SETTINGS})


def test_an_edit_does_not_write_a_placeholder_for_a_value_that_is_elsewhere(cast):
    cast.with_inputs({"a.txt": SETTINGS}, writable=["*"])
    (secret,) = placeholders(operate(cast, "read", "a.txt").answer.output)

    edited = operate(cast, "edit", "a.txt", "port = 80", f'db_password = "{secret}"')

    assert (facts(edited).get("error"), cast.workspace()) == ("sensitive", {"a.txt": SETTINGS})


def test_an_edit_is_measured_with_its_real_values(cast, monkeypatch):
    monkeypatch.setattr(limits, "EDITED_BYTES", 1_000)
    cast.with_inputs({"a.txt": f"{KEY}\n".encode()}, writable=["*"])
    (secret,) = placeholders(operate(cast, "read", "a.txt").answer.output)

    edited = operate(cast, "edit", "a.txt", secret, f"{secret}\n" * 45)

    assert facts(edited).get("error") == "too_large"


def test_a_value_does_not_leave_in_a_whole_file(cast):
    wide = f"card {CARD}\n".encode("utf-16")
    cast.with_inputs({"a.txt": SETTINGS, "a.png": SETTINGS, "wide.txt": wide, "a.pdf": b"%PDF-1"})

    asked = [("download", "a.txt"), ("read", "a.png"), ("download", "wide.txt")]
    assert [facts(operate(cast, *each))["error"] for each in asked] == ["sensitive"] * 3
    for path in ("wide.txt", "a.pdf"):
        assert facts(operate(cast, "read", path))["error"] == "not_text"


def test_compressed_bytes_are_not_taken_for_values(cast):
    cast.with_inputs({"a.zip": random.Random(1).randbytes(3_000_000)})

    assert facts(operate(cast, "download", "a.zip"))["size"] == 3_000_000


def test_reads_share_the_allowance_of_contacts(cast):
    cast.with_inputs({"list.txt": mails(*range(60)).encode()})

    pages = [operate(cast, "read", "list.txt", offset=n, limit=15) for n in (0, 15, 30)]

    assert [page.answer.output.count("@example.com") for page in pages] == [15, 0, 0]


def test_a_read_is_held_where_the_policy_holds_its_value(cast):
    cast.use_policy('[sensitive]\ncard = "hold"')
    cast.with_inputs({"a.txt": f"plain\n{CARD}\n".encode()})

    assert operate(cast, "read", "a.txt", limit=1).status == "finished"
    held = operate(cast, "read", "a.txt")

    assert held.status == "awaiting_release"
    assert rows(cast.release(held)) == ["1: plain", f"2: {CARD}"]


def test_in_a_confidential_session_every_answer_waits_and_no_upload_leaves_whole(cast):
    cast.with_inputs({"pay.txt": b"ann 10\nbob 20\n"}, confidential=["pay.txt"])
    (entry,) = fresh(cast.session).workspace.manifest.files

    assert rows(cast.release(operate(cast, "read", "pay.txt"), lines=[2])) == ["1: ann 10"]
    assert cast.discard(operate(cast, "grep", "", text="nobody")).answer.output == ""
    assert facts(cast.release(operate(cast, "download", "pay.txt")))["error"] == "withheld"
    copied = cast.release(operate(cast, "write", "copy.txt", sha256=entry.sha256))
    assert facts(copied)["error"] == "not_found"


def test_a_confidential_file_does_not_leave_whole_once_it_is_edited_or_restored(cast):
    cast.with_inputs({"pay.txt": b"ann 10\nbob 20\n"}, confidential=["pay.txt"])

    cast.release(operate(cast, "edit", "pay.txt", "ann", "Ann"))
    assert facts(cast.release(operate(cast, "download", "pay.txt"))).get("error") == "withheld"
    workspaces.undo_last(fresh(cast.session), key())
    assert facts(cast.release(operate(cast, "download", "pay.txt"))).get("error") == "withheld"


def test_a_writable_file_changes_unasked_but_is_not_deleted(cast):
    cast.with_inputs({"out/a.txt": b"one"}, writable=["out"])

    assert operate(cast, "edit", "out/a.txt", "one", "two").status == "finished"
    assert operate(cast, "delete", "out").status == "awaiting_release"
    assert cast.workspace() == {"out/a.txt": b"two"}


@pytest.mark.parametrize(
    ("operation", "objection"),
    [
        (("edit", "data.txt", "one", "two"), "Overwrites your input"),
        (("delete", "data.txt"), "Deletes your input"),
        (("write", "conftest.py", "x = 1"), "Plants"),
    ],
)
def test_a_change_passes_the_release_gate(cast, operation, objection):
    cast.with_inputs({"data.txt": b"one"})

    held = operate(cast, *operation)

    assert objection in held.held_result.objections[0].message
    assert cast.workspace() == {"data.txt": b"one"}
    cast.release(held)
    assert cast.workspace() != {"data.txt": b"one"}
    workspaces.undo_last(fresh(cast.session), key())
    assert cast.workspace() == {"data.txt": b"one"}


def test_what_the_agent_wrote_is_its_own_and_is_analysed_when_it_runs(cast):
    code = "import socket\nsocket.gethostname()\n"
    operate(cast, "write", "helper.py", code)

    assert cast.submit("import helper").status == "pending"
    cast.with_inputs({"helper.py": code.encode()})
    assert [each.owner for each in cast.session.workspace.manifest.files] == [Owner.SESSION]


def test_a_pickle_that_an_operation_wrote_is_not_loaded_unread(cast):
    load = "import pickle\nprint(pickle.load(open({!r}, 'rb')))"
    operate(cast, "write", "written.pkl", "I42\n.")
    cast.finished(files={"saved.pkl": b"I7\n.", "copy.pkl": b"I42\n."})

    found = {}
    for path in ("saved.pkl", "written.pkl", "copy.pkl"):
        withdraw(request := cast.submit(load.format(path)))
        found[path] = "deserialisation" in request.verdict.categories

    assert found == {"saved.pkl": False, "written.pkl": True, "copy.pkl": True}


def test_a_long_read_stops_at_a_whole_line_and_a_long_line_is_cut(cast):
    cast.with_inputs({"many.txt": (b"x" * 99 + b"\n") * 999, "one.txt": b"y" * 99_999})

    many, one = operate(cast, "read", "many.txt"), operate(cast, "read", "one.txt")

    assert rows(many)[-1] == f"{len(rows(many))}: {'x' * 99}"
    assert (facts(many)["lines"], facts(one)["truncated"]) == (999, True)
    assert max(len(each.answer.output) for each in (many, one)) < limits.MODEL_OUTPUT_LENGTH


def test_a_search_numbers_the_lines_of_a_long_file_and_says_when_it_stops(cast):
    cast.with_inputs({"a.txt": b"hay and straw\n" * 9_000 + f"needle {KEY}".encode()})

    (found,) = rows(operate(cast, "grep", "", text="needle"))

    assert found.startswith('"a.txt" 9001: needle [secret:')
    assert facts(operate(cast, "grep", "", text="hay", limit=2))["truncated"]
    assert rows(operate(cast, "read", "a.txt", offset=9_001)) == []


def test_a_value_that_colours_break_up_is_masked(cast):
    cast.with_inputs({"log.txt": f"card {CARD[:8]}\x1b[31m{CARD[8:]}\x1b[0m\n".encode()})

    assert CARD[8:] not in operate(cast, "read", "log.txt").answer.output
    assert rows(operate(cast, "grep", "", text=CARD[8:])) == []


def test_a_large_file_is_not_read_if_it_would_have_to_be_scanned_whole(cast, monkeypatch):
    monkeypatch.setattr(limits, "EDITED_BYTES", 40_000)
    table = b"a,1\r\n" + b"b,2\r\n" * 9_000
    cast.with_inputs({"bar.log": b"a 1%\r\r\n" * 9_000, "line": b"a" * 50_000, "t.csv": table})

    found = operate(cast, "grep", "", text="a")

    assert facts(operate(cast, "read", "bar.log")).get("error") == "too_large"
    assert (rows(found), facts(found)["truncated"]) == (['"t.csv" 1: a,1'], True)


def test_the_time_limit_covers_globs_edits_and_files_with_no_match(cast, monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_SECONDS", -1)
    cast.with_inputs({"a.txt": SETTINGS})

    asked = [operate(cast, "glob", "", glob="*.py"), operate(cast, "grep", "", text="needle")]
    asked.append(operate(cast, "edit", "a.txt", "80", "81"))

    assert [facts(each).get("error") for each in asked] == ["too_large"] * 3


def test_a_write_keeps_to_the_tree_and_to_what_is_there(cast):
    operate(cast, "write", "a/b.txt", "first")

    errors = [facts(operate(cast, "write", path, "x"))["error"] for path in ("a", "a/b.txt/c")]

    assert errors == ["is_a_folder", "not_a_folder"]
    assert facts(operate(cast, "write", "a/b.txt", "x"))["error"] == "exists"
    operate(cast, "write", "a/b.txt", "second", overwrite=True)
    assert cast.workspace() == {"a/b.txt": b"second"}


def test_a_damaged_file_is_not_read(cast):
    cast.with_inputs({"a.txt": b"true"})
    (entry,) = cast.session.workspace.manifest.files
    with TeamFiles(cast.team.id).open(entry.sha256) as stored:
        path = Path(stored.name)

    path.write_bytes(b"fake")
    read = operate(cast, "read", "a.txt")
    path.write_bytes(b"true")

    assert read.status == "discarded"
    assert "fake" not in read.answer.output


def test_a_receipt_says_that_no_code_ran_and_what_the_agent_was_told(cast):
    cast.with_inputs({"a.txt": b"hello\n"})
    operate(cast, "read", "a.txt")

    said = "\n".join(summary(checked(receipt_of(cast.session))))

    assert "asked for a file operation" in said
    assert "operation: read a.txt" in said
    assert "No code of the agent's ran" in said
    assert "| 1: hello" in said
    assert "started the code" not in said


@pytest.mark.slow
def test_erasure_takes_texts_and_sent_content(cast, settings):
    sent = Agent(cast).call("POST", f"/sessions/{cast.session.id}/contents", b"\0sent-bytes").json()
    file_operations.take_content(cast.session, io.BytesIO(b"never-written"))
    operate(cast, "write", "a.bin", sha256=sent["sha256"])
    operate(cast, "write", "b.txt", "inline-words")
    assert cast.workspace()["a.bin"] == b"\0sent-bytes"
    verify()
    sessions.leave(cast.session)

    erasure.erase(fresh(cast.session), None, "Asked to.", cast.ada)

    stored = everything_stored(settings)
    assert not any(each in stored for each in ("sent-bytes", "never-written", "inline-words"))
    assert "asked for a file operation" in "\n".join(summary(checked(receipt_of(cast.session))))


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("*.py", ["a.py", "src/b.py", "src/deep/c.py", ".git/d.py"]),
        ("/*.py", ["a.py"]),
        ("**/*.py", ["a.py", "src/b.py", "src/deep/c.py"]),
        ("src/*/?.{py,md}", ["src/deep/c.py"]),
        (".*", [".env"]),
        ("[", []),
    ],
)
def test_globs(pattern, matched):
    paths = ["a.py", "src/b.py", "src/deep/c.py", ".git/d.py", ".env"]

    assert list(filter(Glob(pattern).matches, paths)) == matched


def test_a_glob_cannot_keep_the_console_busy():
    assert not Glob("*a" * 90 + "b").matches("a" * 250)
    with pytest.raises(Failed, match="braces"):
        Glob("{a,b}" * 40)
    assert not Glob("**/" * 60 + "b").matches("a/" * 500 + "a")
