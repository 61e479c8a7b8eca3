"""A polite HTTP client, for hotels' pages and for map tiles."""

import asyncio
import logging
import math
import re
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable
from concurrent import futures
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from threading import Event, Thread
from typing import Self

import httpx
from protego import Protego

from stayrank.errors import StayrankError

PRODUCT = "stayrank"
MAX_REDIRECTS = 5
MAX_FAILURES_IN_A_ROW = 25
MAX_ROBOTS_BYTES = 1024**2
OTHER_HOST = "The address is not on a configured host."
_REDIRECTS = (301, 302, 303, 307, 308)
_TRANSIENT = {408, 429, *range(500, 600)} - {501, 505}
_AGENT_LINE = re.compile(r"(?im)^[ \t]*user[- ]?agent[ \t]*:[ \t]*([a-z_-]+).*")

interrupted = Event()  # set while a run is being stopped; every client then gives up at once


class FetchError(StayrankError):
    """A URL gave no usable answer. `status` is the HTTP status, if it came to one."""

    def __init__(self, problem: str, url: str | httpx.URL, status: int | None = None) -> None:
        super().__init__(problem, where=public_url(url))
        self.args, self.status = (problem, self.where, status), status


class _Transient(FetchError):
    """A failure that another try may not meet."""


class Postponed(FetchError):
    """The host is left alone for now, through no fault of this URL."""


class OutOfTime(Postponed):
    """The answer would come after the deadline."""


@dataclass(frozen=True)
class FetchPolicy:
    """How a client behaves. Times are in seconds.

    Attributes:
        delay: Between requests to one host. A longer crawl delay in robots.txt wins.
        timeout: For a whole request, from connecting to the last byte.
        backoff: Before the first retry. It doubles with each further one.
        max_wait: A host whose `Retry-After`s in a row add up to more is left alone instead.
        deadline: On the clock of `time.monotonic`. No request or wait goes past it.
        max_bytes: Of a body, both as sent and decompressed.
        contact: An address or URL for the user agent, where a site's owner can reach the user.
    """

    delay: float = 1.0
    timeout: float = 30.0
    retries: int = 3
    backoff: float = 1.0
    max_wait: float = 60.0
    deadline: float = math.inf
    max_bytes: int = 10 * 1024**2
    contact: str = ""


@dataclass(frozen=True)
class Response:
    """An answer from `url`, which is where any redirects led."""

    url: str = field(repr=False)
    status: int
    headers: httpx.Headers = field(repr=False)
    body: bytes = field(repr=False)
    charset: str | None = None

    @property
    def is_unchanged(self) -> bool:
        return self.status == 304


@dataclass
class _Host:
    delay: float
    ready_at: float = 0.0
    failures: int = 0
    asked_to_wait: float = 0.0  # since it last answered
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    reading_robots: asyncio.Lock = field(default_factory=asyncio.Lock)
    robots: dict[str, Protego] = field(default_factory=dict)  # by scheme
    refusal: str = ""  # why the host is left alone


def _parsed(url: str | httpx.URL) -> httpx.URL | None:
    try:
        parsed = httpx.URL(url)
        is_web = parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16
    except (httpx.InvalidURL, ValueError):
        return None
    return parsed if is_web else None


def host_of(url: str | httpx.URL) -> str:
    """`example.org`, or `example.org:8080`. Empty for anything but an HTTP or HTTPS URL."""
    parsed = _parsed(url)
    return parsed.netloc.decode() if parsed else ""


def public_url(url: str | httpx.URL) -> str:
    """A URL without its credentials and query, which may hold keys."""
    parsed = _parsed(url)
    return f"{parsed.scheme}://{host_of(parsed)}{parsed.path[:200]}" if parsed else ""


def _hide_keys(record: logging.LogRecord) -> bool:
    if isinstance(record.args, tuple):
        record.args = tuple(host_of(a) if isinstance(a, httpx.URL) else a for a in record.args)
    return "response_headers.complete" not in str(record.msg)  # it quotes `Location`


logging.getLogger("httpx").addFilter(_hide_keys)
logging.getLogger("httpcore.http11").addFilter(_hide_keys)


def _retry_after(header: str) -> float:
    if header.strip().isdecimal():
        return float(header)
    try:
        moment = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return 0.0
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


