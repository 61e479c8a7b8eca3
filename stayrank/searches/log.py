"""A search log in the compact form that the fit reads, gathered a part at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from stayrank.errors import ModelError
from stayrank.markets import HOTEL
from stayrank.model.travellers import TRIP_COLUMNS, purpose_name
from stayrank.schemas.searches import SEARCHES
from stayrank.sources.searches import search_numbers
from stayrank.weeks import mondays

RECENT_DAYS = 14  # searches without a click are kept this long, for their hotels and prices
COST = "cost"
_OF_SEARCH = ["searched_at", "random_order", "purpose", "currency", *TRIP_COLUMNS]


class NoClicks(ModelError):
    """There is nothing to learn from before that date."""


@dataclass(frozen=True)
class SearchLog:
    """Searches by city, and their rows in the same order.

    Attributes:
        searches: A row each: `city` as a number, its `size` in rows, and what it states.
        rows: `profile`, `position`, `log_price`, `log_usual`, `clicked`, `booked`, perhaps `cost`.
        profiles: Each distinct description of a hotel in a week: its `hotel`, as a number, the
            week's `monday`, and its characteristics.
        hotels: `city` and `hotel_id`, in order, and the city's number as `city_code`.
        unclicked: How many searches had no click, whether or not they were kept.
    """

    searches: pd.DataFrame
    rows: pd.DataFrame
    profiles: pd.DataFrame
    hotels: pd.DataFrame
    as_of: date
    unclicked: int

    @property
    def starts(self) -> np.ndarray:
        """Each search's first row, and then the number of rows."""
        return np.r_[0, np.cumsum(self.searches["size"].to_numpy(np.int64))]

    @property
    def hotel(self) -> np.ndarray:
        """Each row's hotel."""
        return self.profiles["hotel"].to_numpy()[self.rows["profile"].to_numpy()]

    @property
    def characteristics(self) -> pd.DataFrame:
        return self.profiles.drop(columns=["hotel", "monday"])

    def per_row(self, values: np.ndarray | pd.Series) -> np.ndarray:
        """Repeat each search's value for its rows."""
        return np.repeat(np.asarray(values), self.searches["size"].to_numpy())

    def per_search(self, values: np.ndarray | pd.Series) -> np.ndarray:
        """Add up the rows' values by search."""
        return np.add.reduceat(np.asarray(values), self.starts[:-1], dtype=float)

    def only(self, chosen: np.ndarray) -> "SearchLog":
        """Keep the searches where `chosen` is true."""
        searches, rows = self.searches[chosen], self.rows[self.per_row(chosen)]
        return replace(
            self, searches=searches.reset_index(drop=True), rows=rows.reset_index(drop=True)
        )


def attributes_of(searches: pd.DataFrame) -> list[str]:
    """List the columns of a frame of searches that describe the hotel."""
    further = [name for name in searches if name not in (*SEARCHES.names, COST)]
    return [name for name in ("stars", "review_rating", *further) if name in searches]


def _compact(part: pd.DataFrame, recent: pd.Timestamp) -> tuple[pd.DataFrame, ...]:
    """Split one part into searches, rows and profiles. The last frame has those left out."""
    part = part.reindex(columns=list(dict.fromkeys([*part, *SEARCHES.names])))
    booked = part["booked"].fillna(False).to_numpy(bool)
    clicked = part["clicked"].fillna(False).to_numpy(bool) | booked
    search = search_numbers(part)
    has_click = np.bincount(search, clicked) > 0
    kept = np.flatnonzero(has_click[search] | (part["searched_at"] >= recent).to_numpy())
    kept = kept[np.lexsort((part["position"].to_numpy()[kept], search[kept]))]
    part, search = part.take(kept), search[kept]

    firsts = np.flatnonzero(np.diff(search, prepend=-1))
    searches = part[["city", *_OF_SEARCH]].take(firsts).assign(size=np.diff([*firsts, len(part)]))
    described = part[[*HOTEL, *attributes_of(part)]].assign(
        monday=mondays(part["searched_at"].dt.normalize())
    )
    profile = described.groupby([*described], dropna=False, sort=False).ngroup().to_numpy(np.int32)
    rows = {
        "profile": profile,
        "position": part["position"].to_numpy(np.int16),
        "log_price": np.log(part["price"].to_numpy(float)).astype(np.float32),
        "log_usual": np.log(part["usual_price"].to_numpy(float)).astype(np.float32),
        "clicked": clicked[kept],
        "booked": booked[kept],
    } | ({COST: part[COST].to_numpy(np.float32)} if COST in part else {})
    profiles = described.take(np.unique(profile, return_index=True)[1])
    return searches, pd.DataFrame(rows), profiles, pd.DataFrame(index=np.flatnonzero(~has_click))


def gather(
    parts: Iterable[pd.DataFrame],
    as_of: date,
    describe: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
) -> SearchLog:
    """Gather frames of the `searches` table, each of whole searches made before `as_of`.

    Args:
        describe: Adds other sources' characteristics to rows of `city`, `hotel_id` and `monday`.
    """
    recent, found, known = pd.Timestamp(as_of) - pd.Timedelta(days=RECENT_DAYS), [], 0
    for part in parts:
        if len(part):
            if part["searched_at"].dt.tz:
                part = part.assign(searched_at=part["searched_at"].dt.tz_localize(None))
            found.append(_compact(part, recent))
            found[-1][1]["profile"] += known
            known += len(found[-1][2])
    if not any(rows["clicked"].any() for _, rows, *_ in found):
        raise NoClicks(
            f"No search before {as_of} has a click or a booking.",
            "Check sources.searches and its `clicked` column, or choose a later date.",
        )
    searches, rows, profiles, unclicked = (
        pd.concat(f, ignore_index=True) for f in zip(*found, strict=True)
    )
    found.clear()

    by_hotel = profiles.groupby(HOTEL)
    hotels = by_hotel.size().index.to_frame(index=False)
    hotels["city_code"], cities = pd.factorize(hotels["city"])
    number = by_hotel.ngroup().to_numpy(np.int32)
    profiles = (describe(profiles) if describe else profiles).drop(columns=HOTEL)
    if COST in profiles:
        rows[COST] = profiles.pop(COST).to_numpy(np.float32)[rows["profile"]]

    searches = searches.assign(
        city=cities.get_indexer(searches["city"]),
        random_order=searches["random_order"].fillna(False).astype(bool),
        purpose=searches["purpose"].astype("category").map(purpose_name, na_action="ignore"),
    )
    order = np.argsort(
        np.repeat(searches["city"].to_numpy(np.int32), searches["size"]), kind="stable"
    )
    for name in rows:
        rows[name] = rows[name].to_numpy()[order]
    searches = searches.sort_values("city", kind="stable", ignore_index=True)
    return SearchLog(searches, rows, profiles.assign(hotel=number), hotels, as_of, len(unclicked))
