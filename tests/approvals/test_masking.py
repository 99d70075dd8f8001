"""What a model is told of a run, and what the record says of that."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.actions import datasets, decisions, erasure, executions, policies, sessions
from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.errors import Invalid
from approvals.files import sources
from approvals.models import Answer, Event, Execution, PolicyVersion
from approvals.policy.rules import PRESETS, InvalidPolicy, parse_policy
from approvals.policy.sensitive.masking import Masker, joined, without_loose_end
from approvals.queries.masks import Mask
from approvals.queries.replay import replay
from sandbox.jobs import Ending, Outcome
from tests.rig.agent import Agent
from tests.rig.cast import FLAGGED, fresh
from tests.rig.evidence import everything_stored, unguarded
from tests.rig.values import CARD, KEY, OTHER_CARD, SSN, card, mails, placeholders

QUICK = settings(max_examples=150, derandomize=True, deadline=None, database=None)
VALUES = [CARD, "4111 1111 1111 1111", SSN, KEY, "GB82 WEST 1234 5698 7654 32", "+44 20 7946 0958"]


@pytest.fixture
def told(cast):
    def told(output, code="print(1)", **options):
        request = cast.finished(code, output.encode(), **options)
        return Agent(cast).call("GET", f"/requests/{request.id}").json()

    yield told
    verify()


def test_values_are_masked_unasked_and_the_rest_is_untouched(told):
    answer = told(f"order 20251031, total 1234.5678\ncard {CARD}\nssn {SSN}\nkey {KEY}\n")

    lines = answer["output"].split("\n")
    assert (answer["status"], lines[0]) == ("finished", "order 20251031, total 1234.5678")
    kinds = [placeholders(line)[0].partition(":")[0] for line in lines[1:4]]
    assert kinds == ["[card", "[national-id", "[secret"]
    assert not any(value in json.dumps(answer) for value in (CARD, SSN, KEY))


def test_a_placeholder_is_the_same_for_one_value_within_a_session_only(cast, told):
    first = placeholders(told(f"{CARD}\n{OTHER_CARD}\n")["output"])
    again = placeholders(told("4111-1111-1111-1111\n")["output"])
    cast.session = cast.open_session()
    elsewhere = placeholders(told(CARD)["output"])

    assert again == first[:1]
    assert len({*first, *elsewhere}) == 3


def test_the_model_is_told_once_of_each_kind(told):
    notes = [told(text)["output"].partition("\n")[2] for text in (CARD, OTHER_CARD, SSN)]

    assert "masked card numbers" in notes[0]
    assert "files still hold the real values" in notes[0]
    assert notes[1] == ""
    assert "masked national ids in" in notes[2]


def test_an_answer_gets_through_and_a_list_does_not(told):
    def in_clear(*numbers):
        return told(mails(*numbers))["output"].count("@example.com")

    assert [in_clear(*range(21)), in_clear(1), in_clear(*range(100))] == [0, 1, 1]
    assert [in_clear(*range(20)), in_clear(20), in_clear(3, 20)] == [20, 0, 1]


def test_the_middle_that_is_cut_uses_up_no_allowance(told):
    filler = "nothing here\n" * 2_000

    assert "person1@" in told(mails(1) + filler + mails(*range(2, 99)) + filler)["output"]


def test_a_header_masks_its_column_on_the_far_side_of_the_cut(told):
    rows = "".join(f"{n},Pune,{50100200300 + n * 37}\n" for n in range(40_000))

    output = told("x\n" * 20_000 + "row,city,account_number\n" + rows)["output"]

    assert "39999,Pune,[bank-account:" in output
    assert ",5010" not in output
    assert len(output) < 19_000


def test_names_are_masked_for_the_model_and_files_stay_byte_for_byte(cast, told):
    name, content = f"out/statement_{CARD}.csv", f"card\r\n{CARD}\r\n".encode()

    answer = told("", files={name: content, "plain.csv": b"1"})

    assert list(answer["masked_names"]) == [name]
    assert placeholders(answer["masked_names"][name], "card")
    assert cast.workspace()[name] == content


def test_notices_reasons_edits_and_objections_are_masked(cast):
    cast.with_inputs({f"{'long_' * 6}{CARD}_{'name_' * 6}.csv": b"1"})
    request = cast.submit()
    code = [f"{FLAGGED}token = '{KEY}'"]
    decisions.edit_and_approve(request, cast.rita, request.verdict.digest, code, f"Not {SSN}.")
    request = fresh(request)
    executions.claim(request, "a-key-of-8", request.verdict.digest)
    executions.start(request.id, cast.runner_id)
    notice = f"Dropped: '/tmp/{OTHER_CARD}.txt'."
    executions.finish(request.id, Outcome(Ending.FINISHED, 0, b"", cast.files({}), (notice,)))
    cast.discard(fresh(request))

    answer = Agent(cast).call("GET", f"/requests/{request.id}")

    assert len(placeholders(answer.text, "(?:secret|national-id)")) == 2
    assert "Deletes your input" in answer.text
    assert not any(part in answer.text for part in (CARD[:8], OTHER_CARD, SSN, KEY))


def test_the_agent_cannot_fetch_the_output_as_it_was_printed(cast):
    sha256 = cast.finished(output=CARD.encode()).execution.output_sha256

    assert Agent(cast).call("GET", f"/sessions/{cast.session.id}/files/{sha256}").status_code == 404


def test_a_run_that_is_killed_mid_value_gives_no_half_of_it(cast):
    request = cast.running()
    printed = b"step 1\ncard 4111 1111 1111 11"
    executions.finish(request.id, Outcome(Ending.TIMED_OUT, None, printed, None, ("Timed out.",)))

    assert fresh(request).answer.output == "step 1\ncard …\nTimed out."


@QUICK
@given(st.lists(st.sampled_from([*VALUES, "ok", "x" * 40]), max_size=40), st.integers(60, 600))
def test_no_part_of_a_value_gets_through_at_the_cut(words, length):
    shown = joined(Masker(b"k", {}).ends("; ".join(words), length), hides=lambda value: True)

    assert len(shown) <= length
    assert not any(v[n : n + 5] in shown for v in VALUES for n in range(len(v) - 4))


@QUICK
@given(st.lists(st.sampled_from(VALUES), min_size=1, max_size=6), st.data())
def test_no_value_gets_through_at_either_edge_of_a_chunk(values, data):
    text = "".join(f"seen: {value}\n" for value in values)
    end = data.draw(st.integers(0, len(text)))
    # A chunk is either all that there is so far, or longer than any value.
    start = data.draw(st.integers(0, max(0, end - len(KEY))))

    pieces = without_loose_end(Masker(b"k", {}).pieces(text[:end], start))

    shown = joined(pieces, hides=lambda value: True)
    assert not any(v[n : n + 8] in shown for v in VALUES for n in range(len(v) - 7))


def test_the_policy_passes_masks_and_adds_patterns(cast, told):
    cast.use_policy(
        "contact_allowance = 0\n[patterns]\nstaff-id = 'EMP-\\d{6}'\n[sensitive]\ncard = 'pass'"
    )

    output = told(f"{CARD} EMP-004211 {mails(1)}")["output"]

    assert output.startswith(f"{CARD} [staff-id:")
    assert placeholders(output, "email")
    answer = Answer.objects.get()
    assert (answer.masked, answer.passed) == ({"staff-id": 1, "email": 1}, {"card": 1})


@pytest.mark.parametrize(("name", "is_masked"), [("allow-all", False), ("ours", True)])
def test_of_stored_policies_only_allow_all_masks_nothing(cast, told, name, is_masked):
    categories = PRESETS["allow-all"].partition("[categories]")[2]
    policies.adopt(cast.team, f'version = 1\nname = "{name}"\n[categories]{categories}', cast.ada)

    assert (CARD not in told(CARD)["output"]) == is_masked


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("[sensitive]\ncards = 'mask'", "has no kind `cards`"),
        ("[sensitive]\ncard = 'hide'", "`sensitive.card` should be 'pass', 'mask' or 'hold'"),
        ("[patterns]\ncard = 'x'", "not a built-in kind"),
        ("[patterns]\nmine = '(a'", "`patterns.mine` cannot be used"),
        ("confidential = 'a.csv'", 'should be a list, such as ["salaries.csv"]'),
        (f"confidential = {['a'] * 101}", "`confidential` should have at most 100 items"),
    ],
)
def test_a_wrong_setting_is_named(settings, cause):
    with pytest.raises(InvalidPolicy) as refusal:
        parse_policy(f'version = 1\nname = "x"\n{settings}')

    assert cause in str(refusal.value)


def test_a_held_kind_leaves_only_by_release_and_then_in_clear(cast, told):
    cast.use_policy("[sensitive]\ncard = 'hold'")
    printed = f"{CARD}\n{OTHER_CARD}\n{SSN}\n".encode()
    assert told("nothing")["status"] == "finished"

    discarded = cast.discard(cast.finished("print(2)", printed, {"out.csv": b"1"}))
    released = cast.release(cast.finished("print(3)", printed), lines=[1]).answer

    assert (discarded.answer.output, cast.workspace()) == ("", {})
    assert "Prints card numbers." in discarded.answer.message
    assert released.output.startswith(f"{CARD}\n[struck by a reviewer]\n[national-id:")
    assert (released.masked, released.passed) == ({"national-id": 1}, {"card": 1})


def test_nothing_can_be_struck_from_a_result_whose_output_was_not_held(cast):
    cast.with_inputs({"a.csv": b"1"})
    request = cast.finished("print(1)", files={"a.csv": b"2"})

    with pytest.raises(Invalid):
        cast.release(request, lines=[0])


def test_replay_says_what_a_draft_would_mask_hold_and_let_through(cast):
    cast.finished(output=f"{CARD} EMP-004211\n".encode())
    cast.finished(output=f"{SSN}\n".encode())
    draft = "[patterns]\nstaff-id = 'EMP-\\d+'\n[sensitive]\ncard = 'pass'\nnational-id = 'hold'"

    result = replay(cast.team, parse_policy(f'version = 1\nname = "x"\n{draft}'))

    assert result.masked_in_words == "1 national id, 1 staff-id value"
    assert [counts for _, counts in result.masked_examples] == ["1 staff-id value"]
    assert (result.held_results, result.newly_passed) == (1, {"card": 1})
    assert PolicyVersion.objects.filter(team=cast.team).count() == 1


def test_replaying_the_policy_in_force_finds_nothing_new_in_held_results(cast):
    cast.use_policy("[sensitive]\ncard = 'hold'")
    printed = f"{CARD}\n{SSN}\n".encode()
    cast.release(cast.finished("print(1)", printed), lines=[1])
    cast.discard(cast.finished("print(2)", printed))

    result = replay(cast.team, PolicyVersion.in_force(cast.team.id).policy)

    assert (len(result.masked), result.newly_masked, result.newly_passed) == (2, {}, {})


def test_the_record_commits_to_the_very_text_and_files(cast, told):
    answer = told("".join(f"{card(n % 3)}\n" for n in range(9)) + mails(1), files={"a": b"1"})

    event = Event.objects.get(kind="answer.given")
    assert event.content["answer"]["output"] == answer["output"]
    assert event.content["manifest"] == fresh(cast.session).workspace.sha256
    assert (event.fields["data"]["masked"], event.fields["data"]["passed"]) == (
        {"card": 3},
        {"email": 1},
    )


@pytest.mark.parametrize(
    "forgery", [{"output": "other"}, {"masked": {}}, {"workspace": None}, {"contacts": ["x"]}]
)
def test_verify_finds_an_answer_that_was_altered(cast, forgery):
    cast.finished(output=CARD.encode(), files={"a": b"1"})

    with unguarded():
        Answer.objects.update(**forgery)
        with pytest.raises(Damage, match="differs"):
            verify()


def test_a_run_from_before_answers_were_recorded_is_masked_too(cast):
    request = cast.finished(output=CARD.encode(), files={"a": b"1"})
    Answer.objects.all().delete()

    answer = Agent(cast).call("GET", f"/requests/{request.id}").json()

    assert (answer["exit_code"], len(answer["changes"])) == (0, 1)
    assert answer["output"].startswith("[card:")


def test_erasure_takes_answers_drafts_and_outlines(cast, settings):
    cast.with_inputs({"path-x.csv": b"id,column-x\n1,2\n"}, confidential=["path-x.csv"])
    files = {"kept-x": b"1", "struck-x": b"2"}
    cast.release(cast.finished("print(1)", b"output-x\n", files), files=[1])
    sessions.leave(cast.session)

    erasure.erase(fresh(cast.session), None, "Asked for.", cast.ada)

    stored = everything_stored(settings)
    assert not any(f"{name}-x" in stored for name in ("path", "column", "output", "kept", "struck"))
    verify()


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_file_in_utf_16_is_masked_too(cast, encoding):
    request = cast.finished(output=f"\ufeffname,card\r\nAsha,{CARD}".encode(encoding))

    assert "Asha,[card:" in request.answer.output


def test_a_finding_that_is_shortened_keeps_no_part_of_a_value(cast):
    address = "https://svc_reporting_user:Tr0ub4dor3xQ9@db.example/" + "path/" * 9 + KEY

    request = cast.submit(f"import pandas\npandas.read_csv('{address}')")

    (message,) = {each.message for each in request.verdict.findings}
    assert "https://svc_reporting_user:…" in message
    assert not any(part in message for part in ("Tr0u", KEY[-6:]))


ACCOUNTS = [50100200300 + number * 3571 for number in range(3_000)]
ORDERS = [70500400100 + number * 977 for number in range(3_000)]
LEDGER = "order_id,account_no\n" + "".join(
    f"{o},{a}\n" for o, a in zip(ORDERS, ACCOUNTS, strict=True)
)


@pytest.mark.parametrize(
    "printed",
    [
        f"{ACCOUNTS}\n{ORDERS[0] * 10}\n",
        "".join(f" [{order} {account}]\n" for order, account in zip(ORDERS, ACCOUNTS, strict=True)),
        f"{ACCOUNTS[2]} paid for {ORDERS[0]}\n",
    ],
    ids=["a list", "rows", "prose"],
)
def test_a_column_of_an_input_is_masked_when_it_is_printed_with_no_label(cast, told, printed):
    cast.with_inputs({"ledger.csv": LEDGER.encode()})

    output = told(printed)["output"]

    assert not any(str(account) in output for account in ACCOUNTS)
    assert str(ORDERS[0]) in output
    shown = Mask(cast.session).whole_output(Execution.objects.get()).decode()
    assert not any(str(account) in shown for account in ACCOUNTS[::50])


def test_a_column_of_a_dataset_is_masked_when_it_is_printed_with_no_label(cast, told, tmp_path):
    (ledger := tmp_path / "ledger.csv").write_text(LEDGER)
    datasets.add("books", sources.listed(ledger), [cast.team])
    cast.session = cast.open_session(datasets=["books"])

    output = told(f"{ACCOUNTS[:500]}\n")["output"]

    assert not any(str(account) in output for account in ACCOUNTS)


def test_a_value_that_was_masked_once_is_masked_wherever_it_comes_again(told):
    (first,) = placeholders(told(f"account number: {ACCOUNTS[0]}")["output"])

    again = told(f"{ACCOUNTS[0]} paid. So did {ORDERS[0]}.")["output"]

    assert again == f"{first} paid. So did {ORDERS[0]}."
