"""The state of every market, and what a backfill would do about it."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from typing import Literal

import pandas as pd

from stayrank.checks.rhythm import Rhythm
from stayrank.config import Settings
from stayrank.demand.panel import build_panel
from stayrank.errors import ModelError, SettingsError, nearest
from stayrank.forecast.cities import City, best_weighting, split_cities
from stayrank.forecast.rates import Weighting
from stayrank.identity import city_names
from stayrank.lake import Lake
from stayrank.markets import History
from stayrank.releases import choices, inputs
from stayrank.releases.freshness import Freshness
from stayrank.releases.live import Release, open_release
from stayrank.releases.models import id_of, model_fingerprint
from stayrank.releases.versions import FOLLOWS, HELD, SEARCH, Version, version_name
from stayrank.schemas.searches import SEARCHES
from stayrank.sources.cells import unify_labels
from stayrank.weeks import monday_of, weeks_between

Need = Literal["missing", "failed", "stale"]
MAX_BACKFILL_WEEKS = 1_040


@dataclass(frozen=True)
class MarketState:
    """`state` is published, stale, held, failed or missing.

    Attributes:
        as_of: Of the ranking or the attempt that the state is about.
        detail: Why it is held, failed or, if published, out of date.
    """

    city: str
    week: str
    state: str
    as_of: date | None = None
    version: str | None = None
    hotels: int | None = None
    detail: str = ""


def _is_current(version: Version, city: City | None, weighting: Weighting) -> bool:
    if city is None:
        return False
    made = inputs.market_fingerprints(city, [version.week], version.model_id, weighting)
    return version_name(version.as_of, made[version.week]) == version.name


def _city_among(typed: str, known: Collection[str]) -> str:
    if city := city_names(known).find(typed):
        return city
    raise SettingsError(f"There is no city {typed!r}.", f"The nearest: {nearest(typed, known)}.")


class MarketJudge:
    """Judges the lake against the source files as they are now. Nothing is written.

    Args:
        changed: Finds the sources that differ from what the lake last read.
    """

    def __init__(self, lake: Lake, settings: Settings, changed: Callable[[], list[str]]) -> None:
        self.settings, self.lake, self._changed = settings, lake, cache(changed)

    @cached_property
    def release(self) -> Release:
        return open_release(self.lake)

    @cached_property
    def freshness(self) -> Freshness:
        return Freshness(self.lake, self.release)

    @cached_property
    def history(self) -> History:
        return inputs.preview_history(self.lake, self.settings, self._changed())

    def _is_query(self, name: str) -> bool:
        return bool((source := getattr(self.settings.sources, name)) and source.query)

    def _stale_from_searches(self, live: list[Version]) -> set[Version]:
        """Other sources grow every night, so their changes count only for the newest date.

        A query counts as it was last read, since only reading it shows a change.
        """
        own, stale = [version for version in live if version.event == SEARCH], set[Version]()
        for as_of in (dates := {version.as_of for version in own}):
            now = choices.search_inputs(self.lake, self.settings, as_of)
            if as_of < max(dates):
                now = now.partition("-")[0]
            elif any(not self._is_query(name) for name in self._changed()):
                now = "changed"
            stale |= {v for v in own if v.as_of == as_of and not v.sources.startswith(now)}
        return stale

    def _stale(self, live: list[Version]) -> set[Version]:
        """The rankings that would get another fingerprint if made again for their as-of date."""
        settings, stale = self.settings, self._stale_from_searches(live)
        now = None if self._changed() else inputs.history_fingerprint(self.lake, settings)
        doubtful = [
            version for version in live if version.event != SEARCH and version.sources != now
        ]
        for as_of in {version.as_of for version in doubtful}:
            night = [version for version in doubtful if version.as_of == as_of]
            known = self.history.known_before(as_of, settings.markets.history_weeks)
            try:
                model_id = id_of(model_fingerprint(build_panel(known, settings.markets), settings))
            except ModelError:
                model_id = ""
            stale |= {version for version in night if version.model_id != model_id}
            if same_model := [version for version in night if version.model_id == model_id]:
                cities = split_cities(known, settings.markets)
                weighting = best_weighting(cities)
                stale |= {
                    v for v in same_model if not _is_current(v, cities.get(v.city), weighting)
                }
        return stale

    def markets(
        self, cities: Collection[str] = (), weeks: Sequence[str] = (), *, judge_stale: bool = True
    ) -> list[MarketState]:
        """The grid of these cities and weeks; by default, of all that the lake has tried."""
        release = self.release
        published = {(version.city, version.week): version for version in release.published(*weeks)}
        failures = {(row.city, row.week): row for row in release.failures.itertuples()}
        waiting = {version.key for version in release.record.open_holds()}
        held = {
            (version.city, version.week): version
            for version in release.record.refused()
            if version.verdict == HELD and version.detail != FOLLOWS
            if version.key in waiting or version.week not in release.record.live(version.city)
        }
        tried = published.keys() | held.keys() | failures.keys()
        if not (tried or (cities and weeks)):
            return []
        cities = cities or {city for city, _ in tried}
        weeks = weeks or weeks_between(min(w for _, w in tried), max(w for _, w in tried))
        grid = [(city, week) for city in sorted(cities) for week in weeks]
        live = {market: published[market] for market in grid if market in published}
        stale = self._stale(list(live.values())) if judge_stale else set()

        states = []
        for market in grid:
            if failure := failures.get(market):
                word = "held" if failure.is_held else "failed"
                state = MarketState(*market, word, failure.as_of.date(), detail=failure.reason)
            elif last := held.get(market):
                detail = last.detail
                if last.key not in waiting:
                    detail += " It is of an earlier run, so `accept` needs its --week."
                state = MarketState(*market, "held", last.as_of, last.name, last.hotels, detail)
            elif current := live.get(market):
                word = "stale" if current in stale else "published"
                why = self.freshness.warning(current) or ""
                state = MarketState(*market, word, current.as_of, current.name, current.hotels, why)
            else:
                state = MarketState(*market, "missing")
            states.append(state)
        return states

    def plan(
        self, weeks: Sequence[str], cities: Collection[str], only: Collection[Need]
    ) -> pd.DataFrame:
        """The markets to backfill: `city`, `week`, `state`, and the `as_of` to rank them on.

        That is a market's Monday, except that `only` repeats an attempt on its own date. Dates
        before a city's data begins, or well after all data ends, are left out.
        """
        first = self.history.bookings.groupby("city")["booked_on"].min()
        if self.settings.sources.searches:
            searched = choices.enough_from(self.lake, self.settings.searches.min_searches)
            searched.index = unify_labels(searched.index.to_series().astype("str"), [*first.index])
            first = pd.concat([first, searched]).groupby(level=0).min()
        if first.empty:
            raise SettingsError(
                "No city has enough searches in the lake.", "Run `stayrank run` first."
            )
        chosen = {_city_among(city, first.index) for city in cities}
        if gone := chosen & (withdrawn := self.release.withdrawn):
            remedy = "Run `stayrank withdraw CITY --undo` first."
            raise SettingsError(f"{min(gone)} is withdrawn.", remedy)
        markets = self.markets(chosen or set(first.index), weeks, judge_stale="stale" in only)
        last, silence = self._data_end()
        rows = []
        for market in markets:
            as_of = (market.as_of if only else None) or monday_of(market.week)
            is_covered = first[market.city].date() < as_of and (as_of - last).days <= silence
            if is_covered and market.city not in withdrawn:
                rows.append((market.city, market.week, market.state, as_of))
        if not rows:
            start = first[sorted(chosen) or first.index].min()
            problem = f"The data can rank from {start:%Y-%m-%d}, and ends on {last}."
            raise SettingsError(problem, "Choose weeks within the data.")
        plan = pd.DataFrame(rows, columns=["city", "week", "state", "as_of"])
        wanted = {*only, *(["held"] if "failed" in only else [])}
        return plan[plan["state"].isin(wanted)].reset_index(drop=True) if only else plan

    def _data_end(self) -> tuple[date, int]:
        """Give the day of the last booking or search, and how long a silence is usual."""
        events = Counter(self.history.bookings["booked_on"].dt.normalize().value_counts().to_dict())
        for footer in self.lake.footers(SEARCHES):
            events[pd.Timestamp(footer.key[0])] += footer.rows
        rhythm = Rhythm({day.date(): events[day] for day in sorted(events)})
        allowed = self.settings.checks.max_input_age_days
        return rhythm.newest(allowed)[0], rhythm.usual_silence(allowed)


def backfill_weeks(first: str, last: str, today: date) -> list[str]:
    """List the weeks of a backfill, refusing any that has not begun."""
    weeks = weeks_between(first, last)
    if monday_of(last) > today:
        raise SettingsError(f"{last} has not begun.", "`stayrank run` ranks the coming weeks.")
    if len(weeks) > MAX_BACKFILL_WEEKS:
        raise SettingsError(f"Backfill at most {MAX_BACKFILL_WEEKS:,} weeks at a time.")
    return weeks
