"""Outcomes that come apart from their lists, nested lists, and later exports."""

import json
import stat
from datetime import date

import pandas as pd
import pytest
from source_projects import Site

from stayrank.cli import setup
from stayrank.config import load_settings
from stayrank.config.sources import SearchesSource
from stayrank.errors import InputError
from stayrank.sources import links
from stayrank.sources.events import as_known_before
from stayrank.sources.searches import SEARCHES_SOURCE

HEADER = "event,search_id,searched_at,city,hotel_id,position,price"
LIST = ["impression,s,2025-03-01 10:00,Ulm,a,1,90", "impression,s,2025-03-01 10:00,Ulm,b,2,80"]


def read(tmp_path, *lines, **settings):
    (path := tmp_path / "log.txt").write_text("\n".join(lines))
    return SEARCHES_SOURCE.read(SearchesSource(path=str(path), **settings))


def outcomes(rows):
    """A letter a row: booked, clicked or neither."""
    return "".join("B" if b else "c" if c else "." for c, b in rows[["clicked", "booked"]].values)


def event(kind, day, hotel="b", search="s"):
    return f"{kind},{search},2025-03-{day:02} 12:00,,{hotel},,"


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([event("click", 1), event("click", 1)], ".c"),
        ([event("purchase", 20)], ".B"),
        ([event("refund", 5), event("purchase", 3)], ".c"),
        ([event("purchase", 3), event("purchase", 3, "a"), event("refund", 5, "")], "cc"),
        ([event("purchase", 3), event("refund", 4), event("purchase", 5)], ".B"),
        ([event("purchase", 3, search=""), "page_seen,,2025-03-01 09:00,,,,"], ".."),
    ],
)
def test_events_join_their_list(tmp_path, events, expected):
    reading = read(tmp_path, HEADER, *events, *LIST)
    assert outcomes(reading.rows) == expected
    assert reading.rejects.empty


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [(["click"], None), (["purchase"], True), (["purchase", "click"], False)],
)
def test_a_booking_whose_click_event_is_lacking_is_marked(tmp_path, kinds, expected):
    rows = read(tmp_path, HEADER, *(event(kind, 2) for kind in kinds), *LIST).rows
    assert rows["is_click_assumed"].to_numpy(object, na_value=None).tolist() == [None, expected]


FLAT = "search_id,searched_at,city,hotel_id,position,price,clicked,booked"
SHOWN = ["s,2025-03-01 10:00,Ulm,a,1,90,0,0", "s,2025-03-01 10:00,Ulm,b,2,80,0,0"]


@pytest.mark.parametrize(
    "later",
    [
        "s,2025-03-04 09:00,Ulm,b,2,80,0,1",
        "s,2025-03-01 10:05,Ulm,b,1,160,0,1",
        "s,2025-03-04 09:00,,b,,,,1",
        "s,,,b,,,,1",
    ],
)
def test_one_later_row_joins_its_list_though_no_event_marks_it(tmp_path, later):
    site = Site(tmp_path, searches="\n".join([FLAT, *SHOWN])).read()
    site.save(searches="\n".join([FLAT, *SHOWN, later]))
    rows = site.read().table("searches")
    assert (outcomes(rows), rows["price"].tolist()) == (".B", [90, 80])
    assert "1 clicks, bookings and cancellations were joined" in site.notes
    assert outcomes(read(tmp_path, FLAT, *SHOWN, later).rows) == ".B"


def test_a_booking_whose_list_is_missing_is_noted(tmp_path):
    reading = read(tmp_path, FLAT, *SHOWN, "t,2025-03-04 09:00,Ulm,b,2,80,0,1")
    assert reading.notes[0].startswith("1 clicks or bookings are a search of one row")


def test_an_id_that_is_used_daily_joins_nothing_across_days(tmp_path):
    days = range(1, links.MAX_REUSED + 2)
    lines = [line.replace("03-01", f"03-{day:02}") for day in days for line in SHOWN]
    lines = [FLAT, *lines, "s,2025-03-20 09:00,Ulm,b,1,80,1,0"]
    stored = Site(tmp_path, searches="\n".join(lines)).read().table("searches")
    assert outcomes(stored) == outcomes(read(tmp_path, *lines).rows) == ".." * len(days) + "c"


