"""Fitting the demand model, and examining it."""

from datetime import date

import pandas as pd

from stayrank.config import Settings
from stayrank.demand.panel import build_panel
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.releases.models import (
    MODEL_TABLES,
    earlier_model,
    id_of,
    load_demand_model,
    model_fingerprint,
    save_model,
)
from stayrank.schemas.demand import DIAGNOSTICS, MARKET_CONVERGENCE, MODELS, SENSITIVITY
from stayrank.schemas.runs import NIGHTS
from stayrank.tasks.history import KNOWN_TABLES, forget_dated, known_before
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Part

REFITS = "refits"  # a lock of the stages that fit further models, lest their memory add up


@stage(
    "fit demand as of {as_of}",
    reads=KNOWN_TABLES,
    writes=[Part(table, "{key}") for table in MODEL_TABLES],
    keeps=[Part(NIGHTS, "{as_of}")],
    settings=["markets", "demand", "sources.searches"],
    repeats_notes=True,
)
def fit_model(lake: Lake, settings: Settings, as_of: date) -> Outcome:
    """Fit a model on the whole weeks before a date, unless the lake has the one that they give.

    The outcome's key is the model's id.
    """
    known = known_before(lake, settings, as_of)
    if known.markets.empty and settings.sources.searches:
        return Outcome(status="skipped", notes=["The bookings cover no whole week yet."])
    panel = build_panel(known.history, settings.markets, known.markets)
    made = model_fingerprint(panel, settings)
    if lake.is_fresh(made, MODEL_TABLES, model_id := id_of(made)):
        model = load_demand_model(lake, model_id)
    else:
        from stayrank.demand.fit import fit_demand

        model = fit_demand(panel, settings.demand, earlier_model(lake, as_of))
        model = model.model_copy(update={"model_id": model_id})
        save_model(lake, model, as_of, made)
    lake.write(NIGHTS, pd.DataFrame({"model_id": [model_id]}), as_of)
    tables = {
        f"Coefficients of the {model.kind} model": model.coefficients(),
        "Models compared on held-out weeks": model.comparison(),
    }
    return Outcome(
        rows_in=len(panel.markets),
        notes=[model.price.verdict, *model.notes],
        details=[model.price.verdict] if model.price.basis == "estimated" else [],
        tables=tables,
        key=model_id,
    )


@stage(
    "diagnose demand",
    reads=[Part(MODELS, "{model_id}"), *KNOWN_TABLES],
    writes=[Part(table, "{model_id}") for table in DIAGNOSTICS],
    settings=["markets", "demand"],
    context=["as_of", *(table.name for table in KNOWN_TABLES)],
    lock=REFITS,
)
def diagnose_model(lake: Lake, settings: Settings, as_of: date, model_id: str) -> Outcome:
    """Find a model's elasticities, convergence and sensitivity. No ranking waits.

    The model's id stands for its panel, which any date that it serves gives again.
    """
    from stayrank.demand.analysis.diagnostics import diagnose, judge_agreement

    known = known_before(lake, settings, as_of)
    forget_dated()
    panel = build_panel(known.history, settings.markets, known.markets)
    found = diagnose(load_demand_model(lake, model_id), panel, known.history.bookings, settings)
    for table, frame in found.items():
        lake.write(table, frame, model_id)
    notes = [judge_agreement(found[MARKET_CONVERGENCE])]
    return Outcome(
        rows_in=len(panel.markets),
        rows_out=sum(map(len, found.values())),
        notes=notes,
        details=notes,
        tables={"Other markets": found[SENSITIVITY]},
    )
