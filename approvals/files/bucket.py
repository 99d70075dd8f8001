import errno
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from http import HTTPStatus
from typing import IO, Any, cast

from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from storages.backends.s3 import S3Storage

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
        number = errno.ENOENT if code == "404" else errno.EREMOTE
        raise OSError(number, f"The bucket failed: {code or type(error).__name__}") from error


def _status(error: BaseException | None) -> int | None:
    if not isinstance(error, ClientError):
        return None
    return cast(int, error.response["ResponseMetadata"]["HTTPStatusCode"])


class Bucket(S3Storage):  # type: ignore[misc]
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

    def get_modified_time(self, name: str) -> datetime:
        with self._reading():
            # It is in whole seconds, and an erasure must never take a file for older than it is.
            return cast(datetime, super().get_modified_time(name)) + timedelta(seconds=1)

    @_as_a_disk_would_fail()
    def delete(self, name: str) -> None:
        """Every version of it: where a bucket keeps versions, a plain delete only hides them."""
        stored = self._object(name)
        try:
            for version in list(self.bucket.object_versions.filter(Prefix=stored.key)):
                if version.object_key == stored.key:
                    version.delete()
        except ClientError as error:
            if _status(error) not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_IMPLEMENTED):
                raise
            # A bucket with no versions needs no such right. Looking first leaves no marker.
            if _has_versions(stored) or stored.delete().get("DeleteMarker"):
                raise OSError(errno.EACCES, _TO_ERASE) from error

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


def _has_versions(stored: Any) -> bool:
    try:
        stored.load()
    except ClientError as error:
        return "x-amz-delete-marker" in error.response["ResponseMetadata"]["HTTPHeaders"]
    return stored.version_id not in (None, "null")
