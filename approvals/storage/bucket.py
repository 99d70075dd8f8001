import errno
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import IO, Any, cast

from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from storages.backends.s3 import S3Storage


@contextmanager
def _as_a_disk_would_fail() -> Iterator[None]:
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        code = error.response["Error"]["Code"] if isinstance(error, ClientError) else ""
        number = errno.ENOENT if code == "404" else errno.EREMOTE
        raise OSError(number, f"The bucket failed: {code or type(error).__name__}") from error


class Bucket(S3Storage):  # type: ignore[misc]
    def __init__(self, bucket_name: str, location: str) -> None:
        super().__init__(
            bucket_name=bucket_name,
            location=location,
            max_memory_size=1024 * 1024,
            transfer_config=TransferConfig(use_threads=False),
            client_config=Config(connect_timeout=5, read_timeout=15, retries={"mode": "standard"}),
        )

    @_as_a_disk_would_fail()
    def _open(self, name: str, mode: str = "rb") -> IO[bytes]:
        # `file` downloads it, here where a failure is translated.
        return cast(IO[bytes], super()._open(name, mode).file)

    @_as_a_disk_would_fail()
    def _save(self, name: str, content: Any) -> str:
        return str(super()._save(name, content))

    @_as_a_disk_would_fail()
    def delete(self, name: str) -> None:
        super().delete(name)

    @_as_a_disk_would_fail()
    def get_modified_time(self, name: str) -> datetime:
        # It is in whole seconds, and an erasure must never take a file for older than it is.
        return cast(datetime, super().get_modified_time(name)) + timedelta(seconds=1)
