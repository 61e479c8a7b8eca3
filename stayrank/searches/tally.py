"""Summing some days of a log by hotel. Tallies of different days add up, so only they travel."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from stayrank.markets import HOTEL
from stayrank.searches.attention import position_controls
from stayrank.searches.design import Design
from stayrank.searches.drift import Periods
from stayrank.searches.estimates import booking_controls
from stayrank.searches.false_clicks import support_for_blind
from stayrank.searches.layout import Layout, lay_out
from stayrank.searches.learning import Learned
from stayrank.searches.log import SearchLog
from stayrank.searches.prices import Prices
from stayrank.searches.steps import CLICKS, STEPS, booking_step, click_step

RECENT_HALF_LIFE = 3.5  # days
LEVEL_DAYS = 14  # whose median gives a city's level of prices, so that a festival does not
MAX_MOVE = np.log(3)  # one quote counts as at most this far from the hotel's others
LATEST = "latest"


def _named(kind: str, columns: dict[str, np.ndarray] | pd.DataFrame) -> dict[str, np.ndarray]:
    return {f"{kind}: {name}": columns[name] for name in columns}


@dataclass(frozen=True)
class Tally:
    """What some days of searches say of each hotel.

    Attributes:
        hotels: `city` and `hotel_id`, in order, and sums. Where there are several of a kind, such
            as one for each period, they are named `kind: which`. Those of the kinds that begin
            with `LATEST` are not sums, but the last values known.
        days: Rows of `search_days`.
        automated: The searches that were left out as a robot's.
    """

    hotels: pd.DataFrame
    days: pd.DataFrame
    automated: int

    def __add__(self, later: "Tally") -> "Tally":
        both = pd.concat([self.hotels, later.hotels], ignore_index=True)
        latest = [name for name in both if name.startswith(LATEST)]
        groups = both.groupby(HOTEL)
        sums = groups[both.columns.difference([*HOTEL, *latest], sort=False)].sum()
        columns = [sums.index.to_frame(), sums, groups[latest].last()]
        hotels = pd.concat(columns, axis="columns").reset_index(drop=True)
        days = pd.concat([self.days, later.days], ignore_index=True)
        return Tally(hotels, days, self.automated + later.automated)

    def of_kind(self, kind: str) -> pd.DataFrame:
        """Give the columns of one kind, each under its own name."""
        names = [name for name in self.hotels if name.startswith(f"{kind}: ")]
        return self.hotels[names].rename(columns=lambda name: name.removeprefix(f"{kind}: "))

    @property
    def strengths(self) -> pd.DataFrame:
        return pd.concat([self.hotels[HOTEL], self.of_kind(f"{LATEST} strength")], axis="columns")


def _showings(log: SearchLog) -> dict[str, np.ndarray]:
    """Count what each hotel was shown, where, and on which days."""
    hotel, size, span = log.hotel, len(log.hotels), np.int64(log.ages.max() + 1)
    is_ranked = log.per_row(~log.searches["random_order"] & log.searches["sorted_by"].isna())
    hotels, ages = np.divmod(pd.unique(hotel * span + log.per_row(log.ages)), span)
    least_age = pd.Series(ages).groupby(hotels).min().reindex(range(size))
    last_day = log.searches["searched_at"].max().normalize()
    return {
        "shown": np.bincount(hotel, minlength=size),
        "clicks": np.bincount(hotel[log.rows["clicked"]], minlength=size),
        "bookings": np.bincount(hotel[log.rows["booked"]], minlength=size),
        "ranked": log.per_hotel(is_ranked),
        "positions": log.per_hotel(log.rows["position"] * is_ranked),
        "price_days": np.bincount(hotels, minlength=size),
        f"{LATEST} day": (last_day - pd.to_timedelta(least_age, "D")).to_numpy("datetime64[us]"),
    }


def _levels_lately(log: SearchLog, prices: Prices) -> np.ndarray:
    """Give, for each hotel, how far its city's log prices have lately been above the usual."""
    levels = log.rows["log_price"].to_numpy() - prices.usual[log.hotel] - prices.moves
    of_searches = pd.Series(levels[log.starts[:-1]])
    daily = of_searches.groupby([log.searches["city"].to_numpy(), -log.ages]).median()
    lately = daily.groupby(level=0).tail(LEVEL_DAYS).groupby(level=0).median()
    return log.hotels["city_code"].map(lately).fillna(0).to_numpy()


