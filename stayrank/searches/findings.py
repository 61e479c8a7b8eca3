"""What a fit says in plain words: what identifies price, and what a star is worth."""

import numpy as np
import pandas as pd

from stayrank.model.prices import PriceEvidence
from stayrank.model.tastes import REACH
from stayrank.model.terms import matrix
from stayrank.searches.log import SearchLog
from stayrank.searches.model import ChoiceModel

MIN_F = 10


def _loss(slope: float) -> str:
    return f"{1 - 1.1**slope:.0%}"


def estimated_price(slope: float, error: float, first_stage: float | None) -> PriceEvidence:
    """Say what identifies an estimated price weight. `first_stage` is the cost shifter's F."""
    effect = (
        f"10% on one hotel's price costs it about {_loss(slope)} of its clicks and bookings "
        f"(weight {slope:.2f}; {slope - REACH * error:.2f} to {slope + REACH * error:.2f})."
    )
    is_shifted = first_stage is not None and first_stage >= MIN_F
    if is_shifted:
        verdict = f"Price is identified by the cost shifter (F = {first_stage:,.0f}): {effect}"
    else:
        weak = (
            "The costs hardly move prices"
            if first_stage is not None
            else "A cost shifter would settle that"
        )
        verdict = (
            f"Price is identified by each hotel's own moves about its usual price: {effect} If "
            f"hotels raise prices just when they are most wanted, price matters more. {weak}."
        )
    return PriceEvidence(
        is_identified=True,
        verdict=verdict,
        basis="estimated",
        instruments=["costs"] * is_shifted,
        first_stage_f=first_stage,
        interval=(slope - 1.96 * error, slope + 1.96 * error),
    )


def given_price(slope: float, *, is_set: bool) -> PriceEvidence:
    """Say that the price weight was set by the user, or assumed for want of evidence."""
    if is_set:
        verdict = (
            f"Price is not estimated: demand.elasticity sets it to {slope:g}, and money follows."
        )
        return PriceEvidence(is_identified=True, verdict=verdict, basis="set")
    verdict = (
        "Nothing identifies price: hotels' prices move too little, or too few searches show it. "
        f"An elasticity of {slope:g} is assumed, so price counts but no money is given."
    )
    return PriceEvidence(is_identified=False, verdict=verdict, basis="assumed")


def star_worth(model: ChoiceModel, hotels: pd.DataFrame) -> tuple[float, float, float] | None:
    """Find the rise in price that one more star makes up for, as a share, with its 90% interval.

    A star adds Δu, averaged over the hotels below the top class. It is worth exp(Δu / α) − 1.
    """
    line = next((t for t in model.terms if t.column == "stars" and t.is_numeric), None)
    if not (line and model.price.is_identified):
        return None
    below = hotels.loc[hotels["stars"].between(line.low, line.high - 1), ["stars"]]
    if below.empty:
        return None
    gain = (matrix(model.terms, below + 1) - matrix(model.terms, below)).mean(axis=0)
    worth, low, high = np.expm1(model.worth(gain)).tolist()
    return worth, low, high


def notes(
    model: ChoiceModel, log: SearchLog, automated: int, star: tuple[float, ...] | None, price: float
) -> list[str]:
    """Word the findings beside price's. `price` is the median one shown."""
    said = [model.attention.verdict]
    if star:
        worth, low, high = star
        said.append(
            f"A star is worth {worth:.0%} of the price (90% interval: {low:.0%} to {high:.0%})"
        )
        if len(currencies := log.searches["currency"].dropna().unique()) <= 1:
            unit = "".join(f" {code}" for code in currencies)
            said[-1] += (
                f", or {worth * price:,.0f}{unit} a night ({low * price:,.0f} to "
                f"{high * price:,.0f}) at the median price of {price:,.0f}"
            )
        said[-1] += ", given the elasticity that you set." if model.price.basis == "set" else "."
    if automated:
        said.append(
            f"{automated:,} searches look automated and were left out: they click one hotel far "
            "more often than other searches do, or than its bookings bear out."
        )
    if not log.unclicked:
        said.append("Every search has a click, so the log cannot tell how many travellers leave.")
    return said
