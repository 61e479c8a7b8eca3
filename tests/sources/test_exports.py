"""What exports hold beyond a plain booking, and the commands that show how it will be read."""

import json
from datetime import date

import pandas as pd
import pytest
from source_projects import Site
from support import stayrank

from stayrank.config.sources import BookingsSource, PricedSource
from stayrank.errors import InputError
from stayrank.markets import describe_hotels
from stayrank.sources.dates import parse_dates
from stayrank.sources.proposal import propose
from stayrank.sources.trade import READERS
from stayrank.tasks.sources import date_hotel_changes

HEAD = "hotel_id,city,check_in,price"


def read(name="bookings", settings=None, **columns):
    source = (BookingsSource if name == "bookings" else PricedSource)(path="x", **settings or {})
    usual = {"hotel_id": 7.0, "city": "Ulm", "check_in": date(2024, 3, 5), "date": "2024-03-05"}
    return READERS[name](source, pd.DataFrame(usual | {"price": 90} | columns))


def test_every_status_word_is_known_or_mapped():
    words = ["Checked-In", "NO SHOW", "Cancelled by Jane Doe", "CXL", "pending", "Storno"]
    with pytest.raises(InputError, match=r"statuses.*'pending', 'Storno'"):
        read(status=words)
    reading = read(
        settings={"statuses": {"Pending": "stands", "storno": "cancelled"}}, status=words
    )
    assert reading.rows["cancelled_on"].notna().tolist() == [False, True, True, True, False, True]
    assert "Jane" not in f"{reading.rows.to_csv()} {reading.notes}"
    assert set(reading.rows["hotel_id"]) == {"7"}


def test_a_remark_in_the_status_column_is_rejected_unquoted():
    reading = read(status=["ok", "ring Jane Doe"])
    assert (len(reading.rows), "Jane" in reading.rejects.to_csv()) == (1, False)


def test_a_total_is_shared_among_nights_and_rooms():
    assert read(price=[None], total_price=600, nights=3, rooms=2).rows["price"].item() == 100
    with pytest.raises(InputError, match="without its length"):
        read(settings={"columns": {"total_price": "price"}}, price=[600])


def test_a_cancelled_booking_stood_at_its_earlier_price_until_that_day():
    versions = {"booking_id": "A", "booked_on": "2024-02-01", "price": [90, -90]}
    row = read(**versions, cancelled_on=[None, "2024-03-01"]).rows.iloc[0]
    assert (row["price"], row["cancelled_on"]) == (90, pd.Timestamp("2024-03-01"))


def test_a_night_is_sold_out_if_any_cell_says_so():
    rows = read(
        "rates",
        hotel_id=list("abcdef"),
        price=["90", "", "Sold out", "90", "0", "90"],
        sold_out=[None, None, None, "yes", None, "no"],
        rooms_left=[3, None, None, None, 0, None],
    ).rows
    assert rows["is_available"].tolist() == [True, False, False, False, False, True]


def test_a_row_of_totals_is_no_city_and_no_hotel():
    assert read("market_sizes", city=["Ulm", "Total", "Ulm Total"], size=5).rows[
        "city"
    ].tolist() == ["Ulm"]
    reading = read(hotel_id=["1", "Grand total", "2"])
    assert (len(reading.rows), len(reading.rejects)) == (2, 0)


@pytest.mark.parametrize(
    "written",
    [
        "202403051400",
        "20240305T140000Z",
        "2024-03-05 15:00 CET",
        "5 Mar 2024 9:00 AM EST",
        "2024-03-05 16:00 GMT+2",
        "2024/03/05 23:00 Asia/Tokyo",
        "2024-03-05 15:00:00 +0100 CET",
    ],
)
def test_a_time_keeps_its_day_and_its_zone(written):
    text = pd.Series([written], dtype="str")
    assert parse_dates(text, None).item() == pd.Timestamp("2024-03-05")
    assert parse_dates(text, None, "UTC").item() == pd.Timestamp("2024-03-05 14:00", tz="UTC")


def test_each_city_has_its_currency_and_a_mix_is_converted_by_date(tmp_path):
    rows = ["1,Ulm,2024-03-05,€90", "1,Ulm,2024-03-05,JPY 10000", "1,Ulm,2024-04-05,¥10000"]
    rows += ["1,Ulm,2024-04-05,£80", "2,Kobe,2024-03-05,JPY 9000", "2,Kobe,2024-03-05,9500"]
    rates = "date,from,to,rate\n2024-03-01,JPY,EUR,0.006\n2024-04-01,JPY,EUR,0.007\n"
    site = Site(tmp_path, bookings="\n".join([HEAD, *rows]), exchange_rates=rates)
    with pytest.raises(InputError, match="EUR, GBP, JPY"):
        site.read().history()
    site.save(exchange_rates=rates + "2024-05-01,EUR,GBP,0.8\n")
    with pytest.raises(InputError, match="no rate from GBP to EUR as early as 2024-04-05"):
        site.read().history()
    site.save(exchange_rates=rates + "2024-01-01,EUR,GBP,0.8\n")
    history = site.read().history()
    assert history.currencies == {"Kobe": "JPY", "Ulm": "EUR"}
    assert sorted(history.bookings["price"]) == pytest.approx([60, 70, 90, 100, 9000, 9500])
    assert history.listed["currency"].tolist() == ["JPY", "EUR"]


