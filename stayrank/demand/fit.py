"""Fitting a demand model: first price and tastes, then what characteristics are worth."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from stayrank.config.demand import DemandSettings
from stayrank.demand.estimation.comparison import MIN_WEEKS, compare, prediction_errors, split_weeks
from stayrank.demand.estimation.estimate import STRICT, Estimator, Fit, assume
from stayrank.demand.estimation.family import MIXED, PRICE, RHO, SPREAD
from stayrank.demand.estimation.purposes import (
    MIN_BOOKINGS,
    purposes_from_mix,
    refine_purposes,
    stated_purposes,
)
from stayrank.demand.estimation.sample import Sample, choose_category, prepare
from stayrank.demand.estimation.selection import require_columns, select_terms
from stayrank.demand.model import DemandModel, Trial
from stayrank.demand.panel import Panel
from stayrank.demand.regression.linear import absorb, regress
from stayrank.demand.tastes import IncomeEffect
from stayrank.errors import ModelError

PURPOSE_ROUNDS = 3


def _amend(fit: Fit, **changes: object) -> Fit:
    return replace(fit, model=fit.model.model_copy(update=changes))


def _note(fit: Fit, note: str) -> Fit:
    return _amend(fit, notes=[*fit.model.notes, note])


def _prepare_model(panel: Panel, settings: DemandSettings) -> tuple[Sample, DemandModel]:
    """The sample, and a model with no estimates yet."""
    category = choose_category(panel.hotels, settings.category)
    require_columns("category", [category], panel.hotels)
    terms, notes = select_terms(panel, settings)
    sample = prepare(panel, terms, settings)
    return sample, DemandModel(
        kind="logit",
        terms=terms,
        weights=[],
        price_coefficient=0.0,
        covariance=[],
        price=sample.evidence,
        n_markets=sample.market.max() + 1,
        n_hotels=sample.hotel.max() + 1,
        category=category,
        draws=settings.draws,
        notes=notes,
    )


def unestimated(sample: Sample, blank: DemandModel, settings: DemandSettings) -> Fit:
    """Build the logit to use where the user sets the elasticity, or price is not identified."""
    if not settings.elasticity:
        # Least squares is biased toward zero, so it errs on the side of ignoring price.
        return assume(sample, blank, min(sample.least_squares_slope(), 0.0))
    slope = settings.elasticity / np.median(sample.prices) / (1 - np.median(sample.shares))
    verdict = f"Price is not estimated: demand.elasticity sets it to {settings.elasticity:g}."
    evidence = blank.price.model_copy(update={"is_identified": True, "verdict": verdict})
    return _amend(assume(sample, blank, float(slope)), price=evidence)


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
    elif (t := fit.t_value(SPREAD)) < 1.645:
        why = (
            "Add bookings, or set demand.income.elasticity: the data does not show that "
            f"travellers differ in their sensitivity to price (t = {t:.1f})."
        )
    else:
        elasticity = model.price_spread / given.spread
        effect = given.model_dump() | {"elasticity": elasticity, "error": elasticity / t / 2}
        return _amend(fit, income=IncomeEffect(**effect))
    return _note(_amend(fit, why_no_income=why), f"No ranking by income: {why}")


def _estimate_weights(fit: Fit, sample: Sample) -> DemandModel:
    """Regress δ = x·β + market effect + ξ. Var β gains R·Var θ·Rᵀ, where R = ∂β/∂θ."""
    count = len(fit.free)
    within = absorb(np.column_stack([fit.quality, fit.jacobian, sample.x]), [sample.market])
    x = within[:, 1 + count :]
    weights, covariance = regress(within[:, 0], x, sample.hotel)
    response = np.zeros((1 + x.shape[1], count))
    for k, name in enumerate(fit.free):
        response[:, k] = np.r_[name == PRICE, regress(within[:, 1 + k], x, sample.hotel)[0]]
    covariance = linalg.block_diag(0, covariance) + response @ fit.covariance @ response.T
    errors = dict(zip(fit.free, np.sqrt(np.diag(fit.covariance)).tolist(), strict=True))
    return fit.model.model_copy(
        update={
            "weights": weights.tolist(),
            "covariance": covariance.tolist(),
            "taste_errors": {
                name: error if name == RHO else error / 2 / fit.values[name] ** 0.5
                for name, error in errors.items()
                if name != PRICE and error
            },
        }
    )


def fit_demand(
    panel: Panel, settings: DemandSettings, previous: DemandModel | None = None
) -> DemandModel:
    """Fit the model that the settings ask for. The search starts from `previous`, if given."""
    sample, blank = _prepare_model(panel, settings)
    estimator = None
    if sample.evidence.is_identified and not settings.elasticity:
        fit, estimator = _fit_best_kind(sample, blank, settings, previous)
    else:
        fit = _fit_logit_alone(sample, blank, settings)
    return _estimate_weights(
        _add_income(_add_purposes(fit, sample, estimator, settings), settings), sample
    )