def _parse_robots(body: bytes) -> Protego:
    """Protego would apply a group for `stay` to `stayrank`, so other agents lose their names."""
    lines = body.decode("utf-8-sig", "replace").splitlines()
    text = "\n".join(lines[:-1] if len(body) > MAX_ROBOTS_BYTES else lines)  # that one is cut
    return Protego.parse(
        _AGENT_LINE.sub(
            lambda m: f"User-agent: {PRODUCT if m[1].lower() == PRODUCT else '-'}", text
        )
    )


async def _read_body(answer: httpx.Response, limit: int, may_cut: bool) -> bytes:
    """Inflated here, as httpx would inflate a chunk whole before its size could be checked."""
    url, coding = answer.url, answer.headers.get("content-encoding", "").lower()
    is_packed = coding in ("gzip", "x-gzip", "deflate")
    if coding in ("br", "zstd", "compress") or "," in coding:
        raise FetchError("The answer is compressed in a way that was not asked for.", url)
    too_big = FetchError(f"The answer is larger than the limit of {limit:,} bytes.", url)
    if not may_cut and int(answer.headers.get("content-length", 0)) > limit:
        raise too_big
    body, inflater = bytearray(), zlib.decompressobj(zlib.MAX_WBITS | 32)
    async for chunk in answer.aiter_raw():
        body += inflater.decompress(chunk, limit + 1 - len(body)) if is_packed else chunk
        if max(len(body), answer.num_bytes_downloaded) > limit:
            if may_cut:
                return bytes(body[: limit + 1])
            raise too_big
    if is_packed and not inflater.eof:
        raise _Transient("The answer was cut short.", url)
    return bytes(body)


