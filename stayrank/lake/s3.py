"""A lake's files on S3. Each read and write is one request, and locks are conditional writes."""

import logging
import os
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

import pyarrow as pa
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session

LEASE_SECONDS = 60.0
FREE = b"free"
ABSENT = ("NoSuchKey", "404")
RACE_LOST = ("PreconditionFailed", "ConditionalRequestConflict")
THROTTLED = ("SlowDown", "TooManyRequests", "429")  # some stores allow a key one write a second
_ERRORS: dict[str, type[OSError]] = {
    **dict.fromkeys(ABSENT, FileNotFoundError),
    **dict.fromkeys(RACE_LOST, FileExistsError),
    **dict.fromkeys(THROTTLED, BlockingIOError),
}

log = logging.getLogger("stayrank")

_held: ContextVar[tuple["Lease", ...]] = ContextVar("leases", default=())


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        code = error.response["Error"].get("Code")
        raise _ERRORS.get(code, OSError)(error.response["Error"].get("Message") or code) from error
    except (BotoCoreError, ValueError) as error:
        raise OSError(str(error)) from error


@_as_os_errors()
@cache
def _client(region: str, endpoint: str | None) -> Any:
    """Reaches only the endpoint: by default botocore would ask EC2 for credentials."""
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    config = Config(
        max_pool_connections=64,
        retries={"mode": "standard"},
        request_checksum_calculation="when_required",  # some other stores refuse AWS's checksums
    )
    return Session().create_client("s3", region, endpoint_url=endpoint, config=config)


class Bucket:
    """The objects under one prefix. Its methods raise `OSError`, as a folder's do."""

    def __init__(self, location: str) -> None:
        self._bucket, _, prefix = location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        variable = os.environ.get
        self._client = _client(
            variable("AWS_REGION") or variable("AWS_DEFAULT_REGION") or "us-east-1",
            variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL"),
        )

    def _at(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + name}

    @_as_os_errors()
    def fetch(self, name: str) -> tuple[bytes, str]:
        """An object and its ETag."""
        found = self._client.get_object(**self._at(name))
        return found["Body"].read(), found["ETag"]

    @_as_os_errors()
    def replace(self, name: str, data: bytes, etag: str | None) -> str:
        """Write an object only if it has that ETag or, given None, is absent. Gives the new one."""
        condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
        return self._client.put_object(**self._at(name), Body=data, **condition)["ETag"]

    def open(self, name: str) -> pa.NativeFile:
        return pa.BufferReader(self.fetch(name)[0])

    @_as_os_errors()
    def head(self, name: str, size: int) -> bytes:
        return self._client.get_object(**self._at(name), Range=f"bytes=0-{size - 1}")["Body"].read()

    @_as_os_errors()
    def tail(self, name: str, size: int) -> bytes:
        return self._client.get_object(**self._at(name), Range=f"bytes=-{size}")["Body"].read()

    @_as_os_errors()
    def put(self, name: str, data: bytes | pa.Buffer) -> None:
        _require_leases()
        self._client.put_object(**self._at(name), Body=bytes(data))

    @_as_os_errors()
    def delete(self, name: str) -> None:
        _require_leases()
        self._client.head_object(**self._at(name))  # a deletion does not say if there was one
        self._client.delete_object(**self._at(name))

    @_as_os_errors()
    def stamps(self, folder: str, start: str = "") -> dict[str, object]:
        under = f"{self._prefix}{folder}/"
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=under + start, Delimiter="/"
        )
        found = (entry for page in pages for entry in page.get("Contents", ()))
        return {e["Key"].removeprefix(under): e["ETag"] for e in found if e["Key"] != under}

    def names(self, folder: str, start: str) -> list[str]:
        return list(self.stamps(folder, start))

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        lease = Lease(self, name)
        lease.acquire()
        token = _held.set((*_held.get(), lease))
        try:
            yield
        finally:
            _held.reset(token)
            lease.release()


class Lease:
    """A lock in an object, which its holder keeps rewriting.

    A waiter takes it when it says `FREE`, or has not changed for `LEASE_SECONDS` by the waiter's
    own clock. So a killed holder delays the next by that long, and clocks need not agree.
    """

    def __init__(self, bucket: Bucket, name: str) -> None:
        self._bucket, self._name, self._holder = bucket, name, uuid.uuid4().hex.encode()
        self._etag: str | None = None
        self._renewed_at = 0.0
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep, daemon=True)

    @property
    def is_valid(self) -> bool:
        """Whether a write begun now has half a lease in which to finish."""
        return time.monotonic() - self._renewed_at < LEASE_SECONDS / 2

    def _look(self) -> bytes:
        try:
            content, self._etag = self._bucket.fetch(self._name)
        except FileNotFoundError:
            content, self._etag = FREE, None
        return content

    def _write(self) -> bool:
        began = time.monotonic()
        try:
            content = b"%s %f" % (self._holder, began)
            self._etag = self._bucket.replace(self._name, content, self._etag)
        except (FileExistsError, FileNotFoundError, BlockingIOError):
            return False
        self._renewed_at = began
        return True

    def acquire(self) -> None:
        seen, since = FREE, time.monotonic()
        while True:
            if (content := self._look()) != seen:
                seen, since = content, time.monotonic()
            is_ours = content.startswith(self._holder)  # written, but the answer was lost
            is_open = content == FREE or is_ours or time.monotonic() - since > LEASE_SECONDS
            if is_open and self._write():
                break
            time.sleep(0.2)
        self._renewer.start()

    def _keep(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 10):
            with suppress(OSError):
                if self._look().startswith(self._holder):
                    self._write()

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        deadline = time.monotonic() + LEASE_SECONDS / 2
        while time.monotonic() < deadline:
            try:
                if self._look().startswith(self._holder):
                    self._bucket.replace(self._name, FREE, self._etag)
                return
            except OSError:
                time.sleep(LEASE_SECONDS / 100)
        log.warning("A lock in the lake could not be freed. The next run may wait a minute for it.")


def _require_leases() -> None:
    if not all(lease.is_valid for lease in _held.get()):
        raise OSError("This run could not renew its lock, so another may be writing")
