import pandas as pd
import pytest

from stayrank.config.sources import SearchesSource
from stayrank.errors import InputError
from stayrank.sources.searches import SEARCHES_SOURCE, read_new_searches

HEADER = "search_id,searched_at,city,hotel_id,position,price,clicked,booked,email\n"


def read(tmp_path, *rows, header=HEADER):
    lines = [f"{row[0]},2025-03-01 10:00,Paris,{row[2:]},ann@x.test\n" for row in rows]
    (path := tmp_path / "searches.csv").write_text(header + "".join(lines))
    return SEARCHES_SOURCE.read(SearchesSource(path=str(path)))


def test_a_hotel_shown_twice_keeps_its_higher_place_and_its_booking(tmp_path):
    reading = read(tmp_path, "1,a,3,90,0,1", "1,b,2,80,0,0", "1,a,1,90,0,0")
    rows = reading.rows.set_index("hotel_id")
    assert rows.loc["a", ["position", "clicked", "booked"]].tolist() == [1, True, True]
    assert len(rows) == 2
    assert reading.notes[0].startswith("1 rows show a hotel again")
    assert "email" not in rows


def test_bad_rows_and_searches_are_rejected_by_rule(tmp_path):
    reading = read(
        tmp_path,
        *("1,a,1,90,1,0", "1,b,1,80,0,0"),
        *("2,a,1,90,0,0", "2,b,2,80,1,0", "2,c,3,85000,0,0", "2,d,4,0,0,0", "2,e,,70,1,1"),
    )
    assert reading.rows["hotel_id"].tolist() == ["a", "b"]
    reasons = reading.rejects.set_index("row")["reason"].sort_index()
    assert reasons.index.tolist() == [2, 3, 6, 7, 8]
    for row, words in {2: "one position", 6: "median", 7: "above zero", 8: "position"}.items():
        assert words in reasons[row]


def test_positions_from_zero_count_from_one(tmp_path):
    assert read(tmp_path, "1,a,0,90,1,0", "1,b,1,80,0,0").rows["position"].tolist() == [1, 2]


def test_a_log_needs_an_outcome(tmp_path):
    with pytest.raises(InputError, match="neither `clicked` nor `booked`"):
        read(tmp_path, "1,a,1,90,1,0", header=HEADER.replace("clicked,booked", "x,y"))


def test_either_form_of_the_stay_gives_the_other():
    shown = {
        "search_id": ["1", "2"],
        "searched_at": "2025-03-01 10:00",
        "city": "P",
        "hotel_id": "a",
    }
    stay = {"check_in": ["2025-03-08", None], "check_out": ["2025-03-10", None]}
    stay |= {"lead_days": [None, 7], "nights": [None, 2]}
    frame = pd.DataFrame(shown | stay | {"position": 1, "price": 90, "booked": 1, "stars": 0})
    rows = SEARCHES_SOURCE.read(SearchesSource(path="frame"), frame).rows
    assert rows[["check_in", "lead_days", "nights"]].drop_duplicates().values.tolist() == [
        [pd.Timestamp("2025-03-08"), 7, 2]
    ]
    assert rows["stars"].isna().all()


def test_new_searches_need_no_position_or_outcome(tmp_path):
    (path := tmp_path / "new.csv").write_text("srch;city;hotel_id;price\n1;Paris;a;90,50\n")
    source = SearchesSource(path="log.csv", columns={"search_id": "srch", "clicked": "click_bool"})
    assert read_new_searches(path, source).rows["price"].tolist() == [90.5]
    reading = read_new_searches(path, source.model_copy(update={"attributes": ["Sea view"]}))
    assert reading.notes == ["These searches lack 'Sea view', and are scored without."]
    assert "sea_view" not in reading.rows
