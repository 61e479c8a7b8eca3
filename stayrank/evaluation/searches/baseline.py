"""The scores of a site's own ranker, for `--baseline`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from stayrank.config import Settings, Source
from stayrank.errors import InputError
from stayrank.schemas import Column
from stayrank.schemas.common import HOTEL_ID
from stayrank.sources.reader import read_table

BASELINE = "your ranker"
_BASELINE = (
    Column("search_id", "id", "Without it, a hotel has one score in all searches.", nullable=True),
    HOTEL_ID,
    Column("score", "number", "Higher is shown first.", nullable=True),
    Column("rank", "number", "Or else 1 for the first.", nullable=True, aliases=("position",)),
)


def read_baseline(path: Path, settings: Settings) -> pd.DataFrame:
    """Another ranker's `score` by `hotel_id`, and by `search_id` if the file has it.

    The ids may go by their names in the search log.
    """
    theirs = settings.sources.searches.columns if settings.sources.searches else {}
    columns = [
        replace(c, aliases=(theirs[c.name],)) if c.kind == "id" and c.name in theirs else c
        for c in _BASELINE
    ]
    reading = read_table(Source(path=str(path)), columns, "--baseline")
    rows = reading.rows
    score = rows["score"] if rows["score"].count() else -rows["rank"]
    if not score.count():
        raise InputError("The baseline has no order.", "Add a column `score` or `rank`.", path)
    key = ["search_id", "hotel_id"] if rows["search_id"].count() else ["hotel_id"]
    scored = rows[key].assign(score=score)
    reading = reading.reject(scored.duplicated(key) & ~scored.duplicated(), "it has a second score")
    if len(reading.rejects):
        file, row, reason = reading.rejects.iloc[0][["file", "row", "reason"]]
        raise InputError("The baseline has a bad row.", "Fix it.", f"row {row} of {file}", reason)
    return scored.drop_duplicates().dropna()


def baseline_scores(rows: pd.DataFrame, baseline: pd.DataFrame) -> np.ndarray:
    """Give each row of searches its score in the baseline, or NaN."""
    key = [name for name in baseline if name != "score"]
    score = rows[key].merge(baseline, "left", key, validate="m:1")["score"]
    if not score.count():
        problem = "The baseline scores no hotel of the later searches, on which orders are judged."
        raise InputError(problem, "Check its ids, and that it covers the log's last days.")
    return score.to_numpy("float64")