@pytest.mark.parametrize(
    "lines",
    [
        [HEADER, *LIST, event("click", 2), event("purchase", 4), event("refund", 6)],
        [
            f"{FLAT},clicked_at,booked_at,cancelled_at",
            f"{SHOWN[0]},,,",
            "s,2025-03-01 10:00,Ulm,b,2,80,1,2025-03-04 12:00,2025-03-02,,2025-03-06",
        ],
    ],
)
def test_a_date_sees_only_the_outcomes_before_it(tmp_path, lines):
    rows = Site(tmp_path, searches="\n".join(lines)).read().table("searches")
    seen = [outcomes(as_known_before(rows, date(2025, 3, day))) for day in range(2, 8)]
    assert seen == ["..", ".c", ".c", ".B", ".B", ".c"]


@pytest.mark.parametrize(
    ("yes", "no"), [("confirmed", "cancelled"), ("x", "(none)"), ("WAHR", "FALSCH"), ("2", "0.0E0")]
)
def test_an_outcome_may_be_worded_in_many_ways(tmp_path, yes, no):
    assert outcomes(read(tmp_path, FLAT, SHOWN[0][:-1] + no, SHOWN[1][:-1] + yes).rows) == ".B"


@pytest.mark.parametrize("word", ["(other)", "[null]", "NOT_SET", "<not provided>", "#N/A"])
def test_a_placeholder_is_no_hotel(tmp_path, word):
    reading = read(tmp_path, FLAT, SHOWN[0], SHOWN[1].replace(",b,", f",{word},"))
    assert reading.rejects["reason"].tolist() == ["no hotel_id"]


@pytest.mark.parametrize(
    ("header", "row", "hotels"),
    [
        ("price1,price2,price3,choice", "90,80,,choice2", ["1", "2"]),
        ("price_B,price_A,chosen", "80,90,b", ["A", "B"]),
        ("hotel_1_id,hotel_1_price,hotel_2_id,hotel_2_price,chosen", "2,90,1,80,1", ["2", "1"]),
        ("hotel.1,hotel.2,price.1,price.2,choice", "17,42,90,80,2.0", ["17", "42"]),
        ("hotel1,hotel2,price1,price2,clicked1,clicked2", "a,b,90,80,0,1", ["a", "b"]),
    ],
)
def test_init_maps_numbered_columns_of_alternatives(tmp_path, header, row, hotels):
    (file := tmp_path / "wide.csv").write_text(f"task,{header}\n1,{row}\n1,{row}\n")
    setup.init(str(file), config := tmp_path / "stayrank.toml")
    config.write_text(config.read_text().replace("# constants.", "constants."))
    rows = SEARCHES_SOURCE.read(load_settings(config).sources.searches).rows
    assert (rows["hotel_id"].tolist(), outcomes(rows)) == (hotels * 2, ".c.c")
    assert rows[["position", "price"]].values.tolist() == [[1, 90], [2, 80]] * 2


def test_a_further_column_may_be_typed_in_one_file_and_text_in_another(tmp_path):
    settings = '[sources.searches]\npath = "log*"\nattributes = ["pool", "view"]'
    site = Site(tmp_path, settings, log1=f"{FLAT},pool,view\n{SHOWN[0]},no,sea")
    typed = pd.read_csv(tmp_path / "log1.csv").assign(hotel_id="b", position=2, pool=True, view=3)
    typed.to_parquet(tmp_path / "log2.parquet")
    full = SEARCHES_SOURCE.read(site.settings.sources.searches).rows
    for rows in (site.read().table("searches"), full):
        assert rows[["pool", "view"]].values.tolist() == [[0, "sea"], [1, "3"]]


