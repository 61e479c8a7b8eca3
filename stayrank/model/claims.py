"""What an order may claim, given the evidence behind it and where its price effect came from."""

from dataclasses import dataclass

import pandas as pd

from stayrank.demand.model import DemandModel

_ORDERS = {
    "searches": "Best value, with exposure taken out",
    "occupancy": "Best value, as far as every hotel had the same exposure",
    "sales": "Most in demand, at the prices on offer",
}
_EVIDENCE = {
    "searches": "The order rests on what travellers chose among the hotels that they were shown.",
    "occupancy": "The order rests on bookings against what was on offer, so a hotel ranks too high "
    "if it was shown more often, or is big and has no room count.",
    "sales": "The order rests on bookings alone, so big and much-shown hotels rank high whatever "
    "their value.",
}
_PRICES = {
    "estimated": "The effect of price is estimated from the data.",
    "set": "The effect of price, and so every amount of money, follows from the elasticity set in "
    "the settings, and is not estimated.",
    "assumed": "Price is not identified, so its effect is assumed and no value is given in money.",
}
_SEARCH_LOG = "A search log, under [sources.searches], would improve it most"
_ADVICE = {
    "occupancy": f"{_SEARCH_LOG}: it takes out how often each hotel was shown.",
    "sales": f"{_SEARCH_LOG}: it takes out both exposure and size. Failing that, give each "
    "hotel's `rooms`.",
}


@dataclass(frozen=True)
class Claims:
    """The words for one ranking.

    Attributes:
        evidence: `searches`, `occupancy` or `sales`.
        price_basis: `estimated`, `set` or `assumed`.
    """

    evidence: str
    price_basis: str

    @classmethod
    def of(cls, ranking: pd.DataFrame) -> "Claims":
        """The claims of one market's rows, of which there is at least one."""
        ranking = with_evidence(ranking)
        return cls(ranking["evidence"].iloc[0], ranking["price_basis"].iloc[0])

    @property
    def is_value(self) -> bool:
        """Whether the order may be called one of value, and not only of demand."""
        return self.evidence != "sales"

    @property
    def order(self) -> str:
        """What the order is, as a phrase."""
        return _ORDERS[self.evidence]

    @property
    def heading(self) -> str:
        """The same in two or three words."""
        return self.order.partition(",")[0]

    @property
    def price(self) -> str:
        """Where the effect of price came from, as a sentence."""
        return _PRICES[self.price_basis]

    @property
    def money_note(self) -> str:
        """What must follow an amount of money."""
        return ", at the set elasticity" * (self.price_basis == "set")

    @property
    def caveats(self) -> list[str]:
        """The sentences that go under a ranking."""
        return [_EVIDENCE[self.evidence], *[self.price] * (self.price_basis != "estimated")]

    @property
    def title(self) -> str:
        """The order with the basis of price, for a table that stands alone."""
        basis = self.price_basis
        return self.order + f" (the effect of price is {basis})" * (basis != "estimated")

    @property
    def statement(self) -> str:
        """The order and its caveats, as a paragraph."""
        return " ".join([f"{self.order}.", *self.caveats])

    @property
    def advice(self) -> str:
        """The one source that would improve the order most. Empty if it has the best."""
        return _ADVICE.get(self.evidence, "")

    def meaning(self, unit: str) -> str:
        """What a figure in the column `value` or `advantage` means."""
        if unit == "advantage":
            return "utility above the typical hotel's, after price"
        if self.is_value:
            return "how much more a night here is worth than one at the typical hotel, after price"
        return "its lead in demand over the typical hotel, as the price cut that would close it"


def with_evidence(ranking: pd.DataFrame, model: DemandModel | None = None) -> pd.DataFrame:
    """One market's rows, with `evidence` and `price_basis` derived where a lake lacks them."""
    if "evidence" in ranking and ranking["evidence"].notna().all():
        return ranking
    has_rooms = ranking["characteristics"].str.contains('"rooms":', regex=False).mean() >= 0.5
    basis = model.price.basis if model else "estimated"
    return ranking.assign(
        evidence="occupancy" if has_rooms else "sales",
        price_basis=basis if ranking["value"].count() else "assumed",
    )


def sales_correlation(ranking: pd.DataFrame) -> float:
    """Spearman's correlation of one market's order with its bookings. NaN if either is flat."""
    if ranking["bookings"].nunique() < 2:
        return float("nan")
    return float(-ranking["rank"].corr(ranking["bookings"].rank()))


def describe_order(rankings: list[pd.DataFrame]) -> list[str]:
    """For each kind of evidence: what it claims, how closely it follows sales, what would help."""
    correlations: dict[Claims, list[float]] = {}
    for ranking in rankings:
        correlations.setdefault(Claims.of(ranking), []).append(sales_correlation(ranking))
    lines = []
    for claims, found in correlations.items():
        known, cities = pd.Series(found).dropna(), f"{len(found):,} cities"
        line = f"{claims.order} ({'1 city' if len(found) == 1 else cities})."
        if len(known):
            spread = f", from {known.min():.2f} to {known.max():.2f}" * (len(known) > 1)
            line += f" The order follows sales with Spearman {known.median():.2f}{spread}."
        lines.append(" ".join([line, *claims.caveats[1:], claims.advice]).strip())
    return lines
