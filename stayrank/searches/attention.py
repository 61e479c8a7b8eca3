"""How much attention each position draws, apart from the hotels that a site puts there."""

import numpy as np

from stayrank.model.tastes import REACH, Attention
from stayrank.searches.design import Column, by_hotel
from stayrank.searches.form import RETURNING
from stayrank.searches.layout import Layout
from stayrank.searches.log import SearchLog

KNOTS = [1.0, 3.0, 10.0]
CURVE = [f"position from {knot:g}" for knot in KNOTS]
USUAL_PLACE = "usual place"
SITE_KNOWS = [f"given by the site, {name}" for name in CURVE]
OF_RETURNING = [f"on coming back, {name}" for name in CURVE[:2]]
MAX_ERROR = 0.15  # of the slope in log position, for the log to count as showing it
MIN_SHUFFLED_CLICKS = 80  # about as many as give the slope that error by themselves
ASSUMED_SLOPE = -0.42  # of clicks on log position, in Expedia's random-order searches
SLOPE_DOUBT = 0.3  # how far a site's own slope may lie from that
_TENTH = np.array([10])
_LEFT_OUT = "Values leave that out."


def _shuffled_clicks(log: SearchLog) -> np.ndarray:
    searches = log.searches
    return log.clicks * (searches["random_order"] & searches["sorted_by"].isna()).to_numpy()


def _curves(log: SearchLog, names: list[str], factor: np.ndarray) -> dict[str, Column]:
    """Give the first of the curve's columns under these names, times a factor for each row."""
    position = log.rows["position"].to_numpy()
    curves = np.log(np.maximum(np.arange(position.max() + 1) / np.c_[KNOTS], 1), dtype=np.float32)

    def column(curve: np.ndarray) -> Column:
        return lambda rows: curve[position[rows]] * factor[rows]

    return {name: column(curve) for name, curve in zip(names, curves, strict=False)}


def _is_plain(log: SearchLog) -> np.ndarray:
    """Tell for each row whether the site or chance gave its place, and not a sort or a payment."""
    return ~log.rows["is_sponsored"].to_numpy() & log.per_row(log.searches["sorted_by"].isna())


def is_bend(control: str) -> bool:
    """Tell whether a control only changes the slope of a curve that another gives."""
    return control.endswith(tuple(CURVE[1:])) or control in OF_RETURNING


def position_controls(layout: Layout) -> dict[str, Column]:
    """Give the columns of where each row stood.

    The `CURVE` holds for the places that the site or chance gave. Lists that travellers sorted, and
    paid slots, have columns of their own, so they inform tastes and not attention. A visitor who
    comes back reads further down, which would else be taken for a dislike of what they saw before.
    """
    log, is_plain = layout.log, _is_plain(layout.log)
    controls = _curves(log, CURVE, is_plain)
    for trait, values in zip(layout.form.traits, layout.index.traits.T, strict=True):
        if trait.name == RETURNING:
            controls |= _curves(log, OF_RETURNING, log.per_row(values) * is_plain)
    if (is_sorted := log.searches["sorted_by"].notna()).any():
        controls |= _curves(log, [f"sorted, {name}" for name in CURVE], log.per_row(is_sorted))
    if (is_paid := log.rows["is_sponsored"].to_numpy()).any():
        controls |= {"paid slot": is_paid.take} | _curves(log, ["paid slot's place"], is_paid)
    if log.rows["is_later_page"].any():
        controls["later page"] = log.rows["is_later_page"].to_numpy().take
    return controls


def site_controls(log: SearchLog) -> dict[str, Column]:
    """Give the columns that keep the site's own judgement out of attention.

    A site puts the hotels that it thinks good on top. So each hotel's `USUAL_PLACE` is held fixed,
    and only its moves about that count (Mundlak's device). A site may also move a hotel up when it
    is wanted. So where those moves disagree with shuffled lists, or with what is usual for
    attention, `SITE_KNOWS` takes up a part of the difference.
    """
    is_ranked = _is_plain(log) & ~log.per_row(log.searches["random_order"])
    if not is_ranked.any():
        return {}
    places = log.per_hotel(np.log(log.rows["position"].to_numpy(np.float32)) * is_ranked)
    times = log.per_hotel(is_ranked)
    usual = np.where(times > 0, places / times.clip(1), places.sum() / times.sum())
    return {USUAL_PLACE: by_hotel(log, usual), **_curves(log, SITE_KNOWS, is_ranked)}


def _tenth(attention: Attention) -> str:
    middle, reach = attention(_TENTH)[0], REACH * attention.error(_TENTH)[0]
    share, low, high = np.exp([middle, middle - reach, middle + reach])
    return f"the tenth place draws {share:.0%} of the first's attention ({low:.0%} to {high:.0%})"


def _shows_position(covariance: np.ndarray) -> bool:
    """Tell whether the curve is known well for shuffled lists, or for those that the site ranks.

    Args:
        covariance: Of the weights of the `CURVE`, and then of any `SITE_KNOWS`.
    """
    to_tenth = np.log(_TENTH / KNOTS)
    in_each_kind = np.kron(np.tri(len(covariance) // len(CURVE)), to_tenth)
    variance = np.diag(in_each_kind @ covariance @ in_each_kind.T).min()
    return bool(variance**0.5 / to_tenth[0] <= MAX_ERROR)


def _with_usual_slope(weights: np.ndarray, covariance: np.ndarray) -> Attention:
    """Draw a curve toward the `ASSUMED_SLOPE`, as far as it is unsure."""
    gain = covariance[0] / (covariance[0, 0] + SLOPE_DOUBT**2)
    return Attention(
        basis="",
        verdict="",
        knots=KNOTS,
        weights=(weights + gain * (ASSUMED_SLOPE - weights[0])).tolist(),
        covariance=(covariance - np.outer(gain, covariance[0])).tolist(),
    )


def judge_attention(log: SearchLog, weights: np.ndarray, covariance: np.ndarray) -> Attention:
    """Say what the estimate of the `CURVE` rests on, or assume one if the log does not show it.

    Args:
        weights: Those of the `CURVE`, and then of any `SITE_KNOWS`.
    """
    size, shuffled = len(CURVE), _shuffled_clicks(log)
    found = _with_usual_slope(weights[:size], covariance[:size, :size])
    if not _shows_position(covariance):
        verdict = (
            "Nothing identifies position: too few searches are shuffled, and hotels hardly move. "
            f"The tenth place is assumed to draw {10**ASSUMED_SLOPE:.0%} of the first's attention. "
            "Show 5% of searches in random order, and log `random_order`."
        )
        assumed = {
            "weights": [ASSUMED_SLOPE, 0.0, 0.0],
            "covariance": np.diag([MAX_ERROR**2, 0, 0]).tolist(),
        }
        return found.model_copy(update={"basis": "assumed", "verdict": verdict, **assumed})
    if shuffled.sum() >= MIN_SHUFFLED_CLICKS:
        count = np.count_nonzero(shuffled)
        verdict = (
            f"Position is identified by {count:,} searches in random order: {_tenth(found)}. "
            f"{_LEFT_OUT}"
        )
        return found.model_copy(update={"basis": "random order", "verdict": verdict})
    verdict = (
        f"Position is identified by each hotel's own moves up and down the list: "
        f"{_tenth(found)}. {_LEFT_OUT} The figure allows that the site may move hotels up when "
        "they are wanted. Showing 5% of searches in random order would make it surer."
    )
    return found.model_copy(update={"basis": "own moves", "verdict": verdict})
