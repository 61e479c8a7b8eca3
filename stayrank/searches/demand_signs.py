"""The part of a price's move that may follow demand, which a fit holds fixed (a control function).

A hotel that raises its price when it is wanted seems to lose little by it. With a cost shifter, the
suspect part is all that cost does not explain. Without one, it is what the hotel's prices for one
stay, or on one day, have in common. Price then weighs by the same stay seen at several prices.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.groups import means_by
from stayrank.searches.design import Column
from stayrank.searches.kinds import COST
from stayrank.searches.log import SearchLog
from stayrank.searches.prices import two_way
from stayrank.searches.shrinkage import Posterior

MIN_F = 10
MIN_REPEATS = 200  # rows that repeat a hotel's stay or day, to tell what such rows have in common
MAX_ERROR = 1.2  # of the price weight from such rows alone, for them to count as a test
SAMPLE_ROWS = 200_000


@dataclass(frozen=True)
class DemandSigns:
    """Columns that stand for demand which prices follow.

    Attributes:
        can_be_tested: Whether prices move enough apart from them to tell the two effects apart.
        first_stage: The cost shifter's F, if there is one that moves.
    """

    columns: dict[str, Column]
    can_be_tested: bool
    first_stage: float | None

    @property
    def is_shifted(self) -> bool:
        """Whether the cost shifter is strong enough to be used."""
        return self.first_stage is not None and self.first_stage >= MIN_F


def _less_offers(log: SearchLog, moves: np.ndarray, offers: Sequence[Column]) -> np.ndarray:
    """Take from the moves what an offer's own facts add, such as the price of breakfast."""
    if not offers:
        return moves
    every, shown = np.arange(len(moves), dtype=np.int32), log.per_hotel().clip(1)
    sample = every[log.per_row(log.sample(SAMPLE_ROWS))]
    means = [(log.per_hotel(column(every)) / shown).astype(np.float32) for column in offers]
    x = np.array([c(sample) - m[log.hotel[sample]] for c, m in zip(offers, means, strict=True)])
    markups = np.linalg.lstsq(x.T.astype(float), moves[sample])[0].astype(np.float32)
    for column, mean, markup in zip(offers, means, markups, strict=True):
        moves = moves - markup * (column(every) - mean[log.hotel])
    return moves.astype(np.float32)


def _less_cost(log: SearchLog, moves: np.ndarray) -> tuple[np.ndarray, float | None]:
    """Take from the moves what cost explains, and give its F with errors clustered by hotel."""
    if COST not in log.rows or not log.rows[COST].count():
        return moves, None
    hotel, cost = log.hotel, log.rows[COST].to_numpy()
    has = ~np.isnan(cost)
    own = np.nan_to_num(means_by(hotel[has], cost[has], len(log.hotels))).astype(np.float32)
    shift = two_way(log, np.where(has, cost - own[hotel], np.float32(0)))[1]
    if (squares := float(np.square(shift).sum(dtype=float))) <= 1e-9 * np.square(cost[has]).sum():
        return moves, None
    slope = float((shift * moves).sum(dtype=float)) / squares
    rest = moves - np.float32(slope) * shift
    variance = np.square(np.bincount(hotel, shift * rest)).sum() / squares**2
    return rest, float(slope**2 / max(variance, 1e-300))


def _in_common(log: SearchLog, moves: np.ndarray, dates: pd.Series) -> np.ndarray | None:
    """Predict what each row's move shares with its hotel's others of that date. None if few do."""
    if not dates.count():
        return None
    date = pd.factorize(dates, use_na_sentinel=False)[0]
    cell = pd.factorize(log.hotel * np.int64(date.max() + 1) + log.per_row(date))[0]
    counts, sums = np.bincount(cell), np.bincount(cell, moves)
    if (repeats := len(cell) - len(counts)) < MIN_REPEATS:
        return None
    squares = np.square(moves).sum(dtype=float)
    within = max(squares - sums**2 @ (1 / counts), 0) / repeats
    between = max(squares / len(cell) - within, 0)
    return (sums * between / (counts * between + within + 1e-12)).astype(np.float32)[cell]


def demand_signs(log: SearchLog, moves: np.ndarray, offers: Sequence[Column]) -> DemandSigns:
    """Find the suspect parts of the rows' `moves` in log price. `offers` are offers' own terms.

    Where hotels are too seldom seen at several prices for one date, the whole move is suspect. Its
    weight cannot then be told from price's, and the doubt about it widens every interval.
    """
    moves = _less_offers(log, moves, offers)
    rest, first_stage = _less_cost(log, moves)
    shifted = DemandSigns({"price beyond cost": rest.take}, True, first_stage)
    if shifted.is_shifted:
        return shifted
    dates = {
        "price for the stay": log.searches["check_in"],
        "price on the day": log.searches["searched_at"].dt.normalize(),
    }
    columns: dict[str, Column] = {}
    rest = moves
    for name, values in dates.items():
        if (common := _in_common(log, rest, values)) is not None:
            columns[name], rest = common.take, rest - common
    information = log.clicks.sum() * np.square(rest).mean(dtype=float)
    if columns and information >= MAX_ERROR**-2:
        return DemandSigns(columns, True, first_stage)
    return DemandSigns({"price moves": moves.take}, False, first_stage)


@dataclass(frozen=True)
class PriceTest:
    """What the clicks say of price.

    Attributes:
        is_estimated: Whether its weight, the `slope`, is clearly below zero.
        is_tested: Whether that weight is free of the demand that prices follow.
        hidden_share: Of the weight, what such demand would hide. Zero unless the log shows it.
    """

    slope: float
    is_estimated: bool
    is_tested: bool
    hidden_share: float = 0.0


def judge_price(found: Posterior, price: int, signs: Sequence[int]) -> PriceTest:
    """Test a fit that has the weights of price, and of any signs of demand, at those places.

    Where holding the signs fixed shows neither price's effect nor that prices follow demand, the
    test settles nothing, and the estimate without them stands.
    """
    slope, variance = found.weights[price], found.covariance[price, price]
    is_clear = bool(slope + 3 * variance**0.5 < 0)
    if not signs:
        return PriceTest(slope, is_clear, is_tested=False)
    bias, error = found.effect_of(signs, on=price)
    if bias > 2 * error:
        return PriceTest(slope, is_clear, is_tested=True, hidden_share=bias / max(-slope, bias))
    if is_clear:
        return PriceTest(slope, is_estimated=True, is_tested=True)
    is_clear = bool(slope + bias + 3 * max(variance - error**2, 0) ** 0.5 < 0)
    return PriceTest(slope + bias, is_clear, is_tested=False)
