"""How much attention each position draws, apart from the hotels that a site puts there."""

from dataclasses import replace

import numpy as np

from stayrank.model.tastes import REACH, Attention
from stayrank.searches.design import Design
from stayrank.searches.shrinkage import Priors, fit_shrunken

KNOTS = [1.0, 3.0, 10.0]
MAX_ERROR = 0.15  # of the slope in log position, for the log to count as showing it
ASSUMED_SLOPE = -0.42  # of clicks on log position, in Expedia's random-order searches
_PROBE = np.array([10])
_LEFT_OUT = "Values leave that out."


def position_columns(attention: Attention, positions: np.ndarray) -> dict[str, np.ndarray]:
    """Give the columns of log attention, for a `Design`."""
    table = attention.columns(np.arange(positions.max() + 1)).astype(np.float32)
    return {
        f"position from {knot:g}": table[positions, n] for n, knot in enumerate(attention.knots)
    }


def _estimate(design: Design, controls: dict[str, np.ndarray], basis: str) -> Attention | None:
    """Fit attention beside price, the terms and any `controls`. None if it is too unsure."""
    if np.count_nonzero(design.chosen) < 20:
        return None
    shape = Attention(basis=basis, verdict="", knots=KNOTS, weights=[], covariance=[])
    own = (
        position_columns(shape, design.log.rows["position"].to_numpy()) | controls | {**design.own}
    )
    design, count = replace(design, own=own, pairs=()), len(KNOTS)
    groups = ["", *["bends"] * (count - 1), *[""] * (len(own) - count)]
    groups += ["terms"] * design.described.shape[1]
    priors = Priors(groups, design.scales(), np.zeros(len(groups)))
    found = fit_shrunken(design.blocks, design.log.hotels["city_code"].to_numpy(), priors)
    weights, covariance = found.weights[:count], found.covariance[:count, :count]
    shape = shape.model_copy(
        update={"weights": weights.tolist(), "covariance": covariance.tolist()}
    )
    return shape if shape.error(_PROBE)[0] / np.log(_PROBE[0]) <= MAX_ERROR else None


def _tenth(attention: Attention) -> str:
    middle, reach = attention(_PROBE)[0], REACH * attention.error(_PROBE)[0]
    share, low, high = np.exp([middle, middle - reach, middle + reach])
    return f"the tenth place draws {share:.0%} of the first's attention ({low:.0%} to {high:.0%})"


def estimate_attention(design: Design) -> Attention:
    """Take attention from searches in random order, else from hotels' own moves, else assume it.

    A site puts the hotels that it thinks good on top. So in ranked searches each hotel's mean log
    position is held fixed, and only its moves about that count (Mundlak's device).
    """
    log = design.log
    is_random = log.searches["random_order"].to_numpy()
    shuffled = replace(design, chosen=design.chosen * log.per_row(is_random))
    if found := _estimate(shuffled, {}, "random order"):
        count = np.count_nonzero(log.per_search(shuffled.chosen))
        verdict = f"Position is identified by {count:,} searches in random order: {_tenth(found)}."
        return found.model_copy(update={"verdict": f"{verdict} {_LEFT_OUT}"})

    hotel, is_ranked = log.hotel, ~log.per_row(is_random)
    place = np.log(log.rows["position"].to_numpy(np.float32)) * is_ranked
    usual = np.bincount(hotel, place) / np.bincount(hotel, is_ranked).clip(1)
    if found := _estimate(
        design, {"usual": usual.astype(np.float32)[hotel] * is_ranked}, "own moves"
    ):
        verdict = (
            f"Position is identified by each hotel's own moves up and down the list: "
            f"{_tenth(found)}. {_LEFT_OUT} If the site moves hotels when they are wanted, this "
            "overstates it; showing 5% of searches in random order would settle that."
        )
        return found.model_copy(update={"verdict": verdict})

    verdict = (
        "Nothing identifies position: too few searches are shuffled, and hotels hardly move. "
        f"The tenth place is assumed to draw {10**ASSUMED_SLOPE:.0%} of the first's attention. "
        "Show 5% of searches in random order, and log `random_order`."
    )
    assumed = {"knots": [1.0], "weights": [ASSUMED_SLOPE], "covariance": [[MAX_ERROR**2]]}
    return Attention.model_validate({"basis": "assumed", "verdict": verdict, **assumed})
