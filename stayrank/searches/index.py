"""The columns of the published utility: what is shown, who is searching, and their products."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.model.history import HISTORY_COLUMNS, lean_trait
from stayrank.model.premiums import PREMIUM, held
from stayrank.model.terms import Term, matrix
from stayrank.model.travellers import LABELS, trip_traits
from stayrank.searches.design import Column, Index, by_hotel
from stayrank.searches.hotels import latest_characteristics
from stayrank.searches.log import SearchLog
from stayrank.searches.prices import Prices, group_means, price_weights
from stayrank.searches.terms import log_terms
from stayrank.searches.visitors import visitors_histories

MAX_LABELS, MAX_VARYING = 6, 8
MIN_TRAIT_SEARCHES = 30


@dataclass(frozen=True)
class Trait:
    """Something known of each search, on which tastes may depend.

    Attributes:
        family: Traits of one family are held to matter about equally.
        values: About the `mean`, and zero where it is unknown.
        columns: The places of the columns whose weights it moves.
    """

    name: str
    family: str
    mean: float
    values: np.ndarray
    columns: list[int]


@dataclass(frozen=True)
class Layout:
    """An `Index` and what its columns mean.

    They are the `terms`, which end with the premium, then price, any history, and the products.

    Attributes:
        hotel_terms: Each hotel's as it is now, shape (hotels, terms); an offer's is its mean.
        characteristics: Each hotel's, to be stored.
        price_weights: What each term before the premium adds to the usual log price.
        price_levels: For each hotel, the rest of its city's typical usual log price.
        is_returning: Whether each search's visitor has searched before.
    """

    index: Index
    terms: list[Term]
    traits: list[Trait]
    hotel_terms: np.ndarray
    characteristics: pd.DataFrame
    price_weights: np.ndarray
    price_levels: np.ndarray
    is_returning: np.ndarray

    @property
    def price(self) -> int:
        """The place of log price."""
        return len(self.terms)

    @property
    def history(self) -> list[int]:
        """The places of the `HISTORY_COLUMNS`, if it has them."""
        return list(range(self.price + 1, len(self.index) - len(self.index.pairs)))

    @property
    def of_price(self) -> list[int]:
        """The places of price and of its products."""
        first, pairs = len(self.index) - len(self.index.pairs), self.index.pairs
        return [self.price, *(first + n for n, pair in enumerate(pairs) if pair[0] == self.price)]

    @property
    def offer_lines(self) -> list[Column]:
        """The columns of offers' own facts, without their bends."""
        return [self.index.own[t.name] for t in self.terms if t.kind == "offer" and not t.bend]

    def groups(self) -> list[str]:
        """Name the group within which each column's weight shrinks. Price is in none."""
        groups = [f"bends of {t.column}" if t.bend else "terms" for t in self.terms[:-1]]
        groups += ["premium", "price", *["history"] * len(self.history)]
        for column, trait in self.index.pairs:
            what = "price" if column in (self.price - 1, self.price) else "terms"
            groups.append(f"{what} by {self.traits[trait].family}")
        return groups


def _offer_column(term: Term, values: pd.Series) -> Column:
    if values.dtype != "category":
        numbers = values.to_numpy()
        return lambda rows: term.evaluate(numbers[rows], ~np.isnan(numbers[rows]))
    labels, codes = np.array([*values.cat.categories, None]), values.cat.codes.to_numpy()
    by_code = term.evaluate(labels, pd.notna(labels))
    return lambda rows: by_code[codes[rows]]


def _about_mean(name: str, family: str, values: np.ndarray, columns: list[int]) -> Trait:
    mean = float(np.nanmean(values))
    return Trait(name, family, mean, np.nan_to_num(values - mean), columns)


