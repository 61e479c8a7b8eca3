"""Scoring and checking some cities' new models. Nothing is written: `publish` does that."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from itertools import takewhile
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from stayrank.config.operations import CheckSettings
from stayrank.errors import ModelError, StayrankError
from stayrank.model import CityModel, Hotels, stored_offers
from stayrank.model.storage import to_rows
from stayrank.model.tables import Columns, as_table, row_columns, unranked_columns
from stayrank.progress import counted
from stayrank.releases import checks
from stayrank.releases.checks import Check, Checker, Evidence
from stayrank.releases.live import Release
from stayrank.releases.versions import (
    HELD,
    NEW_CITY,
    PASSED,
    ROLLED_BACK,
    SEARCH,
    Version,
    version_name,
)
from stayrank.schemas import Table
from stayrank.schemas.city_models import CITY_MODELS, UNAVAILABLE
from stayrank.schemas.releases import CHECKS, RANKING_HISTORY, UNRANKED_HOTELS

State = Literal["released", "thin", "unchanged", "left out", "held", "failed"]
Markets = Mapping[str, list[str]]  # each city's weeks
TOP, NEAR_THE_TOP = 3, 20
ACCEPT = "Fix the input and run again, or overrule with `stayrank accept`"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Origin:
    """What all the versions of a draft come from. The table `releases` describes its fields."""

    as_of: date
    model_id: str
    sources: str
    is_nightly: bool


class CityResult(NamedTuple):
    """What a run made of one city.

    Attributes:
        state: `left out` is too thin for any model, and `thin` is too thin for a weekly ranking.
        note: Why it is held, failed or left out, or what else its operator should know.
        summary: Of a failure, without paths or cells.
        top: Its best hotels in the first week.
        mover: The hotel near the top whose rank changed most.
    """

    city: str
    weeks: list[str]
    state: State
    note: str = ""
    summary: str = ""
    hotels: int | None = None
    top: str = ""
    mover: str = ""

    @property
    def is_withheld(self) -> bool:
        """Whether it is held for a finding in its evidence, and so has no new model at all."""
        return self.state == "held" and self.hotels is None


class Draft:
    """New versions with their rows, and each city's result. It is true if it has any version.

    It passes between tasks in memory. It is no dataclass, since Prefect would search one.
    """

    def __init__(
        self,
        results: Iterable[CityResult] = (),
        versions: Iterable[Version] = (),
        tables: Mapping[Table, pa.Table] | None = None,
    ) -> None:
        self.results, self.versions, self.tables = [*results], [*versions], dict(tables or {})

    def __bool__(self) -> bool:
        return bool(self.versions)


@dataclass
class _Scored:
    version: Version
    model: CityModel
    ranking: Columns
    unranked: list[Columns]
    checks: list[Check] = field(default_factory=list)

    @property
    def sold_out(self) -> list[str]:
        return self.model.hotels.hotel_id[self.model.hotels.status == UNAVAILABLE].tolist()


def _are_alike(ours: Hotels, theirs: Hotels) -> bool:
    """Tell whether two weeks of a city agree in all that may differ by week."""
    by_week = ("status", "price", "price_source", "appeal", "error_below", "error_above")
    return all(getattr(ours, name).tolist() == getattr(theirs, name).tolist() for name in by_week)


def _labels(ranking: Columns, rows: Iterable[int]) -> list[str]:
    names, ids = ranking["name"], ranking["hotel_id"]
    return [ids[row] if pd.isna(names[row]) else names[row] for row in rows]


def _require_numbers(model: CityModel, ranking: Columns) -> None:
    """Fail a city by itself, where its rows would break the contract of its whole batch."""
    hotels = model.hotels
    figures = [
        hotels.appeal,
        hotels.price,
        hotels.usual_price,
        hotels.error_below,
        hotels.error_above,
    ]
    if not (np.isfinite(figures).all() and np.isfinite(ranking["advantage_low"]).all()):
        raise ModelError(
            f"The model of {model.city} has a figure that is no number.",
            "Check the city's prices, or `stayrank withdraw` it.",
        )


def _rows_of(table: Table, parts: list[tuple[_Scored, Columns]]) -> pa.Table:
    """Join the rows of many versions, and hold them to the table's contract all at once."""
    rows = as_table([(one.model, columns) for one, columns in parts])
    sizes = [len(columns["rank"]) for _, columns in parts]
    names = np.repeat(np.array([one.version.name for one, _ in parts], object), sizes)
    return table.to_arrow(rows.assign(version=names), batch="")


