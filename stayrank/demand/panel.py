"""The hotel-weeks that a model is fitted on."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from stayrank.config.sources import MarketSettings
from stayrank.errors import ModelError
from stayrank.markets import HOTEL, History, build_markets, describe_hotels
from stayrank.weeks import mondays, week_starts

MAX_PURPOSES = 8
_EFFECTS = {"hotel": HOTEL, "market": ["city", "week"], "city": ["city"], "week": ["week"]}


@dataclass(frozen=True)
class Panel:
    """Frames with a row for each hotel-week, in one order.

    Attributes:
        markets: The `markets` table's rows for complete weeks.
        hotels: Each hotel's attributes and features in that week.
        costs: Its cost shifters, null where unknown. No columns if there are none.
        purposes: Its bookings by trip purpose. No columns if bookings state none.
    """

    markets: pd.DataFrame
    hotels: pd.DataFrame
    costs: pd.DataFrame
    purposes: pd.DataFrame = field(default_factory=pd.DataFrame)

    def codes(self, effect: str) -> np.ndarray:
        """Number each row's hotel, market, city or week from zero."""
        return self.markets.groupby(_EFFECTS[effect]).ngroup().to_numpy()

    @property
    def exposure(self) -> np.ndarray:
        """The part of each week's nights on which the hotel was on offer."""
        nights = self.markets.get("nights_on_offer", pd.Series(7, self.markets.index))
        return nights.astype(float).fillna(7).clip(lower=1).to_numpy() / 7

    def take(self, rows: np.ndarray) -> "Panel":
        """The rows at these positions."""
        frames = (self.markets, self.hotels, self.costs, self.purposes)
        return Panel(*(frame.reindex(rows).reset_index(drop=True) for frame in frames))


def weekly_costs(markets: pd.DataFrame, costs: pd.DataFrame) -> pd.DataFrame:
    """Give each row of `city`, `hotel_id` and `week` its latest cost shifters."""
    if costs.empty:
        return pd.DataFrame(index=markets.index)
    weekly = costs.assign(date=mondays(costs["date"])).groupby([*HOTEL, "date"], as_index=False)
    asked = markets[HOTEL].assign(date=week_starts(markets["week"])).sort_values("date")
    found = pd.merge_asof(asked, weekly.mean().sort_values("date"), on="date", by=HOTEL)
    return found.set_axis(asked.index).sort_index().drop(columns=[*HOTEL, "date"])


def _weekly_purposes(markets: pd.DataFrame, bookings: pd.DataFrame) -> pd.DataFrame:
    """Bookings in the week of their check-in, for the commonest purposes."""
    if not bookings["purpose"].count():
        return pd.DataFrame(index=markets.index)
    codes, spellings = bookings["purpose"].factorize()
    folded, names = spellings.str.casefold().factorize(sort=True)
    stated, purpose = codes >= 0, folded[codes[codes >= 0]]
    common = np.sort(np.argsort(-np.bincount(purpose), kind="stable")[:MAX_PURPOSES])
    cells = pd.MultiIndex.from_frame(markets[HOTEL].assign(monday=week_starts(markets["week"])))
    stays = pd.MultiIndex.from_frame(bookings[HOTEL].assign(monday=mondays(bookings["check_in"])))
    row = cells.get_indexer(stays)[stated] + 1  # zero for a week that is no market
    counts = {
        names[k]: np.bincount(row[purpose == k], minlength=len(cells) + 1)[1:] for k in common
    }
    return pd.DataFrame(counts, markets.index, dtype=float)


def build_panel(
    known: History, settings: MarketSettings, markets: pd.DataFrame | None = None
) -> Panel:
    """Describe each row of the whole weeks' `markets`, which are built here if not given."""
    if markets is None:
        markets = build_markets(known, settings, complete_only=True)
    if markets.empty:
        problem = f"Before {known.as_of}, the bookings cover no whole week from Monday to Sunday."
        raise ModelError(problem, "Add bookings or choose another date.")
    hotels = describe_hotels(markets, known.listed, known.features)
    if "rooms_on_offer" in markets:
        offered = markets["rooms_on_offer"]
        hotels["rooms"] = offered.where(offered > 0, hotels["rooms"])
    costs = weekly_costs(markets, known.costs)
    return Panel(markets, hotels, costs, _weekly_purposes(markets, known.bookings))
