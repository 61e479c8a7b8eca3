"""Fitting the demand model."""

from datetime import date

from stayrank.config import Settings
from stayrank.demand.fit import fit_demand
from stayrank.demand.panel import Panel, build_panel
from stayrank.demand.stored import MODEL_TABLES, load_model, save_model
from stayrank.lake import Lake, fingerprint
from stayrank.operations.outcome import Outcome
from stayrank.tasks.markets import known_before
from stayrank.tasks.stage import stage


def model_fingerprint(panel: Panel, settings: Settings) -> str:
    """Its first 12 characters are the model's id."""
    costs = panel.markets[["city", "week", "hotel_id"]].join(panel.costs, rsuffix="_cost")
    purposes = panel.markets[["city", "week", "hotel_id"]].join(panel.purposes, rsuffix="_trips")
    return fingerprint(panel.markets, panel.hotels, costs, purposes, settings.demand)


@stage("fit demand as of {as_of}")
def fit_model(settings: Settings, as_of: date) -> Outcome:
    """The outcome's key is the model's id."""
    lake, title = Lake(settings.lake), f"fit demand as of {as_of}"
    panel = build_panel(known_before(settings, as_of), settings.markets)
    made = model_fingerprint(panel, settings)
    model_id = made[:12]
    fresh = lake.is_fresh(made, MODEL_TABLES, model_id)
    if fresh:
        model = load_model(lake, model_id)
    else:
        model = fit_demand(panel, settings.demand).model_copy(update={"model_id": model_id})
        save_model(lake, model, as_of, made)
    return Outcome(
        title,
        "unchanged" if fresh else "done",
        rows_in=len(panel.markets),
        notes=[model.price.verdict, *model.notes],
        tables={f"Coefficients of the {model.kind} model": model.coefficients()},
        key=model_id,
    )
