"""Exports as they really come, each with its right value. All of the data is invented."""

import subprocess
import sys
from datetime import date

import pandas as pd
import pytest
from source_projects import Site
from support import ROOT

from stayrank.errors import InputError
from stayrank.sources.trade import read_bookings


@pytest.fixture
def case(tmp_path):
    return lambda name: Site(tmp_path, case=name)


def test_a_cancellation_at_no_price_or_a_refund_cancels_the_booking(case):
    rows = case("cancellation-at-zero-price").read().table()
    assert len(rows) == 60
    assert set(rows["booking_id"][rows["cancelled_on"].notna()]) == {"B56", "B58"}


def test_cancellations_in_other_words_and_no_shows_are_no_sales(case):
    site = case("cancellation-words").read()
    assert site.markets()["room_nights"].sum() == 79
    assert "7 have the status 'no_show', which is no sale" in site.notes
    assert "40 have the status 'ok', which is a sale" in site.notes


def test_cancelled_rows_need_no_price(case):
    site = case("cancelled-without-price").read()
    assert (site.outcome.rejected, site.markets()["room_nights"].sum()) == (0, 76)


def test_bookings_take_their_city_from_the_hotels(case):
    site = case("city-only-in-hotels").read()
    assert site.table()["city"].tolist() == ["Avonby"] * 48
    site.save(hotels=(site.folder / "hotels.csv").read_text().replace("Alder,Avonby", "Alder,Bree"))
    assert set(site.read().table().query("hotel_id == 'Alder'")["city"]) == {"Bree"}


def test_a_city_keeps_its_spelling_from_night_to_night(case):
    site, spellings = case("city-spelling-flips"), set()
    for night in ("night1.csv", "night2.csv"):
        site.save(bookings=(site.folder / night).read_text())
        spellings |= set(site.read().table()["city"])
        spellings |= set(site.add_settings("# changed").read().table()["city"])
    site.add_settings("max_nights = 50")  # which has everything read again
    assert len(spellings | set(site.read().table()["city"])) == 1


def test_compact_timestamps_are_not_unix_times(case):
    days = pd.to_datetime(case("compact-timestamps").read().table()["booked_on"])
    assert set(days.dt.strftime("%Y-%m")) == {"2024-02", "2024-03"}


def test_two_currencies_in_a_city_are_refused(case):
    with pytest.raises(InputError, match=r"one currency.*exchange_rates.*EUR, JPY"):
        case("currency-column").read().history()


def test_a_date_in_parts_and_a_number_of_nights(case):
    site = case("date-in-parts")
    site.add_settings('date_parts.check_in = ["arrival_year", "arrival_month", "arrival_day"]')
    assert (len(site.read().table()), site.markets()["room_nights"].sum()) == (48, 92)


def test_a_few_damaged_bytes_spoil_nothing_else(case):
    from stayrank.crawl.table import REVIEWS_SOURCE

    texts = REVIEWS_SOURCE.read(case("few-damaged-bytes").settings.sources.reviews).rows["text"]
    assert len(texts) == texts.str.contains("café").sum() == 24


def test_the_hotels_file_overrules_the_guests_city(case):
    history = case("guest-city").read().history()
    assert history.cities == ["Avonby"] == list(history.listed["city"].unique())
    assert "another city than sources.hotels" in history.notes[0]


def test_a_header_may_have_several_spellings(case):
    site = case("header-differs-by-sheet")
    with pytest.raises(InputError, match=r"sources.bookings.spellings"):
        site.read()
    site.add_settings('spellings.property_kind = ["proprety_kind"]')
    assert site.read().table()["property_kind"].count() == 48


def test_a_hidden_sheet_is_passed_over(case):
    site = case("hidden-sheet").read()
    assert len(site.table()) == 60
    assert "is hidden" in site.notes


def test_a_hotel_is_only_in_the_city_that_the_hotels_file_gives(case):
    markets = case("hotel-changes-city").read().markets()
    assert set(markets["city"][markets["hotel_id"] == "101"]) == {"Rome"}
    assert set(markets["city"]) == {"Paris", "Rome"}


def test_hotels_under_another_name_of_their_city_are_joined_by_id(case):
    history = case("hotels-city-mismatch").read().history()
    assert history.listed.groupby("city")["name"].count().to_dict() == {"Paris": 3, "Rome": 3}
    assert "'Roma'" in history.notes[0]


