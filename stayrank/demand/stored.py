"""Models in the lake."""

from datetime import date

import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.errors import LakeError
from stayrank.lake import Lake
from stayrank.schemas.demand import COEFFICIENTS, MODELS

MODEL_TABLES = (COEFFICIENTS, MODELS)


def save_model(lake: Lake, model: DemandModel, as_of: date, fingerprint: str) -> None:
    low, high = model.price.interval or (None, None)
    row = {
        "as_of": as_of,
        "kind": model.kind,
        "n_markets": model.n_markets,
        "n_hotels": model.n_hotels,
        "is_price_identified": model.price.is_identified,
        "price_coefficient": model.price_coefficient,
        "first_stage_f": model.price.first_stage_f,
        "ar_low": low,
        "ar_high": high,
        "verdict": model.price.verdict,
        "parameters": model.model_dump_json(),
    }
    lake.write(COEFFICIENTS, model.coefficients(), model.model_id, fingerprint=fingerprint)
    lake.write(MODELS, pd.DataFrame([row]), model.model_id, fingerprint=fingerprint)


def load_model(lake: Lake, model_id: str) -> DemandModel:
    rows = lake.read(MODELS, model_id)
    if rows.empty:
        raise LakeError(f"Run `stayrank run` again: model {model_id} is no longer in the lake.")
    return DemandModel.model_validate_json(rows["parameters"].item())
