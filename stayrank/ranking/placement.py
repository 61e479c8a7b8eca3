"""How a site moves a hotel in its lists when the hotel's price moves, as its own log shows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from stayrank.model.terms import Term, matrix

MAX_MOVE = np.log(2)  # one quote counts as at most this far from the hotel's others
# Both are sums of squared moves in log price. Fifty showings at prices a tenth apart give 0.5.
OTHERS_WORTH, STANDING_STILL_WORTH = 0.5, 0.5


def _log_depths(positions: np.ndarray) -> np.ndarray:
    """Give the mean logarithm of a point that lies evenly between position − 1 and position."""
    return special.xlogy(positions, positions) - special.xlogy(positions - 1, positions - 1) - 1


def place_slopes(rows: pd.DataFrame, search: np.ndarray, terms: Sequence[Term]) -> np.ndarray:
    """Give each row the slope of log position on log price, for its hotel in its kind of list.

    It is above zero where cheaper offers stand higher, and below where the site favours what earns
    it most. Only a hotel's own moves count, beside its rivals' and with its offers' facts held
    fixed. One that was seldom shown borrows the others' slope. Shuffled and paid places have none.
    """
    of_offers = [term for term in terms if term.kind != "hotel"]
    facts = pd.DataFrame(np.column_stack([np.log(rows["price"]), matrix(of_offers, rows)]))
    facts -= facts.groupby(rows["hotel_id"].to_numpy()).transform("mean")
    facts -= facts.groupby(search).transform("mean")
    facts["depth"] = _log_depths(rows["position"].to_numpy(float))
    is_shuffled = rows["random_order"].eq(True) & rows["sorted_by"].isna()
    can_move = ~(is_shuffled | rows["is_sponsored"].eq(True)).to_numpy(bool, na_value=False)
    kinds = pd.factorize(rows["sorted_by"], use_na_sentinel=False)[0]

    slopes = np.zeros(len(rows))
    for kind in np.unique(kinds[can_move]):
        is_own = can_move & (kinds == kind)
        hotel, own = pd.factorize(rows["hotel_id"][is_own])[0], facts[is_own]
        moves = (own - own.groupby(hotel).transform("mean")).to_numpy()
        both, others = moves[:, [0, -1]], moves[:, 1:-1]
        price, depth = (both - others @ np.linalg.lstsq(others, both)[0]).T
        price = price.clip(-MAX_MOVE, MAX_MOVE)
        products, squares = np.bincount(hotel, price * depth), np.bincount(hotel, price**2)
        usual = products.sum() / (squares.sum() + STANDING_STILL_WORTH)
        slopes[is_own] = ((products + OTHERS_WORTH * usual) / (squares + OTHERS_WORTH))[hotel]
    return slopes


def new_order(search: np.ndarray, positions: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Give the row that stands in each place once the rows' log positions have moved by `shifts`.

    The rows are in the order shown. Each stands at a point within its place, drawn by lot, so a
    shift of a tenth of a place moves one row in ten.
    """
    depths = positions - np.random.default_rng(0).random(len(positions))
    wanted = np.ceil(depths * np.exp(shifts))
    return np.lexsort((wanted + np.sign(wanted - positions) / 2, search))
