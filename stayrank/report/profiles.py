"""The sources' profiles, and what the checks have set aside."""

from typing import Any

import pandas as pd

from stayrank.checks.findings import describe, figure_text
from stayrank.checks.sources import SOURCES, UNDATED
from stayrank.lake import Lake
from stayrank.releases.findings import listed
from stayrank.schemas.checks import PROFILE_SUMMARY

MAX_ROWS = 30
_WITHOUT_HOTELS = [name for name, own in SOURCES.items() if "hotel_id" not in own.table.names]
_HEADERS = {
    "rows": "rows",
    "hotels": "hotels",
    "price": "median price",
    "clicks": "clicks a search",
    "bookings": "bookings a search",
}


def shown_profiles(summary: pd.DataFrame, limit: int) -> pd.DataFrame:
    """Write some rows of `profile_summary` as text: those with days set aside, then the largest."""
    order = [*SOURCES]
    rows = summary.sort_values(
        ["days_set_aside", "is_quiet", "events"], ascending=[False, True, False]
    )
    rows = rows.assign(place=rows.groupby("source").cumcount(), at=rows["source"].map(order.index))
    rows = rows.nsmallest(limit, "place").sort_values(["at", "place"])
    rows["hotels"] = rows["hotels"].mask(rows["source"].isin(_WITHOUT_HOTELS))
    is_dated = rows["last_day"] > pd.Timestamp(UNDATED)
    table = pd.DataFrame(
        {
            "source": rows["source"].str.replace("_", " "),
            "city": rows["city"],
            "last day": rows["last_day"].dt.strftime("%Y-%m-%d").where(is_dated),
            **{
                to: rows[name].map(figure_text, na_action="ignore") for name, to in _HEADERS.items()
            },
            "blank": rows["blanks"].map("{:.0%}".format, na_action="ignore"),
            "days set aside": rows["days_set_aside"].map("{:,}".format),
        }
    )
    return table.dropna(axis="columns", how="all").astype("str").fillna("")


def profile_section(lake: Lake) -> dict[str, Any]:
    """Gather what the template needs."""
    summary = lake.read(PROFILE_SUMMARY)
    table = shown_profiles(summary, MAX_ROWS) if len(summary) else pd.DataFrame()
    return {
        "headers": [*table],
        "rows": table.to_numpy().tolist(),
        "more": len(summary) - len(table),
        "quiet": summary["city"][summary["is_quiet"]].unique().tolist(),
        "faults": [(own[0].is_open, describe(own[0], len(own) - 1)) for own in listed(lake)],
    }
