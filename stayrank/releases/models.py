"""Models in the lake."""

from datetime import date
from typing import cast

import pandas as pd

from stayrank.config import Settings
from stayrank.demand.model import DemandModel
from stayrank.demand.panel import Panel
from stayrank.errors import LakeError
from stayrank.lake import Lake, code_digest, fingerprint
from stayrank.schemas.demand import COEFFICIENTS, MODEL_COMPARISON, MODELS, WILLINGNESS_TO_PAY
from stayrank.schemas.facts import ModelFacts
from stayrank.searches.model import ChoiceModel

MODEL_TABLES = (COEFFICIENTS, WILLINGNESS_TO_PAY, MODEL_COMPARISON, MODELS)


def model_fingerprint(panel: Panel, settings: Settings) -> str:
    """Digest all that a fit depends on."""
    keys = panel.markets[["city", "week", "hotel_id"]]
    costs, purposes = (keys.join(frame.add_prefix("_")) for frame in (panel.costs, panel.purposes))
    code = code_digest("stayrank.demand.fit")
    return fingerprint(code, panel.markets, panel.hotels, costs, purposes, settings.demand)


def id_of(made: str) -> str:
    """Give the id of the model that has this fingerprint."""
    return made[:12]


def save_model(lake: Lake, model: DemandModel | ChoiceModel, as_of: date, made: str) -> None:
    """Write a model's tables. `models` comes last, so that its row means all are there."""
    of_bookings = model if isinstance(model, DemandModel) else None
    statistic, _, p_value = (of_bookings and of_bookings.overidentification) or (None, None, None)
    low, high = model.price.interval or (None, None)
    row = {
        "as_of": as_of,
        "kind": model.kind,
        "n_markets": model.n_markets,
        "n_hotels": model.n_hotels,
        "is_price_identified": model.price.is_identified,
        "price_basis": model.price.basis,
        "price_form": model.price_form,
        "price_coefficient": model.price_coefficient,
        "first_stage_f": model.price.first_stage_f,
        "ar_low": low,
        "ar_high": high,
        "hansen_j": statistic,
        "hansen_p": p_value,
        "verdict": model.price.verdict,
        "parameters": model.model_dump_json(),
    }
    trials = of_bookings.comparison() if of_bookings else MODEL_COMPARISON.empty()
    frames = (model.coefficients(), model.willingness_to_pay(), trials)
    facts = ModelFacts(as_of=as_of, is_of_searches=isinstance(model, ChoiceModel))
    for table, frame in zip(MODEL_TABLES, (*frames, pd.DataFrame([row])), strict=True):
        lake.write(table, frame, model.model_id, fingerprint=made, facts=facts)


def parse_model(kind: str, parameters: str) -> DemandModel | ChoiceModel:
    """Make a model from those columns of `models`."""
    return (ChoiceModel if kind == "choice" else DemandModel).model_validate_json(parameters)


def load_model(lake: Lake, model_id: str) -> DemandModel | ChoiceModel:
    """Read a stored model."""
    if not (rows := lake.read_arrow(MODELS, model_id, columns=["kind", "parameters"]).to_pylist()):
        raise LakeError(f"Model {model_id} is no longer in the lake.", "Run `stayrank run` again.")
    return parse_model(**rows[0])


def load_demand_model(lake: Lake, model_id: str) -> DemandModel:
    """Read a stored model of bookings."""
    return cast(DemandModel, load_model(lake, model_id))


def earlier_model(lake: Lake, as_of: date) -> DemandModel | None:
    """Read the latest model of bookings as of an earlier date."""
    dated = [
        (f.read(ModelFacts).as_of, f.written_at, f.key[0])
        for f in lake.footers(MODELS)
        if not f.read(ModelFacts).is_of_searches
    ]
    if not (earlier := [entry for entry in dated if entry[0] < as_of]):
        return None
    rows = lake.read(MODELS, max(earlier)[2])  # another run may have deleted it meanwhile
    return DemandModel.model_validate_json(rows["parameters"].item()) if len(rows) else None
