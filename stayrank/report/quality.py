"""What was left out of the data, and which rankings are held back or missing."""

from pathlib import PureWindowsPath
from typing import Any

import pandas as pd

from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.releases.status import MarketJudge
from stayrank.releases.versions import Version
from stayrank.report import wording
from stayrank.report.contents import Contents
from stayrank.schemas.sources import BOOKINGS, REJECTS

MAX_LISTED = 20
MAX_REASONS = 5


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


def _stale_markets(lake: Lake, settings: Settings, contents: Contents) -> set[tuple[str, str]]:
    """The markets shown that `stayrank status` calls stale, by the data that the lake has read."""
    weeks = sorted({week for weeks in contents.weeks.values() for week in weeks})
    states = MarketJudge(lake, settings, list).markets(contents.weeks, weeks) if weeks else []
    return {(market.city, market.week) for market in states if market.state == "stale"}


def warning_for(version: Version, quality: dict[str, Any], contents: Contents) -> str | None:
    """Say why a published ranking is out of date or stale, if it is."""
    if warning := contents.freshness.warning(version):
        return wording.clipped(warning, 2 * wording.MAX_TEXT)
    if (version.city, version.week) in quality["stale"]:
        return "This ranking is stale: the data, settings or release changed after it was made."
    return None


def quality_section(lake: Lake, settings: Settings, contents: Contents) -> dict[str, Any]:
    """What the template needs of rejected rows, failed stages and unpublished rankings."""
    release, bookings = contents.release, lake.footers(BOOKINGS)
    setbacks = [setback for own in contents.freshness.setbacks.values() for setback in own]
    setbacks.sort(key=lambda setback: setback.as_of, reverse=True)
    return {
        "bookings": sum(footer.rows for footer in bookings),
        "sources": _rejects(lake),
        "setbacks": setbacks,
        "n_setbacks": sum(len(setback.weeks) for setback in setbacks),
        "lost_night": contents.freshness.lost_night,
        "stale": _stale_markets(lake, settings, contents),
        "withdrawn": contents.withdrawn,
        "thin": sum(release.version(city).is_thin for city in release.cities),
        "stages": contents.stages,
    }
