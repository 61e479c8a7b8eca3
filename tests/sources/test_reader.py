import gzip
import io
from datetime import date

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stayrank.config.sources import BookingsSource, PricedSource
from stayrank.errors import InputError, SettingsError
from stayrank.sources import files
from stayrank.sources.dates import parse_dates
from stayrank.sources.numbers import parse_numbers
from stayrank.sources.sheets import load_sheets
from stayrank.sources.trade import read_bookings, read_hotels

CLEAN = "hotel_id,city,check_in,price\n007,Zürich,2024-03-25,1150.5\nNA,Zürich,2024-04-02,80\n"
TYPED = pd.DataFrame(
    {
        "hotel_id": ["007", "NA"],
        "city": "Zürich",
        "check_in": [date(2024, 3, 25), date(2024, 4, 2)],
        "price": [1150.5, 80],
    }
)


def read(tmp_path, content, name="b.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_bookings(BookingsSource(path=str(tmp_path / name), **options))


def workbook():
    with pd.ExcelWriter(buffer := io.BytesIO(), engine="openpyxl") as book:
        pd.DataFrame({"About": ["Exported on Monday"]}).to_excel(book, sheet_name="Notes")
        TYPED[:1].to_excel(book, sheet_name="March", index=False, startrow=3, startcol=1)
        TYPED[1:].iloc[:, ::-1].to_excel(book, sheet_name="April", index=False)
    return buffer.getvalue()


SAVED = {
    "semicolons.csv": CLEAN.replace(",", ";").replace("1150.5", "1.150,50 €"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "cp1252.csv": CLEAN.encode("cp1252"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "doubled-returns.csv": CLEAN.replace("\n", "\r\r\n"),
    "utf16-crlf.csv": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "title.csv": "Bookings, spring\n\n" + CLEAN.replace("\nNA", "\n,,,\n\nNA") + "Total,,,1230.5\n",
    "header.csv": CLEAN.replace("hotel_id,city,check_in", " Hotel ID ,CITY,Check-In"),
    "joined.csv": CLEAN.replace("\nNA", "\nhotel_id,city,check_in,price\nNA"),
    "dollars.csv": CLEAN.replace("1150.5", '"$1,150.50"'),
    "full-width.csv": CLEAN.replace("1150.5", "１１５０．５").replace("-03-", "－０３－"),
    "case.csv": CLEAN.replace("NA,Zürich", "NA, zürich "),
    "day-first.csv": CLEAN.replace("2024-03-25", "25.03.24").replace("2024-04-02", "2.4.24"),
    "month-first.csv": CLEAN.replace("2024-03-25", "3/25/2024").replace("2024-04-02", "4/2/2024"),
    "words.csv": CLEAN.replace("2024-03-25", "25-Mar-24").replace("2024-04-02", '"April 2, 2024"'),
    "serial.csv": CLEAN.replace("2024-03-25", "45376").replace("04-02", "04-02T23:30:00-05:00"),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "book.xlsx": workbook(),
    "typed.parquet": TYPED.to_parquet(),
    "lines.jsonl": TYPED.astype({"check_in": str}).to_json(orient="records", lines=True),
}
SAVED["crlf.jsonl"] = SAVED["lines.jsonl"].replace("\n", "\r\n\r\n")


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name):
    reading = read(tmp_path, SAVED[name], name)
    assert reading.rejects.empty
    assert reading.rows["hotel_id"].tolist() == ["007", "NA"]
    assert reading.rows["price"].tolist() == [1150.5, 80]
    clean = read(tmp_path, CLEAN).rows
    pd.testing.assert_frame_equal(*(r.drop(columns="currency") for r in (reading.rows, clean)))


@pytest.mark.parametrize("path", ["", "*.csv"])
def test_a_folder_or_glob_reads_every_file_and_keeps_identical_rows(tmp_path, path):
    for name in ("a.csv", "b.csv", ".hidden.csv"):
        (tmp_path / name).write_text(CLEAN)
    assert len(read_bookings(BookingsSource(path=str(tmp_path / path))).rows) == 4


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_first_accent_may_come_late_in_a_large_file(tmp_path, encoding):
    text = CLEAN.replace("price\n", "price\n" + "1,Bern,2024-01-01,5\n" * 60_000)
    assert read(tmp_path, text.encode(encoding)).rows["city"].iloc[-1] == "Zürich"


def test_a_later_export_of_a_booking_replaces_the_earlier(tmp_path):
    head = "booking_id,hotel_id,city,check_in,price\n"
    (tmp_path / "1.csv").write_text(head + "A,1,X,2024-01-01,10\nB,1,X,2024-01-01,10\n")
    (tmp_path / "2.csv").write_text(head + "A,1,X,2024-01-05,20\n")
    rows = read_bookings(BookingsSource(path=str(tmp_path))).rows
    assert dict(zip(rows["booking_id"], rows["price"], strict=True)) == {"A": 20, "B": 10}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("hotel_id,city,check_in,price\n1,X,01/02/2024,5\n", "date_order.*row 2.*01/02/2024"),
        ("hotel_id;city;check_in;price\n1;X;2024-01-02;1.150\n", "decimal.*1.150"),
        ("hotel_id,city,check_in,cost\n1,X,2024-01-02,5\n", "columns\\].*no column 'price'"),
        (CLEAN.replace("007", '"007'), "unclosed quote"),
        ("", "is empty"),
        (bytes(range(256)) * 4, "b.csv"),
    ],
)
def test_an_unusable_file_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(tmp_path, content)
    assert "b.csv" in str(caught.value)


