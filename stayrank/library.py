"""Fitting and ranking from frames, with no lake and no Prefect."""

import warnings
from dataclasses import dataclass, field
from datetime import date, timedelta
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from stayrank.config import Settings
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


def fit(
    bookings: pd.DataFrame, *, as_of: date | str | None = None, settings: Any = (), **tables: Any
) -> Fitted:
    """Fit demand to frames named as the sources are, with the checks and defaults of files.

    `settings` come from `load_settings`, or are the settings file's tables as a dictionary.
    """
    given = settings.model_dump() if isinstance(settings, Settings) else dict(settings)
    frames, rows, rejects = {"bookings": bookings, **tables}, {}, []
    if frames.keys() - READERS:
        raise SettingsError(f"The tables are {', '.join(READERS)}.", "Check the arguments' names.")
    with TemporaryDirectory() as folder:
        for name, frame in frames.items():
            stated = (given.get("sources", {}).get(name) or {}) | {"path": f"{folder}/{name}.pq"}
            chosen = Settings.model_validate(given | {"sources": {name: stated}})
            frame = frame.astype(dict.fromkeys(frame.columns[frame.dtypes == "O"], "str"))
            frame.to_parquet(stated["path"], index=any(frame.index.names))
            reading = READERS[name](source := getattr(chosen.sources, name))
            reading.require_enough(source, f"sources.{name}")
            rows[name], bad = reading.rows, len(reading.rejects)
            rejects.append(reading.rejects.drop(columns="file").assign(source=name))
            for note in reading.notes + [f"{bad:,} bad rows are in `rejects`."] * bool(bad):
                warnings.warn(f"{name}: {note}", stacklevel=2)
    history = join_history(lambda table: table.conform(rows.get(table.name, table.empty())))
    after_newest = history.bookings["booked_on"].max().date() + timedelta(days=1)
    day = pd.Timestamp(as_of or min(chosen.schedule.today(), after_newest)).date()
    known = history.known_before(day, chosen.markets.history_weeks)
    model = fit_demand(build_panel(known, chosen.markets), chosen.demand)
    cities = split_cities(known, chosen.markets)
    return Fitted(day, model, pd.concat(rejects, ignore_index=True), cities, best_weighting(cities))
