"""What a change of price or features would do to hotels' ranks, bookings and revenue."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.demand.model import DemandModel
from stayrank.errors import ModelError, SettingsError
from stayrank.identity import city_names
from stayrank.lake import Lake
from stayrank.model import CityModel, Offers, match_offers, score, stored_offers
from stayrank.model.offers import LEAST_PRICE
from stayrank.ranking.changes import apply_changes, hotels_for_sale, select_hotels
from stayrank.ranking.volumes import FromBookings, FromSearches, Volumes
from stayrank.releases.choices import days_before, read_days
from stayrank.releases.live import Release, open_release
from stayrank.schemas.markets import MARKETS
from stayrank.sources.lists import search_numbers
from stayrank.weeks import week_of

TOP = 10
REPLAY_DAYS, LEAST_SEARCHES = 7, 500  # a city with fewer in that many days is replayed for longer
MAX_READ_ROWS = 10_000_000  # of all cities, in search of those
DOUBT_OF_ASSUMPTION = 0.4  # of a price weight that the data does not show
DOUBT_OF_FORM = 0.3  # of the utility gained, since nobody chooses quite as the model does
_NORMAL = np.array([NormalDist().inv_cdf((n + 0.5) / 30) for n in range(30)])


@dataclass(frozen=True)
class WhatIf:
    """A change and what it would do.

    Attributes:
        rows: One for each hotel for sale, the changed ones first. Bookings, room-nights and revenue
            are a week's. Columns that end in `_low` and `_high` bound a 90% interval.
        assumptions: What the prediction takes for granted, as sentences.
    """

    model: CityModel
    rows: pd.DataFrame
    assumptions: list[str]


def prices_for_rank(model: CityModel, offers: Offers, rank: int) -> np.ndarray:
    """Find the highest price at which each offer alone would have that rank or a better one.

    Returns:
        The price and the ends of its 90% interval, shape (3, offers). All are NaN where the list
        is no longer than `rank`.
    """
    if len(offers) <= rank:
        return np.full((3, len(offers)), np.nan)
    found = score(model, offers, intervals=True)
    assert found.intervals
    best_first = np.sort(found.utility)[::-1]
    lead = found.utility - np.where(found.rank <= rank, best_first[rank], best_first[rank - 1])
    leads = np.vstack([lead, lead + found.intervals.advantage - found.advantage])
    prices = model.scale.price_at(model.scale.priced(offers.prices) - leads / found.weights[0])
    return np.floor(prices * 100 - 1e-4) / 100


def _offers(model: CityModel, before: pd.DataFrame, after: pd.DataFrame) -> Offers:
    """Offer the hotels at their new prices, with the characteristics that changed."""
    facts = {}
    for name in model.terms_by_column.keys() & set(after):
        is_changed = after[name].notna() & (after[name] != before[name])
        facts[name] = after[name].where(is_changed).to_numpy(object, na_value=None)
    prices = after["price"].to_numpy()
    return match_offers(model, after["hotel_id"].tolist(), prices, facts, is_strict=False)


def _gain_errors(model: CityModel, before: Offers, after: Offers) -> np.ndarray:
    """Give the standard error of the utility that the change adds, with that utility's sign."""
    dearer = model.scale.priced(after.prices) - model.scale.priced(before.prices)
    gradient = np.column_stack([dearer, after.x - before.x]) * model.is_valued
    variance = (gradient @ np.array(model.tastes.covariance) * gradient).sum(axis=1)
    if model.claims.price_basis == "assumed":
        variance += (DOUBT_OF_ASSUMPTION * model.tastes.price_coefficient * dearer) ** 2
    gain = gradient @ [model.tastes.price_coefficient, *model.tastes.weights]
    return np.copysign(np.sqrt(variance.clip(0) + (DOUBT_OF_FORM * gain) ** 2), gain)


def _ends(
    ratio: np.ndarray, ratio_error: np.ndarray, level_errors: np.ndarray, dearer: np.ndarray
) -> np.ndarray:
    """Bound level·(dearer·ratio − 1), where the ratio and a level of 1 err in their logarithms."""
    level = np.exp(np.where(_NORMAL < 0, *level_errors[:, :, None]) * _NORMAL)
    change = (dearer * ratio)[:, None] * np.exp(ratio_error[:, None] * _NORMAL) - 1
    every = (level[:, :, None] * change[:, None, :]).reshape(len(ratio), -1)
    return np.quantile(every, [0.05, 0.95], axis=1)


