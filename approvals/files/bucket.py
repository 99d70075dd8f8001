import errno
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from http import HTTPStatus
from typing import IO, Any, cast

from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from storages.backends.s3 import S3Storage

CALLS_AT_ONCE = 8
# Anything smaller is sent again sooner than asked after.
_RENEWED_BYTES = 64 * 1024
# A bucket's times are in whole seconds, and an erasure must never take a file for older than it is.
_ROUNDING = timedelta(seconds=1)
_PROBE = "read-probe"
_TO_USE = "Check the credentials, and allow them s3:GetObject, s3:PutObject and s3:DeleteObject"
_TO_ERASE = (
    "The bucket keeps versions, and refused to delete them. "
    "Allow s3:ListBucketVersions and s3:DeleteObjectVersion, and lift any object lock"
)


@contextmanager
def _as_a_disk_would_fail() -> Iterator[None]:
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        # An upload wraps the service's answer.
        cause = error.__context__ if isinstance(error, Boto3Error) else error
        code = cause.response["Error"]["Code"] if isinstance(cause, ClientError) else ""
        if _status(cause) == HTTPStatus.FORBIDDEN:
            raise OSError(errno.EACCES, f"The bucket refused ({code}). {_TO_USE}") from error
        number = errno.ENOENT if code in ("404", "NoSuchKey") else errno.EREMOTE
        raise OSError(number, f"The bucket failed: {code or type(error).__name__}") from error


def _status(error: BaseException | None) -> int | None:
    if not isinstance(error, ClientError):
        return None
    return cast(int, error.response["ResponseMetadata"]["HTTPStatusCode"])


class Bucket(S3Storage):  # type: ignore[misc]
    read_ahead = 4

    def __init__(self, bucket_name: str, location: str) -> None:
        super().__init__(
            bucket_name=bucket_name,
            location=location,
            max_memory_size=1024 * 1024,
            transfer_config=TransferConfig(use_threads=False),
            client_config=Config(connect_timeout=5, read_timeout=15, retries={"mode": "standard"}),
        )

    def _open(self, name: str, mode: str = "rb") -> IO[bytes]:
        with self._reading():
            file = super()._open(name, mode)
        # `file` downloads it, here where a failure is translated.
        with _as_a_disk_would_fail():
            return cast(IO[bytes], file.file)

    @_as_a_disk_would_fail()
    def _save(self, name: str, content: Any) -> str:
        return str(super()._save(name, content))

    def read(self, name: str) -> bytes:
        with self._reading():
            return cast(bytes, self._object(name).get()["Body"].read())

    @contextmanager
    def batch(self) -> Iterator["Batch"]:
        with ThreadPoolExecutor(CALLS_AT_ONCE) as threads:
            yield (batch := Batch(self, threads))
            batch.finish()

    @_as_a_disk_would_fail()
    def put(self, name: str, content: bytes) -> None:
        self._object(name).put(Body=content)

    @_as_a_disk_would_fail()
    def renew(self, name: str) -> bool:
        """Makes it count as saved now, without sending it. False if it must be sent."""
        stored = self._object(name)
        source = {"Bucket": stored.bucket_name, "Key": stored.key}
        try:
            copy = stored.copy_from(CopySource=source, MetadataDirective="REPLACE")
        except ClientError:
            return False
        old, new = copy.get("CopySourceVersionId"), copy.get("VersionId", "null")
        if old and new not in (old, "null"):
            # Or a bucket that keeps versions would keep a copy for each save.
            with suppress(ClientError):
                stored.Version(old).delete()
        return True

    def get_modified_time(self, name: str) -> datetime:
        with self._reading():
            return cast(datetime, self._object(name).last_modified) + _ROUNDING

    @_as_a_disk_would_fail()
    def listdir(self, path: str) -> tuple[list[str], list[str]]:
        return cast(tuple[list[str], list[str]], super().listdir(path))

    def delete(self, name: str) -> None:
        self._delete(name, None)

    def delete_unless_saved_after(self, name: str, moment: datetime) -> datetime | None:
        """Gives when it was saved, if it stays."""
        with suppress(FileNotFoundError):
            if (saved_at := self.get_modified_time(name)) > moment:
                return saved_at
        return self._delete(name, moment)

    @_as_a_disk_would_fail()
    def _delete(self, name: str, moment: datetime | None) -> datetime | None:
        """Every version of it: where a bucket keeps versions, a plain delete only hides them."""
        stored = self._object(name)
        try:
            listed = self.bucket.object_versions.filter(Prefix=stored.key)
            versions = [each for each in listed if each.object_key == stored.key]
            for version in versions:
                if moment and (saved_at := version.last_modified + _ROUNDING) > moment:
                    return cast(datetime, saved_at)
            for version in versions:
                version.delete()
        except ClientError as error:
            if _status(error) not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_IMPLEMENTED):
                raise
            # A bucket with no versions needs no such right. Looking first leaves no marker.
            if _has_versions(stored) or stored.delete().get("DeleteMarker"):
                raise OSError(errno.EACCES, _TO_ERASE) from error
        return None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Without s3:ListBucket, S3 says "forbidden" of an object that is not there."""
        with _as_a_disk_would_fail():
            try:
                yield
            except ClientError as error:
                if _status(error) != HTTPStatus.FORBIDDEN:
                    raise
                self._prove_that_reading_is_allowed()
                raise FileNotFoundError(errno.ENOENT, "The bucket has no such file") from error

    def _prove_that_reading_is_allowed(self) -> None:
        probe = self._object(_PROBE)
        try:
            probe.load()
        except ClientError:
            probe.put(Body=b"")
            probe.load()

    def _object(self, name: str) -> Any:
        return self.bucket.Object(f"{self.location}/{name}" if self.location else name)


class Batch:
    def __init__(self, bucket: Bucket, threads: ThreadPoolExecutor) -> None:
        self._bucket, self._threads = bucket, threads
        self._calls: deque[Future[object]] = deque()
        self._names: set[str] = set()
        self._renewed: list[str] = []

    def put(self, name: str, content: bytes) -> None:
        if name not in self._names:
            self._names.add(name)
            self._call(self._put, name, content)

    def finish(self) -> None:
        self._wait()
        # A bucket cannot look and delete in one step, so an erasure may have missed a renewal.
        for name in self._renewed:
            self._call(self._bucket.get_modified_time, name)
        self._wait()

    def _put(self, name: str, content: bytes) -> None:
        if len(content) > _RENEWED_BYTES and self._bucket.renew(name):
            self._renewed.append(name)
        else:
            self._bucket.put(name, content)

    def _call(self, function: Callable[..., object], *arguments: object) -> None:
        self._wait(leaving=CALLS_AT_ONCE - 1)
        self._calls.append(self._threads.submit(function, *arguments))

    def _wait(self, leaving: int = 0) -> None:
        while len(self._calls) > leaving:
            self._calls.popleft().result()


def _has_versions(stored: Any) -> bool:
    try:
        stored.load()
    except ClientError as error:
        return "x-amz-delete-marker" in error.response["ResponseMetadata"]["HTTPHeaders"]
    return stored.version_id not in (None, "null")
