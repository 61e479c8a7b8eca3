"""Fitting the choice model: first attention, then price and tastes, then each hotel's appeal."""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.demand.estimation.evidence import ASSUMED_ELASTICITY
from stayrank.model.premiums import MAX_PREMIUM, PREMIUM
from stayrank.model.prices import PriceEvidence
from stayrank.model.tastes import Attention, IncomeEffect, Purpose, TripTaste
from stayrank.model.terms import Term, matrix
from stayrank.model.travellers import trip_traits
from stayrank.searches import findings
from stayrank.searches.attention import estimate_attention, position_columns
from stayrank.searches.automated import automated_searches
from stayrank.searches.choices import Choices
from stayrank.searches.design import Design, events
from stayrank.searches.hotels import hotel_rows, latest_characteristics, searches_by_day
from stayrank.searches.log import SearchLog, gather
from stayrank.searches.model import ChoiceModel
from stayrank.searches.prices import Prices, hotel_prices, unexplained_price
from stayrank.searches.shrinkage import Posterior, Priors, fit_shrunken
from stayrank.searches.terms import choose_terms

MAX_PURPOSES, MAX_VARYING = 6, 8
MIN_TRAIT_SEARCHES = 30
PRICE, PREMIUM_AT = 0, 1  # places among the columns


@dataclass(frozen=True)
class _Traits:
    """The searches' traits that vary, about their means. Purposes come last."""

    names: list[str]
    means: np.ndarray
    values: np.ndarray
    purposes: list[str]

    @classmethod
    def of(cls, searches: pd.DataFrame) -> "_Traits":
        traits = {
            name: values
            for name, values in trip_traits(searches).items()
            if np.sort(np.unique(values[~np.isnan(values)], return_counts=True)[1])[:-1].sum()
            >= MIN_TRAIT_SEARCHES
        }
        counts = searches["purpose"].value_counts()[:MAX_PURPOSES]
        purposes = sorted(counts.index[counts >= MIN_TRAIT_SEARCHES])
        purposes = purposes if len(purposes) > 1 else []
        for name in purposes:
            is_it = (searches["purpose"] == name).to_numpy(float)
            traits[f"purpose {name}"] = np.where(searches["purpose"].isin(purposes), is_it, np.nan)
        values = np.column_stack([np.empty((len(searches), 0)), *traits.values()])
        means = np.nanmean(values, axis=0)
        return cls([*traits], means, np.nan_to_num(values - means), purposes)


def _price_weights(
    log: SearchLog, x: np.ndarray, usual: np.ndarray, terms: list[Term]
) -> np.ndarray:
    """Regress hotels' usual log prices on their terms, within cities and without the bends."""
    frame = pd.DataFrame(np.column_stack([usual, x * [not term.bend for term in terms]]))
    within = (frame - frame.groupby(log.hotels["city_code"]).transform("mean")).fillna(0).to_numpy()
    gram = within[:, 1:].T @ within[:, 1:]
    ridge = np.diag(np.diag(gram) / len(within) + 1e-9)
    return np.linalg.solve(gram + ridge, within[:, 1:].T @ within[:, 0].clip(-3, 3))


def _priors(design: Design, terms: list[Term], traits: _Traits, attention: Attention) -> Priors:
    """Attention is held at its estimate. Its columns are the design's last own ones."""
    own, count = len(design.own), len(attention.knots)
    groups = [""] * own + [f"bends of {t.column}" if t.bend else "terms" for t in terms]
    for column, trait in design.pairs:
        name = (
            "purpose" if trait >= len(traits.names) - len(traits.purposes) else traits.names[trait]
        )
        groups.append(f"{'price' if column == PRICE else 'terms'} by {name}")
    start = np.zeros(len(groups))
    start[own - count : own] = attention.weights
    held = list(range(own - count, own))
    return Priors(groups, design.scales(), start, held, np.array(attention.covariance))


def _fit_price(
    design: Design, priors: Priors, elasticity: float | None, first_stage: float | None
) -> tuple[Posterior, PriceEvidence]:
    """Estimate the price weight with the rest, or hold it where it is set or cannot be told."""
    city = design.log.hotels["city_code"].to_numpy()
    if elasticity is None:
        found = fit_shrunken(design.blocks, city, priors)
        slope, error = found.weights[PRICE], found.covariance[PRICE, PRICE] ** 0.5
        if slope + 3 * error < 0:
            return found, findings.estimated_price(slope, error, first_stage)
    start = priors.start.copy()
    start[PRICE] = elasticity or ASSUMED_ELASTICITY
    held, covariance = [*priors.held, PRICE], np.pad(priors.held_covariance, (0, 1))
    priors = replace(priors, start=start, held=held, held_covariance=covariance)
    found = fit_shrunken(design.blocks, city, priors)
    return found, findings.given_price(start[PRICE], is_set=elasticity is not None)


def _fade(design: Design, priors: Priors, found: Posterior, half_life: float) -> Posterior:
    """Estimate the appeals again with the weights held, and older searches counting less."""
    log = design.log
    age = (log.searches["searched_at"].max() - log.searches["searched_at"]) / pd.Timedelta(days=1)
    fade = np.exp2(-age.to_numpy(np.float32) / np.float32(half_life))
    faded = replace(design, chosen=design.chosen * log.per_row(fade))
    every = range(len(found.weights))
    held = replace(priors, start=found.weights, held=every, held_covariance=found.covariance)
    city = log.hotels["city_code"].to_numpy()
    return fit_shrunken(faded.blocks, city, held, found.appeal, found.spread)


