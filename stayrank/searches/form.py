"""Choosing the columns of the utility: what is shown, who is searching, and their products."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pydantic import BaseModel

from stayrank.config import Settings
from stayrank.model.history import HISTORY_COLUMNS, lean_trait
from stayrank.model.premiums import PREMIUM, held
from stayrank.model.terms import Term, matrix
from stayrank.model.travellers import LABELS, trip_traits
from stayrank.searches.log import SearchLog
from stayrank.searches.prices import Prices, price_weights
from stayrank.searches.terms import log_terms

MAX_LABELS, MAX_VARYING = 6, 8
MIN_TRAIT_SEARCHES = 30
RETURNING, LEAN, SORTED_BY = "returning", "lean", "sorted_by"


class Trait(BaseModel, frozen=True):
    """Something known of each search, on which tastes may depend.

    Attributes:
        family: Traits of one family are held to matter about equally.
        columns: The places of the columns whose weights it moves.
    """

    name: str
    family: str
    columns: list[int]
    mean: float = 0.0


class Form(BaseModel, frozen=True):
    """The columns: the `terms`, which end with the premium, then price, any history, and products.

    Attributes:
        price_weights: What each term before the premium adds to the usual log price.
    """

    terms: list[Term]
    traits: list[Trait]
    price_weights: list[float]

    @property
    def price(self) -> int:
        """The place of log price."""
        return len(self.terms)

    @property
    def premium(self) -> int:
        """The place of the premium."""
        return self.price - 1

    @property
    def history(self) -> list[int]:
        """The places of the `HISTORY_COLUMNS`, if it has them."""
        has_history = any(trait.family == LEAN for trait in self.traits)
        return [self.price + 1 + n for n in range(len(HISTORY_COLUMNS) * has_history)]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """For each product, the place of its column and that of its trait."""
        return [(column, n) for n, trait in enumerate(self.traits) for column in trait.columns]

    def groups(self) -> list[str]:
        """Name the group within which each column's weight shrinks."""
        groups = [f"bends of {t.column}" if t.bend else "terms" for t in self.terms[:-1]]
        groups += ["premium", "price", *["history"] * len(self.history)]
        for column, trait in self.pairs:
            what = "price" if column in (self.premium, self.price) else "terms"
            groups.append(f"{what} by {self.traits[trait].family}")
        return groups

    def hotel_terms(self, characteristics: pd.DataFrame) -> np.ndarray:
        """Evaluate the terms for hotels. An offer's term is stored under its name, as its mean."""
        return np.column_stack(
            [
                characteristics[term.name] if term.kind == "offer" else term.values(characteristics)
                for term in self.terms
            ]
        )

    def premiums(
        self, characteristics: pd.DataFrame, usual: np.ndarray, city: pd.Series
    ) -> tuple[np.ndarray, pd.Series]:
        """Give each hotel's premium, and by city the rest of its typical `usual` log price."""
        dearness = pd.Series(usual - matrix(self.terms[:-1], characteristics) @ self.price_weights)
        levels = dearness.groupby(city).median()
        return np.nan_to_num(held((dearness - city.map(levels)).to_numpy())), levels


def stated_values(log: SearchLog, traits: Sequence[Trait]) -> dict[str, np.ndarray]:
    """Give each search's value of the traits that it can state, with NaN where it does not.

    A label that has no trait states nothing, but for that the site chose the order.
    """
    values = trip_traits(log.searches) | {RETURNING: log.is_returning.astype(float)}
    for family in ("purpose", *LABELS):
        names = [trait.name for trait in traits if trait.family == family]
        labels = log.searches[family].cat.rename_categories(f"{family} {{}}".format)
        is_stated = labels.isin(names) | (family == SORTED_BY)
        values |= {name: np.where(is_stated, labels == name, np.nan) for name in names}
    return values


def _stated_traits(log: SearchLog, varying: list[int]) -> list[Trait]:
    """Make the traits that enough searches with a click have, and enough lack.

    A trip may change every taste in `varying`. A device, a country or a way of sorting changes
    only the first few. The mean traveller is one who leaves the order to the site.
    """
    has_click, traits = log.clicks > 0, []
    for name, values in stated_values(log, []).items():
        if pd.Series(values[has_click]).value_counts().iloc[1:].sum() >= MIN_TRAIT_SEARCHES:
            columns = [] if name == RETURNING else varying  # it moves attention, and no taste
            traits.append(Trait(name=name, family=name, columns=columns))
    for family in ("purpose", *LABELS):
        counts = log.searches[family][has_click].value_counts()[:MAX_LABELS]
        common = sorted(counts.index[counts >= MIN_TRAIT_SEARCHES])
        are_others = has_click.sum() - counts.sum() >= MIN_TRAIT_SEARCHES
        if are_others if family == SORTED_BY else len(common) > 1:
            columns = varying if family == "purpose" else varying[:4]
            traits += [Trait(name=f"{family} {n}", family=family, columns=columns) for n in common]
    stated = stated_values(log, traits)
    means = [0.0 if t.family == SORTED_BY else float(np.nanmean(stated[t.name])) for t in traits]
    return [t.model_copy(update={"mean": mean}) for t, mean in zip(traits, means, strict=True)]


def _has_history(log: SearchLog) -> bool:
    """Tell whether enough searches with a click follow a click of their own visitor."""
    with_click = log.searches[log.clicks > 0]
    first = with_click.groupby("visitor")["searched_at"].transform("min")
    return bool((with_click["searched_at"] > first).sum() >= MIN_TRAIT_SEARCHES)


def choose_form(log: SearchLog, prices: Prices, settings: Settings) -> Form:
    """Choose the columns that a log can inform."""
    of_hotels, of_offers = log_terms(log, settings)
    x = matrix(of_hotels, log.latest) * [not term.bend for term in of_hotels]
    weights = [*price_weights(log, x, prices.usual).tolist(), *[0.0] * len(of_offers)]
    terms = [*of_hotels, *of_offers, Term(column=PREMIUM, group="appeal", form="value")]

    lines = [n for n, term in enumerate(terms[:-1]) if term.is_numeric and not term.bend]
    of_price = [len(terms), len(terms) - 1]
    traits = _stated_traits(log, of_price + lines[:MAX_VARYING])
    if _has_history(log):
        traits.append(Trait(name=lean_trait("price"), family=LEAN, columns=of_price))
        for n in [n for n in lines if n < len(of_hotels)][:MAX_VARYING]:
            traits.append(Trait(name=lean_trait(terms[n].name), family=LEAN, columns=[n]))
    return Form(terms=terms, traits=traits, price_weights=weights)
