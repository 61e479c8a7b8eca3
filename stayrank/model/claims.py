"""What an order may claim, given the evidence behind it and where its price effect came from."""

from dataclasses import dataclass

import pandas as pd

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
_ASSUMED_POSITION = (
    "The log cannot tell the effect of position, so hotels that stood high may rank too high."
)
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
        position_basis: What shows the effect of position in searches, or `assumed`.
        price_caveat: What the fit found that casts doubt on every amount of money.
    """

    evidence: str
    price_basis: str
    position_basis: str | None = None
    price_caveat: str = ""

    @classmethod
    def of(cls, ranking: pd.DataFrame) -> "Claims":
        """The claims of one market's rows, of which there is at least one."""
        position = ranking["position_basis"].iloc[0] if "position_basis" in ranking else None
        evidence, price = ranking["evidence"].iloc[0], ranking["price_basis"].iloc[0]
        return cls(evidence, price, None if pd.isna(position) else position)

    @property
    def is_value(self) -> bool:
        """Whether the order may be called one of value, and not only of demand."""
        return self.evidence != "sales"

    @property
    def order(self) -> str:
        """What the order is, as a phrase."""
        if self.position_basis == "assumed":
            return "Best value, with an assumed effect of position"
        return _ORDERS[self.evidence]

    @property
    def heading(self) -> str:
        """The same in two or three words."""
        return self.order.partition(",")[0]

    @property
    def price(self) -> str:
        """Where the effect of price came from, as a sentence."""
        return f"{_PRICES[self.price_basis]} {self.price_caveat}".strip()

    @property
    def money_note(self) -> str:
        """What must follow an amount of money."""
        return ", at the set elasticity" if self.price_basis == "set" else ""

    @property
    def caveats(self) -> list[str]:
        """The sentences that go under a ranking."""
        caveats = [_EVIDENCE[self.evidence]]
        if self.position_basis == "assumed":
            caveats.append(_ASSUMED_POSITION)
        if self.price_basis != "estimated" or self.price_caveat:
            caveats.append(self.price)
        return caveats

    @property
    def title(self) -> str:
        """The order with the basis of price, for a table that stands alone."""
        if self.price_basis == "estimated":
            return self.order
        return f"{self.order} (the effect of price is {self.price_basis})"

    @property
    def statement(self) -> str:
        """The order and its caveats, as a paragraph."""
        return " ".join([f"{self.order}.", *self.caveats])

    @property
    def advice(self) -> str:
        """The one source that would improve the order most. Empty if it has the best."""
        if self.position_basis == "assumed":
            return "Showing a small share of searches in random order would improve it most."
        return _ADVICE.get(self.evidence, "")

    def meaning(self, unit: str) -> str:
        """What a figure in the column `value` or `advantage` means."""
        if unit == "advantage":
            return "its lead over its typical rival, after price"
        if self.is_value:
            return "the price at which it would be as popular as its typical rival, less its price"
        return "the price at which it would sell as much as its typical rival, less its price"


def describe_order(rankings: pd.DataFrame) -> list[str]:
    """Say of each kind of evidence what it claims, how closely it follows sales, what would help.

    Args:
        rankings: One week's rows, of any cities.
    """
    city = rankings["city"]
    ranks = pd.DataFrame({"order": -rankings["rank"], "sales": rankings["bookings"]})
    ranks = ranks.groupby(city).rank()
    ranks -= ranks.groupby(city).transform("mean")
    squares = (ranks**2).groupby(city).sum().prod(axis=1)
    spearman = ranks.prod(axis=1).groupby(city).sum() / squares.where(squares > 0) ** 0.5
    lines, bases = [], ["evidence", "price_basis", "position_basis"]
    for _, own in rankings.drop_duplicates("city").groupby(bases, dropna=False, sort=False):
        claims, found = Claims.of(own), spearman[own["city"]]
        known, cities = found.dropna(), f"{len(found):,} cities"
        line = f"{claims.order} ({'1 city' if len(found) == 1 else cities})."
        if len(known):
            spread = f", from {known.min():.2f} to {known.max():.2f}" if len(known) > 1 else ""
            line += f" The order follows sales with Spearman {known.median():.2f}{spread}."
        lines.append(" ".join([line, *claims.caveats[1:], claims.advice]).strip())
    return lines
