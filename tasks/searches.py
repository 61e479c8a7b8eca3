"""Listing the hotels that searches show."""

import pandas as pd

from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.releases import choices as stored
from stayrank.schemas.checks import SET_ASIDE
from stayrank.schemas.facts import ShownFacts
from stayrank.schemas.searches import (
    SEARCHES,
    SHOWN_HOTELS,
)
from stayrank.searches import joining
from stayrank.tasks.stage import stage


@stage(
    "list shown hotels", reads=[SEARCHES, SET_ASIDE], writes=[SHOWN_HOTELS], needs_any=[SEARCHES]
)
def list_shown_hotels(lake: Lake) -> Outcome:
    """List the hotels that searches show, so that the other sources' rows find their cities.

    Only the days from the first changed one on are read.
    """
    days, last = lake.footers(SEARCHES), lake.footer(SHOWN_HOTELS)
    digests = stored.trusted_digests(lake, days)
    now = {day.key[0]: digest[:12] for day, digest in zip(days, digests, strict=True)}
    before = last.read(ShownFacts).days if last else {}
    changed = [day for day in now | before if now.get(day) != before.get(day)]
    hotels, since = SHOWN_HOTELS.empty(), min(now)
    if before and changed:
        hotels, since = lake.read(SHOWN_HOTELS), min(changed)
        hotels = hotels[hotels["first_shown"] < since]
    columns = ["city", "hotel_id", "currency", "searched_at"]
    for part in stored.read_days(lake, [day for day in days if day.key[0] >= since], columns):
        hotels = joining.shown_hotels(
            pd.concat([hotels, joining.shown_hotels(part)]), "first_shown"
        )
    lake.write(SHOWN_HOTELS, hotels, facts=ShownFacts(days=now))
    return Outcome(rows_out=len(hotels))
