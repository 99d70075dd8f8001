"""What the console does about packages and commands that the image does not have."""

import sys

import pytest

from approvals.actions import decisions, erasure, sessions
from approvals.actions.submissions import Context, submit
from approvals.errors import Invalid
from approvals.models import SelfTest
from approvals.queries.answers import message_for
from approvals.queries.instructions import instructions_for
from approvals.queries.wanted import wanted_from
from sandbox.inventory import Inventory
from tests.rig.cast import fresh, key


def publish(cast, *added):
    modules = {*sys.stdlib_module_names, "pandas", *added}
    inventory = Inventory(modules=modules, commands={"pip", "jq"}, added=added)
    packages = ("pandas==2.3.1", *(f"{name}==1.0" for name in added))
    cast.publish_image(f"sha256:{len(cast.images)}", packages=packages, inventory=inventory)
    cast.session = cast.open_session()


@pytest.fixture(autouse=True)
def image(cast):
    publish(cast)


def shell(cast, code):
    return submit(cast.session, key(), [("sh", code)], Context())


def wanted(cast, team=None):
    return wanted_from(team or cast.team, SelfTest.objects.latest("id"))


def test_a_dead_end_goes_back_with_what_there_is_and_keeps_its_findings(cast):
    request = fresh(cast.submit("import yfinance\nprint(yfinance.download('X'))"))

    assert request.status == "denied"
    assert [finding.category for finding in request.verdict.findings][:1] == ["network"]
    assert "It imports `yfinance`" in message_for(request)
    assert "Use what there is: pandas." in message_for(request)


def test_an_edit_that_could_only_fail_is_not_saved(cast):
    request = cast.submit()

    with pytest.raises(Invalid, match="`tidal`"):
        decisions.edit_and_approve(request, cast.rita, request.verdict.digest, ["import tidal"])


def test_a_denial_names_nothing_from_a_confidential_file(cast):
    cast.with_inputs({"pay.sh": b"jane_doe 4200\n"}, confidential=["pay.sh"])

    request = fresh(shell(cast, "sh pay.sh"))

    assert request.status == "denied"
    assert message_for(request).endswith("as it is, so nobody was asked.")
    assert wanted(cast).commands == []


def test_a_denial_masks_what_it_quotes_of_a_file(cast):
    cast.with_inputs({"phones.txt": b"415-555-0109\n"})

    request = fresh(shell(cast, "sh phones.txt"))

    assert request.status == "denied"
    assert "0109" not in message_for(request)


def test_admins_see_what_the_most_sessions_wanted_and_the_command_that_adds_it(cast, client):
    cast.submit("import tidal")
    cast.submit("import tidal")
    cast.submit("import cv2, ace_tools")
    cast.session = cast.open_session()
    shell(cast, "pip install opencv_python-headless==4.1")
    shell(cast, "in2csv a.xlsx")
    client.force_login(cast.ada)

    found, page = wanted(cast), client.get("/admin/default/").text

    assert [(want.name, want.sessions) for want in found.packages] == [
        ("opencv-python-headless", 2),
        ("tidal", 1),
    ]
    assert [want.name for want in found.commands] == ["in2csv"]
    assert "opencv-python-headless tidal &gt; more-packages.txt" in page
    assert "mayrun image build --requirements more-packages.txt" in page
    assert wanted(cast, cast.other_team).packages == []


def test_an_added_package_leaves_the_list_runs_unasked_and_stays_in_the_next_image(cast):
    cast.submit("import tidal, geokit")

    publish(cast, "tidal")

    assert [want.name for want in wanted(cast).packages] == ["geokit"]
    assert "tidal==1.0 geokit" in wanted(cast).command
    assert cast.submit("import tidal").status == "approved"


def test_erasure_takes_the_names_that_the_code_wanted(cast):
    cast.submit("import jane_doe")
    sessions.end(cast.session, cast.ada)

    erasure.erase(cast.session, None, "Asked for.", cast.ada)

    assert wanted(cast).packages == []


def test_the_model_is_told_its_files_packages_and_rules_in_a_few_lines(cast):
    files = {f"raw/{n:03}.csv": b"" for n in range(300)}
    files |= {"form.csv": b"", "card 4111 1111 1111 1111.txt": b"", "a\u202eb.csv": b""}
    cast.with_inputs(files, writable=["form.csv"], timeout=45)

    listing, packages, rules, network = instructions_for(fresh(cast.session)).split("\n")

    assert "'a\\u202eb.csv', 'card [" in listing
    assert "'form.csv' (yours to change), 'raw/000.csv'" in listing
    assert listing.endswith(" and 283 more.")
    assert packages == "Packages: pandas. Nothing can be installed."
    assert "not variables" in rules
    assert "45 s" in rules
    assert network == "There is no network."