def _tastes(
    design: Design, found: Posterior, traits: _Traits, order: list[int]
) -> tuple[list[TripTaste], list[Purpose]]:
    """Read how tastes vary from the products' weights. `order` lists the model's columns."""
    first = len(found.weights) - len(design.pairs)
    effects = np.zeros((len(traits.names), len(order), len(found.weights)))
    for n, (column, trait) in enumerate(design.pairs):
        effects[trait, order.index(column), first + n] = 1

    def read(effect: np.ndarray) -> dict[str, list[float]]:
        errors = np.sqrt((effect @ found.covariance * effect).sum(axis=1))
        return {"differences": (effect @ found.weights).tolist(), "errors": errors.tolist()}

    count = len(traits.names) - len(traits.purposes)
    trips = [
        TripTaste.model_validate(
            {"trait": traits.names[n], "mean": traits.means[n], **read(effects[n])}
        )
        for n in range(count)
    ]
    average = np.tensordot(traits.means[count:], effects[count:], 1)
    purposes = [
        Purpose.model_validate(
            {"name": name, "share": traits.means[n], **read(effects[n] - average)}
        )
        for n, name in enumerate(traits.purposes, count)
    ]
    return trips, purposes


def _income(settings: Settings) -> IncomeEffect | None:
    income = settings.demand.income
    if not (income and income.elasticity):
        return None
    return IncomeEffect(median=income.median, spread=income.spread, elasticity=income.elasticity)


def fit_log(log: SearchLog, settings: Settings) -> Choices:
    """Fit a `ChoiceModel` to a log."""
    is_automated = automated_searches(log)
    log = log.only(~is_automated) if is_automated.any() else log
    prices: Prices = hotel_prices(log)
    shown = np.bincount(log.rows["profile"], minlength=len(log.profiles))
    terms = choose_terms(log.characteristics, shown, settings.demand.groups)
    described, latest = matrix(terms, log.characteristics), latest_characteristics(log)
    x = matrix(terms, latest)

    price_weights = _price_weights(log, x, prices.usual, terms)
    dearness = pd.Series(prices.usual - x @ price_weights)
    level = dearness.groupby(log.hotels["city_code"]).transform("median").to_numpy()
    expected = described @ price_weights + level[log.profiles["hotel"]]
    premium = prices.of_row - expected.astype(np.float32)[log.rows["profile"]]
    latest[PREMIUM] = (dearness - level).clip(-MAX_PREMIUM, MAX_PREMIUM)

    own = {
        "price": log.rows["log_price"].to_numpy(),
        PREMIUM: premium.clip(-MAX_PREMIUM, MAX_PREMIUM),
    }
    rest, first_stage = unexplained_price(log) or (None, None)
    if rest is not None and first_stage and first_stage >= findings.MIN_F:
        own["unexplained price"] = rest
    design = Design(log, events(log), own, described.astype(np.float32))
    attention = estimate_attention(design)

    own = own | position_columns(attention, log.rows["position"].to_numpy())
    traits = _Traits.of(log.searches)
    lines = [len(own) + n for n, t in enumerate(terms) if t.is_numeric and not t.bend]
    varying = [PRICE, PREMIUM_AT, *lines[:MAX_VARYING]]
    pairs = [(column, trait) for column in varying for trait in range(len(traits.names))]
    design = replace(design, own=own, traits=traits.values, pairs=pairs)
    priors = _priors(design, terms, traits, attention)
    found, price = _fit_price(design, priors, settings.demand.elasticity, first_stage)
    found = _fade(design, priors, found, settings.searches.half_life_days)

    order = [PRICE, *range(len(own), len(own) + len(terms)), PREMIUM_AT]
    trips, purposes = _tastes(design, found, traits, order)
    days = searches_by_day(log)
    model = ChoiceModel(
        kind="choice",
        price_form="log",
        terms=[*terms, Term(column=PREMIUM, group="appeal", form="value")],
        weights=found.weights[order[1:]].tolist(),
        price_coefficient=found.weights[PRICE],
        covariance=found.covariance[np.ix_(order, order)].tolist(),
        price=price,
        n_markets=days["city"].nunique(),
        n_hotels=len(log.hotels),
        n_searches=days["searches"].sum(),
        typical_prices=np.exp(pd.Series(prices.recent).groupby(log.hotels["city"]).median())
        .dropna()
        .to_dict(),
        segments=purposes,
        why_no_purposes="Add a `purpose` column to the searches.",
        income=_income(settings),
        why_no_income="Searches do not show incomes: set `elasticity` under [demand.income].",
        attention=attention,
        trips=trips,
        price_weights=price_weights.tolist(),
        price_levels=pd.Series(level).groupby(log.hotels["city"]).first().dropna().to_dict(),
        markup=np.exp(np.median(prices.of_row - own["price"])),
        appeal_spread=found.spread,
    )
    star = findings.star_worth(model, latest)
    notes = findings.notes(
        model, log, int(is_automated.sum()), star, np.exp(np.median(own["price"]))
    )

    at_recent_price = np.zeros_like(found.response)
    at_recent_price[:, order] = np.column_stack([prices.recent, x, latest[PREMIUM]])
    hotels = hotel_rows(log, latest, found, at_recent_price)
    hotels = hotels.assign(recent_price=np.exp(prices.recent))
    model = model.model_copy(update={"notes": notes, "star": star})
    return Choices(model, hotels[hotels["shown"] > 0].reset_index(drop=True), days)


def fit_choices(searches: pd.DataFrame, settings: Settings) -> Choices:
    """Fit the choice model to one frame of the `searches` table, with no other source."""
    as_of = searches["searched_at"].max().date() + timedelta(days=1)
    return fit_log(gather([searches], as_of), settings)
