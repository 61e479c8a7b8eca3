"""Files and tables as warehouses write them, each with its right value. All data is invented."""

import bz2
import gzip
import json
import lzma
import sqlite3
import sys
import uuid
from contextlib import closing
from datetime import date
from decimal import Decimal

import deltalake
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from source_projects import Site

from stayrank.config.sources import BookingsSource
from stayrank.errors import InputError
from stayrank.sources import sheets
from stayrank.sources.grid import typed_sheet
from stayrank.sources.trade import count_amenities, read_bookings

CSV = b"hotel_id,city,check_in,price\n7,Ulm,2024-03-05,90\n"
ROW = {"hotel_id": 7, "city": "Ulm", "check_in": "2024-03-05", "price": 90}


@pytest.fixture
def case(tmp_path):
    return lambda name: Site(tmp_path, case=name)


@pytest.fixture
def folder(tmp_path):
    def site_with(files, settings=""):
        for name, data in files.items():
            (tmp_path / "exports" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "exports" / name).write_bytes(data)
        return Site(tmp_path, f'[sources.bookings]\npath = "exports"\n{settings}')

    return site_with


def parquet(**columns):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({name: [value] for name, value in ROW.items()} | columns), sink)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("binary-search-id", 240),
        ("day-without-a-click", 240),
        ("duckdb-in-memory", 240),
        ("flags-from-decimal-columns", 60),
        ("folder-skips-other-endings", 240),
        ("job-marker-and-empty-part", 240),
        ("json-lines-named-json", 240),
        ("parquet-without-ending", 240),
    ],
)
def test_every_row_of_a_log_is_read(case, monkeypatch, name, rows):
    monkeypatch.setenv("LOG_URL", "duckdb:///:memory:")
    searches = case(name).read().table("searches")
    assert len(searches) == rows
    assert 0 < searches["clicked"].sum() < rows / 2


def test_ids_from_decimal_columns_are_whole(case):
    hotels = case("ids-from-decimal-columns").read().table("searches")["hotel_id"]
    assert set(hotels) == {str(number) for number in range(101, 109)}


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (pa.array([Decimal(0)], pa.decimal128(38, 9)), "0"),
        (pa.array([Decimal(108)], pa.decimal128(9, 3)), "108"),
        (["108.000000000"], "108"),
        ([b"H7"], "H7"),
        ([b"\x00\xff"], "00ff"),
        (pa.array([uuid.UUID(int=7).bytes], pa.uuid()), str(uuid.UUID(int=7))),
    ],
)
def test_an_id_of_any_type_is_text(folder, cells, wanted):
    assert folder({"a": parquet(hotel_id=cells)}).read().table()["hotel_id"].item() == wanted


@pytest.mark.parametrize("name", ["date-with-its-hour", "weekday-before-the-date"])
def test_a_date_with_more_than_its_day(case, name):
    days = sorted(case(name).read().table()["check_in"])
    assert days == [date(2025, 5, day) for day in range(1, 25)]


@pytest.mark.parametrize(
    "written",
    ["2025-05-02 15", "20250502T15", "Fri, 2025/05/02", "2025-05-02 (Fri)", "Fri 2 May 2025"],
)
def test_other_spellings_of_such_dates(folder, written):
    site = folder({"a.json": json.dumps(ROW | {"check_in": written}).encode()})
    assert site.read().table()["check_in"].item() == date(2025, 5, 2)


def test_a_weekday_does_not_hide_that_a_date_has_two_readings(folder):
    with pytest.raises(InputError, match="date_order"):
        folder({"a.csv": CSV.replace(b"2024-03-05", b"Fri 02/05/2025")}).read()


def test_a_stay_given_as_an_instant_needs_its_time_zone(folder):
    midnight = pd.DatetimeIndex(["2024-03-06 00:00+09:00"]).tz_convert("UTC")
    site = folder({"a.parquet": parquet(check_in=midnight)})
    with pytest.raises(InputError, match="Set time_zone"):
        site.read()
    site.add_settings('time_zone = "Asia/Tokyo"')
    assert site.read().table()["check_in"].item() == date(2024, 3, 6)


