"""Fitting the demand model, and examining it."""

from datetime import date

import pandas as pd

from stayrank.config import Settings
from stayrank.demand.panel import build_panel
from stayrank.lake import Lake, fingerprint
from stayrank.outcome import Outcome
from stayrank.publishing.models import (
    MODEL_TABLES,
    earlier_model,
    id_of,
    load_model,
    model_fingerprint,
    save_model,
)
from stayrank.schemas.demand import ABLATION, DIAGNOSTICS, SENSITIVITY
from stayrank.schemas.runs import NIGHTS
from stayrank.tasks.markets import known_before, night_fingerprint
from stayrank.tasks.stage import stage


@stage("fit demand as of {as_of}")
def fit_model(settings: Settings, as_of: date) -> Outcome:
    """The outcome's key is the model's id."""
    lake, title = Lake(settings.lake), f"fit demand as of {as_of}"
    night, last = night_fingerprint(settings, as_of), lake.footer(NIGHTS, as_of)
    made = last.facts["model"] if last and last.fingerprint == night else ""
    panel = None
    if not (made and lake.is_fresh(made, MODEL_TABLES, id_of(made))):
        panel = build_panel(known_before(settings, as_of), settings.markets)
        made = model_fingerprint(panel, settings)
    model_id = id_of(made)
    fresh = lake.is_fresh(made, MODEL_TABLES, model_id)
    if fresh or panel is None:
        model = load_model(lake, model_id)
    else:
        from stayrank.demand.fit import fit_demand

        model = fit_demand(panel, settings.demand, earlier_model(lake, as_of))
        model = model.model_copy(update={"model_id": model_id})
        save_model(lake, model, as_of, made)
    if panel:
        chosen = pd.DataFrame({"model_id": [model_id]})
        lake.write(NIGHTS, chosen, as_of, fingerprint=night, facts={"model": made})
    tables = {
        f"Coefficients of the {model.kind} model": model.coefficients(),
        "Models compared on held-out weeks": model.comparison(),
    }
    return Outcome(
        title,
        "unchanged" if fresh else "done",
        rows_in=len(panel.markets) if panel else None,
        notes=[model.price.verdict, *model.notes],
        tables={name: table for name, table in tables.items() if len(table)},
        key=model_id,
    )


@stage("diagnose demand as of {as_of}")
def diagnose_model(settings: Settings, as_of: date, model_id: str) -> Outcome:
    """Elasticities, convergence, ablation and sensitivity. No ranking waits for these."""
    lake, title = Lake(settings.lake), f"diagnose demand as of {as_of}"
    made = fingerprint(model_id, settings.markets)
    if lake.is_fresh(made, DIAGNOSTICS, model_id):
        return Outcome(title, "unchanged")
    from stayrank.demand.analysis.diagnostics import diagnose

    known = known_before(settings, as_of)
    panel = build_panel(known, settings.markets)
    found = diagnose(load_model(lake, model_id), panel, known.bookings, settings)
    for table, frame in found.items():
        lake.write(table, frame, model_id, fingerprint=made)
    shown = {"Groups of characteristics left out": ABLATION, "Other markets": SENSITIVITY}
    return Outcome(
        title,
        rows_in=len(panel.markets),
        rows_out=sum(map(len, found.values())),
        tables={name: found[table] for name, table in shown.items() if len(found[table])},
    )
