"""A search log in the compact form that the fit reads, gathered a part at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from stayrank.errors import ModelError
from stayrank.markets import HOTEL
from stayrank.model.terms import known_values
from stayrank.model.travellers import LABELS, TRIP_COLUMNS, purpose_name
from stayrank.schemas.searches import SEARCHES
from stayrank.searches.kinds import COST, Kind, attribute_kinds
from stayrank.sources.events import as_known_before
from stayrank.sources.searches import search_numbers
from stayrank.weeks import mondays

SAMPLE_ROWS = 200_000  # the first parts that hold this many show what kind each attribute is
VOTERS = 5  # of a hotel's last showings, so that one supplier's odd row does not become its record
_LABELS = ("purpose", *LABELS)


class NoClicks(ModelError):
    """There is nothing to learn from before that date."""


@dataclass(frozen=True)
class SearchLog:
    """Searches by city, and their rows in the same order.

    Attributes:
        searches: A row each: `city` and `visitor` as numbers, its `size` in rows, and what it
            states. A search without a visitor's id has a visitor of its own. Its `lot`, from 0 to
            1, follows from its id.
        rows: `profile`, `position`, `log_price`, `log_usual`, `clicked`, `booked`, `is_sponsored`,
            `is_later_page`, and perhaps `cost`.
        offers: The same rows' attributes that are not their hotels'. Labels are categories.
        profiles: Each distinct description of a hotel in a week: its `hotel`, as a number, the
            week's `monday`, and its characteristics.
        hotels: `city` and `hotel_id`, in order, and the city's number as `city_code`.
        automated: How many searches were left out as a robot's.
    """

    searches: pd.DataFrame
    rows: pd.DataFrame
    offers: pd.DataFrame
    profiles: pd.DataFrame
    hotels: pd.DataFrame
    kinds: dict[str, Kind]
    as_of: date
    automated: int = 0

    @cached_property
    def starts(self) -> np.ndarray:
        """Each search's first row, and then the number of rows."""
        return np.r_[0, np.cumsum(self.searches["size"].to_numpy(np.int64))]

    @cached_property
    def hotel(self) -> np.ndarray:
        """Each row's hotel."""
        return self.profiles["hotel"].to_numpy()[self.rows["profile"].to_numpy()]

    @cached_property
    def search(self) -> np.ndarray:
        """Each row's search."""
        return self.per_row(np.arange(len(self.searches), dtype=np.int32))

    @cached_property
    def ages(self) -> np.ndarray:
        """Each search's days before the last day that has one."""
        days = self.searches["searched_at"].to_numpy("datetime64[D]").astype(np.int32)
        return days.max() - days

    @cached_property
    def clicks(self) -> np.ndarray:
        """Each search's clicks, where it has more than one offer to choose from."""
        return self.per_search(self.rows["clicked"]) * (self.searches["size"].to_numpy() > 1)

    @cached_property
    def is_returning(self) -> np.ndarray:
        """Whether each search's visitor has searched before."""
        times = self.searches["searched_at"]
        return (times > times.groupby(self.searches["visitor"]).transform("min")).to_numpy()

    @property
    def characteristics(self) -> pd.DataFrame:
        return self.profiles.drop(columns=["hotel", "monday"])

    @cached_property
    def latest(self) -> pd.DataFrame:
        """Each hotel's last known characteristics, as most of its last week's last rows agree."""
        times = self.per_row(self.searches["searched_at"].astype("int64"))
        by_time = np.argsort(times, kind="stable")
        shown = self.rows["profile"].take(by_time).reset_index(drop=True)
        last = np.full(len(self.profiles), -1)
        np.maximum.at(last, shown, shown.index)
        votes = np.bincount(shown.groupby(self.hotel[by_time]).tail(VOTERS), minlength=len(last))
        order = np.lexsort((last, votes, self.profiles["monday"], last >= 0))
        known = {name: known_values(self.profiles, name) for name in self.characteristics}
        in_order = pd.DataFrame(known, self.profiles.index).take(order)
        return in_order.groupby(self.profiles["hotel"].take(order)).last().reset_index(drop=True)

    def per_row(self, values: np.ndarray | pd.Series) -> np.ndarray:
        """Repeat each search's value for its rows."""
        return np.repeat(np.asarray(values), self.searches["size"].to_numpy())

    def per_search(self, values: np.ndarray | pd.Series) -> np.ndarray:
        """Add up the rows' values by search."""
        return np.add.reduceat(np.asarray(values), self.starts[:-1], dtype=float)

    def per_hotel(self, values: np.ndarray | pd.Series | None = None) -> np.ndarray:
        """Add up the rows' values by hotel, or count its rows."""
        return np.bincount(self.hotel, values, len(self.hotels))

    def sample(self, rows: int) -> np.ndarray:
        """Mark searches that have about this many rows, the same ones in any order of the log."""
        lots = self.searches["lot"].to_numpy()
        return lots <= np.quantile(lots, min(1, rows / len(self.rows)))

    def only(self, chosen: np.ndarray) -> "SearchLog":
        """Keep the searches where `chosen` is true."""
        is_kept = self.per_row(chosen)
        return replace(
            self,
            searches=self.searches[chosen].reset_index(drop=True),
            rows=self.rows[is_kept].reset_index(drop=True),
            offers=self.offers[is_kept].reset_index(drop=True),
        )


def _flag(values: pd.Series) -> np.ndarray:
    return values.to_numpy(float, na_value=0) > 0


