"""Everything the ranking learns from, and the part of it that was known at a date."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import pandas as pd

from stayrank.errors import InputError
from stayrank.markets.hotels import FROM_BOOKINGS, feature_tables, list_hotels
from stayrank.markets.sales import weekly_sales
from stayrank.schemas import Table
from stayrank.schemas.sources import BOOKINGS, COSTS, HOTELS, MARKET_SIZES, RATES
from stayrank.sources.cells import unify_labels
from stayrank.sources.ids import require_same_ids
from stayrank.weeks import week_of


@dataclass(frozen=True)
class History:
    """The source tables, each row with its city.

    Attributes:
        features: Characteristics that other stages made, keyed by `hotel_id` and perhaps `week`.
        as_of: Nothing from this date on is here, except the prices on offer.
        start: Nights before this Monday are too old to learn from.
    """

    bookings: pd.DataFrame
    hotels: pd.DataFrame = field(default_factory=HOTELS.empty)
    rates: pd.DataFrame = field(default_factory=RATES.empty)
    costs: pd.DataFrame = field(default_factory=COSTS.empty)
    market_sizes: pd.DataFrame = field(default_factory=MARKET_SIZES.empty)
    features: tuple[pd.DataFrame, ...] = ()
    as_of: date | None = None
    start: date | None = None

    @cached_property
    def listed(self) -> pd.DataFrame:
        """Every known hotel with its attributes; see `list_hotels`."""
        return list_hotels(self.bookings, self.hotels, self.rates)

    @cached_property
    def sales(self) -> pd.DataFrame:
        """`weekly_sales` of the bookings that are not cancelled."""
        stands = self.bookings["cancelled_on"].isna()
        return weekly_sales(self.bookings if stands.all() else self.bookings[stands])

    @property
    def cities(self) -> list[str]:
        return sorted(self.bookings["city"].unique())

    def known_before(self, as_of: date, weeks: int) -> "History":
        """What could be known before a date, going back that many whole weeks."""
        start = as_of - timedelta(days=as_of.weekday(), weeks=weeks)
        now, then = pd.Timestamp(as_of), pd.Timestamp(start)
        bookings, rates, week = self.bookings, self.rates, week_of(as_of)
        live = (bookings["booked_on"] < now) & ~(bookings["cancelled_on"] < now)
        live &= bookings["check_out"] > then
        return replace(
            self,
            bookings=(bookings if live.all() else bookings[live]).assign(cancelled_on=pd.NaT),
            rates=rates[~(rates["quoted_on"] >= now) & (rates["date"] >= then)],
            costs=self.costs[self.costs["date"] < now],
            features=tuple(f[f["week"] <= week] if "week" in f else f for f in self.features),
            as_of=as_of,
            start=start,
        )

    @cached_property
    def _rows_by_city(self) -> dict[str, dict[str, np.ndarray]]:
        tables = ("bookings", "hotels", "rates", "costs", "market_sizes")
        return {name: getattr(self, name).groupby("city").indices for name in tables}

    def of_city(self, city: str) -> "History":
        """One city's part. It costs only that city's size, once the history has been indexed."""
        rows = self._rows_by_city
        return replace(self, **{n: getattr(self, n).iloc[rows[n].get(city, [])] for n in rows})


def history_tables() -> list[Table]:
    return [BOOKINGS, HOTELS, RATES, COSTS, MARKET_SIZES, *feature_tables()]


def _with_city(frame: pd.DataFrame, homes: pd.DataFrame, cities: list[str]) -> pd.DataFrame:
    """Give each row its hotel's city. Rows of a hotel that no city has are left out."""
    frame = frame.assign(city=unify_labels(frame["city"], cities))
    # A file may name the cities that the bookings number.
    absent = frame["city"].isna() | (not frame["city"].isin(cities).any())
    if not absent.any():
        return frame
    placed = frame[absent].drop(columns="city").merge(homes, on="hotel_id", how="left")
    if len(cities) == 1:
        placed["city"] = placed["city"].fillna(cities[0])
    return pd.concat([frame[~absent], placed.dropna(subset="city")], ignore_index=True)


def join_history(read: Callable[[Table], pd.DataFrame]) -> History:
    """Join the `history_tables`, each as `read` gives it, so that every row has its city."""
    bookings = read(BOOKINGS).drop(columns=["booking_id", "is_cancelled", "status"])
    bookings = bookings.drop(columns=[name for name in FROM_BOOKINGS if not bookings[name].count()])
    cities = list(bookings["city"].unique())
    homes = bookings[["city", "hotel_id"]].drop_duplicates()
    booked = set(homes["hotel_id"])

    def joinable(table: Table) -> pd.DataFrame:
        rows = read(table)
        require_same_ids(set(rows["hotel_id"].unique()), booked, table.name)
        return rows

    hotels = _with_city(joinable(HOTELS), homes, cities).drop_duplicates(["city", "hotel_id"])
    homes = pd.concat([homes, hotels[["city", "hotel_id"]]]).drop_duplicates()
    rates, costs = (_with_city(joinable(table), homes, cities) for table in (RATES, COSTS))
    sizes = read(MARKET_SIZES)
    sizes["city"] = unify_labels(sizes["city"], cities)
    if len(sizes) and cities and not sizes["city"].isin(cities).any():
        raise InputError(
            "None of its cities is in the bookings.",
            "Name cities in sources.market_sizes as the bookings do.",
            cell=f"it has {sizes['city'][0]!r}, and they have {cities[0]!r}",
        )
    features = (
        read(table)[[c.name for c in table.columns if c.group or c.name in ("hotel_id", "week")]]
        for table in feature_tables()
    )
    return History(bookings, hotels, rates, costs, sizes, tuple(f for f in features if len(f)))
