"""Fitting the model of searches: a click, then a booking, and one utility from the two."""

from datetime import timedelta

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.demand.estimation.evidence import ASSUMED_ELASTICITY
from stayrank.model.tastes import HistoryWeights, IncomeEffect, Purpose, TripTaste
from stayrank.schemas.reviews import ASPECT_OF_COLUMN
from stayrank.searches import findings
from stayrank.searches.automated import automated_searches
from stayrank.searches.borrowing import with_appeal_elsewhere
from stayrank.searches.choices import Choices
from stayrank.searches.demand_signs import demand_signs
from stayrank.searches.estimates import Estimate, estimate_bookings, estimate_clicks
from stayrank.searches.false_clicks import unfounded_appeal
from stayrank.searches.hotels import hotel_rows, searches_by_day
from stayrank.searches.index import Layout, lay_out
from stayrank.searches.leaving import estimate_leaving
from stayrank.searches.log import NoClicks, SearchLog, gather
from stayrank.searches.model import ChoiceModel
from stayrank.searches.prices import hotel_prices
from stayrank.searches.steps import booking_step, click_step

# What only a hotel's page shows moves one step, where price moves both. So choices understate its
# worth in money, by an amount taken to be this share of the spread of appeal at the second step.
PAGE_DOUBT = 0.75


def _variation(
    layout: Layout, weights: np.ndarray, covariance: np.ndarray
) -> tuple[list[TripTaste], list[Purpose]]:
    """Read from the products' weights how tastes vary with each trait, and by purpose."""
    pairs, traits = layout.index.pairs, layout.traits
    effects = np.zeros((len(traits), layout.price + 1, len(weights)))
    for place, (column, number) in enumerate(pairs, len(weights) - len(pairs)):
        effects[number, 0 if column == layout.price else column + 1, place] = 1

    def read(effect: np.ndarray) -> dict[str, list[float]]:
        errors = np.sqrt((effect @ covariance * effect).sum(axis=1).clip(0))
        return {"differences": (effect @ weights).tolist(), "errors": errors.tolist()}

    shares = np.array([trait.mean * (trait.family == "purpose") for trait in traits])
    of_mean_purpose = np.tensordot(shares, effects, 1)
    trips, purposes = [], []
    for trait, effect in zip(traits, effects, strict=True):
        if trait.family == "purpose":
            named = {"name": trait.name.removeprefix("purpose "), "share": trait.mean}
            purposes.append(Purpose.model_validate(named | read(effect - of_mean_purpose)))
        else:
            named = {"trait": trait.name, "mean": trait.mean}
            trips.append(TripTaste.model_validate(named | read(effect)))
    return trips, purposes


def _income(settings: Settings) -> IncomeEffect | None:
    income = settings.demand.income
    if not (income and income.elasticity):
        return None
    return IncomeEffect(median=income.median, spread=income.spread, elasticity=income.elasticity)


def _utility_errors(
    log: SearchLog, layout: Layout, estimates: list[Estimate], log_prices: np.ndarray
) -> np.ndarray:
    """Give the variance that the weights' error adds to each hotel's utility, about its city's.

    At each step x·β + ξ errs by (x − response)·Δβ.
    """
    variance, plain = np.zeros(len(log.hotels)), np.column_stack([layout.hotel_terms, log_prices])
    for estimate in estimates:
        gradient = pd.DataFrame(-estimate.response)
        gradient.iloc[:, : plain.shape[1]] += plain
        about = gradient - gradient.groupby(log.hotels["city_code"]).transform("mean")
        moves = about.fillna(0).to_numpy()
        variance += (moves @ estimate.covariance * moves).sum(axis=1)
    return variance


