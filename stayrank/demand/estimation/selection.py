"""Which characteristics enter the model."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from stayrank.config.demand import DemandSettings
from stayrank.demand.estimation.groups import group_characteristics
from stayrank.demand.panel import Panel
from stayrank.demand.regression.linear import absorb, independent
from stayrank.errors import SettingsError, nearest
from stayrank.markets import HOTEL
from stayrank.model.terms import Term, known_values, matrix
from stayrank.schemas.reviews import VERDICTS

MAX_LEVELS = 12
MIN_HOTELS_A_TERM = 5
MIN_OWN_SPREAD = 0.15  # of a term's spread must be left by earlier terms: an R² under 0.98
# As dummies, the category would take the credit for beach and downtown.
NESTS_ONLY = ("travel_category", *VERDICTS)
LEADING = ("stars", "rating", "beach", "downtown", "amenities", "review_count")


def require_columns(key: str, names: Iterable[str], known: Iterable[str]) -> None:
    """Refuse a setting under [demand] that names a column which the hotels lack."""
    for name in sorted(set(names) - set(known)):
        problem = f"demand.{key} names {name!r}, which the hotels do not have."
        raise SettingsError(problem, cell=f"The nearest they have: {nearest(name, known)}")


def _by_importance(groups: dict[str, str], named: Sequence[str]) -> list[str]:
    """Size, the columns that travellers most ask about, and then each group in turn."""
    turn = pd.Series(groups).groupby(pd.Series(groups)).cumcount()

    def place(column: str) -> tuple[bool, bool, int, int]:
        lead = [n for n, word in enumerate(LEADING) if column.endswith(word)]
        first = min(lead, default=len(LEADING))
        return groups[column] != "size", column not in named, first, turn[column]

    return sorted(groups, key=place)


def _terms_of(column: str, group: str, given: pd.Series) -> list[Term]:
    """From each hotel's latest value. Names, ids and free text yield none."""
    if not given.count() or column.endswith("_id") or column == "id":
        return []
    if given.dtype == "str":
        counts = given.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        common = counts[counts >= MIN_HOTELS_A_TERM][:MAX_LEVELS]
        if common.sum() < 0.8 * given.count():
            return []
        return [Term(column=column, group=group, form="level", level=v) for v in common.index[1:]]
    form: Literal["log", "value"] = "log" if group == "size" else "value"
    return [Term(column=column, group=group, form=form, typical=float(given.median()))]


def propose_terms(panel: Panel, settings: DemandSettings) -> list[Term]:
    """Make terms for the chosen characteristics, or for all, the most important first."""
    groups = group_characteristics(panel, dict(settings.groups))
    hotels, chosen, random = panel.hotels, settings.characteristics, settings.random or []
    require_columns("groups", settings.groups, groups)
    require_columns("characteristics", chosen or [], groups)
    require_columns("random", random, groups)
    latest = hotels.drop_duplicates(HOTEL, keep="last")
    terms = []
    for column in _by_importance(groups, random):
        is_wanted = column not in NESTS_ONLY if chosen is None else column in chosen
        if is_wanted or column in random:
            terms += (own := _terms_of(column, groups[column], known_values(latest, column)))
            if own and len(hotels.loc[~own[0].is_known(hotels), HOTEL].drop_duplicates()) >= 2:
                terms.append(Term(column=column, group=groups[column], form="unknown"))
    return terms


def select_terms(panel: Panel, settings: DemandSettings) -> tuple[list[Term], list[str]]:
    """Keep the terms that add something, one for every few hotels, and note those left out."""
    terms = propose_terms(panel, settings)
    values = matrix(terms, panel.hotels)
    within = absorb(values, [panel.codes("market")])
    floor = np.linalg.norm(values, axis=0)
    if settings.characteristics is None:
        floor = np.maximum(floor, 1e6 * MIN_OWN_SPREAD * np.linalg.norm(within, axis=0))
    distinct = [terms[k] for k in independent(within, floor[None])]
    room = max((panel.codes("hotel").max() + 1) // MIN_HOTELS_A_TERM, 1)
    kept, notes = distinct[:room], []
    reasons = {
        "as constant or collinear": [term for term in terms if term not in distinct],
        f"since each term takes {MIN_HOTELS_A_TERM} hotels": distinct[room:],
    }
    for reason, left in reasons.items():
        if names := [term.name for term in left if term.form != "unknown"]:
            notes.append(f"Left out {reason}: {', '.join(names)}.")
    if names := [term.name for term in kept if term.group == "sales" and term.form != "unknown"]:
        notes.append(f"Not counted as quality, since they reflect sales: {', '.join(names)}.")
    if not any(term.group == "size" for term in kept):
        notes.append("Hotels' room counts are unknown, so big hotels rank higher than they should.")
    for name in set(settings.random or ()) - {term.column for term in kept if term.is_numeric}:
        problem = "It is not a number that varies apart from the hotels' other characteristics."
        raise SettingsError(problem, f"Take {name!r} out of demand.random.")
    return kept, notes
