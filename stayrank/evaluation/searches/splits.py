"""Checking that a test's visitors were dealt to its arms by chance, and that none were lost."""

import numpy as np
from scipy import special

from stayrank.evaluation.searches.visitors import CONTROL, Comparison, Visitors

UNLIKELY = 4.0  # standard errors, which chance reaches once in 16,000 readings
RAMPED = 3.0  # standard errors between earlier and later days' shares, to count as a change of plan
STEADY_DAYS = 7  # after such a change, before the share is judged
MIN_EXPECTED, MAX_LABELS = 30, 3
_FEW = np.arange(1, 10) / 100
USUAL_SHARES = np.r_[_FEW, 1 - _FEW, np.arange(2, 19) / 20, 1 / np.arange(3, 9), 2 / 3]
_DISTRUST = "Assignment or logging is at fault, and the changes cannot be trusted."


def _steady_since(ours: np.ndarray, everyone: np.ndarray) -> int:
    """Find the first of the last days over which an arm's share held steady."""
    if len(ours) < 2:
        return 0
    share, before = ours.sum() / everyone.sum(), np.cumsum(everyone)[:-1]
    spread = np.sqrt(share * (1 - share) * before * (1 - before / everyone.sum()))
    gaps = np.abs(np.cumsum(ours)[:-1] - share * before) / spread
    cut = int(gaps.argmax()) + 1
    return cut + _steady_since(ours[cut:], everyone[cut:]) if gaps.max() > RAMPED else 0


def _wrong_share(visitors: Visitors, arm: int, planned: float | None) -> list[str]:
    """Compare an arm's share of new visitors, since it last changed, with the share intended.

    Where the settings state none, any usual one will do. Two arms that are nearly even are taken
    to be meant as even.
    """
    ours, everyone = np.bincount(visitors.day, visitors.arm == arm), np.bincount(visitors.day)
    is_shared = (ours > 0) & (ours < everyone)
    ours, everyone = ours[is_shared], everyone[is_shared]
    since = _steady_since(ours, everyone)
    if since and len(ours) - since < STEADY_DAYS:
        return []
    shares = USUAL_SHARES if planned is None else np.array([planned])
    if planned is None and np.isin(visitors.arm, [arm, CONTROL]).all():
        shares = shares[~np.isin(shares, [0.45, 0.55])]
    count, total = int(ours[since:].sum()), int(everyone[since:].sum())
    chances = np.minimum(
        special.bdtr(count, total, shares), special.bdtrc(count - 1, total, shares)
    )
    if chances.max() > special.ndtr(-UNLIKELY):
        return []
    found = f"The arms are uneven: it had {count / total:.1%} of the last {total:,} new visitors"
    if planned is None:
        return [f"{found}. If you meant that, state it under [variants]. If not: {_DISTRUST}"]
    return [f"{found}, and its share is {planned:.1%}. Unless you have just set that: {_DISTRUST}"]


def _unlike_traits(visitors: Visitors, arm: int) -> list[str]:
    """Compare the two sides, day by day, in what was settled before they met an arm."""
    comparison, unlike = Comparison(visitors, arm), []
    variances = comparison.share * (1 - comparison.share)
    for name, labels in visitors.traits.items():
        own = labels[comparison.used]
        for label in np.argsort(-np.bincount(own + 1))[:MAX_LABELS] - 1:
            values = comparison.within_day((own == label).astype(float))
            variance = variances @ values**2
            excess = abs(comparison.contrast @ values)
            if variance >= MIN_EXPECTED / 4 and excess > UNLIKELY * np.sqrt(variance):
                unlike.append(name)
                break
    said = f"Its visitors differ from the control's in {' and '.join(unlike)}. {_DISTRUST}"
    return [said] if unlike else []


def split_faults(visitors: Visitors, arm: int, planned: float | None = None) -> list[str]:
    """Word what is wrong with an arm's visitors. It must have run beside the control."""
    return _wrong_share(visitors, arm, planned) + _unlike_traits(visitors, arm)