def test_absurd_prices_are_found_with_few_bookings_and_in_rates(tmp_path):
    prices = [(1, 90), (1, 0.01), (2, 99999), (3, 100), (3, 110), (4, 900)]
    bookings = "\n".join([HEAD, *(f"{hotel},Ulm,2024-03-05,{price}" for hotel, price in prices)])
    rates = "hotel_id,date,price\n3,2024-03-05,100\n3,2024-03-06,9999\n3,2024-03-07,100\n"
    history = Site(tmp_path, bookings=bookings, rates=rates).read().history()
    assert sorted(history.bookings["price"]) == [90, 90, 100, 100, 110, 900]
    assert set(history.rates["price"]) == {100}


def test_zeros_lost_between_exports_are_refused(tmp_path):
    days = [("007", 1), ("007", 2), ("7", 3), ("7", 4)]
    site = Site(
        tmp_path, bookings="\n".join([HEAD, *(f"{h},Ulm,2024-03-0{d},90" for h, d in days)])
    )
    with pytest.raises(InputError, match="'007' and '7'"):
        site.read().history()


def test_a_hotels_file_of_one_city_does_not_swallow_another_that_shares_its_ids(tmp_path):
    bookings = f"{HEAD}\n1,Ulm,2024-03-05,90\n1,Bath,2024-03-05,80\n"
    site = Site(tmp_path, bookings=bookings, hotels="hotel_id,city\n1,Ulm\n")
    with pytest.raises(InputError, match="If cities share hotel ids"):
        site.read().history()
    site.save(hotels="hotel_id,city\n1,Ulm\n1,Bath\n")
    listed = site.read().history().listed
    ratings = pd.DataFrame({"hotel_id": "1", "city": ["Bath", "Ulm", None], "rating": [2.0, 4, 5]})
    described = describe_hotels(listed.assign(week="2024-W10"), listed, [ratings])
    assert described.set_index("city")["rating"].to_dict() == {"Bath": 2, "Ulm": 4}


def test_a_booking_under_a_misspelt_city_goes_to_its_hotels(tmp_path):
    bookings = f"{HEAD}\n1,Ulmm,2024-03-05,90\n" + "1,Ulm,2024-03-05,80\n" * 12
    history = Site(tmp_path, bookings=bookings, hotels="hotel_id,city\n1,Ulm\n").read().history()
    assert history.bookings["city"].tolist() == ["Ulm"] * 13


def stars_on(site, *days):
    history = site.history()
    return [history.known_before(date(2024, 3, day), 52).listed["stars"][0] for day in days]


def test_dated_attributes_hold_from_their_day(tmp_path):
    hotels = "hotel_id,stars,valid_from\n1,4,2024-03-20\n1,3,2024-03-10\n"
    site = Site(tmp_path, bookings=f"{HEAD}\n1,Ulm,2024-03-01,90", hotels=hotels).read()
    assert stars_on(site, 5, 19, 20) == [3, 3, 4]


def test_undated_attributes_hold_from_the_run_that_first_saw_them(tmp_path):
    site = Site(tmp_path, bookings=f"{HEAD}\n1,Ulm,2024-03-01,90", hotels="")
    for day, values in ((5, "3,"), (10, "4,"), (15, "4,50"), (20, "2,50"), (20, "5,50")):
        site.save(hotels=f"hotel_id,stars,rooms\n1,{values}\n")
        date_hotel_changes.fn(site.read().settings, date(2024, 3, day))
    assert stars_on(site, 2, 9, 10, 19, 20) == [3, 3, 4, 4, 5]
    assert site.history().known_before(date(2024, 3, 2), 52).listed["rooms"].item() == 50


def test_a_mapping_is_proposed_from_headers():
    header = ["Property Code", "Guest City", "Destination", "Arrival Year", "Arrival Month"]
    proposal = propose([*header, "Arrival Day", "Total Amount", "No. of nights", "Email"])
    assert proposal.columns == {
        "hotel_id": "Property Code",
        "city": "Destination",
        "nights": "No. of nights",
        "total_price": "Total Amount",
    }
    assert proposal.date_parts == {"check_in": ["Arrival Year", "Arrival Month", "Arrival Day"]}


def test_init_proposes_settings_that_check_reads_without_writing(tmp_path):
    rows = [f"{n % 3},Ulm,{n}/03/2024,€{80 + n},Confirmed,jane@example.com" for n in range(1, 30)]
    lines = ["Property ID,Town,Arrival,ADR,Res Status,Email", *rows, "1,Ulm,soon,€5,ok,jane"]
    (tmp_path / "my export.csv").write_text("\n".join(lines))
    assert 'price = "ADR"' in stayrank("init", "my export.csv", cwd=tmp_path).stderr
    printed = stayrank("check", "--format", "json", cwd=tmp_path).stdout
    found = " ".join(row["finding"] for row in json.loads(printed))
    for part in (
        "29 read, 1 rejected",
        "01 Mar 2024 to 29 Mar 2024",
        "day-first",
        "95.00 EUR",
        "not read: 'Email'",
        "'Confirmed', which is a sale",
        "check_in is not a date",
    ):
        assert part in found
    assert "jane" not in found
    assert sorted(file.name for file in tmp_path.iterdir()) == ["my export.csv", "stayrank.toml"]
