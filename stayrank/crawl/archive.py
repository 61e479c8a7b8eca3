"""Stored pages, and a journal of each hotel's visits.

A page is stored before the journal that names it, and the journal after every page, so a crawl
that is killed loses at most one request.
"""

import gzip
import hashlib
from datetime import UTC, date, datetime
from pathlib import Path

from pydantic import BaseModel

from stayrank.errors import InputError, LakeError
from stayrank.hashing import number_for
from stayrank.sources import find_files
from stayrank.sources.files import load_bytes
from stayrank.storage import Storage

PAGE_SUFFIXES = (".html", ".htm", ".xhtml")


class PageVersion(BaseModel):
    """What one address held at one time."""

    page_id: str
    address: str
    address_id: int
    seen_at: datetime
    charset: str | None = None


class Visit(BaseModel):
    """What is needed to ask whether a page has changed."""

    etag: str | None
    last_modified: str | None
    parser: str


class Journal(BaseModel):
    """One hotel's URL or saved file. URLs map to their place in the list of reviews, from 1.

    Attributes:
        pending: Pages that a crawl still has to fetch.
        watched: Later pages to check each time, as new reviews may appear on them.
        settled: Keys of the reviews that finished crawls have seen.
        unsettled: Those of an unfinished one. Unseen reviews may lie beyond them.
        first_page_until: Its newest review's date. A newer last page shows an oldest-first list.
    """

    source_id: str
    hotel_id: str
    versions: list[PageVersion] = []
    visits: dict[str, Visit] = {}
    pending: dict[str, int] = {}
    watched: dict[str, int] = {}
    settled: set[int] = set()
    unsettled: set[int] = set()
    first_page_until: date | None = None
    checked_at: float = 0.0
    problem: str = ""

    def latest(self, address: str) -> PageVersion | None:
        wanted = number_for(address)
        return next((v for v in reversed(self.versions) if v.address_id == wanted), None)


def _damaged(name: str) -> LakeError:
    remedy = "Restore it, or remove the crawl_journals folder to fetch every page anew."
    return LakeError("A file of the crawl is missing or damaged.", remedy, name)


class Archive:
    def __init__(self, store: Storage) -> None:
        self.store = store

    def journal(self, hotel_id: str, address: str) -> Journal:
        source_id = hashlib.sha256(repr((hotel_id, address)).encode()).hexdigest()[:24]
        saved = self.store.get(f"crawl_journals/{source_id}.json")
        if saved is None:
            return Journal(source_id=source_id, hotel_id=hotel_id)
        try:
            return Journal.model_validate_json(saved)
        except ValueError:
            raise _damaged(f"crawl_journals/{source_id}.json") from None

    def save(self, journal: Journal) -> None:
        name = f"crawl_journals/{journal.source_id}.json"
        self.store.put(name, journal.model_dump_json().encode())

    def add(
        self,
        journal: Journal,
        address: str,
        shown: str,
        body: bytes,
        seen_at: datetime,
        charset: str | None = None,
    ) -> bool:
        """Store a page and enter it in the journal, unless that address last held the same."""
        page_id, latest = hashlib.sha256(body).hexdigest()[:32], journal.latest(address)
        if latest and latest.page_id == page_id:
            return False
        self.store.put(f"raw_pages/{page_id}.html.gz", gzip.compress(body, 6, mtime=0))
        version = PageVersion(
            page_id=page_id,
            address=shown,
            address_id=number_for(address),
            seen_at=seen_at,
            charset=charset,
        )
        journal.versions.append(version)
        return True

    def body(self, version: PageVersion) -> bytes:
        name = f"raw_pages/{version.page_id}.html.gz"
        if (stored := self.store.get(name)) is None:
            raise _damaged(name)
        return gzip.decompress(stored)

    def add_saved_pages(self, location: str, max_bytes: int) -> list[Journal]:
        """Store a folder's pages. A file's time of change stands for when it was seen."""
        root, journals = Path(location), []
        for file in find_files(location, "sources.pages", PAGE_SUFFIXES):
            parts = file.relative_to(root).parts or (file.name,)
            if any(folder.endswith("_files") for folder in parts[:-1]):
                continue  # a browser's folder of a page's frames and pictures
            hotel_id = parts[0] if parts[1:] else Path(file.name.removesuffix(".gz")).stem
            if file.stat().st_size > max_bytes or len(body := load_bytes(file)) > max_bytes:
                raise InputError(
                    "A saved page is too large.",
                    "Remove it, or raise reviews.max_page_megabytes.",
                    file,
                )
            name, saved_at = "/".join(parts), datetime.fromtimestamp(file.stat().st_mtime, UTC)
            journals.append(self.journal(hotel_id, name))
            if self.add(journals[-1], name, name, body, saved_at):
                self.save(journals[-1])
        return journals
