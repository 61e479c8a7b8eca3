"""Whether a live ranking is out of date, and why. The report and the commands all ask here."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property

from stayrank.lake import Lake
from stayrank.releases.live import Release
from stayrank.releases.runs import UNDER_WAY, recent_runs
from stayrank.releases.versions import FOLLOWS, ROLLED_BACK, Version
from stayrank.weeks import day_in_words, monday_of

RELEASE_STAGE = "release as of"


@dataclass(frozen=True)
class Setback:
    """One night's attempts for a city that were not published.

    Attributes:
        state: `held`, `rolled back` or `failed`.
    """

    city: str
    as_of: date
    state: str
    weeks: list[str]
    why: str


@dataclass(frozen=True)
class LostNight:
    """The last nightly run, where it has not got as far as its release.

    Attributes:
        fate: `failed`, or `has not finished`: it is at work, or was killed.
    """

    as_of: date
    began: datetime
    fate: str
    why: str

    def __str__(self) -> str:
        return f"The run of {day_in_words(self.as_of)} {self.fate}. {self.why}".strip()


class Freshness:
    """Compares a release with the runs that should have renewed it."""

    def __init__(self, lake: Lake, release: Release) -> None:
        self.release, self.runs = release, recent_runs(lake)

    @cached_property
    def lost_night(self) -> LostNight | None:
        if not (self.runs and (as_of := (run := self.runs[0]).as_of)):
            return None
        stages = run.stages
        if (stages["status"] == UNDER_WAY).any():
            return LostNight(as_of, run.began, "has not finished", "")
        has_tried = stages["stage"].str.startswith(RELEASE_STAGE).any()
        causes = stages["summary"][stages["status"].isin(["failed", "held"])]
        if causes.empty or (has_tried and self.release.night == as_of):
            return None
        return LostNight(as_of, run.began, "failed", causes.iloc[0])

    @cached_property
    def setbacks(self) -> dict[str, list[Setback]]:
        """By city, where a week's newest attempt was not published; the latest nights first."""
        record = self.release.record
        undone = [version for version in record.refused() if version.verdict == ROLLED_BACK]
        attempts = {
            (version.city, version.week): (version.as_of, version.verdict, version.detail)
            for version in [*undone, *record.open_holds()]
            if version.detail != FOLLOWS
        }
        for row in self.release.failures.fillna({"summary": ""}).itertuples():
            state = "held" if row.is_held else "failed"
            attempts[row.city, row.week] = row.as_of.date(), state, row.summary
        nights: dict[tuple[str, date, str], Setback] = {}
        for (city, week), (as_of, state, why) in sorted(attempts.items()):
            setback = Setback(city, as_of, state, [], why)
            nights.setdefault((city, as_of, state), setback).weeks.append(week)
        by_city: dict[str, list[Setback]] = {}
        for setback in sorted(nights.values(), key=lambda setback: setback.as_of, reverse=True):
            by_city.setdefault(setback.city, []).append(setback)
        return by_city

    @cached_property
    def _latest(self) -> date:
        record = self.release.record
        dates = record.rows["as_of"][record.is_published]
        return dates.max().date() if len(dates) else date.min

    def warning(self, version: Version) -> str | None:
        """Say why a live version is out of date, if it is. A week that has ended is only history.

        A city's current week is never that, since a reader takes it for today's ranking.
        """

        def was_wanted_on(night: date) -> bool:
            is_open = monday_of(version.week) + timedelta(weeks=1) > night
            return is_open or version.week in self.release.weeks(version.city)

        def since(night: date, fate: str, why: str = "") -> str:
            old = f"so this is still the ranking of {day_in_words(version.as_of)}"
            return f"The run of {day_in_words(night)} {fate}, {old}. {why}".strip()

        lost = self.lost_night
        is_older = lost and version.as_of <= lost.as_of and version.computed_at < lost.began
        if lost and is_older and was_wanted_on(lost.as_of):
            return since(lost.as_of, lost.fate, lost.why)
        for setback in self.setbacks.get(version.city, []):
            is_later = setback.as_of > version.as_of and was_wanted_on(setback.as_of)
            if is_later or version.week in setback.weeks:
                fate = "failed" if setback.state == "failed" else f"was {setback.state}"
                return since(setback.as_of, fate, setback.why)
        if self._latest > version.as_of and was_wanted_on(self._latest):
            return since(self._latest, "did not rank this city and week")
        return None