def _searches(part: pd.DataFrame, firsts: np.ndarray, sizes: np.ndarray) -> pd.DataFrame:
    """Make a row for each search of a part, from its first row."""
    searches = part[["city", "searched_at", "currency", *TRIP_COLUMNS, *_LABELS]].take(firsts)
    stated = part[["search_id", "visitor_id", "random_order"]].take(firsts)
    hashes = pd.util.hash_array(stated["visitor_id"].astype("str").to_numpy(object))
    return searches.assign(
        size=sizes,
        visitor=hashes * stated["visitor_id"].notna().to_numpy(),
        lot=pd.util.hash_array(stated["search_id"].astype("str").to_numpy(object)) / 2.0**64,
        random_order=_flag(stated["random_order"]),
    )


def _compact(part: pd.DataFrame, kinds: dict[str, Kind]) -> list[pd.DataFrame]:
    """Split one part into searches, rows, offers and profiles."""
    part = part.reindex(columns=list(dict.fromkeys([*part, *SEARCHES.names, *kinds])))
    search = search_numbers(part)
    ids = pd.factorize(part["search_id"], sort=True)[0]
    began = part["searched_at"].groupby(search).transform("min").astype("int64")
    order = np.lexsort((part["position"].to_numpy(), search, began, ids))
    part["searched_at"] = part["searched_at"].dt.tz_localize(None)
    starts = np.flatnonzero(np.diff(search[order], prepend=-1))
    searches = _searches(part, order[starts], np.diff(starts, append=len(part)))

    described = part[[*HOTEL, *(name for name, kind in kinds.items() if kind == "hotel")]]
    described = described.assign(monday=mondays(part["searched_at"].dt.normalize()))
    unordered = described.groupby([*described], dropna=False, sort=False).ngroup().to_numpy()
    profile, distinct = pd.factorize(unordered[order])
    row_of = np.empty(len(distinct), int)
    row_of[profile] = order
    booked = _flag(part["booked"])
    rows = {
        "position": part["position"].to_numpy(np.int16),
        "log_price": np.log(part["price"].to_numpy(float)).astype(np.float32),
        "log_usual": np.log(part["usual_price"].to_numpy(float)).astype(np.float32),
        "clicked": _flag(part["clicked"]) | booked,
        "booked": booked,
        "is_sponsored": _flag(part["is_sponsored"]),
        "is_later_page": part["page"].to_numpy(float, na_value=np.nan) > 1,
    }
    if COST in part:
        rows[COST] = part[COST].to_numpy(np.float32)
    rows = {"profile": profile.astype(np.int32)} | {name: rows[name][order] for name in rows}
    offers = pd.DataFrame(index=part.index)
    for name in (name for name, kind in kinds.items() if kind.startswith("offer")):
        values = known_values(part, name)
        offers[name] = values.astype(np.float32) if values.dtype != "str" else values
    return [searches, pd.DataFrame(rows), offers.take(order), described.take(row_of)]


def _with_kinds(parts: Iterable[pd.DataFrame]) -> tuple[dict[str, Kind], Iterator[pd.DataFrame]]:
    """Find the attributes' kinds from the first parts, and give all the parts back."""
    rest, first = iter(parts), []
    for part in rest:
        first.append(part)
        if sum(map(len, first)) >= SAMPLE_ROWS:
            break
    kinds = attribute_kinds(pd.concat(first, ignore_index=True)) if first else {}
    return kinds, chain(first, rest)


def gather(
    parts: Iterable[pd.DataFrame],
    as_of: date,
    describe: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
    kinds: dict[str, Kind] | None = None,
) -> SearchLog:
    """Gather frames of the `searches` table, each of whole searches made before `as_of`.

    Args:
        parts: The latest first, since the first few show any `kinds` that are not given.
        describe: Adds other sources' characteristics to rows of `city`, `hotel_id` and `monday`.
    """
    parts = (as_known_before(part, as_of) for part in parts if len(part))
    if kinds is None:
        kinds, parts = _with_kinds(parts)
    found, known = [], 0
    for part in parts:
        found.append(_compact(part, kinds))
        found[-1][1]["profile"] += known
        known += len(found[-1][3])
    if not any(rows["clicked"].any() for _, rows, *_ in found):
        raise NoClicks(
            f"No search before {as_of} has a click or a booking.",
            "Check sources.searches and its `clicked` column, or choose a later date.",
        )
    searches, rows, offers, profiles = (
        pd.concat(frames, ignore_index=True) for frames in zip(*found, strict=True)
    )
    found.clear()

    by_hotel = profiles.groupby(HOTEL)
    hotels = by_hotel.size().index.to_frame(index=False)
    hotels["city_code"], cities = pd.factorize(hotels["city"])
    number = by_hotel.ngroup().to_numpy(np.int32)
    profiles = describe(profiles) if describe else profiles
    profiles = profiles.drop(columns=[*HOTEL, *offers], errors="ignore")
    if COST in profiles:
        rows[COST] = profiles.pop(COST).to_numpy(np.float32)[rows["profile"]]

    visitor = pd.factorize(searches["visitor"])[0]
    searches["visitor"] = np.where(searches["visitor"], visitor, len(searches) + searches.index)
    searches["city"] = cities.get_indexer(searches["city"])
    for name in _LABELS:
        labels = searches[name].astype("str").astype("category")
        searches[name] = labels.map(purpose_name, na_action="ignore").astype("category")
    city = np.repeat(searches["city"].to_numpy(np.int32), searches["size"])
    order = np.argsort(city, kind="stable")
    for frame in (rows, offers):
        for name in frame:
            values = frame[name].astype("category") if frame[name].dtype == "str" else frame[name]
            frame[name] = values.array.take(order)
    searches = searches.sort_values("city", kind="stable", ignore_index=True)
    return SearchLog(searches, rows, offers, profiles.assign(hotel=number), hotels, kinds, as_of)
