"""Fitting and ranking from frames, with no lake and no Prefect."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cache, partial
from typing import Any

import pandas as pd
from pydantic import ValidationError

from stayrank.config import Settings, describe
from stayrank.demand.fit import fit_demand
from stayrank.demand.model import DemandModel
from stayrank.demand.panel import build_panel
from stayrank.errors import SettingsError, StayrankError
from stayrank.forecast.cities import best_weighting, split_cities
from stayrank.forecast.city_models import city_models
from stayrank.identity import Spellings, city_names
from stayrank.markets import History, join_history
from stayrank.markets.stays import stay_rates
from stayrank.model import CityModel
from stayrank.ranking.hotels import find_city
from stayrank.ranking.personal import Market
from stayrank.ranking.scoring import order_searches
from stayrank.schemas import Table
from stayrank.schemas.searches import SEARCHES, SHOWN_HOTELS
from stayrank.schemas.sources import HOTELS
from stayrank.searches import joining
from stayrank.searches.choices import Choices
from stayrank.searches.city_models import SearchedCities
from stayrank.searches.fit import fit_choices
from stayrank.searches.model import ChoiceModel
from stayrank.sources import Reading
from stayrank.sources.reading import layout_notes
from stayrank.sources.searches import read_new_searches
from stayrank.sources.trade import READERS
from stayrank.weeks import week_named, week_of

OfWeek = Callable[[str], CityModel]


@dataclass(frozen=True)
class Fitted:
    """The fitted models and the cities that they rank.

    Attributes:
        model: That of the searches if there are any, else that of the bookings.
        rejects: The rows that were left out.
    """

    as_of: date
    model: DemandModel | ChoiceModel = field(repr=False)
    rejects: pd.DataFrame = field(repr=False)
    _settings: Settings = field(repr=False)
    _cities: Spellings = field(repr=False)
    _model_of: Callable[[str, str], CityModel] = field(repr=False)

    def _city_model(self, city: str | int, week: str) -> CityModel:
        if self.model.is_of_searches and not self._cities.find(city):
            return CityModel.of_new_city(self.model, str(city), self.as_of)
        return self._model_of(find_city(city, self._cities.known), week)

    def market(self, city: str | int, week: str | None = None) -> Market:
        """Prepare a city for `as_of`'s week or another, for many travellers and live offers."""
        return Market(self._city_model(city, week_named(week or str(self.as_of))), self._settings)

    def rank(self, city: str | int, week: str | None = None, **options: Any) -> pd.DataFrame:
        """List a city's hotels, best first. The options are those of `Market.rank`."""
        market = self.market(find_city(city, self._cities.known), week)
        if not len(market.model.for_sale):
            problem = f"No hotel there is for sale in {market.model.week}."
            raise StayrankError(problem, "Choose another week.")
        return market.rank(**options)

    def score(self, searches: pd.DataFrame) -> pd.DataFrame:
        """Order the hotels of each search in a frame, as `stayrank score` does a file's."""
        reading = read_new_searches(searches, self._settings.sources.searches)
        last = self.as_of + timedelta(weeks=self._settings.ranking.weeks - 1)
        city_model = cache(self._city_model)

        def model_of(city: str, check_in: date | None) -> CityModel:
            return city_model(city, week_of(min(max(check_in or self.as_of, self.as_of), last)))

        scores = order_searches(reading.rows, model_of, self._cities)
        for note in (*reading.notes, *scores.warnings):
            warnings.warn(note, stacklevel=2)
        return scores.rows