def _more_is_never_worse(
    layout: Layout, weights: np.ndarray, appeal: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Flatten each stretch where a star or praise seems to cost, and leave that with the hotels.

    Few hotels stand on one stretch, so such a slope is their own appeal. Their utilities stay.
    """
    weights = weights.copy()
    for column in ("stars", *ASPECT_OF_COLUMN):
        terms = {k: t for k, t in enumerate(layout.terms) if t.column == column and t.is_numeric}
        places = [*terms]
        slopes = np.cumsum(weights[places])  # the line's, and then after each bend
        if (slopes < 0).any():
            mended = np.diff(slopes.clip(0), prepend=0)
            typical = [term.of_numbers(np.array(term.typical)) for term in terms.values()]
            appeal = appeal + (layout.hotel_terms[:, places] - typical) @ (weights[places] - mended)
            weights[places] = mended
    return weights, appeal


def fit_log(log: SearchLog, settings: Settings) -> Choices:
    """Fit a `ChoiceModel` to a log."""
    is_automated = automated_searches(log)
    log = log.only(~is_automated) if is_automated.any() else log
    if not log.clicks.any():
        raise NoClicks(
            f"No search before {log.as_of} has a click among two or more offers.",
            "Log every hotel that a search shows, clicked or not.",
        )
    prices = hotel_prices(log)
    layout = lay_out(log, prices, settings)
    signs = demand_signs(log, prices.moves, layout.offer_lines)
    above_usual = log.rows["log_price"] - prices.usual.astype(np.float32)[log.hotel]
    dearness = log.per_search(above_usual) / log.searches["size"].to_numpy()
    elasticity, jumps = settings.demand.elasticity, np.log(2) / settings.searches.half_life_days

    step = click_step(log, log.clicks > 0)
    clicks = estimate_clicks(log, step, layout, signs, elasticity, ASSUMED_ELASTICITY, jumps)
    estimates, excess = [clicks.estimate], np.zeros(len(log.hotels))
    if second := booking_step(log):
        bookings, carried = estimate_bookings(log, second, layout, signs, clicks, dearness, jumps)
        estimates = [clicks.estimate.with_appeals_times(1 + carried), bookings]
        excess = unfounded_appeal(clicks.estimate, 1 + carried, bookings, clicks.surprises)
    weights, covariance, appeal, variance = (
        np.sum([getattr(estimate, name) for estimate in estimates], axis=0)
        for name in ("weights", "covariance", "appeal", "variance")
    )
    appeal, variance = appeal - excess, variance + excess**2
    spread = float(np.linalg.norm([estimate.spread for estimate in estimates]))
    appeal, variance = with_appeal_elsewhere(log.hotels["hotel_id"], appeal, variance, spread)

    weights, appeal = _more_is_never_worse(layout, weights, appeal)

    order, history = [layout.price, *range(layout.price)], layout.history
    trips, purposes = _variation(layout, weights, covariance)
    slope, error = weights[layout.price], covariance[layout.price, layout.price] ** 0.5
    outcome = "booked" if second or log.rows["booked"].equals(log.rows["clicked"]) else "clicked"
    days, city = searches_by_day(log), log.hotels["city"]
    model = ChoiceModel(
        kind="choice",
        price_form="log",
        terms=layout.terms,
        weights=weights[: layout.price].tolist(),
        price_coefficient=slope,
        covariance=covariance[np.ix_(order, order)].tolist(),
        price=findings.price_evidence(
            slope, error, clicks.price, signs, is_set=elasticity is not None
        ),
        n_markets=days["city"].nunique(),
        n_hotels=len(log.hotels),
        n_searches=days["searches"].sum(),
        typical_prices=np.exp(pd.Series(prices.recent).groupby(city).median()).dropna().to_dict(),
        segments=purposes,
        why_no_purposes="Add a `purpose` column to the searches.",
        income=_income(settings),
        why_no_income="Searches do not show incomes: set `elasticity` under [demand.income].",
        attention=clicks.attention,
        leaving=estimate_leaving(log, layout, weights, appeal, clicks.attention, dearness, outcome),
        trips=trips,
        history=HistoryWeights(
            weights=weights[history].tolist(),
            covariance=covariance[np.ix_(history, history)].tolist(),
        )
        if history
        else None,
        price_weights=layout.price_weights.tolist(),
        price_levels=pd.Series(layout.price_levels).groupby(city).first().dropna().to_dict(),
        markup=np.exp(prices.markup),
        stated_reach=prices.reach,
        appeal_spread=spread,
        page_doubt=PAGE_DOUBT * estimates[1].spread if second else 0.0,
    )
    star = findings.star_worth(model, layout.characteristics)
    notes = findings.notes(model, log, int(is_automated.sum()), star, has_bookings=bool(second))
    hotels = hotel_rows(log, layout.characteristics).assign(
        appeal=appeal,
        quality_error=np.sqrt(variance + _utility_errors(log, layout, estimates, prices.recent)),
        recent_price=np.exp(prices.recent),
    )
    model = model.model_copy(update={"notes": notes, "star": star})
    return Choices(model, hotels[hotels["shown"] > 0].reset_index(drop=True), days)


def fit_choices(searches: pd.DataFrame, settings: Settings) -> Choices:
    """Fit the choice model to one frame of the `searches` table, with no other source."""
    as_of = searches["searched_at"].max().date() + timedelta(days=1)
    return fit_log(gather([searches], as_of), settings)
