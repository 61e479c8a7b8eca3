"""What was left out of the data, and which rankings are held back or missing."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import PureWindowsPath
from typing import Any

import pandas as pd

from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.releases.status import MarketJudge
from stayrank.report import wording
from stayrank.report.contents import Contents
from stayrank.schemas.sources import BOOKINGS, REJECTS
from stayrank.weeks import monday_of

MAX_LISTED = 20
MAX_REASONS = 5
MAX_JUDGED = 200_000  # bookings


def _common_reasons(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """The commonest reasons for rejecting rows, with the first row for each."""
    reasons = rows.groupby("reason").agg(
        rows=("row", "size"), file=("file", "first"), row=("row", "first")
    )
    common = reasons.sort_values("rows", ascending=False, kind="stable").head(MAX_REASONS)
    files = [PureWindowsPath(file).name for file in common["file"]]  # at either kind of slash
    return common.assign(file=files).reset_index().to_dict("records")


def _rejects(lake: Lake) -> list[dict[str, Any]]:
    return [
        {
            "name": footer.key[0].replace("_", " "),
            "rows": footer.rows,
            "reasons": _common_reasons(lake.read(REJECTS, *footer.key)) if footer.rows else [],
        }
        for footer in sorted(lake.footers(REJECTS), key=lambda footer: -footer.rows)
    ]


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


def stale_markets(lake: Lake, settings: Settings, contents: Contents) -> set[tuple[str, str]]:
    """The markets shown that `stayrank status` calls stale, by the data that the lake has read.

    Judging repeats part of each past night's work, so it is not done for a large lake.
    """
    if sum(footer.rows for footer in lake.footers(BOOKINGS)) > MAX_JUDGED:
        return set()
    weeks = sorted({week for weeks in contents.weeks.values() for week in weeks})
    states = MarketJudge(lake, settings, list).markets(contents.weeks, weeks) if weeks else []
    return {(market.city, market.week) for market in states if market.state == "stale"}


def _setbacks(contents: Contents) -> list[Setback]:
    """Where a market's newest attempt was not published, the latest nights first."""
    attempts: dict[tuple[str, str], tuple[date, str, str]] = {
        (v.city, v.week): (v.as_of, v.verdict, v.detail) for v in contents.refused
    }
    for row in contents.release.failures.fillna({"summary": ""}).itertuples():
        state = "held" if row.is_held else "failed"
        attempts[row.city, row.week] = row.as_of.date(), state, row.summary
    nights: dict[tuple[str, date, str], Setback] = {}
    for (city, week), (as_of, state, why) in sorted(attempts.items()):
        if (city, as_of, state) not in nights:
            nights[city, as_of, state] = Setback(city, as_of, state, [], wording.clipped(why))
        nights[city, as_of, state].weeks.append(week)
    return sorted(nights.values(), key=lambda setback: setback.as_of, reverse=True)


def warning_for(
    city: str, week: str, as_of: date, quality: dict[str, Any], contents: Contents
) -> str | None:
    """Why a published ranking is out of date, if it is. A week that has ended is only history.

    A city's newest week is never that, since it is what a reader takes for today's ranking.
    """

    def is_due(night: date) -> bool:
        is_open = monday_of(week) + timedelta(weeks=1) > night
        return night > as_of and (is_open or week == contents.current[city])

    old = f"so this is still the ranking of {wording.day(as_of)}."
    for setback in quality["setbacks"]:
        if setback.city == city and (week in setback.weeks or is_due(setback.as_of)):
            fate = "failed" if setback.state == "failed" else f"was {setback.state}"
            return f"The run of {wording.day(setback.as_of)} {fate}, {old} {setback.why}".strip()
    if is_due(contents.latest):
        return f"The run of {wording.day(contents.latest)} did not rank this city and week, {old}"
    if (city, week) in quality["stale"]:
        return "This ranking is stale: the data, settings or release changed after it was made."
    return None


def quality_section(lake: Lake, settings: Settings, contents: Contents) -> dict[str, Any]:
    """What the template needs of rejected rows, failed stages and unpublished rankings."""
    setbacks, bookings = _setbacks(contents), lake.footers(BOOKINGS)
    release = contents.release
    return {
        "bookings": sum(footer.rows for footer in bookings),
        "sources": _rejects(lake),
        "setbacks": setbacks,
        "n_setbacks": sum(len(setback.weeks) for setback in setbacks),
        "stale": stale_markets(lake, settings, contents),
        "withdrawn": contents.withdrawn,
        "thin": sum(release.version(city).is_thin for city in release.cities),
        "stages": contents.stages,
    }
