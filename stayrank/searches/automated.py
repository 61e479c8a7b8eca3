"""Finding the searches of automated clients, from what they do, since they hide their ids.

A client that makes thousands of searches sways a ranking only by clicking one hotel far more often
than people do. It shows as a burst, or as clicks that lead to no bookings.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from stayrank.searches.log import NoClicks, SearchLog

MIN_CLICKS = 30
BURST_RATE, BURST_RATIO = 0.5, 3.0  # clicks a showing; and against the hotel's rate otherwise
BARREN_RATIO, BARREN_CHANCE = 0.25, 1e-6  # bookings against those expected; and by chance
_QUERY = ["nights", "adults", "children", "rooms", "purpose"]


def _bursts(hotel: np.ndarray, cell: np.ndarray, clicked: np.ndarray, hotels: int) -> np.ndarray:
    """Mark the clicks in each cell where a hotel is clicked mostly, though elsewhere it is not."""
    width = int(cell.max()) + 1
    pair = hotel.astype(np.int64) * width + cell
    busy, clicks = np.unique(pair[clicked], return_counts=True)
    busy, clicks = busy[clicks >= MIN_CLICKS], clicks[clicks >= MIN_CLICKS]
    place = pd.Index(busy).get_indexer(pair)
    shown = np.bincount(place[place >= 0], minlength=len(busy))
    is_high, owner = clicks >= BURST_RATE * shown, busy // width

    def elsewhere(total: np.ndarray, within: np.ndarray) -> np.ndarray:
        return (total - np.bincount(owner, within * is_high, hotels))[owner]

    other_clicks = elsewhere(np.bincount(hotel[clicked], minlength=hotels), clicks)
    other_shown = elsewhere(np.bincount(hotel, minlength=hotels), shown)
    is_burst = is_high & (clicks / shown > BURST_RATIO * (other_clicks + 1) / (other_shown + 1))
    return clicked & np.r_[is_burst, False][place]


def _barren(log: SearchLog, hotel: np.ndarray, clicked: np.ndarray) -> np.ndarray:
    """Mark the clicks that bookings do not bear out, of a hotel that is clicked wherever it shows.

    People also open some hotels often and seldom book them, but not in most of their searches.
    """
    booked, marked = log.rows["booked"].to_numpy(), np.zeros(len(hotel), bool)
    clicks = np.bincount(hotel[clicked], minlength=len(log.hotels))
    bookings = np.bincount(hotel[clicked & booked], minlength=len(log.hotels))
    city = log.hotels["city_code"].to_numpy()
    is_mostly_clicked = clicks >= BURST_RATE * np.bincount(hotel, minlength=len(clicks))
    for suspect in np.flatnonzero((clicks >= MIN_CLICKS) & is_mostly_clicked):
        rivals = (city == city[suspect]) & (np.arange(len(city)) != suspect)
        rate = bookings[rivals].sum() / max(clicks[rivals].sum(), 1)
        expected, seen = rate * clicks[suspect], bookings[suspect]
        if seen < BARREN_RATIO * expected and special.pdtr(seen, expected) < BARREN_CHANCE:
            idle = np.flatnonzero((hotel == suspect) & clicked & ~booked)
            marked[idle] = True
            marked[
                idle[np.linspace(0, len(idle) - 1, int((seen + 1) / rate - seen), dtype=int)]
            ] = False
    return marked


def automated_searches(log: SearchLog) -> np.ndarray:
    """Tell for each search whether it has a click that people would not have made.

    A burst is within one hour, one day, or one combination of stay and party.
    """
    hotel, clicked, searches = log.hotel, log.rows["clicked"].to_numpy(), log.searches
    has_click = log.per_row(log.per_search(clicked) > 0)
    cells = [pd.factorize(searches["searched_at"].dt.floor(span))[0] for span in ("h", "D")]
    cells.append(searches.groupby(_QUERY, dropna=False, observed=True).ngroup().to_numpy())
    marked = np.zeros(len(hotel), bool)
    for cell in cells:
        rows = np.flatnonzero(has_click & ~log.per_row(log.per_search(marked) > 0))
        of_row = log.per_row(cell.astype(np.int32))[rows]
        marked[rows] = _bursts(hotel[rows], of_row, clicked[rows], len(log.hotels))
    return log.per_search(marked | _barren(log, hotel, clicked & ~marked)) > 0


def without_automated(log: SearchLog) -> SearchLog:
    """Leave those searches out. Raises `NoClicks` if no choice among offers is left."""
    if (is_automated := automated_searches(log)).any():
        log = replace(log.only(~is_automated), automated=int(is_automated.sum()))
    if not log.clicks.any():
        raise NoClicks(
            f"No search before {log.as_of} has a click among two or more offers.",
            "Log every hotel that a search shows, clicked or not.",
        )
    return log
