"""What reviewers and auditors see of datasets, and what another team's do not."""

import re

import pytest

from approvals.actions import datasets
from approvals.files import sources
from approvals.models import Event

FILES = {"a.csv": "region\nnorth\n", "helper.py": "in_the_module = 1\n", "go.sh": "in_the_script\n"}


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "source").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return sources.listed(folder)


@pytest.fixture
def sales(cast, client, source):
    datasets.add("sales", source, [cast.team])
    cast.session = cast.open_session(datasets=["sales"])
    client.force_login(cast.rita)


def links_on(client, request):
    page = client.get(f"/requests/{request.id}/").text
    return set(re.findall(r'href="(/requests/[^"]+/datasets/\d+)"', page))


def test_a_reviewer_can_read_the_code_that_an_approval_lets_run(cast, client, sales):
    request = cast.submit("!sh datasets/sales/go.sh")

    links = links_on(client, request)
    shown = "".join(client.get(each, headers={"HX-Request": "true"}).text for each in links)

    assert "in_the_module" in shown
    assert "in_the_script" in shown
    assert Event.objects.filter(kind="file.downloaded").count() == len(links) == 2


def test_a_request_opens_no_file_of_a_dataset_that_it_would_not_run(cast, client, sales):
    request = cast.submit("import socket\nopen('datasets/sales/a.csv')")

    assert links_on(client, request) == set()
    assert client.get(f"/requests/{request.id}/datasets/0").status_code == 404


def test_search_finds_the_requests_that_had_a_version(cast, client, sales):
    request = cast.submit()
    client.force_login(cast.otto)

    assert str(request.id) in client.get("/audit/", {"q": cast.session.pinned[0].version[:12]}).text


def test_an_auditor_learns_the_names_of_their_own_teams_datasets_alone(cast, client, sales, source):
    datasets.add("merger", source, [cast.other_team], confidential=True)
    datasets.remove("merger")
    client.force_login(cast.otto)

    events = client.get("/audit/events/").text

    assert "read the dataset sales" in events
    assert "merger" not in events
