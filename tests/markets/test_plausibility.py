"""The rule for absurd prices, in a backfill. All data is invented."""

from datetime import date, timedelta

import pandas as pd
import pytest
from source_projects import Site

from stayrank.markets.build import markets_before

AS_OF = date(2024, 2, 5)


def bookings(days, prices):
    """Hotel 1 has these prices in turn, one a day, and hotel 2 is always at 100."""
    rows = ["hotel_id,city,booked_on,check_in,price"]
    for day, price in enumerate(prices[:days]):
        on = date(2024, 1, 1) + timedelta(day)
        rows += [f"1,Ulm,{on},{on},{price}", f"2,Ulm,{on},{on},100"]
    return "\n".join(rows)


@pytest.mark.parametrize(
    "prices",
    [[100] * 35 + [5_000] * 60, [100] * 10 + [2_000] + [100] * 24 + [400] * 60],
    ids=["absurd-only-later", "absurd-only-then"],
)
def test_a_backfill_judges_prices_as_its_own_night_did(tmp_path, prices):
    found = []
    for days in (35, len(prices)):
        site = Site(tmp_path / str(days), bookings=bookings(days, prices)).read()
        history = site.history()
        known = history.known_before(AS_OF, 52)
        found.append(markets_before(history, known, site.markets(), site.settings.markets))
    assert set(found[0]["price"]) == {100}
    pd.testing.assert_frame_equal(*found)
