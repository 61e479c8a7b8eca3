"""Search logs as they really come, each with its right value. All of the data is invented."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from source_projects import CASES, Site
from support import real

import stayrank
from stayrank.cli import setup
from stayrank.config import load_settings
from stayrank.errors import InputError
from stayrank.sources.searches import SEARCHES_SOURCE, read_new_searches

pytestmark = pytest.mark.filterwarnings("ignore:searches")


@pytest.fixture
def case(tmp_path):
    return lambda name: Site(tmp_path, case=name)


def rows_of(site):
    source = site.settings.sources.searches
    reading = SEARCHES_SOURCE.read(source)
    reading.require_enough(source, "sources.searches")
    return reading.rows


def counted(site):
    rows = rows_of(site)
    return len(rows), rows["clicked"].sum(), rows["booked"].sum()


def fitted(site):
    searches = pd.read_csv(site.folder / "searches.csv")
    return stayrank.fit(searches=searches, as_of="2025-03-31", settings=site.settings)


def agreement(site):
    """Spearman's correlation with the order from which the log was simulated."""
    ranking = fitted(site).rank("Avonby")
    ranking = ranking.merge(pd.read_csv(site.folder / "truth.csv"), on="hotel_id")
    return ranking["rank"].corr(ranking["true_rank"], method="spearman")


def test_an_orders_number_is_a_booking(case):
    assert counted(case("booked-holds-order-number"))[2] == 98


def test_bookings_on_later_days_join_their_searches(case):
    site = case("booking-days-later")
    assert counted(site)[2] == site.read().table("searches")["booked_at"].count() == 157


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("clicks-only", "hotels that were not clicked are missing"),
        ("list-ends-at-click", "in 100% of the searches with a click, it is on the last row"),
        ("top-rows-and-the-click", "100% of the rows below place 4 are clicked"),
        ("price-for-the-stay", "in step with the number of nights"),
    ],
)
def test_a_misleading_log_stops_with_its_cause(case, name, cause):
    with pytest.raises(InputError, match=cause):
        rows_of(case(name))


def test_a_misleading_log_stops_before_anything_is_written(case):
    site = case("clicks-only")
    with pytest.raises(InputError, match="are missing"):
        site.read()
    assert not (site.folder / "data_lake" / "searches").exists()


def test_a_stays_total_becomes_a_nightly_price(case):
    site = case("price-for-the-stay").add_settings('columns.total_price = "price"')
    assert rows_of(site)["price"].median() == pytest.approx(90, abs=5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "setting", "least"),
    [
        ("booking-days-later", "", 0.8),
        ("top-rows-and-the-click", "max_position = 4", 0.7),
        ("price-for-the-stay", 'columns.total_price = "price"', 0.8),
    ],
)
def test_the_setting_that_a_stop_names_gives_the_true_order(case, name, setting, least):
    assert agreement(case(name).add_settings(setting)) > least


def test_lists_in_one_cell_are_unfolded(case):
    assert counted(case("list-in-one-cell")) == (240, 27, 0)


def test_nested_events_are_unfolded_and_joined(case):
    assert counted(case("nested-events")) == (240, 27, 8)


def test_not_set_is_no_hotel_and_no_city(case):
    site = case("not-set")
    with pytest.raises(InputError, match="283 bad rows"):
        rows_of(site)
    rows = rows_of(site.add_settings("max_rejected_share = 0.3"))
    assert len(rows) == 1_200 - 283
    assert "(not set)" not in {*rows["city"], *rows["hotel_id"]}


@pytest.mark.parametrize("name", ["positions-restart-each-page", "sponsored-slots"])
def test_pages_and_paid_slots_are_counted_through(case, name):
    rows = rows_of(case(name))
    written = pd.read_csv(CASES / name / "searches.csv")
    assert rows["position"].tolist() == [*range(1, 9)] * 30
    assert rows["hotel_id"].tolist() == written["hotel_id"].tolist()


def test_lists_that_travellers_sorted_are_marked(case):
    rows = rows_of(case("sorted-by-price"))
    assert rows["sorted_by"].nunique() == 1
    assert rows["sorted_by"].notna().mean() == pytest.approx(0.3, abs=0.05)


def init(site, file):
    (config := site.folder / "stayrank.toml").unlink(missing_ok=True)
    setup.init(str(site.folder / file), config)
    return tomllib.loads(config.read_text())["sources"]


@pytest.mark.parametrize(
    ("name", "file", "rows", "bookings"),
    [
        ("init-takes-log-for-bookings", "searches.csv", 960, 50),
        ("nested-events", "events.jsonl", 240, 8),
        ("list-in-one-cell", "searches.csv", 240, 0),
    ],
)
def test_init_tells_a_log_from_bookings_and_maps_it(case, name, file, rows, bookings):
    site = case(name)
    assert [*init(site, file)] == ["searches"]
    assert counted(site)[::2] == (rows, bookings)


def test_an_id_on_two_days_is_scored_as_two_lists(case):
    site = case("id-used-on-two-days")
    with pytest.warns(UserWarning, match="several searches"):
        scores = fitted(site).score(pd.read_csv(site.folder / "new.csv"))
    assert scores["rank"].tolist() == [1, 2, 3, 1, 2, 3]


def test_new_searches_are_read_by_the_rules_of_the_log():
    reading = read_new_searches(CASES / "rules-of-the-log-not-applied" / "new.csv", None)
    assert (reading.rows["search_id"] + reading.rows["hotel_id"]).tolist() == [
        *("bH01", "bH03", "cH04", "cH05")
    ]
    for words in ("several currencies", "under a tenth", "a hotel again"):
        assert words in " ".join(reading.notes)


def test_a_fit_as_of_a_date_is_blind_to_later_bookings(case):
    rows = pd.read_csv(case("booking-days-later").folder / "searches.csv")
    known = rows[rows["searched_at"] < "2025-03-17"]
    is_late = rows["search_id"].isin(known["search_id"]) & ~rows.index.isin(known.index)
    assert is_late.any()
    then, now = (stayrank.fit(searches=log, as_of="2025-03-17") for log in (known, rows))
    pd.testing.assert_frame_equal(now.rank("Avonby"), then.rank("Avonby"))


@pytest.mark.slow
def test_dutch_trains_get_their_published_values_from_init(tmp_path):
    """The values are in guilders at the median price, over the differences that were offered."""
    file = real("searches/dutch-trains.csv.gz")
    setup.init(str(file), config := tmp_path / "stayrank.toml")
    config.write_text(config.read_text().replace("# constants.", "constants."))
    trips = pd.read_csv(file)
    model = stayrank.fit(searches=trips, settings=load_settings(config))
    for name, unit, published in (("time", 60, 11.59), ("change", 1, 2.20), ("comfort", 1, 6.37)):
        alike = {f"{n}{k}": trips[f"{n}1"] for n in ("time", "change", "comfort") for k in (1, 2)}
        pairs = trips.assign(**alike | {f"{name}2": trips[f"{name}2"]}, price1=3300, price2=3300)
        scores = model.score(pairs)
        gain = -scores.pivot(index="search_id", columns="hotel_id", values="value").diff(axis=1)[
            "2"
        ]
        more = (pairs[f"{name}2"] - pairs[f"{name}1"]).set_axis(scores["search_id"].unique())
        cents = (gain / 2 * np.sign(more)).sum() / more.abs().sum()
        assert cents / 100 * unit == pytest.approx(published, rel=0.05)
