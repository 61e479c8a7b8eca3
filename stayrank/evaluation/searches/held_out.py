"""Scoring every search with a model that was fitted without it, beside the orders to beat."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from stayrank.config import Settings, Source
from stayrank.errors import InputError
from stayrank.evaluation.baselines import OURS
from stayrank.evaluation.searches.experiments import read_experiment
from stayrank.evaluation.searches.exposure import buried_hotels, by_position
from stayrank.evaluation.searches.outcomes import outcomes
from stayrank.evaluation.searches.relevance import relevance
from stayrank.evaluation.searches.slates import RANDOM, SHOWN, Slates, flag, in_shown_order
from stayrank.folds import deal_folds
from stayrank.markets import History
from stayrank.schemas import Column, Table
from stayrank.schemas import evaluation as tables
from stayrank.schemas.common import HOTEL_ID
from stayrank.searches.automated import automated_searches
from stayrank.searches.city_models import SearchedCities
from stayrank.searches.fit import fit_log
from stayrank.searches.joining import describe_profiles
from stayrank.searches.log import SearchLog, gather
from stayrank.sources.reader import read_table

FOLDS = 5
MIN_SEARCHES = 50  # with a click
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


def _gather(rows: pd.DataFrame, known: History | None = None) -> SearchLog:
    as_of = rows["searched_at"].max().date() + timedelta(days=1)
    return gather([rows], as_of, partial(describe_profiles, known=known) if known else None)


def _by_people(slates: Slates) -> tuple[Slates, int]:
    """Leave out the searches that the fit takes for automated, and count them."""
    has_click = slates.total(slates.clicked) > 0
    if (count := has_click.sum()) < MIN_SEARCHES:
        problem = f"Only {count:,} searches have a click or a booking, too few to hold some out."
        raise InputError(problem, f"Give at least {MIN_SEARCHES}.")
    automated = np.zeros_like(has_click)
    automated[has_click] = automated_searches(_gather(slates.rows[has_click[slates.search]]))
    return Slates(slates.rows[~automated[slates.search]].reset_index(drop=True)), automated.sum()


def held_out_scores(
    slates: Slates, settings: Settings, known: History | None = None
) -> tuple[pd.DataFrame, np.ndarray]:
    """A column of scores for each order, and each row's log attention, from five folds by search.

    The model and popularity learn from the other folds only. An order by a column that the log
    lacks is left out, and a hotel that lacks it goes last.
    """
    rows, outcome = slates.rows, slates.total(slates.clicked + 99.0 * slates.booked)
    fold = deal_folds(np.digitize(outcome, [1, 99]), folds=FOLDS)[slates.search]
    hotel = rows.groupby(["city", "hotel_id"], sort=False).ngroup().to_numpy()
    ours, attention, popularity = np.zeros((3, len(rows)))
    for held in (fold == number for number in range(FOLDS)):
        log = _gather(rows[~held], known)
        model = fit_log(log, settings)
        ours[held] = SearchedCities(model, log.as_of).score(rows[held])["utility"]
        attention[held] = model.attention(rows["position"].to_numpy()[held])
        books, clicks = (np.bincount(hotel, y & ~held) for y in (slates.booked, slates.clicked))
        popularity[held] = (books + clicks / (1 + clicks))[hotel[held]]

    scores = {
        OURS: ours,
        SHOWN: -slates.place,
        "most booked": popularity,
        "cheapest": -rows["price"],
    }
    for method, column in (("class", "stars"), ("rating", "review_rating")):
        if column in rows and rows[column].count():
            scores[method] = rows[column].fillna(-np.inf)
    return pd.DataFrame(scores | {RANDOM: 0}, dtype="float64"), attention


def _baseline_scores(slates: Slates, baseline: pd.DataFrame) -> np.ndarray:
    """Each row's score in the baseline, or NaN."""
    key = [name for name in baseline if name != "score"]
    score = slates.rows[key].merge(baseline, "left", key, validate="m:1")["score"]
    if not score.count():
        raise InputError("The baseline scores no hotel of these searches.", "Check its ids.")
    return score.to_numpy("float64")


def _notes(topic: str, notes: Iterable[str | None]) -> list[dict[str, str]]:
    return [{"topic": topic, "note": note} for note in notes if note]


def evaluate_searches(
    searches: pd.DataFrame,
    settings: Settings,
    baseline: pd.DataFrame | None = None,
    known: History | None = None,
) -> dict[Table, pd.DataFrame]:
    """What a search log says of stayrank's order, as the tables of `SEARCH_EVIDENCE`.

    Args:
        baseline: From `read_baseline`. All orders are then compared on the searches that it scores.
        known: The other sources, which add to the hotels' characteristics.
    """
    slates, automated = _by_people(Slates(in_shown_order(searches)))
    whole = slates
    given = None if baseline is None else _baseline_scores(whole, baseline)
    scores, attention = held_out_scores(whole, settings, known)
    positions, buried = by_position(whole, attention), buried_hotels(whole, scores[OURS].to_numpy())
    first, last = (f"{day:%Y-%m-%d}" for day in whole.heads["searched_at"].agg(["min", "max"]))
    sample = [
        f"{len(whole.starts):,} searches from {first} to {last}, "
        f"{flag(whole.heads, 'random_order').sum():,} of them in random order. Each was scored by "
        "a model fitted without it."
    ]
    if automated:
        sample.append(f"{automated:,} more look automated, and were left out.")
    if given is not None:
        covered = (whole.total(~np.isnan(given)) > 0)[whole.search]
        scores[BASELINE] = np.nan_to_num(given, nan=-np.inf)
        slates, scores, attention = Slates(whole.rows[covered]), scores[covered], attention[covered]
        if np.isnan(given).any():
            sample.append(
                f"Orders are compared on the {len(slates.starts):,} searches that the baseline "
                f"scores. It lacks {np.isnan(given[covered]).sum():,} of their rows, which go last."
            )
    rates, obstacle = outcomes(slates, scores, attention)
    orders = relevance(slates, scores, attention).join(rates).rename_axis("method").reset_index()
    arms, warnings = read_experiment(whole)
    notes = _notes("sample", sample) + _notes("rates", [obstacle]) + _notes("arms", warnings)
    frames = {
        tables.ORDER_SCORES: orders.sort_values("corrected", ascending=False, kind="stable"),
        tables.EXPERIMENT_ARMS: arms,
        tables.POSITION_ATTENTION: positions,
        tables.BURIED_HOTELS: buried,
        tables.EVALUATION_NOTES: pd.DataFrame(notes).rename_axis("number").reset_index(),
    }
    return {table: table.conform(frame) for table, frame in frames.items()}
