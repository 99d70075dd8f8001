from click.testing import CliRunner

from approvals.actions import sessions
from console.commands.audit import erase


def test_it_sums_up_what_stays_and_names_each_holder_once(cast):
    cast.with_inputs({f"{n:02}.csv": b"%d" % n for n in range(30)})
    request, other = cast.finished(output=b""), cast.finished(output=b"")
    sessions.end(cast.session, cast.rita)

    asked = CliRunner().invoke(erase, [str(request.id), "--reason", "Asked."], input="n\n")

    files, *holders = asked.output.partition("This cannot be undone")[0].splitlines()
    assert files.startswith("30 files will stay: '00.csv', ")
    assert files.endswith("and 20 more.")
    assert holders == ["Held by:", "  the session's inputs", f"  request {other.id}"]
