"""Listing the hotels once, so that a night of new bookings stirs no review or location stage."""

import pandas as pd

from stayrank.lake import Lake
from stayrank.markets.hotels import HOTEL
from stayrank.markets.mentions import BOOKED_FACTS, list_mentions
from stayrank.outcome import Outcome
from stayrank.schemas.location import HOTEL_MENTIONS
from stayrank.schemas.searches import SHOWN_HOTELS
from stayrank.schemas.sources import BOOKINGS, HOTELS, RATES
from stayrank.tasks.stage import stage

LOCATION_SOURCES = [f"sources.{name}" for name in ("tiles", "osm", "geonames", "votes", "crime")]
_REVIEW_SOURCES = ["sources.reviews", "sources.pages", "reviews.crawl", "reviews.url_template"]


@stage(
    "list hotels",
    reads=[HOTELS, BOOKINGS, RATES, SHOWN_HOTELS],
    writes=[HOTEL_MENTIONS],
    needs_any=[
        *LOCATION_SOURCES,
        *_REVIEW_SOURCES,
        lambda lake, _: lake.store.names("crawl_journals"),
    ],
)
def list_hotels(lake: Lake) -> Outcome:
    """Gather what each source says of each hotel."""
    bookings = lake.read(BOOKINGS, columns=[*BOOKED_FACTS, "booked_on"])
    offered = pd.concat([lake.read(table, columns=HOTEL) for table in (RATES, SHOWN_HOTELS)])
    mentions = list_mentions(lake.read(HOTELS), bookings, offered)
    lake.write(HOTEL_MENTIONS, mentions, unless_same=True)
    hotels, notes = mentions.loc[mentions["precedence"] == 0, "hotel_id"], []
    if len(shared := hotels[hotels.duplicated()].unique()):
        notes.append(
            f"Hotels of different cities share {len(shared):,} ids, such as {min(shared)}. They "
            "get only the reviews and location rows that name their city."
        )
    return Outcome(rows_out=len(hotels), notes=notes)


def known_hotels(lake: Lake) -> pd.DataFrame:
    """Give a row for each hotel, with the first value that any source has for each column."""
    return lake.read(HOTEL_MENTIONS).groupby(HOTEL, as_index=False, dropna=False).first()
