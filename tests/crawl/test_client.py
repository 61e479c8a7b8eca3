import gzip
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from email.utils import formatdate

import numpy as np
import pytest
from review_site import review_site

from stayrank.web import (
    MAX_FAILURES_IN_A_ROW,
    MAX_ROBOTS_BYTES,
    FetchError,
    FetchPolicy,
    OutOfTime,
    PoliteClient,
    Postponed,
)

QUICK = FetchPolicy(delay=0, retries=2, backoff=0.05, max_bytes=10_000, contact="ops@example.org")


@pytest.fixture
def site():
    with review_site() as site:
        yield site


@pytest.fixture
def client(site):
    with PoliteClient([site.url], QUICK) as client:
        yield client


def test_429_waits_as_told_and_the_client_says_who_it_is(site, client):
    site.paths["/a"] = [(429, {"Retry-After": "1"}, b""), b"page"]
    assert client.get(f"{site.url}/a").body == b"page"
    assert np.diff(site.times("/a")) >= 1
    agents = {headers["User-Agent"] for _, _, headers in site.log}
    assert agents == {"stayrank (hotel ranking crawler; ops@example.org)"}


def test_a_host_that_asks_for_a_long_pause_is_left_alone(site, client):
    site.paths["/a"] = (503, {"Retry-After": formatdate(time.time() + 9_000, usegmt=True)}, b"")
    for path in ("/a", "/b"):
        with pytest.raises(FetchError, match="asks for a pause"):
            client.get(site.url + path)
    assert [path for path, *_ in site.log] == ["/robots.txt", "/a"]


def test_500_is_retried_with_backoff_but_a_block_is_not(site, client):
    site.paths |= {"/a": 500, "/b": 403}
    for path, status in (("/a", 500), ("/b", 403)):
        with pytest.raises(FetchError, match=f"HTTP {status}"):
            client.get(site.url + path)
    assert (np.diff(site.times("/a")) >= [0.05, 0.1]).all()
    assert len(site.times("/b")) == 1
    for _ in range(MAX_FAILURES_IN_A_ROW):
        with pytest.raises(FetchError) as failure:
            client.get(f"{site.url}/b")
    assert "in a row" in str(failure.value)


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_trickle_is_stopped_at_the_deadline(site, start):
    def trickle(handler):
        handler.wfile.write(start)
        for _ in range(600):
            handler.wfile.write(b"x")
            time.sleep(0.05)

    site.paths["/a"] = trickle
    policy = replace(QUICK, timeout=1.5, retries=0)
    with (
        PoliteClient([site.url], policy) as client,
        pytest.raises(FetchError, match=r"took longer.*/a"),
    ):
        client.get(f"{site.url}/a")


def test_redirects_keep_to_the_hosts_and_to_robots(site, client):
    with review_site() as other:
        targets = {"/ok": "/page", "/loop": "/loop", "/off": other.url, "/sly": "/private"}
        site.paths = {path: (302, {"Location": to}, b"") for path, to in targets.items()}
        site.paths |= {"/page": b"page", "/robots.txt": b"User-agent: stayrank\nDisallow: /priv"}
        assert client.get(f"{site.url}/ok").url == f"{site.url}/page"
        for path, why in (("/loop", "loop"), ("/off", "not on a configured"), ("/sly", "forbids")):
            with pytest.raises(FetchError, match=why):
                client.get(site.url + path)
        assert not other.log and not site.times("/private")


def test_nothing_is_fetched_while_robots_txt_fails(site, client):
    site.paths = {"/robots.txt": 503, "/a": b"page"}
    with pytest.raises(FetchError, match="rules cannot be read"):
        client.get(f"{site.url}/a")
    assert not site.times("/a")


RULES = b"User-agent: *\nDisallow: /b\n"
PADDING = b"# padding\n" * (MAX_ROBOTS_BYTES // 5)


@pytest.mark.parametrize(
    ("answer", "allows_b"),
    [
        (204, True),
        ((302, {"Location": "/robots.txt"}, b""), True),
        ("elsewhere", False),
        (RULES + PADDING + b"Disallow: /a", False),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(RULES + PADDING)), False),
        (b"User-agent: stay\nUser-agent: rank\nDisallow: /\n" + RULES, False),
        (b"User-agent: *\rDisallow: /\r\rUSER-AGENT: StayRank/1.0\rDisallow: /b", False),
    ],
    ids=["empty", "loop", "other host", "long", "long and packed", "other agents", "our group"],
)
def test_robots_txt_is_read_as_rfc_9309_says(site, client, answer, allows_b):
    with review_site() as other:
        other.paths["/rules"] = RULES
        moved = (301, {"Location": f"{other.url}/rules"}, b"")
        site.paths = {"/robots.txt": moved if answer == "elsewhere" else answer}
        site.paths |= {"/a": b"page", "/b": b"page"}
        assert client.get(f"{site.url}/a").body == b"page"
    with nullcontext() if allows_b else pytest.raises(FetchError, match="forbids"):
        client.get(f"{site.url}/b")


@pytest.mark.parametrize("status", [507, 520, 524])
def test_any_passing_server_error_is_retried(site, client, status):
    site.paths["/a"] = [status, b"page"]
    assert client.get(f"{site.url}/a").body == b"page"


@pytest.mark.parametrize(("headers", "tries"), [({}, 3), ({"Retry-After": "100"}, 1)])
def test_a_host_that_keeps_answering_429_is_left_alone(site, client, headers, tries):
    site.paths["/a"] = (429, headers, b"")
    with pytest.raises(FetchError):
        client.get(f"{site.url}/a")
    with pytest.raises(Postponed):
        client.get(f"{site.url}/b")
    assert len(site.log) == 1 + tries


def test_no_wait_is_begun_that_would_pass_the_deadline(site):
    site.paths = {"/robots.txt": b"User-agent: *\nCrawl-delay: 9000", "/a": b"page"}
    policy = replace(QUICK, deadline=time.monotonic() + 600)
    with PoliteClient([site.url], policy) as client, pytest.raises(OutOfTime):
        client.get(f"{site.url}/a")


def test_threads_share_the_crawl_delay(site, client):
    site.paths = {"/robots.txt": b"User-agent: *\nCrawl-delay: 0.2", "/a": b"page"}
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(client.get, [f"{site.url}/a"] * 3))
    assert len(site.log) == 4
    assert np.diff([moment for _, moment, _ in site.log]).min() >= 0.2


def test_size_is_capped_as_sent_and_as_decompressed(site, client):
    packed = {"Content-Encoding": "gzip"}
    site.paths = {
        "/fits": (200, packed, gzip.compress(b"x" * 10_000)),
        "/stated": (200, {"Content-Length": "99999999"}, b"x"),
        "/unstated": b"x" * 10_001,
        "/packed": (200, packed, gzip.compress(b"x" * 5_000_000)),
    }
    assert len(client.get(f"{site.url}/fits").body) == 10_000
    for path in ("/stated", "/unstated", "/packed"):
        with pytest.raises(FetchError, match="larger than"):
            client.get(site.url + path)


def test_keys_stay_out_of_errors_and_logs(site, client, caplog):
    caplog.set_level(logging.DEBUG)
    site.paths["/a?key=secret"] = (302, {"Location": "/b?key=secret"}, b"")
    with pytest.raises(FetchError, match="404") as failure:
        client.get(site.url.replace("//", "//me:secret@") + "/a?key=secret")
    assert "HTTP Request" in caplog.text
    assert "secret" not in caplog.text + str(failure.value)
