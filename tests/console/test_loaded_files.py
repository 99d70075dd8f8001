"""The notice that lists the workspace's files that code would run."""

MODULES = {f"part{number:02}.py": b"n = %d\n" % number for number in range(20)}


def notice_for(cast, client, code):
    cast.finished(files=MODULES)
    client.force_login(cast.rita)
    page = client.get(f"/requests/{cast.submit(code).id}/").text
    return page.partition('<div class="notice warn" hx-target="#sheet">')[2].partition("</div>")[0]


def test_the_page_lists_just_the_modules_that_were_read(cast, client):
    notice = notice_for(cast, client, "import part03, requests")

    assert "This also runs" in notice
    assert [name for name in MODULES if name in notice] == ["part03.py"]


def test_where_analysis_cannot_tell_it_lists_them_all_and_folds_most_away(cast, client):
    in_view, _, folded = notice_for(cast, client, "__import__(input())").partition("<details>")

    assert "This may load" in in_view
    assert "And 12 more" in folded
    assert all(name in in_view + folded for name in MODULES)