def test_an_id_that_became_a_float_is_the_same_hotel(case):
    assert set(case("ids-123-and-123.0").read().table()["hotel_id"]) == {"101", "102", "103"}


def test_a_placeholder_is_no_hotel_and_no_city(case):
    site = case("null-hotel-and-city").read()
    assert sorted(site.table("rejects")["reason"]) == ["no city", "no hotel_id", "no hotel_id"]


def test_partitioned_parquet_gives_its_folders_columns(case):
    assert case("partitioned-parquet").read().table()["city"].tolist() == ["Avonby"] * 48


def test_bookings_that_share_a_placeholder_id_all_count(case):
    assert len(case("placeholder-booking-id").read().table()) == 60


def test_one_absurd_price_does_not_set_a_hotels_price(case):
    site = case("price-outlier").read()
    assert site.markets()["price"].max() < 250
    assert "99,999 at '102'" in site.history().notes[0]


def test_a_stays_total_stops_the_run_until_it_is_declared(case):
    site = case("stay-total-price")
    with pytest.raises(InputError, match="in step with the number of nights"):
        site.read()
    markets = site.add_settings('columns.total_price = "Price"').read().markets()
    assert markets["revenue"].sum() / markets["room_nights"].sum() == pytest.approx(
        124.20, abs=0.01
    )
    assert (site.history().notes, site.history().currencies) == ([], {"Avonby": "EUR"})


def test_a_point_that_may_part_thousands_is_not_guessed(case):
    site = case("thousands-point")
    with pytest.raises(InputError, match="Set decimal"):
        site.read()
    assert set(site.add_settings('decimal = ","').read().table()["price"]) == {950, 1150}


def test_a_cancellation_date_and_nights_are_read_and_the_run_says_so(case):
    site = case("unread-cancel-column").read()
    assert "'Cancellation date' as cancelled_on" in site.notes
    assert site.markets().groupby("hotel_id")["room_nights"].sum().get("101", 0) == 0
    assert (site.table()["check_out"] - site.table()["check_in"]).max().days == 3


def test_a_stray_cell_in_a_workbook_costs_no_memory(case):
    site = case("xlsx-stray-cell")
    code = (
        "import pathlib, re, stayrank.config as c, stayrank.sources.trade as t;"
        "print(len(t.read_bookings(c.load_settings().sources.bookings).rows));"
        "print(re.search(r'VmHWM:\\s*(\\d+)', pathlib.Path('/proc/self/status').read_text())[1])"
    )
    if sys.platform != "linux":
        pytest.skip("peak memory is read from /proc")
    run = [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(ROOT)!r}); {code}"]
    rows, kilobytes = map(int, subprocess.check_output(run, cwd=site.folder).split())
    assert rows == 60
    assert kilobytes < 400_000


def test_a_zones_name_does_not_swap_day_and_month(case):
    days = case("zone-name-swaps-day-month").read().table()["check_in"]
    assert days.between(date(2024, 3, 1), date(2024, 3, 31)).sum() == 60


def test_a_cell_that_slipped_into_another_column_is_quoted_nowhere(case):
    site = case("cells-quoted-in-logs").read()
    assert "jane" not in f"{site.everything()} {site.outcome}".lower()
    assert "xxxx@xxxxxxx.xxx" in set(site.table("rejects")["cell"])
    with pytest.raises(InputError, match="bad rows") as caught:
        site.add_settings("max_rejected_share = 0").read()
    assert "jane" not in str(caught.value).lower()


def test_an_export_that_serves_as_the_hotels_file_gives_no_guest(case):
    site = case("guests-exported-via-hotels").read()
    assert "zq" not in site.everything().lower()
    site.save(bookings=(site.folder / "bookings.csv").read_text().replace("guest_name", "name"))
    assert "zq" not in site.read().everything().lower()
    assert not site.table("hotels")[["name", "price"]].count().any()


def test_a_hotels_contacts_stay_in_its_file_and_the_run_names_their_columns(case):
    site = case("hotel-contacts-exported").read()
    assert not any(word in site.everything() for word in ("Jane", "@example", "FR76"))
    assert "not read: 'owner_name', 'owner_email', 'iban'" in site.notes


def test_a_lost_header_is_named_as_the_cause_and_no_cell_is_quoted(case):
    with pytest.raises(InputError, match="No header row") as caught:
        read_bookings(case("no-header").settings.sources.bookings)
    assert "zq" not in str(caught.value).lower().replace(caught.value.where.lower(), "")
