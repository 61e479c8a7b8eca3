"""Scoring searches with models that saw only earlier ones."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.errors import InputError
from stayrank.evaluation.searches.slates import Slates, flag, in_shown_order, search_times
from stayrank.markets import HOTEL, History
from stayrank.model.frames import score_frame
from stayrank.schemas.searches import SEARCHES
from stayrank.searches.automated import automated_searches
from stayrank.searches.choices import Choices
from stayrank.searches.city_models import SearchedCities
from stayrank.searches.fit import fit_choices
from stayrank.searches.log import NoClicks, gather
from stayrank.sources.events import as_known_before
from stayrank.sources.searches import search_numbers

# Each fold starts at one of these shares of the log, so all their fits cost about two of the whole.
CUTS = [(2 / 3) ** power for power in range(6, 0, -1)]
MAX_JUDGED_ROWS = 400_000  # more would hardly narrow the intervals, and are learned from instead
MIN_SEARCHES = 50  # with a click


@dataclass(frozen=True)
class Log:
    """Searches, and the other sources.

    Attributes:
        rows: In all the columns of `searches`.
        moments: For each row, the share of the rows that came before its search.
        sample: How the rows were drawn from a larger log, in words, if they were.
    """

    rows: pd.DataFrame
    moments: np.ndarray
    history: History | None
    sample: str

    @classmethod
    def of(cls, rows: pd.DataFrame, history: History | None = None, sample: str = "") -> "Log":
        """Make a log of a frame. One with no times at all is put in order by lot."""
        rows = rows.reindex(columns=rows.columns.union(SEARCHES.names, sort=False))
        if rows["searched_at"].nunique() == 1:
            times = pd.util.hash_pandas_object(rows["search_id"], index=False)
        else:
            times = search_times(rows)
        return cls(rows, (times.rank().to_numpy() - 0.5) / len(rows), history, sample)


def _fit(log: Log, is_learned: np.ndarray, later: pd.DataFrame, settings: Settings) -> Choices:
    """Fit some of a log's rows, with what the other sources knew when the `later` ones began."""
    rows, as_of = log.rows[is_learned], later["searched_at"].min().date()
    known = log.history and log.history.known_before(as_of, settings.markets.history_weeks)
    return fit_choices(as_known_before(rows, as_of), settings, known)


def _is_automated(slates: Slates) -> np.ndarray:
    """Tell of each search whether a fit would take it for a robot's."""
    gathered = gather([slates.rows], slates.rows["searched_at"].max().date())
    return automated_searches(gathered)


def _utilities(choices: Choices, rows: pd.DataFrame, earlier: pd.DataFrame) -> np.ndarray:
    """Score searches. Their visitors' `earlier` ones serve as history."""
    earlier = earlier[earlier["visitor_id"].isin(rows["visitor_id"].dropna().unique())]
    both = pd.concat([rows, earlier], ignore_index=True)
    model = cache(SearchedCities(choices, rows["searched_at"].min().date()).model)
    scores = score_frame(both, search_numbers(both), lambda city, _: model(city))
    return scores["utility"].to_numpy()[: len(rows)]


def past_utilities(log: Log, settings: Settings) -> pd.DataFrame:
    """Give `search_id`, `hotel_id`, any `offer_id`, and `utility`, but for the first searches."""
    scored = []
    for start, end in pairwise([*CUTS, 1]):
        is_past = log.moments < start
        rows, past = log.rows[~is_past & (log.moments < end)], log.rows[is_past]
        try:
            if len(rows):
                utility = _utilities(_fit(log, is_past, rows, settings), rows, past)
                scored.append(rows[["search_id", "hotel_id", "offer_id"]].assign(utility=utility))
        except NoClicks:
            continue
    if not scored:
        raise InputError("No search comes after one with a click.", "Give a longer log.")
    return pd.concat(scored, ignore_index=True).dropna(axis="columns", how="all")


@dataclass(frozen=True)
class HeldOut:
    """The later searches of a log, and each row's `utility` by `choices`, which did not see them.

    Attributes:
        is_learned: For each row of the log, whether the fit saw it.
        is_history: Whether it is earlier and was kept from the fit, as its visitor is judged.
        note: Which searches are judged, in words.
    """

    slates: Slates
    utility: np.ndarray
    choices: Choices
    is_learned: np.ndarray
    is_history: np.ndarray
    note: str

    @property
    def attention(self) -> np.ndarray:
        """The log attention to the place where each row was shown."""
        return self.choices.attention(self.slates.rows["position"].to_numpy())

    @property
    def popularity(self) -> np.ndarray:
        """Each row's hotel's earlier bookings, and of equals its clicks."""
        hotels = self.choices.hotels.set_index(HOTEL)
        score = hotels["bookings"] + hotels["clicks"] / (1 + hotels["clicks"])
        shown = pd.MultiIndex.from_frame(self.slates.rows[HOTEL])
        return score.reindex(shown).to_numpy(float, na_value=0)

    def only(self, searches: np.ndarray) -> "HeldOut":
        """Keep the searches for which this is true."""
        utility = self.utility[searches[self.slates.of_row]]
        return replace(self, slates=self.slates.only(searches), utility=utility)

    def refitted(self, log: Log, rows: pd.DataFrame, settings: Settings) -> "HeldOut":
        """Learn and score again, from the same log and held-out `rows` with other columns."""
        choices = _fit(log, self.is_learned, rows, settings)
        utility = _utilities(choices, rows, log.rows[self.is_history])
        return replace(self, slates=Slates(rows), utility=utility, choices=choices)


def _note(slates: Slates, automated: int, sample: str) -> str:
    times = slates.heads["searched_at"]
    first, last = times.min().date(), times.max().date()
    days = f"from {first} to {last}" if first < last else f"of {first}"
    past = "earlier searches" if times.nunique() > 1 else "other searches"
    sentences = [f"{len(times):,} searches {days}, scored by a model fitted on {past}."]
    if automated:
        sentences.append(f"{automated:,} more look automated, and were left out.")
    return " ".join([*sentences, sample]).strip()


def hold_out(log: Log, settings: Settings) -> HeldOut:
    """Score the later half of a log, or less of a large one, by a fit to the rest.

    A visitor with searches on both sides stays whole: every second one is kept from the fit, and
    the others are not judged.
    """
    is_past = log.moments < max(0.5, 1 - MAX_JUDGED_ROWS / max(len(log.rows), 1))
    visitors = log.rows["visitor_id"]
    on_both_sides = np.intersect1d(
        *(visitors[side].dropna().unique() for side in (is_past, ~is_past))
    )
    is_learned = is_past & ~visitors.isin(on_both_sides[::2]).to_numpy()
    rows = in_shown_order(log.rows[~is_past & ~visitors.isin(on_both_sides[1::2]).to_numpy()])
    if (clicked := rows["search_id"][flag(rows, "clicked")].nunique()) < MIN_SEARCHES:
        problem = f"Only {clicked:,} later searches have a click or a booking, too few to judge by."
        raise InputError(problem, f"Give a log with about {2 * MIN_SEARCHES} such searches in all.")

    choices, is_automated = _fit(log, is_learned, rows, settings), _is_automated(Slates(rows))
    slates = Slates(rows).only(~is_automated)
    is_history, note = is_past & ~is_learned, _note(slates, is_automated.sum(), log.sample)
    utility = _utilities(choices, slates.rows, log.rows[is_history])
    return HeldOut(slates, utility, choices, is_learned, is_history, note)