def test_a_bare_dollar_is_not_the_one_that_is_marked(case):
    site = case("bare-dollar-beside-another").read()
    assert site.history().currencies == {"Avonby": "$", "Brunmouth": "CAD"}
    site.save(bookings=(site.folder / "bookings.csv").read_text().replace("Brunmouth", "Avonby"))
    with pytest.raises(InputError, match="what \\$ means"):
        site.read()
    assert set(site.add_settings('currency = "USD"').read().table()["currency"]) == {"USD", "CAD"}


def test_an_available_night_without_a_price_is_not_sold_out(case):
    site = case("available-without-price").read()
    assert site.table("rates")["is_available"].all()
    assert "63 nights are marked available and have no price" in site.notes
    assert "sold out" not in site.notes


@pytest.mark.parametrize(
    "written",
    [
        '{"spa": false, "pool": null, "wifi": true}',
        "{'spa': False, 'pool': 0, 'wifi': 'free'}",
        "spa: no; pool=false; wifi",
        '[{"name": "spa", "value": false}, {"name": "wifi", "value": true}]',
    ],
)
def test_an_amenity_that_a_hotel_lacks_is_not_counted(written):
    assert count_amenities(written) == 1


def test_files_are_known_by_their_content_and_the_others_are_named(folder):
    tables = {
        "a.csv.bz2": bz2.compress(CSV),
        "b.xz": lzma.compress(CSV),
        "c.csv": gzip.compress(CSV),
        "d.xls": CSV,
        "e.json": json.dumps([ROW], indent=2).encode(),
        "f.parquet.gz": gzip.compress(parquet()),
        "g.gz": parquet(),
    }
    others = {
        "README.md": b'# Exports\nEach has a "price, per night.\n',
        "schema.json": json.dumps([{"name": "price", "type": "FLOAT"}], indent=2).encode(),
        "logo.png": b"\x89PNG" + bytes(range(256)) * 9,
        "empty.csv": b"",
        "a.csv.bak": CSV,
        "_SUCCESS": b"",
        "_temporary/h.csv": CSV,
    }
    site = folder(tables | others).read()
    assert len(site.table()) == len(tables)
    assert [name for name in others if name not in site.notes] == []


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("b", parquet()[:-20], "damaged"),
        ("b.zst", pa.compress(CSV * 50, "zstd", asbytes=True)[:-5], "damaged"),
        ("b.avro", b"Obj\x01\x04", "Avro"),
        ("metadata/v1.metadata.json", b"{}", "Iceberg"),
    ],
    ids=["parquet", "zstd", "avro", "iceberg"],
)
def test_a_table_that_cannot_be_read_is_never_passed_over(folder, name, data, message):
    with pytest.raises(InputError, match=message):
        folder({"a.csv": CSV, name: data}).read()


def test_a_file_of_two_encodings_loses_no_accent(folder):
    rows = "7,Köln,2024-03-05,90\n".encode() + "8,Zürich,2024-03-05,90\n".encode("cp1252")
    (site := folder({"a.csv": CSV + rows})).read()
    assert {*site.table()["city"]} == {"Ulm", "Köln", "Zürich"}


def test_a_key_that_the_settings_name_may_be_absent_from_one_json_file(folder):
    days = {"1.jsonl": ROW, "2.jsonl": ROW | {"storno": True, "spa": 1}}
    settings = 'attributes = ["spa"]\ncolumns.is_cancelled = "storno"'
    site = folder({name: json.dumps(row).encode() for name, row in days.items()}, settings)
    assert site.read().table()[["cancelled_on", "spa"]].count().tolist() == [1, 1]
    with pytest.raises(InputError, match="no column 'strono'"):
        folder({}, settings.replace("storno", "strono")).read()


def test_a_delta_table_gives_its_current_rows(case):
    site = case("delta-table").read()
    rows = site.table()
    assert (len(rows), rows["cancelled_on"].isna().sum(), rows["hotel_id"].nunique()) == (93, 66, 3)
    assert site.read().outcome.status == "unchanged"
    gone = rows["hotel_id"].iloc[0]
    deltalake.DeltaTable(site.folder / "bookings").delete(f"hotel_id = '{gone}'")
    assert len(site.read().table()) == (rows["hotel_id"] != gone).sum()


