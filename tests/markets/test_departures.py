from datetime import date

import pandas as pd
import pytest

from stayrank.markets import History
from stayrank.markets.stays import stay_rates
from stayrank.schemas.sources import BOOKINGS, HOTELS, RATES

AS_OF = date(2025, 6, 2)
LAST_SIGN = {"here": 5, "lately": 20, "left": 150, "long gone": 900, "still sells": 150}


def days_ago(days):
    return pd.Timestamp(AS_OF) - pd.to_timedelta(days, "D")


def history(source):
    stays = pd.DataFrame({"hotel_id": [*LAST_SIGN], "check_in": days_ago([9, 40, 160, 910, 9])})
    stays = stays.assign(booked_on=stays["check_in"], city="Avonby", price=90.0, rooms=1)
    stays["check_out"] = stays["check_in"] + pd.Timedelta(days=1)
    last = stays[["city", "hotel_id", "price"]].assign(date=days_ago([*LAST_SIGN.values()]))
    hotels = last.assign(last_seen=last["date"] if source == "last_seen" else None)
    never = pd.DataFrame({"city": ["Avonby"], "hotel_id": ["never booked"]})
    hotels = HOTELS.conform(pd.concat([hotels.drop(columns="date"), never]))
    rates = RATES.conform(last if source == "rates" else last[:0])
    return History(BOOKINGS.conform(stays), hotels, rates)


@pytest.mark.parametrize("source", ["last_seen", "rates"])
def test_a_hotel_that_is_no_longer_listed_or_quoted_has_left(source):
    known = history(source).known_before(AS_OF, 52)
    closed_on = known.listed.set_index("hotel_id")["closed_on"]
    assert closed_on.dropna().to_dict() == {"left": days_ago(149)}
    assert {*closed_on.index} == {"here", "lately", "left", "still sells", "never booked"}
    assert "left" not in {*stay_rates(known)["hotel_id"]}


@pytest.mark.parametrize("source", ["last_seen", "rates"])
def test_it_has_not_left_as_of_an_earlier_date(source):
    known = history(source).known_before(days_ago(155).date(), 52)
    assert known.listed["closed_on"].isna().all()


def test_few_bookings_alone_are_no_sign_of_leaving():
    known = history(None).known_before(AS_OF, 52)
    assert len(known.listed) == 6
    assert known.listed["closed_on"].isna().all()
