"""Fitting the choice model to the lake's searches."""

from dataclasses import dataclass
from datetime import date
from functools import partial

import pandas as pd

from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.markets import History
from stayrank.outcome import Outcome
from stayrank.releases import choices as stored
from stayrank.releases.models import MODEL_TABLES
from stayrank.schemas.searches import SEARCH_DAYS, SEARCH_HOTELS, SEARCH_NIGHTS, SEARCHES
from stayrank.schemas.tallies import TALLIED_DAYS, TALLIED_HOTELS
from stayrank.searches.log import NoClicks
from stayrank.tasks.history import KNOWN_TABLES, known_before
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Given, Part

MAX_LISTED = 5
TALLIES = [TALLIED_HOTELS, TALLIED_DAYS]


@dataclass(frozen=True)
class _EarlierSearches:
    name: str = SEARCHES.name

    def version(self, lake: Lake, settings: Settings, given: Given) -> object:
        days = stored.days_before(lake, given["as_of"], settings.markets.history_weeks)
        return [day.digest for day in days]


def _history_before(lake: Lake, settings: Settings, as_of: date) -> History:
    return known_before(lake, settings, as_of).history


def _thin_note(thin: pd.Series, least: int) -> str:
    return (
        f"{len(thin):,} cities have fewer than {least} searches with a click, too thin to rank "
        f"from searches, such as {'; '.join(thin.index[:MAX_LISTED])}. `stayrank score` still "
        "orders their searches, and the table search_days counts them all."
    )


@stage(
    "fit choices as of {as_of}",
    reads=[_EarlierSearches(), *KNOWN_TABLES, *TALLIES],
    writes=[Part(table, "{key}") for table in (*MODEL_TABLES, SEARCH_HOTELS, SEARCH_DAYS)],
    keeps=[Part(SEARCH_NIGHTS, "{as_of}")],
    context=[table.name for table in TALLIES],  # they only save work
    settings=["markets", "demand", "searches", "sources.bookings"],
    repeats_notes=True,
    spreads=True,
)
def fit_choice_model(lake: Lake, settings: Settings, as_of: date) -> Outcome:
    """Fit the choice model on the searches before a date. The outcome's key is its id."""
    from stayrank.releases.tallies import fit_lake

    try:
        choices = fit_lake(lake, settings, as_of, partial(_history_before, lake, settings, as_of))
    except NoClicks as error:
        if not settings.sources.bookings:
            raise
        return Outcome(status="skipped", notes=[error.problem])
    model_id, model = stored.save_choices(lake, choices, as_of), choices.model
    lake.write(SEARCH_NIGHTS, pd.DataFrame({"model_id": [model_id]}), as_of)

    notes, tables = [model.price.verdict, *model.notes], {"Weights": model.coefficients()}
    counts, least = choices.searches_by_city, settings.searches.min_searches
    if len(thin := counts[counts < least].sort_values(ascending=False, kind="stable")):
        notes.append(_thin_note(thin, least))
        tables["Too thin to rank from searches"] = thin.reset_index()
    details = [model.attention.verdict] if model.attention.basis != "assumed" else []
    if model.price.basis == "estimated" and not model.price.caveat:
        details.append(model.price.verdict)
    days = stored.days_before(lake, as_of, settings.markets.history_weeks)
    rows_in = sum(day.rows for day in days)
    return Outcome(rows_in=rows_in, notes=notes, details=details, tables=tables, key=model_id)