def _stated_traits(log: SearchLog, varying: list[int]) -> list[Trait]:
    """Make the traits that enough searches with a click have, and enough lack.

    A trip may change every taste in `varying`. A device, a country or a way of sorting changes
    only the first few. The mean traveller is one who leaves the order to the site.
    """
    searches, has_click, traits = log.searches, log.clicks > 0, []
    for name, values in trip_traits(searches).items():
        counts = pd.Series(values[has_click]).value_counts()
        if counts.iloc[1:].sum() >= MIN_TRAIT_SEARCHES:
            traits.append(_about_mean(name, name, values, varying))
    for family in ("purpose", *LABELS):
        labels = searches[family]
        counts = labels[has_click].value_counts()[:MAX_LABELS]
        common = sorted(counts.index[counts >= MIN_TRAIT_SEARCHES])
        for label in common:
            name, is_it = f"{family} {label}", (labels == label).to_numpy(float)
            if family == "sorted_by":
                if has_click.sum() - counts.sum() >= MIN_TRAIT_SEARCHES:
                    traits.append(Trait(name, family, 0.0, is_it, varying[:4]))
            elif len(common) > 1:
                is_it = np.where(labels.isin(common), is_it, np.nan)
                columns = varying if family == "purpose" else varying[:4]
                traits.append(_about_mean(name, family, is_it, columns))
    return traits


def _centres(log: SearchLog, described: np.ndarray, own: dict[str, Column]) -> np.ndarray:
    """Give each city's mean of the columns."""
    city, shown = log.hotels["city_code"].to_numpy(), log.per_hotel()
    count, every = city.max() + 1, np.arange(len(log.rows), dtype=np.int32)
    of_profile = city[log.profiles["hotel"]]
    times = np.bincount(log.rows["profile"], minlength=len(described))
    centres = [group_means(of_profile, values, count, times) for values in described.T]
    for column in own.values():
        centres.append(
            group_means(city, log.per_hotel(column(every)) / shown.clip(1), count, shown)
        )
    return np.nan_to_num(np.column_stack(centres))


def lay_out(log: SearchLog, prices: Prices, settings: Settings) -> Layout:
    """Choose the columns for a log."""
    of_hotels, of_offers = log_terms(log, settings)
    described, latest = matrix(of_hotels, log.characteristics), latest_characteristics(log)
    x = matrix(of_hotels, latest)
    weights = price_weights(log, x * [not term.bend for term in of_hotels], prices.usual)
    dearness = pd.Series(prices.usual - x @ weights)
    levels = dearness.groupby(log.hotels["city_code"]).transform("median").to_numpy()
    premium = np.nan_to_num(held(dearness.to_numpy() - levels))

    own = {term.name: _offer_column(term, log.offers[term.column]) for term in of_offers}
    every, shown = np.arange(len(log.rows), dtype=np.int32), log.per_hotel().clip(1)
    means = {name: log.per_hotel(column(every)) / shown for name, column in own.items()}
    stored = {term.name: means[term.name] for term in of_offers if term.kind == "offer"}
    unstated = matrix(of_offers, pd.DataFrame(index=latest.index)).T
    offer_terms = [stored.get(t.name, other) for t, other in zip(of_offers, unstated, strict=True)]
    terms = [*of_hotels, *of_offers, Term(column=PREMIUM, group="appeal", form="value")]
    own |= {PREMIUM: by_hotel(log, premium), "log price": log.rows["log_price"].to_numpy().take}

    lines = [n for n, term in enumerate(terms[:-1]) if term.is_numeric and not term.bend]
    of_price = [len(terms), len(terms) - 1]
    traits = _stated_traits(log, of_price + lines[:MAX_VARYING])
    leaning = [n for n in lines if n < len(of_hotels)][:MAX_VARYING]
    histories = visitors_histories(log, np.ascontiguousarray(x[:, leaning]))
    centres = _centres(log, described, own)
    if histories.columns:
        own["history"] = histories.columns
        centres = np.pad(centres, [(0, 0), (0, len(HISTORY_COLUMNS))])
        of_price_lean, *of_terms = histories.leans.T
        traits.append(Trait(lean_trait("price"), "lean", 0.0, of_price_lean, of_price))
        for n, values in zip(leaning, of_terms, strict=True):
            traits.append(Trait(lean_trait(terms[n].name), "lean", 0.0, values, [n]))

    values = np.zeros((len(log.searches), len(traits)), np.float32)
    for n, trait in enumerate(traits):
        values[:, n] = trait.values
    pairs = [(column, n) for n, trait in enumerate(traits) for column in trait.columns]
    index = Index(described.astype(np.float32), own, values, pairs, centres)
    return Layout(
        index,
        terms,
        traits,
        hotel_terms=np.column_stack([x, *offer_terms, premium]),
        characteristics=latest.assign(**stored, **{PREMIUM: premium}),
        price_weights=np.r_[weights, np.zeros(len(of_offers))],
        price_levels=levels,
        is_returning=histories.is_returning,
    )
