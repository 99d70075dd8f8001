import pytest
from click import ClickException
from django.db import transaction

from approvals.actions import checkpoints, sign_ins
from approvals.audit import keys
from approvals.audit.keys import Signer
from approvals.errors import Conflict, Invalid
from approvals.models import Verification
from console.commands.audit import verify


def run(*arguments):
    verify.main(list(map(str, arguments)), standalone_mode=False)


def test_it_says_how_much_the_key_vouches_for(cast, capsys):
    size = checkpoints.sign().size
    sign_ins.note_success(cast.rita, sign_ins.Means.PASSWORD)

    run("--key", Signer.load().public_key)

    assert f"by your key covers the first {size} of them" in capsys.readouterr().out


@pytest.mark.parametrize("state", ["never signed", "signed", "key lost", "all lost"])
def test_a_key_that_signed_nothing_here_fails(cast, settings, state):
    if state != "never signed":
        checkpoints.sign()
    if state.endswith("lost"):
        settings.MAYRUN_SIGNING_KEY.unlink()
    if state == "all lost":
        keys.last_signed_file().unlink()

    with pytest.raises(Invalid, match=r"none of your keys|no checkpoint"):
        run("--key", Signer.new().public_key)
    assert not Verification.objects.exists()


@pytest.mark.parametrize("text", ["", "\ufeff\r\n"])
def test_an_empty_file_of_keys_fails(cast, tmp_path, text):
    (tmp_path / "kept").write_text(checkpoints.sign().note)
    (tmp_path / "keys").write_text(text)

    with pytest.raises(Invalid, match="holds no key"):
        run("--key", tmp_path / "keys", "--checkpoint", tmp_path / "kept")


@pytest.fixture
def rolled_back(cast):
    """The database as it was at an earlier checkpoint, and no later one beside the key."""
    checkpoints.sign()
    with transaction.atomic():
        sign_ins.note_success(cast.rita, sign_ins.Means.PASSWORD)
        checkpoints.sign()
        transaction.set_rollback(True)
    keys.last_signed_file().unlink()


@pytest.mark.parametrize("also", ["nothing", "an empty file", "no key"])
def test_a_rollback_is_not_hidden_by_deleting_the_last_checkpoint(rolled_back, settings, also):
    public_key = Signer.load().public_key
    if also == "an empty file":
        keys.last_signed_file().touch()
    if also == "no key":
        settings.MAYRUN_SIGNING_KEY.unlink()

    with pytest.raises(ClickException, match=r"signing-key\.checkpoint, is missing"):
        run(*(["--key", public_key] if also == "no key" else []))
    assert Verification.objects.get().events is None


def test_nor_does_the_next_signing_hide_it(rolled_back, capsys):
    before = Signer.load().origin

    with pytest.raises(Conflict, match=r"is missing.*key restart"):
        checkpoints.sign()

    assert checkpoints.restart().origin != before
    run()
    assert "intact" in capsys.readouterr().out


def test_a_first_signing_that_was_cut_short_is_no_damage(cast):
    Signer.new().save()

    run()

    assert checkpoints.sign().origin == Signer.load().origin