def test_a_delta_table_is_never_read_as_plain_files(case, monkeypatch):
    folder = case("delta-table").folder
    with pytest.raises(InputError, match="part of a Delta table"):
        Site(folder, '[sources.bookings]\npath = "bookings/*.parquet"').read()
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"`delta` extra.*is a Delta table"):
        Site(folder, '[sources.bookings]\npath = "bookings"').read()


def test_the_last_version_appended_to_a_delta_table_wins(folder):
    site = folder({})
    for price in range(81, 87):
        rows = pa.Table.from_pylist([ROW | {"booking_id": "B1", "price": price}])
        deltalake.write_deltalake(site.folder / "exports", rows, mode="append")
    assert site.read().table()["price"].item() == 86


def test_a_delta_table_with_deletion_vectors(folder):
    site, rows = folder({}), pa.Table.from_pylist([ROW, ROW | {"hotel_id": 8}])
    vectors = {"delta.enableDeletionVectors": "true"}
    deltalake.write_deltalake(site.folder / "exports", rows, configuration=vectors)
    deltalake.DeltaTable(site.folder / "exports").delete("hotel_id = 7")
    assert site.read().table()["hotel_id"].item() == "8"


@pytest.mark.parametrize(
    "cells",
    [
        {"price": [1.125], "rooms": [2.0], "check_in": [date(2024, 3, 5)]},
        {"price": [90.0], "rooms": [2.5]},
        {"price": [float("nan")], "check_in": [20240305]},
        {"price": [float("inf")]},
        {"check_in": [pd.Timestamp("2024-03-05 23:30")], "stars": [True]},
        {"check_in": [pd.Timestamp("2024-03-05 00:30", tz="Asia/Tokyo")]},
        {"cancelled_on": [date(9999, 12, 31)], "booked_on": [date(1900, 1, 1)]},
    ],
)
def test_a_typed_column_reads_as_its_text_does(tmp_path, monkeypatch, cells):
    (tmp_path / "a").write_bytes(parquet(**cells))
    source = BookingsSource(path=str(tmp_path / "a"))
    typed = read_bookings(source)
    monkeypatch.setattr(sheets, "typed_sheet", lambda *given: typed_sheet(*given[:-1], False))
    for part in ("rows", "rejects"):
        pd.testing.assert_frame_equal(getattr(typed, part), getattr(read_bookings(source), part))


def test_a_partitioned_delta_table_inside_a_folder(folder):
    site = folder({"a.csv": CSV})
    rows = pa.Table.from_pylist([ROW, ROW | {"city": "São Paulo"}])
    for _ in range(2):
        deltalake.write_deltalake(
            site.folder / "exports/t", rows, partition_by="city", mode="overwrite"
        )
    assert site.read().table()["city"].value_counts().to_dict() == {"Ulm": 2, "São Paulo": 1}


@pytest.mark.parametrize(
    ("name", "bookings"), [("amendment-arrives-late", 1), ("join-borrows-updated-at", 5)]
)
def test_a_change_that_updated_at_does_not_show(case, monkeypatch, name, bookings):
    monkeypatch.setenv("LOG_URL", "sqlite:///log.db")  # beside the settings, not the process
    site = case(name)
    for night in ("night1.sql", "night2.sql"):
        with closing(sqlite3.connect(site.folder / "log.db")) as database:
            database.executescript((site.folder / night).read_text())
        site.read()
    assert site.table("searches")["booked"].sum() == bookings


@pytest.mark.parametrize("files", ["'b.csv'", "read_csv(['./b.csv'])", "'*.csv'"])
def test_a_query_over_files_starts_from_the_settings(tmp_path, monkeypatch, files):
    (tmp_path / "b.csv").write_bytes(CSV.replace(b"Ulm", b"Bath"))
    monkeypatch.chdir(tmp_path)
    query = f"SELECT * FROM {files} WHERE city <> 'St. Ives'"
    site = Site(tmp_path / "Jo's [1], b", f'[sources.bookings]\nquery = "{query}"', b=CSV.decode())
    assert site.read().table()["city"].item() == "Ulm"
