"""The page of limits. Each figure is read from the constant that sets it."""

from math import inf
from pkgutil import resolve_name

from docs.reference.markdown import page, table
from stayrank.checks.measures import LEVEL_POWER, MEASURES
from stayrank.checks.revisions import REWRITTEN_DAYS, REWRITTEN_LIMITS

OPENING = """
Input past a limit is refused with a message, unless the table says otherwise. Limits that you can
change are in [Settings](settings.md), and those of a request's fields in [HTTP API](api.md).
"""
OF_CHECKS = f"""
A day [fails its check](checks.md) when a figure moves this far, and by more than chance allows. X
is any column or source. The median price has the limit `checks.max_price_change` instead. The
same hotels' prices have it to the power {LEVEL_POWER}, and a ranking's have it squared.
Exchange rates, and tables that list hotels, have tighter limits. Reviews' mean rating may move by
0.8 points, and searches may stop showing 35% of the regular hotels. An export that rewrites more
than {REWRITTEN_DAYS} of a city's earlier days is held to {REWRITTEN_LIMITS:.0%} of each limit on
them.
"""
LIMITS = {
    "Files": {
        "sources.increments:MAX_STREAMED_BYTES": "A file of searches, bookings, rates or reviews, "
        "once decompressed. Split a larger one into a folder",
        "sources.files:MAX_BYTES": "Any other file, a workbook or a JSON array",
        "sources.grid:MAX_COLUMNS": "Columns of a file",
        "sources.delimited:MAX_ROW_CHARACTERS": "Characters in a row",
        "sources.grid:HEADER_SEARCH_ROWS": "Rows among which the header must be",
        "sources.unfolding:MAX_DEPTH": "Levels of a nested field. Deeper ones are not unfolded",
    },
    "Searches and bookings": {
        "sources.lists:MAX_POSITION": "Places in a list",
        "sources.links:MAX_REUSED": "Days with a list under one search id. Beyond that, an outcome "
        "joins only a list of its own day",
        "sources.bookings:MAX_ROOMS": "Rooms in a booking",
        "sources.dated:MAX_YEARS_FROM_USUAL": "Years between a check-in and the others",
        "searches.fit:PART_ROWS": "Rows of the latest days, from which tastes are learned",
        "searches.terms:MAX_COLUMNS": "Characteristics that the model of searches uses, besides "
        "review aspects",
        "searches.terms:MAX_LEVELS": "Commonest labels of a column that get a weight",
        "model.history:MAX_HISTORY": "Latest offers of a visitor's history that count",
        "demand.panel:MAX_PURPOSES": "Commonest trip purposes in bookings that get tastes",
    },
    "Commands and the service": {
        "releases.status:MAX_BACKFILL_WEEKS": "Weeks in a backfill",
        "ranking.stays:MAX_DAYS_AHEAD": "Days until check-in",
        "ranking.volumes:MAX_SEARCHES": "Latest searches that `whatif` replays",
        "evaluation.searches.sampling:MAX_ROWS": "Rows of searches that `evaluate` samples",
        "evaluation.searches.experiments:MAX_ARMS": "Largest arms of a test that are read out",
        "service.contract:MAX_BODY_BYTES": "A request's body",
        "service.refusals:UPLOAD_SECONDS": "Seconds that the body may take to arrive",
    },
    "Reviews and tiles": {
        "text.splitting:MAX_CHARACTERS": "Characters of a review that are read",
        "crawl.fields:MAX_REVIEWS_A_PAGE": "Reviews that are taken from a page",
        "imagery.providers:MAX_TILE_BYTES": "A tile. A larger one is listed and left out",
        "imagery.images:MAX_PIXELS": "Pixels of a tile, likewise",
        "config.location:HORIZON_METRES": "Metres to which distances are measured",
    },
    "Surveys and context logs": {
        "surveys.survey:MAX_RESPONDENTS": "Respondents",
        "surveys.survey:MAX_QUESTIONS": "Columns of a survey",
        "surveys.formats:MAX_CELLS": "Cells of a survey",
        "surveys.survey:MAX_CLASSES": "Motives",
        "twice_learning.estimators:MAX_RULES": "Motive rules that are delivered",
        "patterns.log:MAX_FURTHER": "Further columns of context",
        "patterns.itemsets:MAX_CANDIDATES": "Candidate rules. The default support is doubled until "
        "they fit, and one that you set is refused",
        "patterns.moves:MAX_PLACES": "Most visited places, which alone are suggested",
    },
}


def _figure(constant: str) -> str:
    value = resolve_name(f"stayrank.{constant}")
    if not constant.endswith("_BYTES"):
        return f"{value:,.0f}"
    return f"{value / 1024**3:g} GiB" if value >= 1024**3 else f"{value / 1024**2:g} MiB"


def _move(size: float, scale: str) -> str:
    if size == inf:
        return ""
    if scale in ("share", "correlation", "place"):
        return f"{size:g}"
    return f"{size:g} standard deviation" if scale == "mean" else f"A factor of {size:g}"


def _checks() -> str:
    rows = [
        [m.words.format("X").strip(","), _move(m.down, m.scale), _move(m.up, m.scale)]
        for m in MEASURES.values()
        if not m.is_fine
    ]
    return table(["Figure", "May fall by", "May rise by"], rows)


def limits_page() -> str:
    parts = [OPENING]
    for heading, limits in LIMITS.items():
        rows = ([about, _figure(constant)] for constant, about in limits.items())
        parts += [f"## {heading}", table(["Of", "At most"], rows)]
    parts += ["## Checks", OF_CHECKS, _checks()]
    return page("Limits", "docs/reference/limits.py", parts)
