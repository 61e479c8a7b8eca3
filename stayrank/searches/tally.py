"""Summing some days of a log by hotel. Tallies of different days add up, so only they travel."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from stayrank.markets import HOTEL
from stayrank.searches.attention import position_controls
from stayrank.searches.design import Design
from stayrank.searches.drift import Periods
from stayrank.searches.estimates import StepWeights, booking_controls
from stayrank.searches.false_clicks import support_for_blind
from stayrank.searches.layout import Layout, lay_out
from stayrank.searches.learning import STRENGTHS, Learned
from stayrank.searches.log import SearchLog
from stayrank.searches.prices import Prices
from stayrank.searches.steps import booking_step, click_step

RECENT_HALF_LIFE = 3.5  # days
MAX_MOVE = np.log(3)  # one quote counts as at most this far from the hotel's others
STEPS = ("clicks", "bookings")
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


def _prices(log: SearchLog, prices: Prices, origin: date) -> dict[str, np.ndarray]:
    """Sum log prices over showings. For `recent`, a showing weighs 1 on the day `origin`."""
    days = (log.searches["searched_at"] - pd.Timestamp(origin)) / pd.Timedelta(days=1)
    weights = log.per_row(np.exp2((days / RECENT_HALF_LIFE).clip(-900, 900)))
    ordinary = prices.usual[log.hotel] + prices.moves.clip(-MAX_MOVE, MAX_MOVE)
    median = log.rows["log_price"].groupby(log.hotel).median().reindex(range(len(log.hotels)))
    return {
        "usual": prices.usual * log.per_hotel(),
        "median": median.to_numpy(float) * log.per_hotel(),
        "recent": log.per_hotel(weights * ordinary),
        "recency": log.per_hotel(weights),
    }


def _choices(
    layout: Layout, learned: Learned, strengths: pd.DataFrame, end: date
) -> dict[str, np.ndarray]:
    """Count by period each hotel's choices at each step, and those due without premium or appeal.

    A period is named by its last day.
    """
    log, place = layout.log, layout.form.premium
    periods = Periods.of(log.ages + (end - log.searches["searched_at"].max().date()).days)
    names = [str(end - timedelta(days=int(age))) for age in periods.ages]
    known = log.hotels.merge(strengths, on=HOTEL, how="left")
    designs = [
        Design(log, click_step(log, log.clicks > 0), layout.index, position_controls(layout))
    ]
    if len(learned.steps) > 1:
        designs.append(Design(log, booking_step(log), layout.index, booking_controls(layout)))

    sums = {}
    for name, column, weights, design in zip(
        STEPS, STRENGTHS, learned.steps, designs, strict=False
    ):
        strength = known[column].fillna(pd.Series(weights.weights[place] * layout.premium))
        expected, due = _without(weights, place).count(design, strength.to_numpy())
        sums[f"{LATEST} strength: {column}"] = strength.to_numpy()
        for kind, values in ((f"{name} made", design.step.chosen), (f"{name} due", due)):
            cells = design.step.by_hotel_and_period(values, periods)[: len(log.hotels)].T
            used = np.unique(periods.of_search)
            sums |= _named(kind, {names[n]: cells[n].astype(np.float32) for n in used})
        if design is designs[0]:
            sums |= _named("blind", support_for_blind(design.step, expected))
            hotel, shares = design.step.hotel, design.step.chances(expected)
            sums["due share"] = np.bincount(hotel, due * shares, len(log.hotels))
    return sums


def _without(step: StepWeights, place: int) -> StepWeights:
    weights = [0.0 if n == place else weight for n, weight in enumerate(step.weights)]
    return step.model_copy(update={"weights": weights})


def tally(
    log: SearchLog, prices: Prices, learned: Learned, strengths: pd.DataFrame, end: date
) -> Tally:
    """Sum a log by hotel.

    Args:
        strengths: Hotels' `STRENGTHS` as rivals. One that has none is judged by its premium.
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
