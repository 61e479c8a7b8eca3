"""A source's files on S3, reached as the lake's are."""

from collections.abc import Iterator
from contextlib import contextmanager
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO

from botocore.exceptions import BotoCoreError, ClientError

from stayrank.errors import InputError
from stayrank.lake.s3 import Bucket


@contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError, OSError) as error:
        remedy = "Check the bucket in the source's `path`, and the environment's AWS variables."
        raise InputError("S3 did not give the source.", remedy, address, str(error)) from None


class SourceBucket(Bucket):
    """The bucket of an `s3://` address, to be read only."""

    def __init__(self, address: str) -> None:
        self._address = address
        with _explained(address):
            super().__init__(address)
        self._key = address.removeprefix(f"s3://{self._bucket}").removeprefix("/")

    def tags(self) -> dict[str, str]:
        """Give the ETag of every object whose address starts with this one, by its address."""
        with _explained(self._address):
            pages = self._client.get_paginator("list_objects_v2")
            return {
                f"s3://{self._bucket}/{entry['Key']}": entry["ETag"]
                for page in pages.paginate(Bucket=self._bucket, Prefix=self._key)
                for entry in page.get("Contents", ())
            }

    @contextmanager
    def download(self) -> Iterator[IO[bytes]]:
        """Copy the object to a temporary file, in one request, so that it is of one version."""
        with TemporaryFile() as file:
            with _explained(self._address):
                copyfileobj(
                    self._client.get_object(Bucket=self._bucket, Key=self._key)["Body"], file
                )
            file.seek(0)
            yield file