class PoliteClient:
    """Fetches from the given hosts only, one request to a host at a time. Threads may share it.

    Use it in a `with` block. `hosts` are URLs, or names as `host_of` gives them. Requests run on
    an event loop of the client's own, since only there can one be stopped at a deadline.
    """

    def __init__(self, hosts: Iterable[str], policy: FetchPolicy | None = None) -> None:
        self.policy = policy = policy or FetchPolicy()
        self._allowed = {host_of(h if "://" in h else f"https://{h}") for h in hosts} - {""}
        self._hosts: dict[str, _Host] = defaultdict(lambda: _Host(policy.delay))
        self._is_closed = False
        about = "; ".join(filter(None, ["hotel ranking crawler", policy.contact]))
        self._headers = {"User-Agent": f"{PRODUCT} ({about})", "Accept-Encoding": "gzip"}

    def __enter__(self) -> Self:
        unproxied = dict.fromkeys(["all://127.0.0.1", "all://localhost"])
        self._http = httpx.AsyncClient(headers=self._headers, timeout=None, mounts=unproxied)
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def allows(self, url: str | httpx.URL) -> bool:
        return host_of(url) in self._allowed

    def get(self, url: str, etag: str | None = None, last_modified: str | None = None) -> Response:
        """A URL's body or, given validators from an earlier answer, word that it is unchanged.

        Raises:
            FetchError: For any other outcome. Its message has no query and no credentials.
            StayrankError: The run is being stopped.
        """
        if not (parsed := _parsed(url)):
            raise FetchError("The address is not a URL that starts with http:// or https://.", url)
        conditions = {"If-None-Match": etag, "If-Modified-Since": last_modified}
        headers = {name: v for name, v in conditions.items() if v and v.isascii()}
        self._check_time(parsed)
        request = asyncio.run_coroutine_threadsafe(self._follow(parsed, headers, False), self._loop)
        try:
            while not futures.wait([request], timeout=0.1).done:
                self._check_time(parsed)
            return request.result()
        finally:
            request.cancel()

    def _check_time(self, url: httpx.URL, wait: float = 0.0) -> None:
        if interrupted.is_set() or self._is_closed:
            raise StayrankError("Fetching was stopped.", "Run again to take it up.")
        if time.monotonic() + wait > self.policy.deadline:
            raise OutOfTime("The time for fetching is over.", url)

    async def _close(self) -> None:
        pending = asyncio.all_tasks() - {asyncio.current_task()}
        for request in pending:
            request.cancel()
        await asyncio.gather(*pending, return_exceptions=True)
        await self._http.aclose()
        await self._loop.shutdown_asyncgens()

    async def _follow(self, url: httpx.URL, headers: dict[str, str], is_robots: bool) -> Response:
        for _ in range(MAX_REDIRECTS + 1):
            # RFC 9309 has the way to a robots.txt followed to any host.
            if not (host_of(url) if is_robots else self.allows(url)):
                raise FetchError(OTHER_HOST, url)
            if not is_robots:
                await self._obey_robots(url)
            answer = await self._retry(url, headers, is_robots)
            is_whole = answer.status in (range(200, 300) if is_robots else (200, 203))
            if is_whole or (answer.is_unchanged and headers):
                return answer
            if answer.status not in _REDIRECTS or "location" not in answer.headers:
                raise FetchError(f"The site answered HTTP {answer.status}.", url, answer.status)
            url = url.join(answer.headers["location"])
        problem = f"The site redirects in a loop, or over {MAX_REDIRECTS} times."
        raise FetchError(problem, url, answer.status)

    async def _obey_robots(self, url: httpx.URL) -> None:
        host = self._hosts[host_of(url)]
        async with host.reading_robots:
            if url.scheme not in host.robots:
                await self._read_robots(url, host)
        if not host.robots[url.scheme].can_fetch(str(url), PRODUCT):
            raise FetchError("The site's robots.txt forbids the address.", url)

    async def _read_robots(self, url: httpx.URL, host: _Host) -> None:
        """As in RFC 9309, a missing file allows everything and an unreachable one nothing."""
        try:
            body = (await self._follow(url.join("/robots.txt"), {}, is_robots=True)).body
        except OutOfTime:
            raise
        except FetchError as error:
            body = b""
            if isinstance(error, _Transient) or not 300 <= (error.status or 0) < 500:
                host.refusal = f"The site's rules cannot be read. {error.problem}"
        host.robots[url.scheme] = rules = _parse_robots(body)
        rate = rules.request_rate(PRODUCT)
        pause = rate.seconds / max(rate.requests, 1) if rate else 0
        delay = max(host.delay, rules.crawl_delay(PRODUCT) or 0, pause)
        host.ready_at, host.delay = host.ready_at + delay - host.delay, delay

    async def _retry(self, url: httpx.URL, headers: dict[str, str], is_robots: bool) -> Response:
        host, policy = self._hosts[host_of(url)], self.policy
        async with host.turn:
            if host.failures >= MAX_FAILURES_IN_A_ROW:
                host.refusal = f"The site failed or refused {host.failures} URLs in a row."
            if host.refusal:
                raise Postponed(host.refusal, url)
            for attempt in range(policy.retries + 1):
                wait = max(host.ready_at - time.monotonic(), 0)
                if host.asked_to_wait > policy.max_wait or (
                    host.asked_to_wait and time.monotonic() + wait > policy.deadline
                ):
                    seconds = math.ceil(min(host.asked_to_wait, 1e9))
                    raise Postponed(f"The site asks for a pause of {seconds:,} seconds.", url)
                self._check_time(url, wait)
                await asyncio.sleep(wait)
                self._check_time(url)
                pause = host.delay
                try:
                    answer = await self._request(url, headers, is_robots)
                    if answer.status not in _TRANSIENT:
                        host.failures = host.failures + 1 if answer.status in (401, 403) else 0
                        host.asked_to_wait = 0
                        return answer
                    asked = max(_retry_after(answer.headers.get("retry-after", "")), 0)
                    pause, host.asked_to_wait = max(pause, asked), host.asked_to_wait + asked
                    raise _Transient(f"The site answered HTTP {answer.status}.", url, answer.status)
                except _Transient as error:
                    failure = error
                    if attempt < policy.retries:
                        pause = max(pause, min(policy.backoff * 2**attempt, policy.max_wait))
                finally:
                    host.ready_at = time.monotonic() + pause
            # A 429 is about the client, so the next URL would fare no better.
            host.failures += 1
            if failure.status == 429:
                host.refusal = f"The site answered HTTP 429 to {attempt + 1} tries in a row."
            raise failure

    async def _request(self, url: httpx.URL, headers: dict[str, str], is_robots: bool) -> Response:
        seconds = self.policy.timeout
        limit = MAX_ROBOTS_BYTES if is_robots else self.policy.max_bytes
        try:
            async with (
                asyncio.timeout(seconds),
                self._http.stream("GET", url, headers=headers) as answer,
            ):
                body = await _read_body(answer, limit, is_robots) if answer.is_success else b""
        except TimeoutError:
            raise _Transient(f"The answer took longer than {seconds:g} seconds.", url) from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, zlib.error) as error:
            # Only the kind of error: its text may quote a URL.
            raise _Transient(f"The request failed with {type(error).__name__}.", url) from None
        return Response(str(url), answer.status_code, answer.headers, body, answer.charset_encoding)
