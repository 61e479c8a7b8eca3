"""The figures that only a log of searches has: of its lists, its offers and what was chosen."""

import numpy as np
import pandas as pd

from stayrank.checks import samples
from stayrank.checks.cells import Cells, about_means, by_nights, first_rows, floats, single_share
from stayrank.groups import means_by
from stayrank.sources.events import stated_clicks

LEAST_MOVE = 0.02  # a standard deviation of a hotel's log price that is as good as none
LEAST_REPEATS = 10  # showings of the mean row's hotel, for a day to show how its offers vary
OF_OFFERS = 0.25  # of a column's variance, within hotels; a few that change at noon give less
DEAR = 0.67  # standard deviations of log price above the day's mean
MOST_LEAN = 3  # standard deviations, for one offer


def _price_response(cells: Cells, moves: np.ndarray, clicked: np.ndarray) -> dict:
    """Estimate the weight of log price in a click, from each hotel's moves within the day.

    It is one Newton step from zero in a logit that has a constant for each hotel and day.
    """
    moves = np.nan_to_num(moves).clip(-1, 1)
    variance = means_by(cells.hotel_day, moves**2)[cells.hotel_day]
    repeats = 1 - 1 / np.bincount(cells.hotel_day)[cells.hotel_day]  # a lone price shows no move
    return {
        "pull:price": np.bincount(cells.cell, clicked * moves),
        "repeats:price": np.bincount(cells.cell, clicked * repeats),
        "information:price": np.bincount(cells.cell, clicked * variance),
    }


def _of_offers(cells: Cells, outcomes: dict[str, np.ndarray]) -> dict:
    """Measure how each hotel's offers vary within the day, and which of them travellers choose.

    A column can keep its level and lose its meaning, as when booked rows get the price paid.
    """
    cell, hotel, search = cells.cell, cells.hotel_day, cells.search
    figures: dict[str, np.ndarray] = {}
    repeats = np.bincount(hotel, cells.is_in_currency)[hotel]
    is_shown = np.where(means_by(cell, repeats) >= LEAST_REPEATS, 1, np.nan)

    def moves_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moves = about_means(about_means(values, hotel), search)
        return moves, is_shown * np.sqrt(means_by(cell, moves**2)) + 1e-9

    def add_leans(name: str, moves: np.ndarray, spread: np.ndarray) -> None:
        for outcome, flags in outcomes.items():
            at = np.flatnonzero(flags)
            leans = (moves[at] / spread[cell[at]]).clip(-MOST_LEAN, MOST_LEAN)
            figures[f"{outcome}:{name}"] = means_by(cell[at], leans, len(spread))

    price_moves, price_spread = moves_and_spread(cells.log_prices)
    add_leans("price", price_moves, price_spread)
    figures |= _price_response(cells, price_moves, outcomes["clicked"])
    figures["restless:price"] = price_spread = price_spread.clip(LEAST_MOVE)
    for name in cells.of_hotels:
        values = cells.values(name)
        if name != "price" and (np.abs(values - values[cells.one_each][hotel]) > 0).any():
            moves, spread = moves_and_spread(values)
            add_leans(name, moves, spread)
            is_of_offers = spread**2 > OF_OFFERS * means_by(cell, about_means(values, cell) ** 2)
            found = means_by(cell, moves * price_moves) / spread / price_spread
            figures[f"priced:{name}"] = np.where(is_of_offers & (spread > 1e-6), found, np.nan)
    return figures


def _dearest(cells: Cells, position: np.ndarray) -> np.ndarray:
    """Mark about the dearest quarter of each cell's offers, by one over their share of attention.

    The mean over the offers chosen is then near 1, whatever order the site shows them in.
    """
    above = about_means(cells.log_prices, cells.cell)
    is_dear = 1.0 * (above > DEAR * np.sqrt(means_by(cells.cell, above**2))[cells.cell])
    attention = means_by(cells.cell, is_dear, weights=1 / position)
    return is_dear / np.where(attention > 0, attention, np.nan)[cells.cell]


def _visitors(cells: Cells, rows: np.ndarray) -> np.ndarray:
    """Give the count of each cell's visitors over that of some rows, of those that name one."""
    visitor = cells.rows["visitor_id"].take(rows).factorize()[0]
    cell = cells.cell[rows]
    is_first = ~pd.Index(visitor * len(cells.currency) + cell).duplicated()
    return means_by(cell, np.where(visitor >= 0, is_first, np.nan), len(cells.currency))


def search_figures(cells: Cells) -> dict[str, np.ndarray]:
    rows, cell, search = cells.rows, cells.cell, cells.search
    firsts, length = first_rows(search), np.bincount(search)
    searches = np.bincount(cell[firsts])
    outcomes = {name: np.nan_to_num(floats(rows[name])) for name in ("clicked", "booked")}
    position = floats(rows["position"])
    depth = (0.5 + (position - means_by(search, position)[search]) / length[search]).clip(0, 1)
    shown = np.bincount(search, floats(rows["price"]) * position)
    times = pd.DatetimeIndex(rows["searched_at"].take(firsts)).to_numpy("M8[us]")
    figures: dict = {
        "events": searches,
        "single:search_id": single_share(cell[firsts], times, shown.round(2)),
        "lone:search_id": np.bincount(cell[firsts], length == 1) / searches,
        "last:position": means_by(
            cell[firsts], pd.Series(position).groupby(search).max().to_numpy()
        ),
        "length:rows": np.bincount(cell) / searches,
        "rate:clicked": np.bincount(cell, stated_clicks(rows)) / searches,
        "rate:booked": np.bincount(cell, outcomes["booked"]) / searches,
        "unclicked:booked": means_by(cell, floats(rows["is_click_assumed"])),
    }
    if "nights" in cells.given:
        log_prices = means_by(search, cells.log_prices)
        nights = cells.values("nights")[firsts]
        figures |= by_nights(cell[firsts], log_prices, nights)
    if "purpose" in cells.given:
        purposes = pd.Series(cell[firsts]).groupby(rows["purpose"].take(firsts).array)
        counts = purposes.value_counts().groupby(level=1).agg(["sum", "max"])
        others = (counts["sum"] - counts["max"]).reindex(range(len(searches)), fill_value=0)
        figures["mixed:purpose"] = others.to_numpy() / searches
    if "visitor_id" in cells.given:
        has_click = np.bincount(search, outcomes["clicked"]) > 0
        figures["visitors:visitor_id"] = _visitors(cells, firsts[has_click])
    dearest = _dearest(cells, position)
    for name, outcome in outcomes.items():
        where = np.where(outcome > 0, 1, np.nan)
        figures[f"depth:{name}"] = means_by(cell, where * depth)
        figures[f"top:{name}"] = means_by(cell, where * (position == 1))
        figures[f"dearest:{name}"] = means_by(cell, where * dearest)
        figures[samples.CHOSEN[name]] = cells.sample_chosen(outcome)
    return figures | _of_offers(cells, outcomes)
