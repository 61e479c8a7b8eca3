"""Scoring searches with models that saw only earlier ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.errors import InputError
from stayrank.evaluation.searches.log import Log
from stayrank.evaluation.searches.slates import Slates, flag, in_shown_order
from stayrank.model.frames import score_frame
from stayrank.searches import joining
from stayrank.searches.automated import automated_searches
from stayrank.searches.choices import Choices
from stayrank.searches.city_models import SearchedCities
from stayrank.searches.fit import fit_log
from stayrank.searches.log import NoClicks, gather
from stayrank.sources.searches import search_numbers

# Each fold starts at one of these shares of the log, so all their fits cost about two of the whole.
CUTS = [(2 / 3) ** power for power in range(6, 0, -1)]
JUDGED_FOLDS = 2
MAX_JUDGED_ROWS = 1_000_000  # more would hardly narrow the intervals, and are learned from instead
MIN_SEARCHES = 50  # with a click


@dataclass(frozen=True)
class Fold:
    """Searches, with the `utility` that a fit to earlier ones gives each row."""

    rows: pd.DataFrame
    utility: np.ndarray
    choices: Choices


def _fold(log: Log, settings: Settings, rows: pd.DataFrame, start: float, is_judged: bool) -> Fold:
    """Fit the searches before `start`, and score `rows`.

    To be judged, a visitor with searches on both sides must stay whole. Every second one is kept
    from the fit, and the others are not scored. Earlier searches always serve as their history.
    """
    visitors = rows["visitor_id"].dropna().unique()
    kept_out, history = visitors[::2] if is_judged else visitors[:0], [rows[:0]]

    def learned_from() -> Iterator[pd.DataFrame]:
        for part in log.between(0, start):
            history.append(part[part["visitor_id"].isin(visitors)])
            yield part[~part["visitor_id"].isin(kept_out)]

    as_of = rows["searched_at"].min().date()
    if log.history:
        known = log.history.known_before(as_of, settings.markets.history_weeks)
        past = gather(learned_from(), as_of, partial(joining.describe_profiles, known=known))
        choices = joining.with_listed_hotels(fit_log(past, settings), known)
    else:
        choices = fit_log(gather(learned_from(), as_of), settings)

    earlier = pd.concat(history)
    if is_judged:
        was_learned = ~earlier["visitor_id"].isin(kept_out)
        rows = rows[~rows["visitor_id"].isin(earlier["visitor_id"][was_learned])]
        earlier = earlier[~was_learned]
    both = pd.concat([rows, earlier], ignore_index=True)
    model = cache(SearchedCities(choices, as_of).model)
    scores = score_frame(both, search_numbers(both), lambda city, _: model(city))
    return Fold(rows, scores["utility"].to_numpy()[: len(rows)], choices)


def _folds(log: Log, settings: Settings, cuts: Sequence[float], is_judged: bool) -> Iterator[Fold]:
    """Score from each cut to the next. A fold whose past has no click is passed over."""
    for start, end in zip(cuts, [*cuts[1:], 1], strict=True):
        if parts := list(log.between(start, end)):
            try:
                yield _fold(log, settings, in_shown_order(pd.concat(parts)), start, is_judged)
            except NoClicks:
                continue


def past_utilities(log: Log, settings: Settings) -> pd.DataFrame:
    """Give `search_id`, `hotel_id`, any `offer_id`, and `utility`, but for the first searches."""
    key = ["search_id", "hotel_id", "offer_id"]
    folds = _folds(log, settings, CUTS, is_judged=False)
    if not (scored := [fold.rows.filter(key).assign(utility=fold.utility) for fold in folds]):
        raise InputError("No search comes after one with a click.", "Give a longer log.")
    return pd.concat(scored, ignore_index=True).dropna(axis="columns", how="all")


@dataclass(frozen=True)
class HeldOut:
    """The later searches of a log, with an entry for each row from a fit that did not see it.

    Attributes:
        attention: The log attention to the place where it was shown.
        popularity: Its hotel's earlier bookings, and of equals its clicks.
        is_latest: Whether the last of the fits scored it. That fit is `choices`.
        automated: How many more searches were left out as a robot's.
    """

    slates: Slates
    utility: np.ndarray
    attention: np.ndarray
    popularity: np.ndarray
    is_latest: np.ndarray
    choices: Choices
    automated: int

    def only(self, searches: np.ndarray) -> "HeldOut":
        """Keep the searches for which this is true."""
        names, rows = (
            ("utility", "attention", "popularity", "is_latest"),
            searches[self.slates.search],
        )
        kept: dict[str, Any] = {name: getattr(self, name)[rows] for name in names}
        return replace(self, slates=self.slates.only(searches), **kept)


def _popularity(fold: Fold) -> np.ndarray:
    hotels = fold.choices.hotels.set_index(["city", "hotel_id"])
    score = hotels["bookings"] + hotels["clicks"] / (1 + hotels["clicks"])
    shown = pd.MultiIndex.from_frame(fold.rows[["city", "hotel_id"]])
    return score.reindex(shown).to_numpy(float, na_value=0)


def _is_automated(rows: pd.DataFrame) -> np.ndarray:
    """Tell of each row, as `in_shown_order` has them, whether a fit would take it for a robot's."""
    if not flag(rows, "clicked").any():
        return np.zeros(len(rows), bool)
    gathered = gather([rows], rows["searched_at"].max().date())
    return gathered.per_row(automated_searches(gathered))


def hold_out(log: Log, settings: Settings) -> HeldOut:
    """Score the later part of a log: over half of a small one, and the last days of a large one."""
    earliest = 1 - MAX_JUDGED_ROWS / sum(log.sizes)
    cuts = [cut for cut in CUTS[-JUDGED_FOLDS:] if cut >= earliest] or [earliest]
    folds = list(_folds(log, settings, cuts, is_judged=True))
    clicked = sum(fold.rows["search_id"][flag(fold.rows, "clicked")].nunique() for fold in folds)
    if clicked < MIN_SEARCHES:
        problem = f"Only {clicked:,} later searches have a click or a booking, too few to judge by."
        raise InputError(problem, f"Give a log with about {2 * MIN_SEARCHES} such searches in all.")

    slates = Slates(pd.concat([fold.rows for fold in folds], ignore_index=True))
    columns = [
        (
            fold.utility,
            fold.choices.attention(fold.rows["position"].to_numpy()),
            _popularity(fold),
            np.full(len(fold.rows), fold is folds[-1]),
        )
        for fold in folds
    ]
    is_automated = np.concatenate([_is_automated(fold.rows) for fold in folds])[slates.starts]
    utility, attention, popularity, is_latest = map(np.concatenate, zip(*columns, strict=True))
    held = HeldOut(
        slates, utility, attention, popularity, is_latest, folds[-1].choices, is_automated.sum()
    )
    return held.only(~is_automated) if held.automated else held