def test_an_id_that_is_used_again_goes_to_the_last_list_before(tmp_path):
    again = [line.replace("03-01", day) for day in ("03-04", "03-09") for line in LIST]
    assert outcomes(read(tmp_path, HEADER, *LIST, *again, event("booking", 6)).rows) == "...B.."


def test_an_outcome_goes_to_its_own_offer(tmp_path):
    offers = [f"{LIST[0]},plain", f"{LIST[1].replace(',b,', ',a,')},with breakfast"]
    booking = f"{event('booking', 2, 'a')},with breakfast"
    assert outcomes(read(tmp_path, f"{HEADER},offer_id", *offers, booking).rows) == ".B"


def test_an_outcome_finds_a_hotel_whose_id_lost_its_zeros(tmp_path):
    lines = [LIST[0], LIST[1].replace(",b,", ",007,"), event("click", 2, "7")]
    assert outcomes(read(tmp_path, HEADER, *lines).rows) == ".c"


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ("1,1,0 1,2,0 2,3,0 2,4,0", [1, 2, 3, 4]),
        ("0,0,0 0,1,0 1,0,0 1,1,0", [1, 2, 3, 4]),
        ("1,1,0 1,2,0 3,1,0 3,2,0", [1, 2, 5, 6]),
        ("1,1,1 1,1,0 2,1,1 2,1,0", [1, 2, 3, 4]),
        ("1,1,1 1,1,0 1,2,0 2,3,0", [1, 2, 3, 4]),
        ("1,0,ad 1,0,ad 1,1,organic 1,2,organic", [1, 2, 3, 4]),
        ("1,,cmp-7 1,,cmp-9 1,1, 1,2,", [1, 2, 3, 4]),
        ("1,1,0 1,2,1 1,3,0 1,4,1", [1, 2, 3, 4]),
    ],
)
def test_pages_and_paid_slots_make_one_list(tmp_path, places, expected):
    header = "search_id,searched_at,city,hotel_id,price,clicked,page,position,is_sponsored"
    lines = [f"s,2025-03-01,Ulm,h{n},90,0,{place}" for n, place in enumerate(places.split())]
    assert read(tmp_path, header, *lines).rows["position"].tolist() == expected


def test_an_unknown_event_about_a_hotel_stops_until_it_is_named(tmp_path):
    lines = HEADER, *LIST, event("tile_opened", 1)
    with pytest.raises(InputError, match=r"not known.*'tile_opened'"):
        read(tmp_path, *lines)
    assert outcomes(read(tmp_path, *lines, events={"Tile opened": "click"}).rows) == ".c"


def test_a_column_named_event_beside_outcomes_is_no_event(tmp_path):
    lines = [f"{line.replace('impression', 'Carnival')},{n}" for n, line in enumerate(LIST)]
    assert outcomes(read(tmp_path, f"{HEADER},clicked", *lines).rows) == ".c"


def test_bookings_that_join_no_list_stop_the_run(tmp_path):
    lost = [event("purchase", 2, search=f"order{n}") for n in range(6)]
    with pytest.raises(InputError, match=r"6 of 6 bookings.*no list before it"):
        read(tmp_path, HEADER, *LIST, *lost, max_rejected_share=1)


def test_each_night_brings_what_a_full_read_would(tmp_path):
    settings = '[sources.searches]\npath = "lists*.csv"\nbookings.path = "orders.csv"'
    lists = "search_id,searched_at,city,hotel_id,position,price,clicked\n" + "".join(
        f"{day},2025-03-0{day} 10:00,Ulm,{hotel},{place},90,0\n"
        for day in (1, 2)
        for place, hotel in enumerate("ab", 1)
    )
    head = "search_id,hotel_id,booked_at,status\n"
    booked = f"{head}1,b,2025-03-05 08:00,confirmed\n"
    corrected = lists.replace(",a,1,90,0", ",a,1,95,1")
    site = Site(tmp_path, settings, lists1=lists)
    for files, expected in (
        ({"orders": head}, "...."),
        ({"orders": booked}, ".B.."),
        ({"orders": booked.replace("confirmed", "cancelled") + "2,a,,ok\n"}, ".cB."),
        ({"orders": head, "lists2": corrected}, "c.c."),
        ({"lists3": lists}, "...."),
    ):
        site.save(**files)
        assert outcomes(site.read().table("searches")) == expected
        assert outcomes(SEARCHES_SOURCE.read(site.settings.sources.searches).rows) == expected


