"""A log of what was answered, as files that `[sources.searches]` can read."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.config.sources import attribute_name
from stayrank.errors import SettingsError
from stayrank.identity import id_text
from stayrank.saving import save_file
from stayrank.schemas.searches import SEARCHES
from stayrank.service.contract import Offer

FILE_SECONDS = 60
FILE_ROWS = 100_000
MAX_WAITING_ROWS = 10 * FILE_ROWS
MAX_POSITION = 1_000
_OUTCOMES = ("clicked", "booked")
_CHARACTERISTICS = ("stars", "review_rating", "usual_price")
log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """One answer: its columns of `searches` that all rows share, and its offers from the top."""

    search: dict[str, Any]
    offers: list[Offer]


def _as_text(sent: object) -> str | None:
    if isinstance(sent, bool):
        return str(int(sent))
    return None if sent is None else id_text(sent)


def _characteristic(offers: list[Offer], name: str) -> pd.Series:
    """Gather what was sent under one name, as text, so that every file has the same types."""
    sent = [offer.get("characteristics", {}).get(name) for offer in offers]
    if name == "usual_price":
        sent = [
            offer.get("usual_price") or other for offer, other in zip(offers, sent, strict=True)
        ]
    return pd.Series([*map(_as_text, sent)], dtype="str")


def log_rows(entries: list[Entry], settings: Settings) -> pd.DataFrame:
    """Make a row for each offer, under the headers of the searches source, with no outcomes."""
    sizes = [len(entry.offers) for entry in entries]
    offers = [offer for entry in entries for offer in entry.offers]
    searches = pd.DataFrame([entry.search for entry in entries])
    rows = searches.take(np.repeat(np.arange(len(entries)), sizes)).reset_index(drop=True)
    rows["position"] = np.concatenate([np.arange(1, size + 1) for size in sizes])
    for name in ("hotel_id", "offer_id"):
        rows[name] = [_as_text(offer.get(name)) for offer in offers]
    for name in ("price", "commission", "is_sponsored"):
        rows[name] = [offer.get(name) for offer in offers]

    source = settings.sources.searches
    headers, attributes = (source.columns, source.attributes) if source else ({}, [])
    names = [name for name in SEARCHES.names if name in rows or headers.get(name)]
    rows = SEARCHES.cast(rows.reindex(columns=SEARCHES.names))[names]
    for name in _CHARACTERISTICS:
        rows[name] = pd.to_numeric(_characteristic(offers, name), errors="coerce").astype(float)
    unread = [name for name, header in headers.items() if not header]
    rows = rows.drop(columns=[*_OUTCOMES, *unread], errors="ignore").rename(columns=headers)
    for header in attributes:
        if header not in rows:
            rows[header] = _characteristic(offers, attribute_name(header))
    return rows


class AnswerLog:
    """Takes answers from the server's thread, and writes them to Parquet files in another.

    Attributes:
        lost: The answers that were let go, as the folder could not be written for too long.
    """

    def __init__(self, folder: Path, settings: Settings) -> None:
        if "://" not in settings.lake and folder.resolve().is_relative_to(
            Path(settings.lake).resolve()
        ):
            problem = "The log holds visitors' ids as they were sent, and the lake never may."
            raise SettingsError(problem, "Give --log a folder outside the lake.", folder)
        save_file(folder / ".writable", b"", make_folders=True)
        (folder / ".writable").unlink(missing_ok=True)
        self.folder, self.settings, self.lost = folder, settings, 0
        self._arrived = SimpleQueue[Entry]()
        self._waiting: list[Entry] = []

    def add(self, search: dict[str, Any], offers: list[Offer]) -> None:
        """Note one answer, as an `Entry`."""
        self._arrived.put(Entry(search, offers[:MAX_POSITION]))

    def _gather(self) -> int:
        """Move what has arrived to what is waiting, and count the rows of that."""
        while not self._arrived.empty():
            self._waiting.append(self._arrived.get())
        return sum(len(entry.offers) for entry in self._waiting)

    def write(self) -> None:
        """Write all that is waiting as one new file. After a failure it waits for the next try."""
        if not (rows := self._gather()):
            return
        name = f"{datetime.now(UTC):%Y-%m-%dT%H%M%S}-{uuid.uuid4().hex[:8]}.parquet"
        try:
            data = log_rows(self._waiting, self.settings).to_parquet(index=False)
            save_file(self.folder / name, data, make_folders=True)
        except Exception as error:  # another's message could quote a request
            cause = error.problem if isinstance(error, SettingsError) else type(error).__name__
            log.error("The log of answers cannot be written to %s: %s", self.folder, cause)
            if rows < MAX_WAITING_ROWS:
                return
            self.lost += len(self._waiting)
        self._waiting = []

    def _keep_writing(self, stop: Event) -> None:
        seconds = 0
        while not stop.wait(1):
            seconds += 1
            if seconds >= FILE_SECONDS or self._gather() >= FILE_ROWS:
                self.write()
                seconds = 0
        self.write()

    @contextmanager
    def writing(self) -> Iterator["AnswerLog"]:
        """Write a file each minute, sooner under load, and a last one on leaving."""
        stop = Event()
        thread = Thread(target=self._keep_writing, args=[stop])
        thread.start()
        try:
            yield self
        finally:
            stop.set()
            thread.join()
