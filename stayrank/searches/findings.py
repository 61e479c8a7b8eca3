"""What a fit says in plain words: what identifies price, and what a star is worth."""

from datetime import date

import numpy as np
import pandas as pd

from stayrank.model.prices import PriceEvidence
from stayrank.model.tastes import REACH
from stayrank.model.terms import matrix
from stayrank.searches.demand_signs import DemandSigns, PriceTest
from stayrank.searches.log import SearchLog
from stayrank.searches.model import ChoiceModel

UNTESTED = (
    "The log cannot show whether hotels raise their prices when they are wanted. If they do, "
    "sums of money are overstated, so their intervals are widened."
)


def price_evidence(
    slope: float, error: float, test: PriceTest, signs: DemandSigns, *, is_set: bool
) -> PriceEvidence:
    """Say what the price weight rests on."""
    if is_set:
        verdict = (
            f"Price is not estimated: demand.elasticity sets it to {slope:g}, and money follows."
        )
        return PriceEvidence(is_identified=True, verdict=verdict, basis="set")
    if not test.is_estimated:
        why = "hotels' prices move too little, or too few searches show it"
        if test.hidden_share:
            why = "prices follow demand, and too few searches show them apart from it"
        verdict = (
            f"Nothing identifies price: {why}. An elasticity of {slope:g} is assumed, so price "
            "counts but no money is given."
        )
        return PriceEvidence(
            is_identified=False, verdict=verdict, basis="assumed", first_stage_f=signs.first_stage
        )

    effect = (
        f"10% on one hotel's price costs it about {1 - 1.1**slope:.0%} of its custom "
        f"(weight {slope:.2f}; {slope - REACH * error:.2f} to {slope + REACH * error:.2f})."
    )
    caveat = ""
    if signs.is_shifted and test.is_tested:
        verdict = (
            f"Price is identified by the cost shifter (F = {signs.first_stage:,.0f}): {effect}"
        )
    elif not test.is_tested:
        caveat = UNTESTED
        verdict = (
            f"Price is estimated from each hotel's own moves about its usual price: {effect} "
            f"{caveat} A cost shifter, or the same stay seen at several prices, would settle that."
        )
    else:
        verdict = (
            "Price is identified by each hotel's own moves, with the same stay or day seen at "
            f"several prices: {effect}"
        )
        if test.hidden_share:
            verdict += (
                f" Prices follow demand, which would hide {test.hidden_share:.0%} of their "
                "effect on clicks. That is corrected."
            )
    if signs.first_stage is not None and not signs.is_shifted:
        verdict += " The costs hardly move prices."
    return PriceEvidence(
        is_identified=True,
        verdict=verdict,
        caveat=caveat,
        basis="estimated",
        instruments=["costs"] if signs.is_shifted else [],
        first_stage_f=signs.first_stage,
        interval=(slope - 1.96 * error, slope + 1.96 * error),
    )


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


def notes(model: ChoiceModel, currencies: list[str], automated: int) -> list[str]:
    """Word the findings beside price's, and follow them with the notes that the model has."""
    price = model.willingness_to_pay()["at_price"].max()  # as in the report
    said = [model.attention.verdict]
    if model.star:
        worth, low, high = model.star
        said.append(
            f"A star is worth {worth:.0%} of the price (90% interval: {low:.0%} to {high:.0%})"
        )
        if len(currencies) <= 1:
            unit = "".join(f" {code}" for code in currencies)
            said[-1] += (
                f", or {worth * price:,.0f}{unit} a night ({low * price:,.0f} to "
                f"{high * price:,.0f}) at the typical price of {price:,.0f}"
            )
        said[-1] += ", given the elasticity that you set." if model.price.basis == "set" else "."
    if automated:
        said.append(
            f"{automated:,} searches look automated and were left out: they click one hotel far "
            "more often than other searches do, or than its bookings bear out."
        )
    return [*said, *model.notes]


def window(learned_from: tuple[date, date], days: pd.Series) -> list[str]:
    """Say which days tastes were learned from, unless that is all of them."""
    first, last = learned_from
    if first <= days.min().date() and days.max().date() <= last:
        return []
    return [f"Tastes are those of {first} to {last}. Hotels' appeal rests on every day."]


def lacks(model: ChoiceModel, log: SearchLog, has_bookings: bool) -> list[str]:
    """Say what the log cannot show. `has_bookings` if the step from a click was fitted."""
    said = []
    if not has_bookings and log.rows["booked"].equals(log.rows["clicked"]):
        said.append("Every click is a booking, so the order rests on bookings alone.")
    elif not has_bookings:
        said.append(
            "The log has too few bookings to show which clicks lead to one, so the order follows "
            "clicks. Log `booked` to rank by what travellers book."
        )
    if model.leaving is None:
        said.append(
            "Hardly a search is without a click, so the log cannot tell how many travellers leave."
        )
    if model.history is None:
        said.append("Too few searches follow a click of the same `visitor_id` to weigh history.")
    if unused := [name for name, kind in log.kinds.items() if kind == "search"]:
        said.append(f"Left out as the same for all of a search's offers: {', '.join(unused)}.")
    return said
