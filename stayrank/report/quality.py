"""What was left out of the data, and which rankings are held back or missing."""

from pathlib import PureWindowsPath
from typing import Any

import pandas as pd

from stayrank.lake import Lake
from stayrank.report import wording
from stayrank.report.contents import Contents
from stayrank.schemas.publishing import CHECKS, FAILURES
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
            "reasons": _common_reasons(lake.read(REJECTS, *footer.key))
            if footer.rows and footer.format_version > 1  # format 1 quotes cells in its reasons
            else [],
        }
        for footer in sorted(lake.footers(REJECTS), key=lambda footer: -footer.rows)
    ]


def _setbacks(lake: Lake, contents: Contents) -> list[dict[str, Any]]:
    """Markets whose newest attempt was not published, the latest weeks first."""
    found: dict[tuple[str, str], dict[str, Any]] = {
        (v.city, v.week): {"state": v.verdict, "as_of": v.as_of, "key": v.key}
        for v in contents.refused
    }
    for row in lake.read(FAILURES).fillna({"summary": ""}).itertuples():
        found[row.city, row.week] = {"state": "failed", "as_of": row.as_of, "why": row.summary}
    latest = sorted(found, key=lambda market: market[1], reverse=True)
    for market in latest[:MAX_LISTED]:
        if key := found[market].get("key"):
            checks = lake.read(CHECKS, *key)
            found[market]["why"] = " ".join(checks.loc[~checks["passed"], "detail"])
    return [{"city": city, "week": week, **found[city, week]} for city, week in latest]


def quality_section(lake: Lake, contents: Contents) -> dict[str, Any]:
    setbacks, bookings = _setbacks(lake, contents), lake.footer(BOOKINGS)
    return {
        "bookings": bookings.rows if bookings else None,
        "sources": _rejects(lake),
        "setbacks": setbacks[:MAX_LISTED],
        "n_setbacks": len(setbacks),
        "warnings": {
            (s["city"], s["week"]): f"A later attempt, of {wording.day(s['as_of'])}, "
            + {"held": "failed its checks", "failed": "failed"}.get(s["state"], "was rolled back")
            for s in setbacks
        },
        "stages": contents.stages,
    }
