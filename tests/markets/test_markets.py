from datetime import date

import pandas as pd
import pytest

from stayrank.config.sources import MarketSettings
from stayrank.errors import InputError
from stayrank.markets import History, build_markets, describe_hotels, join_history
from stayrank.schemas.sources import BOOKINGS, HOTELS, MARKET_SIZES

STAYS = [
    ("a", "2024-01-03", "2024-01-04", 100, 1, None),
    ("a", "2024-01-07", "2024-01-09", 70, 2, None),
    ("b", "2024-01-04", "2024-01-05", 50, 1, None),
    ("b", "2024-01-10", "2024-01-11", 55, 1, "2024-01-09"),
    ("b", "2024-01-16", "2024-01-17", 60, 1, None),
]


def history(**tables):
    columns = ["hotel_id", "check_in", "check_out", "price", "rooms", "cancelled_on"]
    bookings = pd.DataFrame(STAYS, columns=columns).assign(city="X", booked_on="2024-01-01")
    return History(BOOKINGS.conform(bookings), **tables)


def test_nights_count_in_their_own_week_and_zero_sale_weeks_stay():
    markets = build_markets(history(), MarketSettings()).set_index(["week", "hotel_id"])
    assert markets["room_nights"].tolist() == [3, 1, 2, 0, 0, 1]
    assert markets.at[("2024-W01", "a"), "price"] == 80
    assert markets.at[("2024-W02", "b"), "price_source"] == "estimated"
    assert markets.groupby("week")["share"].sum().tolist() == [0.5, 0.25, 0.125]
    assert markets.groupby("week")["is_complete"].all().tolist() == [False, True, False]


def test_a_booking_counts_until_it_is_cancelled_and_a_week_once_it_has_ended():
    markets = build_markets(history().known_before(date(2024, 1, 9), 52), MarketSettings())
    assert markets["room_nights"].sum() == 8
    assert not markets["is_complete"].any()


def test_given_market_sizes_are_used_and_must_exceed_sales():
    def sizes(size):
        given = pd.DataFrame({"city": "X", "week": [None, "2024-W01"], "size": [10, size]})
        markets = build_markets(history(market_sizes=MARKET_SIZES.conform(given)), MarketSettings())
        return markets.groupby("week")["market_size"].first().tolist()

    assert sizes(20) == [20, 10, 10]
    with pytest.raises(InputError, match="X 2024-W01"):
        sizes(4)


def test_a_hotel_never_gets_the_features_of_its_namesake_in_another_city():
    ids, names = ["a", "a", "b", "b", "c"], ["Ritz", "Savoy", "Both", "Both", None]
    hotels = pd.DataFrame({"city": [*"XYXYX"], "hotel_id": ids, "name": names})
    listed = history(hotels=HOTELS.conform(hotels)).listed
    ratings = pd.DataFrame({"hotel_id": [*"abc"], "week": "2024-W01", "review_rating": 4.0})
    described = describe_hotels(listed.assign(week="2024-W02"), listed, [ratings])
    assert described.dropna(subset="review_rating")["hotel_id"].tolist() == ["b", "c", "b"]
    described = describe_hotels(listed.assign(week="2024-W02"), listed, [ratings[:1]])
    assert described["review_rating"].isna().all()


def test_hotels_join_the_bookings_or_say_why_not(tmp_path):
    def load(ids):
        hotels = HOTELS.conform(pd.DataFrame({"hotel_id": ids, "city": "Xanadu", "stars": 4}))
        return join_history(
            lambda t: {"bookings": history().bookings, "hotels": hotels}.get(t.name, t.empty())
        )

    assert load(["a", "b"]).listed[["city", "stars"]].values.tolist() == [["X", 4], ["X", 4]]
    with pytest.raises(InputError, match="it has '0b', and they have 'b'"):
        load(["a", "0b"])
