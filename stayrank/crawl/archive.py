"""Stored pages, and a journal of each hotel's visits.

A page is stored before the journal that names it, and the journal after every page, so a crawl
that is killed loses at most one request. Pages name their reviewers, so they expire.
"""

import gzip
import hashlib
from collections.abc import Container, Iterator
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel

from stayrank.errors import InputError, LakeError
from stayrank.hashing import number_for
from stayrank.sources import find_files
from stayrank.sources.files import load_bytes
from stayrank.storage import Storage
from stayrank.web import public_url

PAGE_SUFFIXES = (".html", ".htm", ".xhtml")


def page_id_of(body: bytes) -> str:
    """Name a page by its content."""
    return hashlib.sha256(body).hexdigest()[:32]


def source_id_of(hotel_id: str, address: str) -> str:
    """Name the journal of a hotel's URL or saved file."""
    return hashlib.sha256(repr((hotel_id, address)).encode()).hexdigest()[:24]


def _file(page_id: str) -> str:
    return f"raw_pages/{page_id}.html.gz"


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

    def latest(self, address: str) -> PageVersion | None:
        wanted = number_for(address)
        return next((v for v in reversed(self.versions) if v.address_id == wanted), None)

    def holds(self, address: str, body: bytes) -> bool:
        """Whether that address last held the same."""
        latest = self.latest(address)
        return latest is not None and latest.page_id == page_id_of(body)

    def enter(
        self, address: str, shown: str, body: bytes, seen_at: datetime, charset: str | None = None
    ) -> None:
        version = PageVersion(
            page_id=page_id_of(body),
            address=shown,
            address_id=number_for(address),
            seen_at=seen_at,
            charset=charset,
        )
        self.versions.append(version)


class Archive:
    def __init__(self, store: Storage) -> None:
        self.store = store
        self._saved: dict[str, Path] = {}  # the user's own files, which are not copied

    def journal(self, hotel_id: str, address: str) -> Journal:
        source_id = source_id_of(hotel_id, address)
        return self._load(f"{source_id}.json") or Journal(source_id=source_id, hotel_id=hotel_id)

    def _load(self, name: str) -> Journal | None:
        saved = self.store.get(f"crawl_journals/{name}")
        try:
            return None if saved is None else Journal.model_validate_json(saved)
        except ValueError:
            remedy = "Restore it, or remove it to fetch that hotel's pages anew."
            raise LakeError("A journal is damaged.", remedy, f"crawl_journals/{name}") from None

    def save(self, journal: Journal) -> None:
        name = f"crawl_journals/{journal.source_id}.json"
        self.store.put(name, journal.model_dump_json().encode())

    def add(self, journal: Journal, url: str, body: bytes, charset: str | None) -> None:
        """Store a fetched page, and enter it in the journal."""
        self.store.put(_file(page_id_of(body)), gzip.compress(body, 6, mtime=0))
        journal.enter(url, public_url(url), body, datetime.now(UTC), charset)

    def body(self, version: PageVersion) -> bytes | None:
        """Give a page's bytes, or None once it has expired."""
        if version.page_id in self._saved:
            return load_bytes(self._saved[version.page_id])
        stored = self.store.get(_file(version.page_id))
        return stored and gzip.decompress(stored)

    def crawled(self) -> Iterator[Journal]:
        """Go through the journals of all URLs that ever gave a page."""
        for journal in filter(None, map(self._load, self.store.names("crawl_journals"))):
            if journal.visits:
                yield journal

    def expire(self, days: float, read: Container[str]) -> int:
        """Delete the pages that were not fetched within so many days, and count them.

        One whose id is not among those `read` stays, or its reviews would be lost.
        """
        if not (stored := {f"raw_pages/{name}" for name in self.store.names("raw_pages")}):
            return 0
        oldest = datetime.now(UTC) - timedelta(days)
        for version in (version for journal in self.crawled() for version in journal.versions):
            if version.seen_at > oldest or version.page_id not in read:
                stored.discard(_file(version.page_id))
        for name in stored:
            self.store.delete(name)
        return len(stored)

    def add_saved_pages(self, location: str, max_bytes: int) -> list[Journal]:
        """Enter a folder's pages in journals, as seen when each file last changed."""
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
            journals.append(journal := self.journal(hotel_id, name))
            self._saved[page_id_of(body)] = file
            if not journal.holds(name, body):
                journal.enter(name, name, body, saved_at)
                self.save(journal)
        return journals
