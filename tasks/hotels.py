"""Listing the hotels once, so that a night of new bookings stirs no review or location stage."""

import pandas as pd

from stayrank.checks.screening import Screen, Span, homes_in
from stayrank.checks.sources import UNDATED
from stayrank.config import Settings
from stayrank.config.sources import attribute_name
from stayrank.errors import SettingsError, nearest
from stayrank.lake import Lake
from stayrank.markets.hotels import HOTEL
from stayrank.markets.mentions import BOOKED_FACTS, list_mentions
from stayrank.outcome import Outcome
from stayrank.releases.findings import read_findings
from stayrank.schemas.checks import FINDINGS, HOTEL_CITIES
from stayrank.schemas.location import HOTEL_MENTIONS
from stayrank.schemas.searches import SHOWN_HOTELS
from stayrank.schemas.sources import BOOKINGS, HOTELS, RATES
from stayrank.tasks.stage import stage
from stayrank.tasks.stage_data import Part

LOCATION_SOURCES = [f"sources.{name}" for name in ("tiles", "osm", "geonames", "votes", "crime")]
_REVIEW_SOURCES = ["sources.reviews", "sources.pages", "reviews.crawl", "reviews.url_template"]


def _with_areas(hotels: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    column = settings.sources.crime and settings.sources.crime.by
    if column and attribute_name(column) not in hotels:
        raise SettingsError(
            "The hotels have no column of the name in sources.crime.by.",
            f"Correct it. The nearest: {nearest(column, hotels.columns)}.",
        )
    return hotels.assign(area=hotels[attribute_name(column)].astype("str") if column else None)


def _trusted_mentions(lake: Lake, settings: Settings) -> pd.DataFrame:
    """List the mentions in trusted rows. A hotel keeps those it had while its city has a fault.

    A broken export would else change its city's location and reviews, and so all cities' weights.
    """
    found, homes = read_findings(lake, FINDINGS, "evidence"), homes_in(lake.read(HOTEL_CITIES))
    screen = Screen([Span(f.source, f.city, f.first_day, f.last_day) for f in found], homes)
    hotels = screen(HOTELS, _with_areas(lake.read(HOTELS), settings))
    bookings = screen(BOOKINGS, lake.read(BOOKINGS, columns=[*BOOKED_FACTS, "booked_on"]))
    rates = screen(RATES, lake.read(RATES, columns=[*HOTEL, "quoted_on", "date"]))
    offered = pd.concat([rates[HOTEL], lake.read(SHOWN_HOTELS, columns=HOTEL)])
    mentions = list_mentions(hotels, bookings, offered)

    faulty = {one.city for one in found if one.is_open and not one.is_minor}
    frozen = Screen([Span(HOTELS.name, city, UNDATED, UNDATED) for city in faulty], homes)
    last = lake.read(HOTEL_MENTIONS)
    kept = last[frozen.covers(HOTELS, last)]
    is_kept = pd.MultiIndex.from_frame(mentions[HOTEL]).isin(pd.MultiIndex.from_frame(kept[HOTEL]))
    return pd.concat([kept, mentions[~is_kept]], ignore_index=True)


@stage(
    "list hotels",
    reads=[HOTELS, BOOKINGS, RATES, SHOWN_HOTELS, Part(FINDINGS, "evidence"), HOTEL_CITIES],
    writes=[HOTEL_MENTIONS],
    settings=["sources.crime"],
    needs_any=[
        *LOCATION_SOURCES,
        *_REVIEW_SOURCES,
        lambda lake, _: lake.store.names("crawl_journals"),
    ],
)
def list_hotels(lake: Lake, settings: Settings) -> Outcome:
    """Gather what each source says of each hotel."""
    mentions = _trusted_mentions(lake, settings)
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