def test_settings_decide_what_the_file_cannot(tmp_path):
    text = "hotel_id;town;check_in;price\n1;X;01/02/2024;1.150\n"
    rows = read(tmp_path, text, date_order="day-first", decimal=",", columns={"city": "Town"}).rows
    assert (rows["check_in"].item(), rows["price"].item()) == (pd.Timestamp("2024-02-01"), 1150)
    with pytest.raises(SettingsError, match="did you mean 'city'"):
        read(tmp_path, text, columns={"cty": "town"})


def test_bad_rows_are_rejected_with_their_row_and_reason(tmp_path):
    lines = [
        "hotel_id,city,check_in,check_out,price,stars",
        "1,X,2024-01-02,2024-01-03,5,unrated",
        "1,X,2024-01-02,2024-01-03,,3",
        "",
        "1,X,2024-01-02,2024-01-03,-5,3",
        "1,X,2024-01-02,2024-01-01,5,3",
        "1,X,2024-01-02,2025-01-01,5,3",
        "1,X,2024-02-30,2024-03-01,5,3",
        "1,X,2024-01-02,2024-01-03,1,150,3",
    ]
    reading = read(tmp_path, "\n".join(lines))
    assert reading.rejects.set_index("row")["reason"].to_dict() == {
        3: "no price",
        5: "negative price",
        6: "check-out before check-in",
        7: "stay over 90 nights (max_nights)",
        8: "check_in is not a date",
        9: "more cells than the header; quote the separators",
    }
    assert reading.rejects["cell"].dropna().tolist() == ["2024-02-30"]
    assert len(reading.rows) == 1
    with pytest.raises(InputError, match=r"6 bad rows of 7.*max_rejected_share"):
        reading.require_enough(BookingsSource(path="b.csv"), "sources.bookings")


@pytest.mark.parametrize(
    ("header", "kept", "gone"), [("Status", "Cancellable", "CANCELED"), ("is_canceled", "0", "1")]
)
def test_a_booking_marked_as_cancelled_never_counts(tmp_path, header, kept, gone):
    text = (
        f"hotel_id,city,check_in,price,{header}\n1,X,2024-01-02,5,{kept}\n2,X,2024-01-02,5,{gone}"
    )
    assert read(tmp_path, text).rows["cancelled_on"].notna().tolist() == [False, True]


def test_undeclared_booking_columns_stay_out_of_the_lake_unless_named(tmp_path):
    text = "hotel_id,city,check_in,price,name,Chain\n1,X,2024-01-02,5,A Guest,yes\n"
    assert "A Guest" not in read(tmp_path, text).rows.to_csv()
    assert read(tmp_path, text, attributes=["chain"]).rows["chain"].item() == 1


def test_hotels_keep_named_attributes_and_count_amenities(tmp_path):
    (tmp_path / "h.csv").write_text(
        'hotel_id,amenities,Floor Area,kind\n1,"[""Pool"", ""Bar, late""]",20.5,Inn\n'
        "2,wifi; spa; gym,n/a,INN\n3,7,31,Inn\n"
    )
    rows = read_hotels(
        PricedSource(path=str(tmp_path / "h.csv"), attributes=["floor area", "kind"])
    ).rows
    assert rows["amenities"].tolist() == [2, 3, 7]
    assert rows["floor_area"].dropna().tolist() == [20.5, 31]
    assert set(rows["kind"]) == {"Inn"}


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="Split it"):
        read(tmp_path, gzip.compress(CLEAN.encode() * 1000), "b.csv.gz")


@given(st.integers(-(10**10), 10**10), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amount_survives_any_convention(cents, marks):
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_numbers(pd.Series([written], dtype="str"), None).item() == cents / 100


def test_times_become_instants():
    written = ["1700000000", "1700000000000", "2023-11-14T22:13:20Z", "11/15/2023 7:13:20 AM"]
    written += ["2023-11-14 23:13:20+01:00", "soon", None]
    times = parse_dates(pd.Series(written, dtype="str"), None, "Asia/Tokyo")
    assert (times[:5] == pd.Timestamp("2023-11-14 22:13:20", tz="UTC")).all()
    assert times[5:].isna().all()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_carriage_return_within_a_line_does_not_end_its_row(tmp_path, ending):
    rows = ["a,b,c", "1,Clean.\r<br/>Quiet.,x", '2,"Near\rby","y"', ""]
    (tmp_path / "a.csv").write_bytes(ending.join(rows).encode())
    [sheet] = load_sheets(tmp_path / "a.csv", ["a", "b"], None)
    assert sheet.cells.to_numpy().tolist() == [
        ["1", "Clean. <br/>Quiet.", "x"],
        ["2", "Near by", "y"],
    ]


def test_rows_of_any_width_and_quoting_keep_their_numbers(tmp_path):
    rows = ['1, x ,"a,b"', "", ',"say ""hi""",', '2,"two\r\nlines",NA', ",,", '3,5"', "4,5,6,7"]
    rows += ['5, "x,y",3,,']
    (tmp_path / "a.csv").write_bytes("\r\n".join(['\ufeff"a",b,c', *rows]).encode())
    [sheet] = load_sheets(tmp_path / "a.csv", ["a", "b"], None)
    assert (sheet.header, list(sheet.malformed)) == (["a", "b", "c"], [8])
    assert sheet.cells.fillna("").T.to_dict("list") == {
        2: ["1", "x", "a,b"],
        4: ["", 'say "hi"', ""],
        5: ["2", "two\nlines", "NA"],
        7: ["3", '5"', ""],
        9: ["5", "x,y", "3"],
    }
