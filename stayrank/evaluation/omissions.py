"""Leaving a source, a group of characteristics or one column out of what a ranking learns from."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.config.sources import attribute_name
from stayrank.demand.estimation.groups import group_by_name
from stayrank.errors import SettingsError, nearest
from stayrank.geo.location import join_location
from stayrank.lake import Lake
from stayrank.markets import History, characteristic_groups
from stayrank.markets.history import read_features
from stayrank.markets.register import HotelRegister
from stayrank.schemas import Table, location
from stayrank.schemas.evaluation import CONTRIBUTIONS
from stayrank.schemas.reviews import ASPECT_OF_COLUMN, VERDICTS
from stayrank.schemas.sources import BOOKINGS

REVIEW_TEXT = "review_text"
_LOCATED_BY = {
    "votes": location.CROWD_LABELS,
    "geotags": location.GEOTAG_FEATURES,
    "tiles": location.TILE_PREDICTIONS,
}
_STATED_AS = {"tiles": ["classifier"], "geotags": ["osm", "geonames"], "votes": ["votes"]}
PAPERS_SOURCES = (REVIEW_TEXT, *_STATED_AS)  # each improves the ranking in Ghose et al. (2012)
LOCATION_TABLES = [location.HOTEL_PLACES, *_LOCATED_BY.values()]  # read beside `history_tables`

Read = Callable[[Table], pd.DataFrame]


@dataclass(frozen=True)
class Omission:
    """Something to do without.

    Attributes:
        columns: The characteristics to forget.
        features: The `History.features` that remain.
    """

    name: str
    columns: frozenset[str]
    features: tuple[pd.DataFrame, ...]

    def from_rows(self, rows: pd.DataFrame, among: Collection[str]) -> pd.DataFrame:
        """Empty the columns, as far as they are among those that hold characteristics."""
        return rows.assign(**dict.fromkeys(self.columns.intersection(among), np.nan))

    def from_history(self, history: History) -> History:
        further = ["stars", *history.bookings.columns.difference(BOOKINGS.names)]
        if self.columns.intersection([*further, *history.hotels]):
            history = replace(
                history,
                hotels=self.from_rows(history.hotels, history.hotels.columns),
                bookings=self.from_rows(history.bookings, further),
            )
        return history.with_features(self.features)

    def from_settings(self, settings: Settings) -> Settings:
        """Take the columns out of the settings that name them."""
        demand, gone = settings.demand, self.columns
        named = demand.characteristics
        kept = {
            "characteristics": named and [name for name in named if name not in gone],
            "groups": {name: group for name, group in demand.groups.items() if name not in gone},
            "category": None if demand.category in gone else demand.category,
        }
        sections: dict[str, Any] = vars(settings) | {"demand": demand.model_copy(update=kept)}
        return Settings.model_construct(**sections)


def _groups(
    history: History | None, attributes: Sequence[str], settings: Settings
) -> dict[str, str]:
    """Give the group of each characteristic that has a value."""
    frames = [history.listed, *history.features] if history else []
    known = [name for frame in frames for name in frame if frame[name].count()]
    declared = characteristic_groups(pd.DataFrame(columns=[*dict.fromkeys([*known, *attributes])]))
    return {
        name: settings.demand.groups.get(name) or group_by_name(name, group)
        for name, group in declared.items()
        if group != "size"
    }


def _of_review_text(groups: dict[str, str]) -> frozenset[str]:
    """Name what is read from the words of reviews, as against their stars and their number."""
    said = (*ASPECT_OF_COLUMN, *VERDICTS)
    return frozenset(name for name, group in groups.items() if group == REVIEW_TEXT or name in said)


def sources_in_use(history: History | None, read: Read) -> list[str]:
    """List those of the `PAPERS_SOURCES` that give some hotel a characteristic."""
    if history is None:
        return []
    stated = {*read(location.LOCATION).filter(like="_source").to_numpy().ravel()}
    located = [name for name, words in _STATED_AS.items() if stated.intersection(words)]
    return [REVIEW_TEXT, *located] if _of_review_text(_groups(history, [], Settings())) else located


def _located_without(source: str, history: History, read: Read) -> tuple[pd.DataFrame, ...]:
    """Read the features with the hotels' location joined again, from its other sources alone."""
    register = HotelRegister(read(location.HOTEL_PLACES))
    parts = [
        table.empty() if name == source else read(table) for name, table in _LOCATED_BY.items()
    ]
    numbered = map(register.numbered, [*parts, location.HOTEL_CRIME.empty()])
    joined = register.named(join_location(register.hotels["hotel"], *numbered))
    again = location.LOCATION.conform(joined)
    return read_features(lambda t: again if t is location.LOCATION else read(t), history.spellings)


def omit(
    given: str, history: History | None, attributes: Sequence[str], settings: Settings, read: Read
) -> Omission:
    """Find what a name stands for: one of the `PAPERS_SOURCES`, a group, or a column.

    Args:
        attributes: The characteristics that the searches themselves have.

    Raises:
        SettingsError: The data has no such thing.
    """
    headers = settings.sources.searches.columns if settings.sources.searches else {}
    ours = {attribute_name(theirs): name for name, theirs in headers.items()}
    name = ours.get(attribute_name(given), attribute_name(given))
    groups, sources = _groups(history, attributes, settings), sources_in_use(history, read)
    if history and name in sources and name in _LOCATED_BY:
        return Omission(name, frozenset(), _located_without(name, history, read))

    columns = frozenset(column for column, group in groups.items() if name in (column, group))
    if not (columns := _of_review_text(groups) if name == REVIEW_TEXT else columns):
        wholes = [*dict.fromkeys([*sources, *sorted(groups.values())])]
        choices = f"Name one of {', '.join(wholes)}, or a column such as {nearest(name, groups)}."
        raise SettingsError(
            f"The ranking has nothing called {given!r} to do without.",
            choices if groups else "It knows only prices: add attributes, and run it.",
        )
    features = history.features if history else ()
    kept = (rows.drop(columns=[*columns], errors="ignore") for rows in features)
    return Omission(name, columns, tuple(kept))


def store_contributions(
    lake: Lake, evidence: str, names: Sequence[str], found: pd.DataFrame, made: str
) -> None:
    """Replace the rows of these sources. One that `found` lacks was tried, and cannot be judged."""
    for name in names:
        lake.write(CONTRIBUTIONS, found[found["without"] == name], evidence, name, fingerprint=made)
