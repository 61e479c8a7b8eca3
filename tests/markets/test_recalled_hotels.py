"""What the fit knows of hotels whose rows are set aside."""

from datetime import date

import pandas as pd

from stayrank.checks.screening import Span
from stayrank.checks.sources import UNDATED
from stayrank.markets.history import join_sources
from stayrank.markets.versions import note_changes
from stayrank.schemas.sources import BOOKINGS, HOTEL_CHANGES, HOTELS


def test_they_keep_their_last_trusted_values_unless_they_have_left():
    listed = {"city": "Oslo", "hotel_id": ["a", "b", "gone"], "price": 90.0, "currency": "EUR"}
    changes = HOTEL_CHANGES.empty()
    for month, stars in ((1, 3.0), (2, 4.0)):
        hotels = HOTELS.conform(pd.DataFrame(listed).assign(stars=stars))
        changes = note_changes(changes, hotels, date(2025, month, 1))[0]
    day, night = pd.Timestamp("2025-03-01"), pd.Timestamp("2025-03-02")
    stays = {"booked_on": day, "check_in": day, "check_out": night, "rooms": 1}
    bookings = pd.DataFrame(listed).head(2).assign(currency=["EUR", "NOK"], **stays)
    tables = {
        "bookings": BOOKINGS.conform(bookings.assign(price=[90.0, 900.0])),
        "hotels": hotels.assign(stars=1.0),
        "hotel_changes": changes,
        "exchange_rates": pd.DataFrame(
            {"date": [day], "from_currency": "NOK", "to_currency": "EUR", "rate": 0.1}
        ),
        "set_aside": pd.DataFrame([Span("hotels", "Oslo", UNDATED, UNDATED)]),
    }
    history = join_sources(lambda table: table.conform(tables.get(table.name, table.empty())))
    assert history.listed.set_index("hotel_id")["stars"].to_dict() == {"a": 4, "b": 4}
