"""What the two gates and the timeline say of a run's files."""

import html
import re

import pytest
from django.utils.html import strip_tags

from approvals.actions import executions
from sandbox.jobs import Ending, Outcome

DAYS = {f"day{n:02}.csv": f"v\n{n}\n".encode() for n in range(60)}


@pytest.fixture
def page(cast, client):
    client.force_login(cast.rita)
    return lambda request: client.get(f"/requests/{request.id}/").text


def words(markup):
    return " ".join(html.unescape(strip_tags(markup)).split())


def rows(markup):
    return list(
        map(words, re.findall(r'class="change[ "].*?<summary>(.*?)</summary>', markup, re.S))
    )


def held(cast, inputs, files):
    cast.with_inputs(inputs, work_dir=True)
    return cast.finished("print(1)", files=files)


def test_many_files_are_summed_up_and_only_the_worst_is_open(cast, page):
    inputs = DAYS | {"sales.csv": b"v\n" + b"1\n" * 300, "x.txt": b"x" * 99, "a.txt": b"a"}
    files = dict.fromkeys([*DAYS, "sales.csv"], b"") | {"x.txt": None, "a.txt": None}

    shown = page(held(cast, inputs, files | {"b.txt": b"a", "Makefile": b"all:", "n.txt": b"n"}))

    summary = "Empties 61 of the user's files, deletes 1, moves 1, plants 1; 1 new file."
    assert summary in words(shown)
    assert [row.split()[3] for row in rows(shown)[:2]] == ["sales.csv.", "x.txt."]
    assert rows(shown)[2].startswith("Plants Makefile")
    assert shown.count('class="effect"') == 1


def test_a_file_is_named_once_and_a_long_name_is_given_whole(cast, page):
    long = "folder/" * 12 + "b.txt"

    shown = page(held(cast, {"a.txt": b"a", long: b"b"}, {"a.txt": None, long: None}))

    changes = words(shown.partition('id="changes"')[2].partition("</section>")[0])
    assert [changes.count(text) for text in ("a.txt", long, "Deletes your", "Deletes it")] == [
        1,
        1,
        2,
        0,
    ]
    assert "Release makes these changes in the user's real folder" in changes


def test_a_move_is_one_row_and_no_loss(cast, client, page):
    request = held(cast, {"a.csv": b"v\n1\n"}, {"a.csv": None, "old/a.csv": b"v\n1\n"})

    assert rows(page(request)) == ["Moves your input a.csv to old/a.csv. contents unchanged"]
    opened = client.get(f"/requests/{request.id}/effects/0").text
    assert words(opened) == "Its contents are unchanged. Before After"


@pytest.mark.parametrize(("target", "harm"), [("b.txt", "Overwrites"), ("Makefile", "Plants")])
def test_a_move_does_not_hide_the_harm_at_its_other_end(cast, page, target, harm):
    request = held(cast, {"a.txt": b"a", "b.txt": b"b"}, {"a.txt": None, target: b"a"})

    assert [row.split()[0] for row in rows(page(request))] == [harm, "Moves"]


@pytest.mark.parametrize(
    ("ending", "exit_code", "said"),
    [
        (Ending.FINISHED, 0, []),
        (Ending.FINISHED, 3, ["failed with exit status 3"]),
        (Ending.TIMED_OUT, 137, ["timed out"]),
    ],
)
def test_a_run_that_failed_says_so_and_does_not_invite_a_release(
    cast, page, ending, exit_code, said
):
    cast.with_inputs({"a.txt": b"whole"})
    request = cast.running("print(1)")
    executions.finish(request.id, Outcome(ending, exit_code, b"", cast.files({"a.txt": b"wh"})))

    shown = page(request)

    assert re.findall(r"It ([\w ]+), so its files may be half-written", words(shown)) == said
    assert ('class="primary" data-key="y"' in shown) == (not said)


def removing(names):
    return "import os\n" + "".join(f"os.remove({name!r})\n" for name in names)


def test_the_first_gate_counts_many_files_and_folds_their_names(cast, page):
    cast.with_inputs(DAYS, work_dir=True)

    shown = page(cast.submit(removing(list(DAYS)[:9])))

    assert "Approving lets it delete 9 files in the user's real folder." in words(shown)
    assert shown.count("<li>delete <code>") == 9


def test_the_first_gates_notice_is_in_the_past_after_the_run(cast, page):
    cast.with_inputs({"a.txt": b"a"}, work_dir=True)
    request = cast.submit(removing(["a.txt"]))
    assert "Approving lets it delete a.txt in" in words(page(request))

    shown = words(page(cast.finish(request, files={"a.txt": None})))

    assert "The approval let it delete a.txt in" in shown
    assert "after the run" not in shown


def test_deleting_a_file_that_is_not_named_covers_none_of_the_users(cast, page):
    cast.with_inputs({"a.txt": b"a"})

    shown = words(page(cast.submit("import os\nos.remove(input())")))

    assert "Approving covers none of the user's files. Any change" in shown


def test_the_timeline_says_what_was_discarded_and_how_much_an_undo_takes_back(cast, client, page):
    cast.discard(held(cast, {"a.txt": b"a"}, {"a.txt": None}), reason="Mine.")
    cast.finished("print(2)", files={"b.txt": b"b", "c.txt": b"c"})
    cast.finished("print(3)", files={"d.txt": b"d"})

    shown = client.get(f"/sessions/{cast.session.id}/").text

    assert "Not kept: Deletes 1 of the user's files. Deletes your input a.txt." in words(shown)
    assert "2 new files. New: b.txt New: c.txt" in words(shown)
    assert "changes to 2 files in the user's real folder? 1 later run is undone too." in shown