def test_nested_offers_are_unfolded_and_a_bad_one_names_its_line(tmp_path):
    hotels = [
        {"id": "a", "offers": [{"id": 1, "price": 90.125}, {"id": 2, "price": 99}]},
        {"id": "b", "offers": [{"id": 3, "price": "ask"}]},
    ]
    search = {"searched_at": "2025-03-01T10:00Z", "query": {"city": "Ulm"}, "clicked": False}
    lines = [json.dumps(search | {"search_id": n, "hotels": hotels[:n]}) for n in (1, 2)]
    columns = {"city": "query.city", "hotel_id": "hotels.id", "offer_id": "hotels.offers.id"}
    reading = read(tmp_path, *lines, columns=columns | {"price": "hotels.offers.price"})
    assert reading.rows[["position", "price"]].values.tolist() == [[1, 90.125], [2, 99]] * 2
    assert reading.rejects[["row", "reason"]].values.tolist() == [[2, "price is not a number"]]


@pytest.mark.parametrize("form", ["{};{}", '"[{}, {}]"', "\"['{}', '{}']\"", '"{{{},{}}}"'])
def test_lists_in_cells_may_be_written_in_several_ways(tmp_path, form):
    good = f"1,2025-03-01,Ulm,{form.format('a', 'b')},{form.format(90, 80.5)},b"
    uneven = f"9,2025-03-01,Ulm,{form.format('a', 'b')},90,"
    header = "search_id,searched_at,city,hotel_id,price,clicked_hotel"
    reading = read(tmp_path, header, good, good.replace("1,", "2,", 1), uneven)
    rows = reading.rows[["hotel_id", "position", "price", "clicked"]]
    assert rows.values.tolist() == [["a", 1, 90, False], ["b", 2, 80.5, True]] * 2
    assert reading.rejects["reason"].tolist() == ["its lists are of different lengths"]


def test_an_empty_day_and_a_row_of_totals_add_no_lists(tmp_path):
    header = "search_id,searched_at,city,hotel_id,price,clicked_hotel\n"
    lists = f"{header}1,2025-03-01,Ulm,a|b,90|80,b\nTotal,,,,170,\n"
    site = Site(tmp_path, '[sources.searches]\npath = "log*"', log1=lists, log2=header)
    assert outcomes(site.read().table("searches")) == ".c"


def test_choices_that_name_no_hotel_of_their_list_stop_the_run(tmp_path):
    lines = [f"{n},2025-03-01,Ulm,a|b,90|80,2" for n in range(6)]
    with pytest.raises(InputError, match=r"6 of 6 clicks.*clicked_hotel is not in its list"):
        read(tmp_path, "search_id,searched_at,city,hotel_id,price,clicked_hotel", *lines)


def test_a_visitor_is_stored_only_as_a_hash_that_lasts(tmp_path):
    log = "search_id,searched_at,city,hotel_id,position,price,clicked,visitor_id\n"
    log += "1,2025-03-01,Ulm,a,1,90,1,ann@x.test\n2,2025-03-01,Ulm,a,1,90,1,anonymous\n"
    site = Site(tmp_path / "one", searches=log).read()
    first, nobody = site.table("searches")["visitor_id"]
    site.save(searches=f"{log}3,2025-03-02,Ulm,a,1,90,1,ann@x.test\n")
    assert site.read().table("searches")["visitor_id"].dropna().tolist() == [first, first]
    assert pd.isna(nobody)
    assert "ann@" not in site.everything()
    assert stat.S_IMODE((site.folder / "data_lake/.keys/visitors").stat().st_mode) == 0o600
    assert Site(tmp_path / "two", searches=log).read().table("searches")["visitor_id"][0] != first
