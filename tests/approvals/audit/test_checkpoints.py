import base64
import stat
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from approvals.actions import checkpoints, sign_ins
from approvals.audit.checks import Damage
from approvals.audit.keys import Signer
from approvals.audit.verify import verify
from approvals.errors import Conflict, Invalid
from approvals.models import Checkpoint, Event
from mayrun_verify import NotProven
from mayrun_verify.notes import PublicKey, open_checkpoint, open_note
from tests.rig.evidence import history, rewrite, unguarded
from tests.rig.rfc9162 import merkle_tree_hash

# The example in c2sp.org/signed-note.
SPEC_KEY = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k"
SPEC_SIGNATURE = (
    "— example.com/foo Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKu"
    "wHjG1Yu72IneyaQM=\n"
)


def test_the_specifications_own_example_verifies():
    text, key = "This is an example message.\n", PublicKey.parse(SPEC_KEY)

    assert open_note(f"{text}\n{SPEC_SIGNATURE}", [key]) == text
    with pytest.raises(NotProven, match="does not match its signature"):
        open_note(f"{text.upper()}\n{SPEC_SIGNATURE}", [key])


def test_a_checkpoint_is_origin_size_root_and_a_signature(cast, settings):
    note = checkpoints.sign().note

    leaves = [bytes(body) for body in Event.objects.values_list("body", flat=True)]
    origin, size, root, blank, signature, end = note.split("\n")
    assert (int(size), base64.b64decode(root)) == (len(leaves), merkle_tree_hash(leaves))
    assert (blank, signature.split(" ")[:2], end) == ("", ["—", origin], "")
    assert stat.S_IMODE(settings.MAYRUN_SIGNING_KEY.stat().st_mode) == 0o600
    assert open_checkpoint(note + SPEC_SIGNATURE, [Signer.load().public_key]).size == len(leaves)


def test_an_idle_record_is_not_signed_again(cast):
    first = checkpoints.sign()
    assert checkpoints.sign() == first

    sign_ins.note_success(cast.rita, sign_ins.Means.PASSWORD)
    assert checkpoints.sign().size == first.size + 1


def test_both_keys_sign_a_rotation_and_old_checkpoints_still_verify(cast, settings):
    before, old = checkpoints.sign(), Signer.load()

    handover, new = checkpoints.rotate_key(), Signer.load()
    cast.finished()

    for signer in (old, new):
        assert open_checkpoint(handover.note, [signer.public_key]).size == before.size + 1
    with pytest.raises(NotProven, match="none of your keys"):
        open_checkpoint(checkpoints.sign().note, [old.public_key])
    assert Event.objects.get(number=handover.size).fields["data"]["key"] == str(new.public_key)
    old_secret = base64.b64encode(old.secret.private_bytes_raw()).decode()
    assert old_secret not in settings.MAYRUN_SIGNING_KEY.read_text()
    verify({"Old": before.note})
    with pytest.raises(Invalid, match="none of your keys"):
        verify({"Old": before.note}, [new.public_key])


@pytest.mark.parametrize("change", [lambda events: events[:-1], lambda events: events[::-1]])
def test_someone_with_only_the_database_cannot_get_a_forgery_signed(cast, change):
    checkpoints.sign()
    with unguarded():
        rewrite(change(history()), carefully=True)
        Checkpoint.objects.all().delete()

        with pytest.raises(Conflict, match="will not be signed"):
            checkpoints.sign()
        with pytest.raises(Damage, match="The last checkpoint signed"):
            verify()


def test_a_lost_key_is_never_replaced_in_silence(cast, settings):
    before, public_key = checkpoints.sign(), Signer.load().public_key
    settings.MAYRUN_SIGNING_KEY.unlink()

    with pytest.raises(Conflict, match="key restart"):
        checkpoints.sign()
    with pytest.raises(Damage, match="key is missing"):
        verify()
    verify({"Mine": before.note}, [public_key])

    assert checkpoints.restart().origin != before.origin
    verify({"Mine": before.note}, [public_key])


@pytest.fixture
def webhook(settings):
    """It fails once, and then keeps what it is sent."""
    statuses, received = [503], []

    class Listener(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(statuses.pop() if statuses else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Listener) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        settings.MAYRUN_CHECKPOINT_WEBHOOK = f"http://127.0.0.1:{server.server_port}/s3cret"
        yield received
        server.shutdown()


def test_sending_is_retried_until_each_destination_has_it(cast, settings, tmp_path, webhook):
    settings.MAYRUN_CHECKPOINT_FOLDER = folder = tmp_path / "share"
    signed = checkpoints.sign()

    checkpoints.send(signed)
    problem = Checkpoint.objects.get().delivery_problem
    folder.mkdir()
    for _ in range(2):
        checkpoints.send(Checkpoint.objects.get())

    assert "folder did not take it" in problem
    assert "HTTP 503" in problem
    assert "s3cret" not in problem
    assert [path.read_text() for path in folder.iterdir()] == [signed.note]
    assert webhook == [signed.note] * 2
    assert Checkpoint.objects.get().delivery_problem == ""
