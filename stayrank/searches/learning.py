"""Learning what travellers weigh, from a log that is held in memory."""

from datetime import date

import numpy as np
import pandas as pd
from pydantic import BaseModel

from stayrank.config import Settings
from stayrank.demand.estimation.evidence import ASSUMED_ELASTICITY
from stayrank.markets import HOTEL
from stayrank.model.tastes import HistoryWeights, IncomeEffect, Purpose, TripTaste
from stayrank.schemas.reviews import ASPECT_OF_COLUMN
from stayrank.searches import findings
from stayrank.searches.demand_signs import demand_signs
from stayrank.searches.estimates import (
    PAGE_WORTH,
    Estimate,
    StepWeights,
    estimate_bookings,
    estimate_clicks,
)
from stayrank.searches.form import Form, choose_form
from stayrank.searches.kinds import Kind
from stayrank.searches.layout import Layout, lay_out
from stayrank.searches.leaving import estimate_leaving
from stayrank.searches.log import SearchLog
from stayrank.searches.model import ChoiceModel
from stayrank.searches.prices import Prices
from stayrank.searches.steps import STEPS, shows_bookings

# `PAGE_WORTH` is assumed. So every hotel's utility is unsure by this share of the spread of appeal
# on the page, however often it is booked.
PAGE_DOUBT = 0.4


class Learned(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """All that is needed to count what hotels are due in any days of a log.

    Attributes:
        model: Complete but for what it says of hotels and cities.
        steps: The click's weights, and then the booking's if the log shows them.
        usual_jumps: The daily chance that an appeal jumps, until the log shows another.
        days: The first and the last that it was learned from.
    """

    model: ChoiceModel
    form: Form
    kinds: dict[str, Kind]
    steps: list[StepWeights]
    usual_jumps: float
    currencies: list[str]
    days: tuple[date, date]


def _variation(
    form: Form, weights: np.ndarray, covariance: np.ndarray
) -> tuple[list[TripTaste], list[Purpose]]:
    """Read from the products' weights how tastes vary with each trait, and by purpose."""
    pairs, traits = form.pairs, form.traits
    effects = np.zeros((len(traits), form.price + 1, len(weights)))
    for place, (column, number) in enumerate(pairs, len(weights) - len(pairs)):
        effects[number, 0 if column == form.price else column + 1, place] = 1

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
        elif trait.columns:
            named = {"trait": trait.name, "mean": trait.mean}
            trips.append(TripTaste.model_validate(named | read(effect)))
    return trips, purposes


def _income(settings: Settings) -> IncomeEffect | None:
    income = settings.demand.income
    if not (income and income.elasticity):
        return None
    return IncomeEffect(median=income.median, spread=income.spread, elasticity=income.elasticity)


def _more_is_never_worse(form: Form, weights: np.ndarray) -> np.ndarray:
    """Flatten each stretch where a star or praise seems to cost.

    Few hotels stand on one stretch, so such a slope is their own appeal.
    """
    weights = weights.copy()
    for column in ("stars", *ASPECT_OF_COLUMN):
        places = [k for k, t in enumerate(form.terms) if t.column == column and t.is_numeric]
        slopes = np.cumsum(weights[places])  # the line's, and then after each bend
        weights[places] = np.diff(slopes.clip(0), prepend=0)
    return weights


def both_steps(steps: list[StepWeights]) -> np.ndarray:
    """Add up the steps' weights to those of the published utility."""
    return np.sum([step.published for step in steps], axis=0)


def _strengths(layout: Layout, estimates: list[Estimate]) -> pd.DataFrame:
    """Give what each hotel's premium and appeal add at each step, which makes it a strong rival."""
    strengths = {
        name: found.appeal + found.step.weights[layout.form.premium] * layout.premium
        for name, found in zip(STEPS, estimates, strict=False)
    }
    return layout.log.hotels[HOTEL].assign(**strengths)


def learn(log: SearchLog, prices: Prices, settings: Settings) -> tuple[Learned, pd.DataFrame]:
    """Learn tastes from a log, and give its hotels' strengths at each step beside them."""
    form = choose_form(log, prices, settings)
    layout = lay_out(log, prices, form)
    signs = demand_signs(log, prices.moves, layout.offer_lines)
    elasticity, jumps = settings.demand.elasticity, np.log(2) / settings.searches.half_life_days
    clicks = estimate_clicks(layout, signs, elasticity, ASSUMED_ELASTICITY, jumps)
    estimates: list[Estimate] = [clicks]
    spread, page_spread = clicks.step.spread, 0.0
    if has_bookings := shows_bookings(log):
        estimates.append(bookings := estimate_bookings(layout, signs, clicks))
        page_spread = PAGE_WORTH * bookings.step.scale * bookings.step.spread
        spread = np.hypot(spread * (1 + bookings.step.scale * bookings.step.carried), page_spread)

    steps = [found.step for found in estimates]
    weights = both_steps(steps)
    covariance = np.sum([found.covariance for found in estimates], axis=0)
    appeal = np.sum([found.step.scale * found.appeal for found in estimates], axis=0)
    is_booked = has_bookings or log.rows["booked"].equals(log.rows["clicked"])
    leaving = estimate_leaving(
        layout, weights, appeal, clicks.attention, "booked" if is_booked else "clicked"
    )
    order, history = [form.price, *range(form.price)], form.history
    trips, purposes = _variation(form, weights, covariance)
    slope, error = weights[form.price], covariance[form.price, form.price] ** 0.5
    model = ChoiceModel(
        kind="choice",
        price_form="log",
        terms=form.terms,
        weights=_more_is_never_worse(form, weights)[: form.price].tolist(),
        price_coefficient=slope,
        covariance=covariance[np.ix_(order, order)].tolist(),
        price=findings.price_evidence(
            slope, error, clicks.price, signs, is_set=elasticity is not None
        ),
        n_markets=0,
        n_hotels=0,
        n_searches=0,
        price_levels={},
        segments=purposes,
        why_no_purposes="Add a `purpose` column to the searches.",
        income=_income(settings),
        why_no_income="Searches do not show incomes: set `elasticity` under [demand.income].",
        attention=clicks.attention,
        leaving=leaving,
        trips=trips,
        history=HistoryWeights(
            weights=weights[history].tolist(),
            covariance=covariance[np.ix_(history, history)].tolist(),
        )
        if history
        else None,
        price_weights=form.price_weights,
        markup=np.exp(prices.markup),
        stated_reach=prices.reach,
        appeal_spread=spread,
        page_doubt=PAGE_DOUBT * page_spread,
    )
    times = log.searches["searched_at"]
    learned = Learned(
        model=model.model_copy(update={"notes": findings.lacks(model, log, has_bookings)}),
        form=form,
        kinds=log.kinds,
        steps=steps,
        usual_jumps=jumps,
        currencies=log.searches["currency"].dropna().unique().tolist(),
        days=(times.min().date(), times.max().date()),
    )
    return learned, _strengths(layout, estimates)
