"""Fitting a demand model: first price and tastes, then what characteristics are worth."""

from dataclasses import replace

import numpy as np

from stayrank.config.demand import DemandSettings
from stayrank.demand.estimation.comparison import MIN_WEEKS, compare, prediction_errors, split_weeks
from stayrank.demand.estimation.dissent import dissenting_cities
from stayrank.demand.estimation.estimate import STRICT, Estimator, Fit, assume, why_too_sparse
from stayrank.demand.estimation.evidence import ASSUMED_ELASTICITY
from stayrank.demand.estimation.family import MIXED, SPREAD
from stayrank.demand.estimation.price_form import favours_scaled_price
from stayrank.demand.estimation.purposes import (
    MIN_BOOKINGS,
    purposes_from_mix,
    refine_purposes,
    stated_purposes,
)
from stayrank.demand.estimation.sample import Sample, choose_category, prepare
from stayrank.demand.estimation.selection import require_columns, select_terms
from stayrank.demand.estimation.weights import estimate_weights
from stayrank.demand.model import DemandModel, Trial
from stayrank.demand.panel import Panel
from stayrank.errors import ModelError
from stayrank.model.prices import PriceEvidence
from stayrank.model.tastes import REACH, IncomeEffect

PURPOSE_ROUNDS = 3
SCALED_NOTE = (
    "Dearer hotels lose more to a rise of 1%, so price acts as an amount on each city's own scale. "
    "The elasticity given is that at a city's median price."
)


def _amend(fit: Fit, **changes: object) -> Fit:
    return replace(fit, model=fit.model.model_copy(update=changes))


def _note(fit: Fit, note: str) -> Fit:
    return _amend(fit, notes=[*fit.model.notes, note])


def _prepare_model(
    panel: Panel, settings: DemandSettings, was_scaled: bool
) -> tuple[Sample, DemandModel]:
    """The sample, and a model with its form of price but no estimates yet."""
    category = choose_category(panel.hotels, settings.category)
    require_columns("category", [category], panel.hotels)
    terms, notes = select_terms(panel, settings)
    if "lagged_prices" in (settings.instruments or ()) and "hotel" in settings.fixed_effects:
        notes.append("Left out lagged_prices: it is no valid instrument under hotel effects.")
    blank = DemandModel(
        kind="logit",
        terms=terms,
        weights=[],
        price_coefficient=0.0,
        covariance=[],
        price=PriceEvidence(is_identified=False, verdict=""),
        price_form="log",
        typical_prices=panel.markets.groupby("city")["price"].median().to_dict(),
        n_markets=panel.codes("market").max() + 1,
        n_hotels=panel.codes("hotel").max() + 1,
        category=category,
        draws=settings.draws,
        notes=notes,
    )
    sample = prepare(panel, blank, settings)
    is_estimated = sample.evidence.is_identified and not settings.elasticity
    if is_estimated and favours_scaled_price(sample, was_scaled):
        scaled = blank.model_copy(update={"price_form": "scaled", "notes": [*notes, SCALED_NOTE]})
        if (rescaled := prepare(panel, scaled, settings)).evidence.is_identified:
            sample, blank = rescaled, scaled
    return sample, blank.model_copy(update={"price": sample.evidence})


def unestimated(sample: Sample, blank: DemandModel, settings: DemandSettings) -> Fit:
    """Build the logit whose elasticity e is set or assumed: α = e / (1 − the median share)."""
    elasticity = settings.elasticity or ASSUMED_ELASTICITY
    fit = assume(sample, blank, float(elasticity / (1 - np.median(sample.shares))))
    if not settings.elasticity:
        return fit
    verdict = f"Price is not estimated: demand.elasticity sets it to {elasticity:g}."
    changes = {"is_identified": True, "basis": "set", "verdict": verdict}
    return _amend(fit, price=blank.price.model_copy(update=changes))


def _fit_logit_alone(sample: Sample, blank: DemandModel, settings: DemandSettings) -> Fit:
    fit = unestimated(sample, blank, settings)
    if settings.model not in ("auto", "logit"):
        return _note(fit, f"Logit was fitted: {settings.model} needs price to be estimated.")
    if settings.model == "auto" and (split := split_weeks(sample, blank, settings)):
        errors = prediction_errors(split, unestimated(split.early, blank, settings))
        note = "The other models need price to be estimated."
        return _amend(fit, trials=[Trial(kind="logit", scores=split.score(errors), note=note)])
    return fit


