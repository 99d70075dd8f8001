"""Models, reviewers and auditors read the same output, and no control gets a value past masking."""

import json
import re
from random import Random

import pytest

from approvals.actions import executions, indexing
from approvals.audit.verify import verify
from approvals.files.store import TeamFiles
from approvals.models import Execution, SearchText
from approvals.policy.sensitive import forms
from approvals.policy.sensitive.masking import Masker, values_in
from approvals.policy.sensitive.readable import readable
from approvals.policy.sensitive.terminal import without_colours
from approvals.queries import answers
from approvals.queries.masks import Mask
from sandbox.jobs import Ending, Outcome
from tests.rig.cast import fresh
from tests.rig.evidence import checked
from tests.rig.values import CARD, KEY, SSN, placeholders

pytestmark = pytest.mark.filterwarnings("ignore:StreamingHttpResponse")

ACCOUNT = "50100200300417"
IN_PIECES = f"{CARD[:8]}x\b{CARD[8:]}"
PASSWORDS = ["Xk29fjq0Lm3z", "Pq81zzk0Lm3a"]
LOGGED = "WARNING:root:no email\n"
WARNED = "/job/a.py:3: FutureWarning: It will change.\n  fit(rows)\n"


def redraws(name, times):
    return "".join(f"\r{name} [{'#' * 30}] {n}/{times}" for n in range(1, times + 1)) + "\n"


def body(response):
    return b"".join(response).decode()


def scrambled(value, random):
    """Controls and slips that a terminal would draw as just this value."""
    cut = random.randrange(1, len(value) - 1)
    head, tail = value[:cut], value[cut:]
    return random.choice(
        [
            head
            + random.choice(["\x1b[1m", "\x1b[38:5:9m", "\x1b[?25l", "\x1b]0;t\a", "\a"])
            + tail,
            f"{head}##\b\b{tail}",
            f"{head}#\b \b{tail}",
            f"{head}####\x1b[4D\x1b[K{tail}",
            f"{head}#{tail[1:]}" + "\b" * len(tail) + f"{tail[0]}\x1b[{len(tail) - 1}C",
            f"{head}\n\x1b[A\x1b[{cut + 1}G{tail}",
            f"\r0%\r50%\r{value}",
        ]
    )


def interrupted_table(random):
    """With the values of its last column, which only the header gives away."""
    column, make = random.choice(
        [
            ("password", lambda: "Xk" + "".join(random.choices("abcdEFGH2345", k=10))),
            ("password", lambda: f"q{random.randrange(1000, 9999)}z"),
            ("ssn", lambda: f"53622{random.randrange(1000, 9999)}"),
            ("account_number", lambda: f"5010020030{random.randrange(1000, 9999)}"),
        ]
    )
    values = [make() for _ in range(random.randrange(2, 6))]
    gap, end = random.choice(",\t"), random.choice(["\n", "\n", "\r\n", "\r"])
    noise = ["", *random.sample([LOGGED, WARNED, "Warning: odd\n" * 5, redraws("load", 2)], k=2)]
    printed = random.choice(noise) + gap.join(["name", "note", column]) + end
    for value in values:
        note = random.choice(["x", "x", '"hi\rthere"', "\x1b[31mlate\x1b[0m"])
        cell = random.choice([value, f"\x1b[1m{value}\x1b[0m", f"{value[:3]}\x1b[0m{value[3:]}"])
        printed += random.choice(noise) + gap.join(["ann", note, cell]) + end
    return printed, values