def _settings_for(names: list[str], given: Settings | dict[str, Any]) -> Settings:
    """The settings, with a source for each frame in place of its file or query."""
    given = given.model_dump(exclude_unset=True) if isinstance(given, Settings) else given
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
        is_placed = name in ("bookings", "searches") and "hotels" in readings
        homes = {"hotels": HOTELS.conform(readings["hotels"].rows)} if is_placed else {}
        readings[name] = reading = READERS[name](source, frames[name], **homes).summed_up()
        reading.require_enough(source, f"sources.{name}")
        notes = reading.notes + (layout_notes(reading.layout) if name == "hotels" else [])
        if bad := len(reading.rejects):
            notes.append(f"{bad:,} bad rows were left out, and are in `rejects`.")
        for note in notes:
            warnings.warn(f"{name}: {note}", stacklevel=3)
    return readings


def _from_bookings(known: History, settings: Settings) -> tuple[DemandModel, dict[str, OfWeek]]:
    model = fit_demand(build_panel(known, settings.markets), settings.demand)
    cities = split_cities(known, settings.markets)
    weighting = best_weighting(cities)

    def of_week(city: str, week: str) -> CityModel:
        return city_models(cities[city], model, weighting, [week])[week]

    return model, {city: partial(of_week, city) for city in cities}


def _fit_searches(
    table: Callable[[Table], pd.DataFrame], known: History, settings: Settings
) -> Choices:
    assert known.as_of and known.start
    searches = joining.as_in_history(table(SEARCHES), known)
    days = searches["searched_at"].dt.tz_localize(None)
    before = searches[days.between(pd.Timestamp(known.start), pd.Timestamp(known.as_of), "left")]
    return fit_choices(before, settings, known)


def fit(
    bookings: pd.DataFrame | None = None,
    *,
    searches: pd.DataFrame | None = None,
    as_of: date | str | None = None,
    settings: Settings | dict[str, Any] | None = None,
    **tables: pd.DataFrame | None,
) -> Fitted:
    """Fit demand to frames, which get the checks and defaults that files get.

    A city is ranked from its searches, unless it has too few of them and has bookings.

    Args:
        as_of: Use only what was known before this date. By default the day after the newest
            booking or search, or today if that is earlier.
        settings: From `load_settings`, or the settings file's tables as a dictionary.
        tables: Any of `hotels`, `rates`, `costs`, `market_sizes` and `exchange_rates`.
    """
    given = {"bookings": bookings, "searches": searches, **tables}
    frames = {name: frame for name, frame in given.items() if frame is not None}
    if bookings is None and searches is None:
        raise SettingsError("There is nothing to learn from.", "Give bookings, searches or both.")
    chosen = _settings_for([*frames], settings or {})
    readings = _read(frames, chosen)
    rows = {name: reading.rows for name, reading in readings.items()}
    rejects = [r.rejects.drop(columns="file").assign(source=name) for name, r in readings.items()]

    def table(wanted: Table) -> pd.DataFrame:
        if wanted is SHOWN_HOTELS:
            return wanted.conform(joining.shown_hotels(table(SEARCHES)))
        return wanted.conform(rows.get(wanted.name, wanted.empty()))

    history = join_history(table)
    for note in history.notes:
        warnings.warn(note, stacklevel=2)
    events = history.bookings["booked_on"], rows.get("searches", SEARCHES.empty())["searched_at"]
    after_newest = max(dates.max().date() for dates in events if len(dates)) + timedelta(days=1)
    day = pd.Timestamp(as_of or min(chosen.schedule.today(), after_newest)).date()
    known = history.known_before(day, chosen.markets.history_weeks)
    model: DemandModel | ChoiceModel
    makers: dict[str, OfWeek] = {}
    if bookings is not None:
        model, makers = _from_bookings(known, chosen)
    if searches is not None:
        searched = SearchedCities(_fit_searches(table, known, chosen), day, stay_rates(known))
        model = searched.tastes
        for city, count in searched.searches.items():
            if count >= chosen.searches.min_searches or city not in makers:
                makers[city] = partial(searched.model, city)
    model_of = cache(lambda city, week: makers[city](week))
    left_out = pd.concat(rejects, ignore_index=True).drop(columns=["day", "place"], errors="ignore")
    return Fitted(day, model, left_out, chosen, city_names(makers), model_of)