def _fit_best_kind(
    sample: Sample, blank: DemandModel, settings: DemandSettings, previous: DemandModel | None
) -> tuple[Fit, Estimator]:
    """The first model in order of merit that converges on all weeks."""
    earlier = {trial.kind: trial.values for trial in previous.trials} if previous else {}
    trials: list[Trial] = []
    order, notes = [str(settings.model)], list(blank.notes)
    if settings.model == "auto":
        if split := split_weeks(sample, blank, settings):
            trials, order = compare(split, blank, settings, earlier)
        else:
            order = ["blp"] if settings.income else []
            notes.append(f"Models were not compared: that takes {MIN_WEEKS} whole weeks.")
        order = list(dict.fromkeys([*order, "logit"]))
    starts = {trial.kind: trial.values for trial in trials}
    starts |= {previous.kind: previous.optimum} if previous else {}
    for kind in order:
        try:
            estimator = Estimator(sample, blank, kind, settings)
            fit = estimator.fit(STRICT, starts.get(kind))
        except ModelError as error:
            notes.append(f"{kind} could not be fitted. {error.summary}")
        else:
            notes += filter(None, [why_too_sparse(kind, sample)])
            return _amend(fit, trials=trials, notes=notes, optimum=fit.values), estimator
    raise ModelError(notes[-1], "Choose another demand.model, or set demand.elasticity.")


def _add_purposes(
    fit: Fit, sample: Sample, estimator: Estimator | None, settings: DemandSettings
) -> Fit:
    """Take turns between the purposes' tastes and the mean traveller's."""
    try:
        if settings.purpose_mix and (sample.panel.purposes.sum() >= MIN_BOOKINGS).sum() < 2:
            segments = purposes_from_mix(fit, sample, settings.purpose_mix)
            return _amend(fit, segments=segments, are_purposes_stated=False)
        if sample.panel.purposes.columns.empty:
            return fit
        counts, refined = stated_purposes(sample), fit
        for _ in range(PURPOSE_ROUNDS):
            refined = refine_purposes(refine_purposes(refined, sample, counts), sample, counts)
            if estimator and settings.engine != "pyblp":
                refined = estimator.fit(model=refined.model)
    except ModelError as error:
        why = error.summary
        return _note(_amend(fit, why_no_purposes=why), f"No ranking by purpose: {why}")
    return refined


def _add_income(fit: Fit, settings: DemandSettings) -> Fit:
    """As in the paper, travellers' price sensitivities differ because their incomes do."""
    if not (given := settings.income):
        return fit
    model = fit.model
    if not model.price.is_identified:
        why = "Add a cost shifter, or set demand.elasticity: price is not identified."
    elif given.elasticity:
        return _amend(fit, income=IncomeEffect(**given.model_dump()))
    elif model.kind not in MIXED:
        why = (
            f"Set demand.income.elasticity: in the {model.kind} model, price weighs alike for all."
        )
    elif (t := fit.t_value(SPREAD)) < REACH:
        why = (
            "Add bookings, or set demand.income.elasticity: the data does not show that "
            f"travellers differ in their sensitivity to price (t = {t:.1f})."
        )
    else:
        elasticity = model.price_spread / given.spread
        effect = given.model_dump() | {"elasticity": elasticity, "error": elasticity / t / 2}
        return _amend(fit, income=IncomeEffect(**effect))
    return _note(_amend(fit, why_no_income=why), f"No ranking by income: {why}")


def fit_demand(
    panel: Panel, settings: DemandSettings, previous: DemandModel | None = None
) -> DemandModel:
    """Fit the model that the settings ask for. It starts from the `previous` one, if given.

    Cities that contradict the others on price are left out, lest they spoil the shared weights.
    """
    was_scaled = previous is not None and previous.price_form == "scaled"
    sample, blank = _prepare_model(panel, settings, was_scaled)
    if not settings.elasticity and (dissent := dissenting_cities(sample)):
        rest = panel.take(np.flatnonzero(~panel.markets["city"].isin(dissent)))
        sample, blank = _prepare_model(rest, settings, was_scaled)
        note = f"Left out, as they contradict the other cities on price: {', '.join(dissent)}."
        blank = blank.model_copy(update={"dissent": dissent, "notes": [note, *blank.notes]})
    estimator = None
    if previous and previous.price_form != blank.price_form:
        previous = None
    if sample.evidence.is_identified and not settings.elasticity:
        fit, estimator = _fit_best_kind(sample, blank, settings, previous)
    else:
        fit = _fit_logit_alone(sample, blank, settings)
    return estimate_weights(
        _add_income(_add_purposes(fit, sample, estimator, settings), settings), sample
    )