def test_a_value_that_either_form_gives_away_is_masked_in_every_view(cast):
    request, random = cast.running(), Random(17)
    mask, files, only_in = Mask(request.session), TeamFiles(request.team_id), set()

    for _ in range(80):
        printed, values = interrupted_table(random)
        content, cut = printed.encode(), random.randrange(len(printed))
        texts = {"printed": printed, "read": readable(content).output.decode()}
        run = Execution(request=request, output_sha256=files.save([content]), exit_code=0)
        outcome = Outcome(Ending.FINISHED, 0, content, None)
        views = [
            answers.draft_for(request, outcome, []).text,
            mask.output(run, 5_000),
            mask.output(run, 150),
            mask.unfinished(printed[cut:], printed[:cut]),
            mask.whole_output(run).decode(),
            mask.printed_ends(run, 5_000),
        ]
        masked = {name: without_colours(mask.data(text)) for name, text in texts.items()}

        for value in values:
            if finders := tuple(name for name, text in masked.items() if value not in text):
                only_in.add(finders)
                assert value not in without_colours("\n".join(views)), repr(printed)
                assert mask.hides_any(content), repr(printed)

    assert only_in >= {("printed",), ("read",)}


def test_a_value_that_cleaning_parts_from_its_header_is_still_held(cast):
    cast.use_policy("[sensitive]\nsecret = 'hold'")
    printed = "name,password\n" + "".join(f"{LOGGED}ann,{each}\n" for each in PASSWORDS)
    outcome = Outcome(Ending.FINISHED, 0, printed.encode(), None)

    draft = answers.draft_for(cast.running(), outcome, [])

    assert [draft.lines[mark.place] for mark in draft.marks] == [f"ann,{p}" for p in PASSWORDS]
    assert draft.held_kinds == ["secret"]


def test_such_a_value_is_masked_between_long_bars(cast):
    table = "name,password\n" + "".join(f"{LOGGED}ann,{each}\n" for each in PASSWORDS)
    request = cast.finished(output=(redraws("a", 12_000) + table + redraws("b", 12_000)).encode())

    page = Mask(request.session).output(Execution.objects.get(), 5_000)

    assert request.answer.output.startswith(page)
    assert len(placeholders(page)) == 2


def test_a_short_value_is_not_masked_inside_other_words(cast):
    request = cast.finished(output=b"\x1b[1mpassword\x1b[0m=q1234z\nq1234z aq1234z q1234zz\n")

    assert re.match(r"password=(\S+)\n\1 aq1234z q1234zz\n", request.answer.output)


def test_text_that_takes_too_long_to_compare_is_masked(cast, monkeypatch):
    monkeypatch.setattr(forms, "_COMPARISONS", 0)

    request = cast.finished(output=f"\x1b[1mpassword\x1b[0m={PASSWORDS[0]}\nrest\n".encode())

    assert re.match(r"password=\[secret:\w+\]\n+\[Mayrun", request.answer.output)


def test_a_result_between_long_bars_reaches_the_model_and_the_page(cast, client):
    printed = f"{redraws('load', 12_000)}total 44\n{redraws('score', 12_000)}"
    request = cast.finished(output=printed.encode())
    client.force_login(cast.otto)

    left = f"load [{'#' * 30}] 12000/12000\ntotal 44\nscore [{'#' * 30}] 12000/12000\n"
    assert request.answer.output == left
    assert f"<samp>{left}</samp>" in client.get(f"/requests/{request.id}/").text
    assert body(client.post(f"/requests/{request.id}/output")) == printed


def test_a_value_is_treated_alike_however_it_was_drawn(cast):
    cast.use_policy("[sensitive]\ncard = 'hold'")
    request, random = cast.running(), Random(17)

    def draft(lines):
        outcome = Outcome(Ending.FINISHED, 0, "".join(f"{n}\n" for n in lines).encode(), None)
        return answers.draft_for(request, outcome, [])

    for _ in range(150):
        values = random.choices([CARD, "4111 1111 1111 1111", SSN, KEY], k=3)
        plain = draft(values)
        assert len(plain.marks) == 3
        assert draft([scrambled(value, random) for value in values]) == plain


