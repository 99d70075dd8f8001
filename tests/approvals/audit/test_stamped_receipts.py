import json
from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.audit.keys import Signer
from mayrun_verify.command import main
from mayrun_verify.notes import to_base64
from tests.rig.authority import Authority
from tests.rig.evidence import receipt_of


@pytest.fixture
def authority(cast, tmp_path):
    with Authority(tmp_path / "authority").serving() as authority, authority.in_use():
        yield authority


@pytest.fixture
def check(tmp_path, capsys):
    def check(receipt, *roots):
        (path := tmp_path / "receipt").write_text(json.dumps(receipt))
        trusting = [f"--authority={root}" for root in roots]
        status = main([str(path), "--key", str(Signer.load().public_key), *trusting])
        return f"{status}: {''.join(capsys.readouterr())}"

    return check


def test_a_receipt_has_a_stamp_that_only_its_authority_vouches_for(cast, authority, check):
    receipt = json.loads(receipt_of(cast.session, cast.finished()))
    other = Authority(authority.folder / "other")

    assert "Your authority stamped it at" in check(receipt, authority.root)
    assert "time stamp, which was not checked" in check(receipt)
    assert "1: NOT VERIFIED. The time stamp is signed by none" in check(receipt, other.root)


def test_an_outage_gives_a_receipt_that_proves_all_but_the_time(cast, authority, check):
    authority.answer = lambda query: 503

    receipt = json.loads(receipt_of(cast.session))

    assert check(receipt).startswith("0: VERIFIED")
    assert "1: NOT VERIFIED. The receipt has no time stamp" in check(receipt, authority.root)


def test_a_stamp_must_be_of_this_receipt_and_not_before_its_events(cast, authority, check):
    earlier, receipt = (json.loads(receipt_of(cast.session)) for _ in range(2))
    too_early = authority.stamp(receipt["checkpoint"], at=timezone.now() - timedelta(hours=1))

    assert "other than this checkpoint" in check(receipt | {"stamp": earlier["stamp"]})
    assert "is dated" in check(receipt | {"stamp": to_base64(too_early)}, authority.root)
    assert all(check(receipt | {"stamp": odd}).startswith("1") for odd in (None, "", 7, []))
    del receipt["nodes"]
    assert "'stamp' does not belong" in check(receipt | {"version": 1})
