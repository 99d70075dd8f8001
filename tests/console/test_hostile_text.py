import pytest

from approvals.actions import uploads
from tests.rig.cast import FLAGGED

HOSTILE = '"><x-evil onload=1>\x1b[31m\u202e{{7*7}}'


@pytest.fixture
def request_with_hostile_text(cast):
    session = cast.open_session(HOSTILE, on_behalf_of=HOSTILE)
    uploads.set_inputs(session, cast.files({HOSTILE: b"1"}))
    return cast.finished(
        f"{FLAGGED}# {HOSTILE}",
        output=HOSTILE.encode() + b"\xff",
        files={
            f"{HOSTILE}\r\nX-Evil: 1.png": b"<script>",
            "a.html": b"<script>",
            "b.svg": b"<svg>",
        },
        session=session,
        **dict.fromkeys(["note", "requester", "task", "explanation"], HOSTILE),
    )


@pytest.mark.parametrize(
    "path",
    ["/history/", "/requests/{0.id}/", "/sessions/{0.session_id}/", "/audit/", "/audit/events/"],
)
def test_markup_and_escapes_show_as_text(cast, client, request_with_hostile_text, path):
    client.force_login(cast.ada)

    page = client.get(path.format(request_with_hostile_text))

    assert "&lt;x-evil onload=1&gt;␛[31m⟨U+202E⟩{{7*7}}" in page.text
    assert not any(raw in page.text for raw in ("<x-evil", "\x1b", "\u202e"))
    assert "script-src 'self';" in page["Content-Security-Policy"]


def test_no_file_is_served_as_active_content(cast, client, request_with_hostile_text):
    client.force_login(cast.ada)
    base = f"/requests/{request_with_hostile_text.id}"

    files = [
        client.get(f"{base}/{path}") for path in ("changes/0", "changes/1", "changes/2", "output")
    ]

    assert [file["Content-Type"] for file in files] == ["image/png"] + [
        "application/octet-stream"
    ] * 3
    assert all(file["Content-Disposition"].startswith("attachment") for file in files[1:])
    for file in files:
        assert file["X-Content-Type-Options"] == "nosniff"
        assert file["Content-Security-Policy"] == "default-src 'none'; sandbox"
        assert "X-Evil" not in file