def predict_change(
    model: CityModel, volumes: Volumes, chosen: pd.Series, changes: Sequence[str], rank: int = TOP
) -> WhatIf:
    """Apply changes, such as `price=-10%`, to the `chosen` ones among the `hotels_for_sale`.

    Args:
        rank: The one for which to find `price_for_rank`.
    """
    before = hotels_for_sale(model)
    after = apply_changes(model, before, chosen, changes)
    old_offers, new_offers = stored_offers(model), _offers(model, before, after)
    old, new = score(model, old_offers), score(model, new_offers, intervals=True)
    assert new.intervals
    gain, none = new.utility - old.utility, np.zeros(len(before))
    taken = volumes.expected(before, none, none)[0]
    then, *doubted = volumes.expected(after, gain, _gain_errors(model, old_offers, new_offers))
    with np.errstate(invalid="ignore", divide="ignore"):  # a hotel may not have been shown lately
        ratio, ratio_error = then / taken, np.linalg.norm(np.log(doubted / then), axis=0)

    bookings = taken if math.isfinite(volumes.room_nights_each) else np.nan * taken
    nights, dearer = bookings * volumes.room_nights_each, new_offers.prices / old_offers.prices
    revenue, growth = nights * old_offers.prices, np.nan_to_num(ratio, nan=1)
    rows = before[["city", "week", "hotel_id", "name", "stars", "price"]].assign(
        is_changed=chosen,
        new_price=new_offers.prices,
        rank=old.rank,
        new_rank=new.rank,
        new_rank_low=new.intervals.rank[0],
        new_rank_high=new.intervals.rank[1],
        value=old.value,
        new_value=new.value,
        bookings=bookings,
        new_bookings=bookings * growth,
        room_nights=nights,
        new_room_nights=nights * growth,
        change=nights * (growth - 1),
        percent_change=100 * (ratio - 1),
        revenue=revenue,
        revenue_change=revenue * (dearer * growth - 1),
        elasticity=volumes.elasticities,
        price_basis=model.claims.price_basis,
    )
    errors, same = new.intervals.error, np.ones(len(rows))
    ends = {
        "percent_change": 100 * _ends(ratio, ratio_error, 0 * errors, same),
        "bookings_change": bookings * _ends(ratio, ratio_error, errors, same),
        "revenue_change": revenue * _ends(ratio, ratio_error, errors, dearer),
    }
    rows["price_for_rank"], *ends["price_for_rank"] = prices_for_rank(model, new_offers, rank)
    for name, (low, high) in ends.items():
        rows[f"{name}_low"], rows[f"{name}_high"] = low, high
    order = np.lexsort((-np.abs(then - taken), ~chosen))
    assumptions = ["Rivals are taken to keep their prices.", *volumes.assumptions]
    if not (before.equals(after) or gain.any()) and np.allclose(then, taken):
        assumptions.insert(0, "The data shows no gain or loss from such a change to these hotels.")
    return WhatIf(model, rows.take(order).reset_index(drop=True), assumptions)


def _latest_searches(lake: Lake, model: CityModel, settings: Settings) -> FromSearches:
    """Replay the city's searches of the log's last week, or of as many weeks as give enough."""
    stored = days_before(lake, model.as_of, settings.markets.history_weeks)
    names, parts, searches = city_names([model.city]), [], 0
    for end in range(len(stored), 0, -REPLAY_DAYS):
        start = max(end - REPLAY_DAYS, 0)
        for part in read_days(lake, stored[start:end], cities=names):
            parts.append(part)
            searches += part["search_id"][part["clicked"]].nunique()
        is_costly = sum(day.rows for day in stored[start:]) > MAX_READ_ROWS
        if searches >= LEAST_SEARCHES or (searches and is_costly):
            break
    if not searches:
        problem = f"The lake has no searches of {model.city} any more."
        raise ModelError(problem, "Run `stayrank run`.")
    rows = pd.concat(parts).sort_values("searched_at", kind="stable", ignore_index=True)
    span = pd.Timestamp(stored[-1].key[0]) - pd.Timestamp(stored[start].key[0])
    return FromSearches(model, rows, search_numbers(rows), span.days + 1)


def _volumes(lake: Lake, release: Release, model: CityModel, settings: Settings) -> Volumes:
    fitted = release.fitted(model.model_id)
    if not isinstance(fitted, DemandModel):
        return _latest_searches(lake, model, settings)
    markets = lake.read(MARKETS)
    markets = markets[(markets["city"] == model.city) & (markets["week"] <= week_of(model.as_of))]
    if not markets["bookings"].any():
        raise ModelError(f"The lake has no past stays in {model.city}.", "Run `stayrank run`.")
    return FromBookings(model, fitted, markets)


def whatif(
    settings: Settings,
    city: str | int,
    week: str | None = None,
    *,
    hotels: Sequence[str | int] = (),
    where: Sequence[str] = (),
    changes: Sequence[str] = (),
    rank: int = TOP,
) -> WhatIf:
    """Change some hotels of a released ranking.

    Args:
        where: Conditions that choose hotels, such as `stars>=4`.
        changes: Such as `price=-10%` or `stars=4`. Without any, a single hotel is given the price
            that would bring it to `rank`, if it is not there yet.
    """
    lake = Lake(settings.lake)
    release = open_release(lake)
    model = release.model(release.ranked(city, week, today=settings.schedule.today()))
    chosen = select_hotels(model, hotels, where)
    if not changes:
        if chosen.sum() > 1:
            raise SettingsError("", "Say what changes, with --price -10% or --set stars=4.")
        offers = stored_offers(model)
        needed = prices_for_rank(model, offers, rank)[0][chosen].item()
        is_a_cut = LEAST_PRICE < needed < offers.prices[chosen].item()
        changes = [f"price={needed:.2f}"] if is_a_cut else []
    return predict_change(model, _volumes(lake, release, model, settings), chosen, changes, rank)
