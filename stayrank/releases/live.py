"""The one reader of what is live. Commands, the report and the service all ask it."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from stayrank.errors import StayrankError, nearest
from stayrank.identity import Spellings, city_names, name_key
from stayrank.lake import Lake
from stayrank.model import CityModel, Tastes, ranking_table
from stayrank.model.tables import Columns
from stayrank.releases.archive import BATCH_TABLES, Archive
from stayrank.releases.migration import read_old_lake
from stayrank.releases.record_files import read_record
from stayrank.releases.versions import NEW_CITY, Record, Version
from stayrank.schemas.checks import ACCEPTED_CHANGES
from stayrank.schemas.demand import MODELS
from stayrank.schemas.releases import FAILURES, RELEASES
from stayrank.weeks import monday_of, week_named, week_of

RELEASE_TABLES = [RELEASES, *BATCH_TABLES, MODELS, FAILURES, ACCEPTED_CHANGES]  # a `Release` reads
MAX_LISTED = 5
SEE_STATUS = "`stayrank status` says more."


class NotReleased(StayrankError):
    """The release has no model for that city or week."""


def _nearest_first(weeks: Iterable[str], day: date) -> list[str]:
    """Order weeks by how far their middle lies from a day."""
    return sorted(weeks, key=lambda week: abs(monday_of(week) + timedelta(days=3) - day))


class Release:
    """What is live at one moment. Later changes to the lake do not reach it.

    Attributes:
        exists: False where the lake has no record, because no run has begun or because it is lost.
    """

    def __init__(self, record: Record | None, archive: Archive) -> None:
        self.exists = record is not None
        self.record, self.archive = record or Record(), archive
        self._weeks: dict[str, dict[str, Version]] = {}
        self._models: dict[tuple[str, str, str], CityModel] = {}

    @property
    def withdrawn(self) -> set[str]:
        return {*self.record.facts.withdrawn}

    @property
    def night(self) -> date | None:
        """The as-of date of the last nightly run, whatever became of its versions."""
        return self.record.facts.night

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The rows of that table."""
        rows = self.archive.failures().reindex(columns=FAILURES.names)
        return FAILURES.cast(rows).fillna({"is_held": False})

    @cached_property
    def accepted_at(self) -> dict[str, datetime]:
        """When a change in each city's evidence was last accepted, by the city's `name_key`."""
        rows = self.archive.lake.read(ACCEPTED_CHANGES).dropna(subset="accepted_at")
        return dict(rows["accepted_at"].groupby(rows["city"].map(name_key)).max().items())

    @cached_property
    def names(self) -> Spellings:
        """Every city that has a version, has failed or is withdrawn."""
        return city_names(sorted({*self.record.cities, *self.failures["city"], *self.withdrawn}))

    @cached_property
    def cities(self) -> list[str]:
        """The cities that have a live model of their own, thin ones too."""
        rows = self.record.rows
        return [city for city in rows["city"][rows["is_live"]].unique() if city != NEW_CITY]

    def known_city(self, typed: str | float) -> str:
        """Find the city that was meant, whatever its state."""
        if city := self.names.find(typed):
            return city
        if not self.names.known:
            where = self.archive.lake.store.location
            raise NotReleased("Nothing is published.", "Run `stayrank run`.", where)
        near = nearest(str(typed), self.names.known)
        raise NotReleased(f"There is no city {str(typed)!r}. The nearest: {near}.")

    def weeks(self, city: str) -> dict[str, Version]:
        """Give a known city's current versions by week: from the week of its newest run on."""
        if city not in self._weeks:
            newest = self.record.newest_passing(city)
            since = min(week_of(newest.as_of), newest.week) if newest else ""
            self._weeks[city] = self.record.live(city, since)
        return self._weeks[city]

    def current(self) -> list[Version]:
        """List the current versions of all cities."""
        return [version for city in self.cities for version in self.weeks(city).values()]

    def newest(self) -> Version | None:
        """Give a live version of the newest run that has one, and a ranked one if it can."""
        rows = self.record.rows
        is_newest = rows["is_live"] & (rows["as_of"] == rows["as_of"][rows["is_live"]].max())
        found = self.record.where(is_newest)
        return max(
            found, key=lambda version: (version.is_ranked, version.computed_at), default=None
        )

    def stale_cities(self) -> dict[str, date]:
        """Give the date of each city's newest model where the last night did not renew it."""
        rows = self.record.rows
        newest = rows[rows["is_live"] & (rows["city"] != NEW_CITY)].groupby("city")["as_of"].max()
        behind = newest[newest < pd.Timestamp(self.night or date.min)]
        return {city: as_of.date() for city, as_of in behind.items()}

    def hold_notice(self, city: str) -> str | None:
        """Say so if a city's last run was held or failed, so that an older model is serving."""
        holds, live = self.record.open_holds(city), self.record.newest_passing(city)
        failed = self.failures[self.failures["city"] == city]
        newest = max((version.as_of for version in [*holds, live] if version), default=date.min)
        if len(failed) and (day := failed["as_of"].max().date()) >= newest:
            if len(why := failed["summary"][failed["is_held"]]):
                return f"{city} is held as of {day}. {why.iloc[-1]} {SEE_STATUS}"
            return f"The run as of {day} failed for {city}, and published nothing. {SEE_STATUS}"
        if not (holds := holds[-MAX_LISTED:]):
            return None
        weeks = ", ".join(version.week for version in holds)
        detail = max((version.detail for version in holds), key=len)
        held = f"A ranking of {city} as of {holds[-1].as_of} is held for {weeks}."
        return f"{held} {detail} {SEE_STATUS}"

    def _refusal(self, city: str) -> NotReleased:
        if city in self.withdrawn:
            remedy = "Run `stayrank withdraw CITY --undo` to publish it again."
            return NotReleased(f"{city} is withdrawn.", remedy)
        notice = self.hold_notice(city) or "`stayrank history` lists its versions."
        return NotReleased(f"Nothing is published for {city}. {notice}")

    def _of_week(self, city: str, week: str) -> Version:
        live = self.record.live(city)
        if week in live:
            return live[week]
        near = ", ".join(sorted(_nearest_first(live, monday_of(week))[:MAX_LISTED]))
        raise NotReleased(
            f"{city or 'A new city'} has no ranking for {week}. The nearest weeks: {near}. "
            + (self.hold_notice(city) or "`stayrank backfill` ranks others.")
        )

    def version(
        self,
        city: str | float,
        week: str | None = None,
        *,
        check_in: date | None = None,
        today: date | None = None,
    ) -> Version:
        """Choose the live version that orders a city's offers.

        It is that of the `week`, or else the current one nearest to the `check_in`, or else that
        of `today`'s week, or else the first current one. A city with no live version of its own
        gets the model for new cities, unless it is withdrawn.

        Raises:
            NotReleased: There is none.
        """
        name = self.names.find(city)
        if name is None or not self.weeks(name):
            if name in self.record.facts.withdrawn or not self.weeks(NEW_CITY):
                raise self._refusal(self.known_city(city))
            name = NEW_CITY
        if week:
            return self._of_week(name, week_named(week))
        weeks = self.weeks(name)
        if check_in:
            return weeks[_nearest_first(weeks, check_in)[0]]
        if today and week_of(today) in weeks:
            return weeks[week_of(today)]
        return next(iter(weeks.values()))

    def ranked(
        self,
        city: str | int,
        week: str | None = None,
        *,
        check_in: date | None = None,
        today: date | None = None,
    ) -> Version:
        """Choose as `version` does, but only a version that has a weekly ranking.

        The check-in, or today, may also fall in a past week that is still live.
        """
        name = self.known_city(city)
        if not self.weeks(name):
            raise self._refusal(name)
        day = check_in or today
        if day and not week and week_of(day) in self.record.live(name):
            week = week_of(day)
        found = self.version(name, week, check_in=check_in, today=today)
        if found.is_thin:
            raise NotReleased(
                f"{name} has too few searches with a click to be published: {found.events:,}.",
                "Order its searches with `stayrank score`, or lower searches.min_searches.",
            )
        if not found.hotels:
            raise NotReleased(
                f"No hotel of {name} is open in {found.week}.", "Ask for another week."
            )
        return found

    def published(self, *weeks: str) -> list[Version]:
        """List the live versions that have rows in `rankings`: of some weeks, or of all."""
        is_wanted = self.record.is_published
        if weeks:
            is_wanted = is_wanted & self.record.rows["week"].isin(weeks)
        return sorted(self.record.where(is_wanted))

    def all_ranked(
        self, cities: Sequence[str] = (), week: str | None = None, *, today: date | None = None
    ) -> list[Version]:
        """Give the `ranked` version of the cities named, or else of all that have one."""
        if cities:
            names = sorted({self.known_city(city) for city in cities})
            return [self.ranked(name, week, today=today) for name in names]
        if week:
            found = self.published(week_named(week))
        else:
            found = [self.version(city, today=today) for city in self.cities]
        if ranked := [version for version in found if version.is_ranked]:
            return ranked
        # The first city's refusal gives the cause.
        return [self.ranked(next(iter(self.cities or self.names.known), ""), week, today=today)]

    def previous(self, version: Version) -> Version | None:
        """Find what a version's movers are measured against.

        It is the last ranking with an earlier as-of date that passed: of the same week if there is
        one, else of the week before.
        """
        eve = version.as_of - timedelta(days=1)
        for week in (version.week, week_of(monday_of(version.week) - timedelta(weeks=1))):
            found = self.record.newest_passing(version.city, week, eve)
            if found and found.is_ranked and self.archive.has(found):
                return found
        return None

    def former_order(self, version: Version) -> Columns:
        """Read what later versions are compared with: its hotels, best first."""
        return self.archive.ranking(version, ["hotel_id", "bookings", "price"])

    def former_ranks(self, version: Version, hotel_ids: Iterable[str]) -> np.ndarray:
        """Give each hotel's rank in a version; NaN where it had none."""
        before = self.former_order(version)["hotel_id"]
        ranks = {hotel: rank for rank, hotel in enumerate(before, start=1)}
        return np.array([ranks.get(hotel) for hotel in hotel_ids], float)

    def model(self, version: Version) -> CityModel:
        """Build a version's model, once."""
        if version.key not in self._models:
            self._models[version.key] = self.archive.city_model(version)
        return self._models[version.key]

    def fitted(self, model_id: str) -> Tastes:
        """Read the fit that cities' models share."""
        return self.archive.fitted(model_id)

    def ranking(self, version: Version) -> pd.DataFrame:
        """Score a version's hotels for its week, as rows of `rankings`."""
        return ranking_table(self.model(version))

    def load(self) -> None:
        """Read all that the current models are built from, so that none needs the lake again.

        Raises:
            LakeError: A file is missing or damaged.
        """
        current = [*self.current(), *self.weeks(NEW_CITY).values()]
        self.archive.load(current)
        for model_id in {version.model_id for version in current}:
            self.fitted(model_id)
        self.names.find("")


@lru_cache(maxsize=1)
def _record_as_of(lake: Lake, stamp: str) -> Record | None:
    """Read the record once, however many stages of a run ask for it."""
    return read_record(lake)


def open_release(lake: Lake) -> Release:
    """Open what is live now. Nothing is written, even to a lake of an earlier format."""
    if (stamp := release_stamp(lake)) and (record := _record_as_of(lake, str(stamp))):
        return Release(record, Archive(lake))
    return Release(*read_old_lake(lake))


def release_stamp(lake: Lake) -> object:
    """Give a value that changes whenever the release does, at the cost of one listing."""
    return lake.store.stamps(RELEASES.name)