def _failure(city: str, weeks: list[str], error: Exception) -> CityResult:
    if not isinstance(error, StayrankError):
        log.exception("Ranking %s failed.", city)
        problem = f"Ranking {city} raised {type(error).__name__}."
        error = StayrankError(problem, "Run again, and report this if it recurs.", cell=str(error))
    return CityResult(city, weeks, "failed", str(error), error.summary)


class Drafter:
    """Makes a draft, a city at a time, against the release as it was when the work began."""

    def __init__(
        self,
        release: Release,
        origin: Origin,
        settings: CheckSettings,
        shared_checks: Sequence[Check] = (),
    ) -> None:
        self._checker = Checker(release, settings, shared_checks)
        self.release, self.origin, self.settings = release, origin, settings
        self._results: dict[str, CityResult] = {}
        self._scored: list[_Scored] = []
        self._of_new_cities: list[Version] = []

    def is_done(self, city: str, week: str, fingerprint: str | None = None) -> bool:
        """Tell whether this date has a version from the same inputs, which passed or was undone.

        Args:
            fingerprint: Of this city and week's own inputs. Without it, all inputs must match.
        """
        origin = self.origin

        def is_same(version: Version) -> bool:
            if fingerprint:
                return version.name == version_name(origin.as_of, fingerprint)
            return (version.sources, version.model_id) == (origin.sources, origin.model_id)

        so_far = self.release.record.newest_first(city, week, until=origin.as_of)
        tonight = list(takewhile(lambda version: version.as_of == origin.as_of, so_far))
        if any(is_same(version) for version in tonight if version.verdict == ROLLED_BACK):
            return True
        standing = next((version for version in tonight if version.verdict != ROLLED_BACK), None)
        if standing is None or standing.verdict == HELD:
            return False
        return is_same(standing) and self.release.archive.has(standing)

    def _version(self, city: str, week: str, fingerprint: str) -> Version:
        """Begin a version, as that of a city without hotels or searches."""
        return Version(
            city=city,
            week=week,
            name=version_name(self.origin.as_of, fingerprint),
            verdict=PASSED,
            detail="",
            is_thin=True,
            event=SEARCH,
            events=0,
            hotels=0,
            batch="",
            computed_at=datetime.now(UTC),
            **vars(self.origin),
        )

    def add_new_cities(self, fingerprints: Mapping[str, str]) -> None:
        """Add the model for cities that have none of their own, given its fingerprint by week."""
        self._of_new_cities += [self._version(NEW_CITY, *pair) for pair in fingerprints.items()]

    def _judged(self, version: Version, found: list[Check]) -> Version:
        live = self.release.record.newest_passing(version.city, version.week)
        if live and live.name == version.name:  # it is live already, perhaps by an operator's word
            return version._replace(detail=live.detail)
        failed = [check.detail for check in found if not check.passed]
        return version._replace(verdict=HELD, detail=" ".join(failed)) if failed else version

    def _score(self, models: Mapping[str, CityModel], evidence: Evidence) -> list[_Scored]:
        """Score each week. Without rates, weeks are often alike, and then share their scores."""
        scored: list[_Scored] = []
        for fingerprint, model in models.items():
            if scored and _are_alike(scored[-1].model.hotels, model.hotels):
                ranking, unranked = scored[-1].ranking, scored[-1].unranked
            else:
                ranking, unranked = (
                    row_columns(model, stored_offers(model)),
                    unranked_columns(model),
                )
                _require_numbers(model, ranking)
            version = self._version(model.city, model.week, fingerprint)._replace(
                hotels=len(ranking["rank"]),
                event=evidence.event,
                events=evidence.count,
            )
            scored.append(_Scored(version, model, ranking, unranked))
        return scored

    def add(self, models: Mapping[str, CityModel], evidence: Evidence) -> None:
        """Score and check one city's models, each of a week and given by its fingerprint."""
        scored = self._score(models, evidence)
        city, weeks = scored[0].version.city, [one.version.week for one in scored]
        needed = evidence.needed or max(
            checks.events_needed(one.ranking, self.settings) for one in scored
        )
        is_thin = evidence.count < needed
        proposed = [(o.version._replace(is_thin=is_thin), o.ranking, o.sold_out) for o in scored]
        checked = self._checker.check_city(proposed, evidence)

        if is_thin and evidence.event != SEARCH:
            failed = {c.check for found in checked.values() for c in found if not c.passed}
            if checks.INPUT_SIZE not in failed:
                note = f"{city} has {evidence.count:,} {evidence.events} and needs {needed:,}."
                self._results[city] = CityResult(city, weeks, "left out", note)
                return
            is_thin = False  # it has only just lost its bookings, which an operator may accept
        for one in scored:
            one.checks = checked[one.version.week]
            one.version = self._judged(one.version._replace(is_thin=is_thin), one.checks)
        self._results[city] = self._result(scored)
        self._scored += scored

    def _mover(self, version: Version, ranking: Columns) -> str:
        if not (before := self.release.previous(version)):
            return ""
        was = self.release.former_ranks(before, ranking["hotel_id"].tolist())
        now = ranking["rank"]
        moved = np.nan_to_num(abs(was - now)) * (np.minimum(was, now) <= NEAR_THE_TOP)
        if not moved[row := moved.argmax()]:
            return ""
        return f"{_labels(ranking, [row])[0]}: {was[row]:.0f} as of {before.as_of}, now {now[row]}"

    def _remarks(self, version: Version) -> Iterable[str]:
        city, week, as_of = version.city, version.week, version.as_of
        if not version.hotels:
            yield f"No hotel of {city} is open in {week}."
        live = self.release.record.newest_passing(city, week)
        if live and live.as_of > as_of and not version.is_thin:
            yield (
                f"{city} {week} keeps its newer ranking of {live.as_of}. This one is in "
                f"ranking_history, and `stayrank rollback CITY --week {week} --to {as_of}` would "
                "publish it."
            )

    def _result(self, scored: list[_Scored]) -> CityResult:
        first, ranking = scored[0].version, scored[0].ranking
        state: State = "thin" if first.is_thin else "released"
        note = " ".join(remark for one in scored for remark in self._remarks(one.version))
        if held := [one for one in scored if one.version.verdict == HELD]:
            failed = [c for one in held for c in one.checks if not c.passed]
            why = {c.check: c.detail for c in reversed(failed) if c.check != checks.OTHER_WEEKS}
            weeks = ", ".join(one.version.week for one in held)
            state = "held"
            note = f"{ACCEPT}: {first.city} is held for {weeks}. {' '.join(reversed(why.values()))}"
        return CityResult(
            first.city,
            [one.version.week for one in scored],
            state,
            note,
            hotels=first.hotels,
            top=", ".join(_labels(ranking, range(min(TOP, first.hotels)))),
            mover=self._mover(first, ranking) if first.is_ranked else "",
        )

    def draft(self, markets: Markets, add_city: Callable[[str, list[str]], None]) -> Draft:
        """Make the draft. `add_city` is called for each city that is not done, and may fail."""
        for city, weeks in counted(markets.items(), "cities"):
            try:
                if not all(self.is_done(city, week) for week in weeks):
                    add_city(city, weeks)
            except Exception as error:  # one city's failure stops no other
                self._results[city] = _failure(city, weeks, error)
        results = [
            self._results.get(city, CityResult(city, weeks, "unchanged"))._replace(weeks=weeks)
            for city, weeks in markets.items()
            if city != NEW_CITY
        ]
        versions = [*(one.version for one in self._scored), *self._of_new_cities]
        return Draft(results, versions, self._tables() if versions else {})

    def _tables(self) -> dict[Table, pa.Table]:
        scored = self._scored
        versions = [one.version for one in scored]
        names = np.repeat([v.name for v in versions], [len(one.model.hotels) for one in scored])
        hotels = to_rows([one.model for one in scored]).assign(version=names)
        found = [
            (*one.version.key, one.version.as_of, check.check, check.passed, check.detail)
            for one in scored
            for check in one.checks
        ]
        unranked = [(one, columns) for one in scored for columns in one.unranked]
        return {
            CITY_MODELS: CITY_MODELS.to_arrow(hotels, batch=""),
            RANKING_HISTORY: _rows_of(RANKING_HISTORY, [(one, one.ranking) for one in scored]),
            UNRANKED_HOTELS: _rows_of(UNRANKED_HOTELS, unranked),
            CHECKS: CHECKS.to_arrow(pd.DataFrame(found, columns=CHECKS.names[:-1]), batch=""),
        }