def _prices(log: SearchLog, prices: Prices, origin: date) -> dict[str, np.ndarray]:
    """Sum log prices over showings. For `recent`, a showing weighs 1 on the day `origin`."""
    days = (log.searches["searched_at"] - pd.Timestamp(origin)) / pd.Timedelta(days=1)
    weights = log.per_row(np.exp2((days / RECENT_HALF_LIFE).clip(-900, 900)))
    usual = prices.usual + _levels_lately(log, prices)
    ordinary = usual[log.hotel] + prices.moves.clip(-MAX_MOVE, MAX_MOVE)
    median = log.rows["log_price"].groupby(log.hotel).median().reindex(range(len(log.hotels)))
    return {
        "usual": prices.usual * log.per_hotel(),
        "median": median.to_numpy(float) * log.per_hotel(),
        "recent": log.per_hotel(weights * ordinary),
        "recency": log.per_hotel(weights),
    }


def _by_period(design: Design, values: np.ndarray, end: date) -> pd.DataFrame:
    """Add up entries' values by hotel, with a column for each period, named by its last day."""
    log = design.log
    periods = Periods.of(log.ages + (end - log.searches["searched_at"].max().date()).days)
    used = np.unique(periods.of_search)
    cells = design.step.by_hotel_and_period(values, periods)[: len(log.hotels), used]
    names = [str(end - timedelta(days=int(age))) for age in periods.ages[used]]
    return pd.DataFrame(cells.astype(np.float32), columns=names)


def _choices(
    layout: Layout, learned: Learned, strengths: pd.DataFrame, end: date
) -> dict[str, np.ndarray]:
    """Count each hotel's choices at each step, and those due to it without premium or appeal."""
    log, place, sums = layout.log, layout.form.premium, {}
    known = log.hotels.merge(strengths, on=HOTEL, how="left")
    for name, weights in zip(STEPS, learned.steps, strict=False):
        if name == CLICKS:
            step, controls = click_step(log, log.clicks > 0), position_controls(layout)
        else:
            step, controls = booking_step(log), booking_controls(layout)
        design = Design(log, step, layout.index, controls)
        strength = known[name].fillna(pd.Series(weights.weights[place] * layout.premium)).to_numpy()
        expected, due = weights.without(place).count(design, strength)
        sums[f"{LATEST} strength: {name}"] = strength
        sums |= _named(f"{name} made", _by_period(design, step.chosen, end))
        sums |= _named(f"{name} due", _by_period(design, due, end))
        if name == CLICKS:
            sums |= _named("blind", support_for_blind(step, expected))
            sums["due share"] = np.bincount(step.hotel, due * step.chances(expected), len(known))
    return sums


def tally(
    log: SearchLog, prices: Prices, learned: Learned, strengths: pd.DataFrame, end: date
) -> Tally:
    """Sum a log by hotel.

    Args:
        strengths: Each hotel's as a rival at each step. Without one, its premium counts.
        end: The day back from which periods grow. Tallies that share it share their periods.
    """
    layout, shown = lay_out(log, prices, learned.form), log.per_hotel()
    columns = {
        **_showings(log),
        **_prices(log, prices, origin=learned.days[1]),
        **_named("offers", {name: mean * shown for name, mean in layout.offer_means.items()}),
        **_choices(layout, learned, strengths, end),
        **_named(f"{LATEST} fact", log.latest),
    }
    hotels = pd.concat([log.hotels[HOTEL], pd.DataFrame(columns)], axis="columns")
    searches = log.searches[log.clicks > 0]
    names = log.hotels.groupby("city_code")["city"].first()
    keys = [searches["city"].map(names), searches["searched_at"].dt.normalize().rename("date")]
    days = searches.groupby(keys).size().reset_index(name="searches")
    return Tally(hotels[shown > 0].reset_index(drop=True), days, log.automated)
