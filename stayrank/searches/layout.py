"""Evaluating a form's columns on a log."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.groups import means_by
from stayrank.model.premiums import PREMIUM
from stayrank.model.terms import Term, matrix
from stayrank.searches.design import Column, Index, by_hotel
from stayrank.searches.form import LEAN, Form, stated_values
from stayrank.searches.log import SearchLog
from stayrank.searches.prices import Prices
from stayrank.searches.visitors import visitors_histories


@dataclass(frozen=True)
class Layout:
    """A log with the `index` of a form's columns.

    Attributes:
        offer_means: By name, each hotel's mean of the terms of offers' own facts.
        premium: Each hotel's.
        dearness: How far each search's prices lie above their hotels' usual ones.
    """

    log: SearchLog
    form: Form
    index: Index
    offer_means: dict[str, np.ndarray]
    premium: np.ndarray
    dearness: np.ndarray

    @property
    def offer_lines(self) -> list[Column]:
        """The columns of offers' own facts, without their bends."""
        return [self.index.own[t.name] for t in self.form.terms if t.kind == "offer" and not t.bend]


def _offer_column(term: Term, values: pd.Series) -> Column:
    if values.dtype != "category":
        numbers = values.to_numpy()
        return lambda rows: term.evaluate(numbers[rows], ~np.isnan(numbers[rows]))
    labels, codes = np.array([*values.cat.categories, None]), values.cat.codes.to_numpy()
    by_code = term.evaluate(labels, pd.notna(labels))
    return lambda rows: by_code[codes[rows]]


def lay_out(log: SearchLog, prices: Prices, form: Form) -> Layout:
    """Evaluate the columns. The log need not be the one that the form was chosen from."""
    of_hotels = [term for term in form.terms[:-1] if term.kind == "hotel"]
    of_offers = form.terms[len(of_hotels) : -1]
    city, shown = log.hotels["city_code"], log.per_hotel()
    premium, _ = form.premiums(log.latest, prices.usual, city)
    own = {term.name: _offer_column(term, log.offers[term.column]) for term in of_offers}
    own |= {PREMIUM: by_hotel(log, premium), "log price": log.rows["log_price"].to_numpy().take}
    every = np.arange(len(log.rows), dtype=np.int32)
    means = {name: log.per_hotel(column(every)) / shown.clip(1) for name, column in own.items()}

    described, cities = matrix(of_hotels, log.characteristics), city.max() + 1
    of_profile = city.to_numpy()[log.profiles["hotel"]]
    times = np.bincount(log.rows["profile"], minlength=len(described))
    centres = [means_by(of_profile, values, cities, times) for values in described.T]
    centres += [means_by(city.to_numpy(), values, cities, shown) for values in means.values()]
    centres += [np.zeros(cities)] * len(form.history)

    values = stated_values(log, form.traits)
    if leans := [trait for trait in form.traits if trait.family == LEAN]:
        facts = matrix([form.terms[trait.columns[0]] for trait in leans[1:]], log.latest)
        own["history"], found = visitors_histories(log, facts)
        values |= {trait.name: lean for trait, lean in zip(leans, found.T, strict=True)}
    traits = np.zeros((len(log.searches), len(form.traits)), np.float32)
    for n, trait in enumerate(form.traits):
        traits[:, n] = np.nan_to_num(values[trait.name] - trait.mean)

    above_usual = log.rows["log_price"] - prices.usual.astype(np.float32)[log.hotel]
    return Layout(
        log,
        form,
        Index(
            described.astype(np.float32),
            own,
            traits,
            form.pairs,
            np.nan_to_num(np.column_stack(centres)),
        ),
        offer_means={term.name: means[term.name] for term in of_offers if term.kind == "offer"},
        premium=premium,
        dearness=log.per_search(above_usual) / log.searches["size"].to_numpy(),
    )
