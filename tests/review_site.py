"""A review site on loopback that records what is asked of it, and projects that read reviews."""

import gzip
import hashlib
import json
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler

import pandas as pd
import pyarrow as pa

from stayrank.config import Settings
from stayrank.simulate.serving import serve
from stayrank.tasks.hotels import list_hotels
from stayrank.tasks.pages import crawl_pages, expire_pages, parse_pages
from stayrank.tasks.reviews import merge_page_reviews, read_review_table
from stayrank.tasks.sources import SOURCE_STAGES


@dataclass
class Site:
    """A path's answer is a body, a status, (status, headers, body), or a function of the handler.

    A list gives its answers in turn, and then keeps to the last.
    """

    url: str = ""
    paths: dict = field(default_factory=dict)
    log: list = field(default_factory=list)  # (path, time, headers)
    bodies: list = field(default_factory=list)  # paths that were sent in full

    def times(self, path):
        return [moment for asked, moment, _ in self.log if asked == path]

    def list_reviews(self, name, numbers, each=3):
        numbers = list(numbers)
        for page, start in enumerate(range(0, len(numbers), each), start=1):
            following = f"/{name}/{page + 1}" if numbers[start + each :] else None
            self.paths[f"/{name}/{page}"] = page_of(numbers[start : start + each], following)


def page_of(reviews, following=None, **hotel):
    """A number stands for a review of that many days into 2024."""
    reviews = [
        {"reviewBody": f"Stay {r} was good.", "datePublished": str(date(2024, 1, 1) + timedelta(r))}
        if isinstance(r, int)
        else r
        for r in reviews
    ]
    markup = json.dumps({"@type": "Hotel", "review": reviews, **hotel}, ensure_ascii=False)
    link = f'<a rel="next" href="{following}">more</a>' if following else ""
    return f'<script type="application/ld+json">{markup}</script>{link}'.encode()


@contextmanager
def review_site():
    site = Site()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.log.append((self.path, time.monotonic(), self.headers))
            answer = site.paths.get(self.path, 404)
            if isinstance(answer, list):
                answer = answer.pop(0) if answer[1:] else answer[0]
            with suppress(ConnectionError):
                answer(self) if callable(answer) else self.send(answer)

        def send(self, answer):
            if isinstance(answer, bytes):
                tag = f'"{hashlib.sha256(answer).hexdigest()}"'
                is_same = self.headers["If-None-Match"] == tag
                answer = 304 if is_same else (200, {"ETag": tag}, answer)
            status, headers, body = (answer, {}, b"") if isinstance(answer, int) else answer
            site.bodies += [self.path] if body else []
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with serve(Handler) as site.url:
        yield site


def project(folder, hotels=None, sources=None, **reviews):
    """Settings for a frame of hotels, which is read into the lake."""
    sources = dict(sources or {})
    if hotels is not None:
        hotels.to_csv(folder / "hotels.csv", index=False)
        sources["hotels"] = {"path": "hotels.csv"}
    given = {
        "sources": sources,
        "reviews": {"crawl": True, "delay_seconds": 0, "retries": 0} | reviews,
    }
    settings = Settings.model_validate(given, context={"folder": folder})
    SOURCE_STAGES["hotels"].fn(settings)
    return settings


def gather(settings):
    list_hotels.fn(settings)
    stages = (crawl_pages, parse_pages, read_review_table, merge_page_reviews, expire_pages)
    return [stage.fn(settings) for stage in stages]


def lake_text(folder):
    """Everything in a project's lake, unpacked."""

    def unpacked(file):
        data = file.read_bytes()
        if data.startswith(b"PAR1"):
            return pd.read_parquet(file).to_csv()
        if data.startswith(b"ARROW1"):
            return pa.ipc.open_file(data).read_pandas().to_csv()
        return str(gzip.decompress(data) if file.suffix == ".gz" else data)

    return "".join(unpacked(file) for file in (folder / "data_lake").rglob("*") if file.is_file())
