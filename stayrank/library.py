"""Fitting and ranking from frames, with no lake and no Prefect."""

import warnings
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

import pandas as pd
from pydantic import ValidationError

from stayrank.config import Settings, describe
from stayrank.demand.fit import fit_demand
from stayrank.demand.model import DemandModel
from stayrank.demand.panel import build_panel
from stayrank.errors import SettingsError, StayrankError
from stayrank.markets import join_history
from stayrank.publishing.published import find_city
from stayrank.ranking.cities import City, best_weighting, split_cities
from stayrank.ranking.forecast import Weighting
from stayrank.ranking.personal import Market
from stayrank.ranking.rank import CityRanker
from stayrank.schemas.sources import HOTELS
from stayrank.sources import Reading
from stayrank.sources.reading import layout_notes
from stayrank.sources.trade import READERS
from stayrank.weeks import week_named


@dataclass(frozen=True)
class Fitted:
    """A demand model and the cities that it ranks. `rejects` has the rows that were left out."""

    as_of: date
    model: DemandModel = field(repr=False)
    rejects: pd.DataFrame = field(repr=False)
    _cities: dict[str, City] = field(repr=False)
    _weighting: Weighting = field(repr=False)

    def market(self, city: str | int, week: str | None = None) -> Market:
        """Rank a city for `as_of`'s week or another, ready for many travellers and live offers."""
        known = self._cities[find_city(str(city), {*self._cities})]
        ranker, week = (
            CityRanker(known, self.model, self._weighting),
            week_named(week or str(self.as_of)),
        )
        if (ranking := ranker.rank(week)).empty:
            raise StayrankError(f"No hotel there is for sale in {week}.", "Choose another week.")
        return Market(ranking, self.model, ranker.unranked(week))

    def rank(self, city: str | int, week: str | None = None, **options: Any) -> pd.DataFrame:
        """List a city's hotels, best first. The options are those of `Market.rank`."""
        return self.market(city, week).rank(**options)


def _settings_for(names: list[str], given: Settings | dict[str, Any]) -> Settings:
    """The settings, with a source for each frame in place of its file or query."""
    given = given.model_dump() if isinstance(given, Settings) else given
    if unknown := [name for name in names if name not in READERS]:
        raise SettingsError(
            f"The tables are {', '.join(READERS)}.", "Check the arguments' names.", cell=unknown[0]
        )
    origin, stated = {"path": "frame", "query": None, "url_env": None}, given.get("sources", {})
    sources = {name: (stated.get(name) or {}) | origin for name in names}
    try:
        return Settings.model_validate(given | {"sources": sources})
    except ValidationError as error:
        raise SettingsError(describe(error), "Fix the settings.") from None


def _read(frames: dict[str, pd.DataFrame], settings: Settings) -> dict[str, Reading]:
    """Read each frame as its source's file would be, and warn of what that changed."""
    readings: dict[str, Reading] = {}
    for name in filter(frames.__contains__, READERS):
        source = getattr(settings.sources, name).model_copy(update={"path": f"the {name} frame"})
        is_placed = name == "bookings" and "hotels" in readings
        homes = {"hotels": HOTELS.conform(readings["hotels"].rows)} if is_placed else {}
        readings[name] = reading = READERS[name](source, frames[name], **homes).summed_up()
        reading.require_enough(source, f"sources.{name}")
        notes = reading.notes + (layout_notes(reading.layout) if name == "hotels" else [])
        if bad := len(reading.rejects):
            notes.append(f"{bad:,} bad rows were left out, and are in `rejects`.")
        for note in notes:
            warnings.warn(f"{name}: {note}", stacklevel=3)
    return readings


def fit(
    bookings: pd.DataFrame,
    *,
    as_of: date | str | None = None,
    settings: Settings | dict[str, Any] | None = None,
    **tables: pd.DataFrame | None,
) -> Fitted:
    """Fit demand to frames, which get the checks and defaults that files get.

    Args:
        as_of: Use only what was known before this date. By default the day after the newest
            booking, or today if that is earlier.
        settings: From `load_settings`, or the settings file's tables as a dictionary.
        tables: Any of `hotels`, `rates`, `costs`, `market_sizes` and `exchange_rates`.
    """
    frames = {"bookings": bookings} | {n: frame for n, frame in tables.items() if frame is not None}
    chosen = _settings_for([*frames], settings or {})
    readings = _read(frames, chosen)
    rows = {name: reading.rows for name, reading in readings.items()}
    rejects = [r.rejects.drop(columns="file").assign(source=name) for name, r in readings.items()]
    history = join_history(lambda table: table.conform(rows.get(table.name, table.empty())))
    for note in history.notes:
        warnings.warn(note, stacklevel=2)
    after_newest = history.bookings["booked_on"].max().date() + timedelta(days=1)
    day = pd.Timestamp(as_of or min(chosen.schedule.today(), after_newest)).date()
    known = history.known_before(day, chosen.markets.history_weeks)
    model = fit_demand(build_panel(known, chosen.markets), chosen.demand)
    cities = split_cities(known, chosen.markets)
    return Fitted(day, model, pd.concat(rejects, ignore_index=True), cities, best_weighting(cities))
