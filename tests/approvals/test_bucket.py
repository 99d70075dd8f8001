"""Against moto, behind a gate that answers as S3 does to credentials with fewer rights."""

import random
import threading
import uuid

import boto3
import pytest
from django.utils import timezone
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import make_server

from approvals.actions import erasure, scrubbing, sessions
from approvals.errors import Conflict
from approvals.files.packs import PackFile
from approvals.files.store import TeamFiles, store_id
from approvals.models import Erasure

pytestmark = pytest.mark.slow

OF_VERSIONS = {"ListBucketVersions", "DeleteObjectVersion"}


class Gate:
    def __init__(self):
        self.denied = set()
        self._moto = DomainDispatcherApplication(create_backend_app)

    @Request.application
    def __call__(self, call):
        right = {"PUT": "PutObject", "DELETE": "DeleteObject"}.get(call.method, "GetObject")
        if "versions" in call.args:
            right = "ListBucketVersions"
        if "versionId" in call.args:
            right += "Version"
        refusal = Response("<Error><Code>AccessDenied</Code></Error>", 403)
        if right in self.denied:
            return refusal
        answer = Response.from_app(self._moto, call.environ)
        return refusal if answer.status_code == 404 and "ListBucket" in self.denied else answer


@pytest.fixture
def gate(monkeypatch):
    server = make_server("127.0.0.1", 0, gate := Gate(), threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.port}")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    yield gate
    server.shutdown()
    server.server_close()


@pytest.fixture
def bucket(gate, cast, settings):
    bucket = boto3.Session().resource("s3").create_bucket(Bucket=uuid.uuid4().hex)
    place = {"bucket_name": bucket.name, "location": "console"}
    ours = {"BACKEND": "approvals.files.bucket.Bucket", "OPTIONS": place}
    settings.STORAGES = settings.STORAGES | {"default": ours}
    return bucket


@pytest.fixture
def erase(cast, monkeypatch):
    monkeypatch.setattr(scrubbing, "SAVE_GRACE", -scrubbing.SAVE_GRACE)

    def erase():
        for _ in range(2):
            cast.finished(files={"payroll.csv": b"secret"})
        sessions.leave(cast.session)
        erasure.erase(cast.session, None, "Asked to.", cast.ada)

    return erase


def test_erasure_leaves_no_version_and_no_marker(bucket, cast, erase):
    cast.files({"from before it kept versions": b"secret"})
    bucket.Versioning().enable()
    kept = TeamFiles(cast.other_team.id).save([b"secret"])

    erase()

    assert [each.object_key for each in bucket.object_versions.all()] == [
        f"console/{cast.other_team.id}/{kept[:2]}/{kept}"
    ]


@pytest.mark.parametrize("right", sorted(OF_VERSIONS))
def test_versions_that_cannot_be_deleted_are_reported_and_go_later(bucket, gate, erase, right):
    bucket.Versioning().enable()
    gate.denied = {right}

    with pytest.raises(Conflict, match=f"still stored.*s3:{right}"):
        erase()
    gate.denied = set()
    scrubbing.delete_released_files()

    assert Erasure.objects.exists()
    assert list(bucket.object_versions.all()) == []


def test_the_three_rights_over_objects_are_enough(bucket, gate, cast, erase):
    gate.denied = {"ListBucket", *OF_VERSIONS}

    assert store_id() == store_id()
    assert not TeamFiles(cast.team.id).is_intact("0" * 64)
    erase()

    gate.denied = set()
    assert [each.key for each in bucket.objects.all() if len(each.key) > 64] == []


@pytest.mark.parametrize("right", ["GetObject", "PutObject"])
def test_a_missing_right_is_named(bucket, gate, right):
    gate.denied = {right}

    with pytest.raises(OSError, match=f"s3:{right}"):
        store_id()


@pytest.mark.slow
def test_a_second_version_of_a_large_file_keeps_no_second_copy(bucket, cast):
    bucket.Versioning().enable()
    files, content = TeamFiles(cast.team.id), random.Random(1).randbytes(3_000_000)
    files.save([content])

    sha256 = files.save([content, b"more"])

    assert sum(each.size for each in bucket.object_versions.all()) < 4_000_000
    assert files.read(sha256) == content + b"more"


def test_a_chunk_that_was_saved_again_outlasts_a_deletion(bucket, cast):
    files = TeamFiles(cast.team.id)
    sha256 = files.save([bytes(100_000)])
    moment = timezone.now()
    files.save([bytes(100_000)])

    assert files.delete_unless_saved_after(sha256, moment)
    assert files.is_intact(sha256)


def test_a_pack_that_no_row_names_is_deleted(bucket):
    PackFile(f"{uuid.uuid4()}-1", 2).save_part(1, b"secret")

    scrubbing.delete_leftovers()

    assert not list(bucket.objects.filter(Prefix="console/packs/"))