def test_whatever_the_controls_the_model_gets_no_value_and_no_control(cast):
    request, random = cast.running(), Random(17)
    controls = ["\r", "\n", "\b", "\b" * 8, "\x1b[A", "\x1b[K", "\x1b[2K", "\x1b[9G", "\x1b[0m"]
    parts = [
        *controls,
        "\x1b",
        "\a",
        f" {CARD} ",
        CARD[:8],
        CARD[8:],
        f" {SSN} ",
        "WARNING:root:a\n",
        "5%",
    ]

    for _ in range(400):
        printed = "".join(random.choices(parts, k=random.randrange(30)))
        outcome = Outcome(Ending.FINISHED, 0, printed.encode(), None)
        text = answers.draft_for(request, outcome, []).text

        assert not values_in(Masker(b"", {}).pieces(text)), repr(printed)
        assert not re.search("[\r\b\a\x1b]", text), repr(printed)


def test_a_shorter_redraw_leaves_no_half_of_a_value(cast):
    request = cast.finished(output=f"\r1/2 {CARD}\r2/2 done\n".encode())

    assert request.answer.output == "2/2 done\n"


def test_a_reviewer_reads_the_models_text_once_and_strikes_its_lines(cast, client):
    cast.use_policy("[sensitive]\ncard = 'hold'")
    printed = redraws("load", 50) + "WARNING:root:slow\n" * 3 + f"{IN_PIECES}\nname\rAsha\r"
    request = cast.finished("print(1)", printed.encode())
    client.force_login(cast.rita)

    page = client.get(f"/requests/{request.id}/").text
    lines = re.findall(r"<code>([^<]*)</code></label>", page)
    answer = cast.release(request, lines=[3]).answer

    assert (lines[3], page.count("50/50"), page.count("49/50")) == (CARD, 1, 0)
    assert answer.output.splitlines() == [*lines[:3], "[struck by a reviewer]", "name", "Asha"]
    indexing.catch_up()
    verify()
    assert checked(b"".join(client.get(f"/requests/{request.id}/receipt")))


def test_overwritten_text_is_pointed_out_and_can_be_downloaded_and_found(cast, client):
    request = cast.finished(output=f"smuggled {CARD}\r\x1b[2Kall fine\n".encode())
    client.force_login(cast.otto)
    indexing.catch_up()

    assert request.answer.output == "all fine\n"
    assert "download has all that was printed" in client.get(f"/requests/{request.id}/record").text
    download = body(client.get(f"/requests/{request.id}/output"))
    assert re.fullmatch(r"smuggled \[card:\w+\]\r\x1b\[2Kall fine\n", download)
    assert str(request.id) in client.get("/audit/?q=smuggled").text
    verify()


@pytest.mark.parametrize(
    ("printed", "part"), [(f"{IN_PIECES}\n", CARD[8:]), (f"\r1/2 {ACCOUNT}\r2/2\n", ACCOUNT)]
)
def test_the_printed_bytes_show_no_value_that_the_answer_lacks(cast, client, printed, part):
    cast.use_policy("[sensitive]\ncard = 'hold'")
    cast.with_inputs({"a.csv": f"id,account_number\n1,{ACCOUNT}\n".encode()})
    request = cast.finished("print(1)", printed.encode())
    client.force_login(cast.otto)
    indexing.catch_up()
    base = f"/requests/{request.id}"

    download = body(client.get(f"{base}/output"))

    assert placeholders(download)
    assert part not in download + SearchText.objects.values_list("output", flat=True).get()
    assert json.loads(body(client.get(f"{base}/receipt")))["outputs"] == {}
    assert body(client.post(f"{base}/output")) == printed


def test_live_output_shows_a_bars_latest_state_and_masks_what_is_drawn(cast):
    request = cast.running()
    latest = (
        f"/3\r2/3\r3/3\n\x1b[31m{IN_PIECES}\x1b[0m\n" + "WARNING:root:slow\n" * 2 + "\r1%\r2%\x1b["
    )

    executions.show_progress(request.id, f"head\n{CARD[4:]}\n\rbar 0/3\r1", latest)

    assert re.fullmatch(
        r"3/3\n\[card:\w+\]\nWARNING:root:slow\n\[This warning was printed 2 times.\]\n2%",
        fresh(request).execution.live_output,
    )
