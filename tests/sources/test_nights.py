"""Reading night by night costs what changed, and gives what one full read gives."""

import json
import random
import sqlite3
from contextlib import ExitStack, closing
from datetime import date, datetime, timedelta

import pandas as pd
import pytest
from adbc_driver_postgresql import dbapi
from source_projects import Site

from stayrank.errors import InputError
from stayrank.schemas.searches import SEARCHES
from stayrank.schemas.sources import BOOKINGS
from stayrank.sources import changes, files, increments, sheets
from stayrank.sources.searches import SEARCHES_SOURCE
from stayrank.sources.trade import read_bookings
from stayrank.tasks.sources import SOURCE_STAGES

HEAD = "booking_id,hotel_id,city,booked_on,check_in,price\n"
FOLDER = '[sources.bookings]\npath = "exports"\nattributes = ["floor"]\nmax_rejected_share = 0.9\n'
QUERY = FOLDER.replace('path = "exports"', 'url_env = "DB"\nquery = "SELECT * FROM stays"')


class Business:
    """Bookings that are made, amended, cancelled and deleted at random."""

    def __init__(self, seed):
        self.random, self.rows, self.made = random.Random(seed), {}, 0
        self.now = datetime(2024, 1, 20)

    def _details(self):
        pick = self.random.choice
        booked = self.now.date() - timedelta(pick([0, 0, 1, 35]))  # some arrive late
        return {
            "booked_on": str(booked),
            "check_in": str(booked + timedelta(pick(range(40)))),
            "price": pick([80.5, 99, 120.25, 120.25, 140, 150, -1]),
            "floor": pick(["1", "2", "3", None] * 8 + ["top"]),
            "status": "Confirmed",
        }

    def night(self):
        """Give the rows that are new or changed."""
        self.now += timedelta(self.random.choice([0, 1, 9, 20]), hours=1)
        old = list(self.rows)
        changed = self.random.sample(old, min(len(old), self.random.randint(0, 4)))
        for number in changed:
            cancelled = {"status": "Cancelled", "price": 0}
            self.rows[number] |= self.random.choice([self._details(), cancelled])
        for _ in range(self.random.randint(3, 8)):
            self.made += 1
            named = f"B{self.made}" if self.made % 5 else None
            where = {"hotel_id": str(self.made % 4), "city": "Ulm" if self.made % 4 else "Bath"}
            self.rows[self.made] = {"booking_id": named, **where, **self._details()}
            changed.append(self.made)
        for number in changed:
            self.rows[number]["updated_at"] = str(self.now)
        return pd.DataFrame([self.rows[number] for number in changed])

    def delete_one(self):
        del self.rows[self.random.choice(list(self.rows))]

    @property
    def table(self):
        return pd.DataFrame(list(self.rows.values()))


def assert_as_a_full_read(site):
    outcome = SOURCE_STAGES["bookings"].fn(site.settings)
    full = read_bookings(site.settings.sources.bookings)
    stored = BOOKINGS.conform(site.lake.read(BOOKINGS))
    pd.testing.assert_frame_equal(stored, BOOKINGS.conform(full.rows), check_like=True)
    assert sorted(site.table("rejects")["reason"]) == sorted(full.rejects["reason"])
    assert set(full.notes) <= set(outcome.notes)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 12))]
)
def test_any_sequence_of_exports_equals_one_full_read(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(sheets, "BLOCK_CHARACTERS", 900)
    monkeypatch.setattr(increments, "ROWS_AT_ONCE", 12)
    site, business, folder = Site(tmp_path, FOLDER), Business(seed), tmp_path / "exports"
    folder.mkdir()
    for night in range(7):
        rows, exports = business.night(), sorted(folder.iterdir())
        step = (
            business.random.choice(["file", "file", "append", "rewrite", "remove"])
            if night > 1
            else "file"
        )
        if step == "append":
            rows[list(pd.read_csv(exports[-1]))].to_csv(
                exports[-1], index=False, header=False, mode="a"
            )
        else:
            rows.to_csv(folder / f"{night}.csv", index=False)
        if step == "rewrite":
            lines = (file := business.random.choice(exports)).read_text().splitlines(keepends=True)
            file.write_text("".join(lines[:2] + lines[3:]))
        elif step == "remove":
            business.random.choice(exports).unlink()
        assert_as_a_full_read(site)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 6))]
)
def test_any_sequence_of_late_outcomes_equals_one_full_read(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(increments, "ROWS_AT_ONCE", 15)
    site, pick = Site(tmp_path, '[sources.searches]\npath = "*.csv"'), random.Random(seed).choice
    site.add_settings('max_rejected_share = 1\nskip_checks = ["lost_outcomes"]')
    for day in range(1, 6):
        lines = ["event,search_id,searched_at,city,hotel_id,position,price"]
        for search in (f"{day}a", f"{day}b", "again"):
            lines += [f"list,{search},2025-03-0{day} 08:00,Ulm,h{n},{n},90" for n in (1, 2)]
        for hour in range(10, 15):
            kind, search = pick(["click", "booking", "refund"]), f"{pick(range(1, day + 1))}a"
            when = f"2025-03-0{day} {hour}:00"
            lines.append(f"{kind},{pick([search, search, 'again'])},{when},,h{pick('12')},,")
        site.save(**{str(day): "\n".join(lines)})
        if day == 4:
            (tmp_path / f"{pick('123')}.csv").unlink()
        outcome = SOURCE_STAGES["searches"].fn(site.settings)
        full = SEARCHES_SOURCE.read(site.settings.sources.searches)
        pd.testing.assert_frame_equal(site.lake.read(SEARCHES), SEARCHES.conform(full.rows))
        assert (outcome.rejected, {*full.notes} - {*outcome.notes}) == (len(full.rejects), set())


def save(site, table):
    with closing(sqlite3.connect(site.folder / "site.db")) as database:
        table.to_sql("stays", database, if_exists="replace", index=False)


@pytest.fixture
def queried(tmp_path, monkeypatch):
    monkeypatch.setenv("DB", f"sqlite:///{tmp_path / 'site.db'}")
    return Site(tmp_path, QUERY)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 12))]
)
def test_any_sequence_of_updates_and_deletions_equals_one_full_query(queried, seed):
    business = Business(seed)
    for night in range(7):
        business.night()
        if night % 2:
            business.delete_one()
        save(queried, business.table)
        assert_as_a_full_read(queried)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 12))]
)
def test_commits_in_any_order_equal_one_full_query(postgresql, tmp_path, monkeypatch, seed):
    """Each change has a transaction of its own, which may stay open over several nights' reads."""
    monkeypatch.setenv("DB", postgresql)
    monkeypatch.setattr(changes, "SPAN_ROWS", 3)
    site = Site(tmp_path, QUERY.replace("* FROM stays", "* FROM late"))
    business, waiting = Business(seed), {}
    with ExitStack() as stack:

        def begin(statement):
            connection = stack.enter_context(dbapi.connect(postgresql))
            with connection.cursor() as cursor:
                cursor.execute(statement)
            return connection

        begin("DROP TABLE IF EXISTS late").commit()
        begin(
            """CREATE TABLE late (number INT, booking_id TEXT, hotel_id INT, city TEXT,
            booked_on DATE, check_in DATE, price NUMERIC, floor TEXT, status TEXT,
            updated_at TIMESTAMPTZ)"""
        ).commit()
        stored = {}
        for night in range(7):
            business.night()
            business.delete_one()
            for number in sorted((stored.keys() | business.rows.keys()) - waiting.keys()):
                if (row := business.rows.get(number)) != stored.get(number):
                    stored[number] = row and dict(row)
                    rows = json.dumps([row | {"number": number}] if row else [])
                    waiting[number] = begin(
                        f"""WITH gone AS (DELETE FROM late WHERE number = {number}) INSERT INTO late
                        SELECT * FROM json_populate_recordset(NULL::late, '{rows}')"""
                    )
            share = 0.5 if 0 < night < 6 else 1
            for number in business.random.sample(list(waiting), round(share * len(waiting))):
                waiting.pop(number).commit()
            assert_as_a_full_read(site)


def test_a_query_fetches_only_the_spans_in_which_a_row_changed(queried, monkeypatch):
    monkeypatch.setattr(changes, "SPAN_ROWS", 4)
    days = [str(date(2024, 1, 1) + timedelta(n // 2)) for n in range(20)]
    table = pd.DataFrame({"booking_id": range(1, 21), "check_in": days, "updated_at": days})
    table = table.assign(hotel_id=1, city="Ulm", price=90, floor=1)
    save(queried, table)
    assert "0 new or changed rows" in queried.read().read().notes
    table.loc[4, ["price", "updated_at"]] = 70, "2024-02-01"
    save(queried, table.drop(10))
    rows = queried.read().table()
    assert "7 new or changed rows" in queried.notes
    assert (len(rows), rows["price"].sum()) == (19, 18 * 90 + 70)


def test_an_empty_answer_deletes_nothing(queried):
    business = Business(0)
    save(queried, business.night())
    before = queried.read().table()
    save(queried, business.table[:0])
    with pytest.raises(InputError, match="returned no rows"):
        queried.read()
    pd.testing.assert_frame_equal(queried.table(), before)


@pytest.fixture
def monthly(tmp_path):
    (tmp_path / "exports").mkdir()
    for month in (1, 2, 3):
        rows = "".join(f"{month}{n},1,Ulm,2024-0{month}-0{n},2024-04-01,90\n" for n in (1, 2))
        (tmp_path / "exports" / f"{month}.csv").write_text(HEAD + rows)
    return Site(tmp_path, '[sources.bookings]\npath = "exports"\n').read()


def test_a_long_history_does_not_hide_a_night_of_bad_rows(monthly):
    def export(name, prices):
        rows = (f"{name}-{n},1,Ulm,2024-03-20,2024-04-01,{p}\n" for n, p in enumerate(prices))
        (monthly.folder / f"exports/{name}.csv").write_text(HEAD + "".join(rows))

    export(4, [90] * 5_000)
    export(5, [90] * 60 + ["n/k"] * 60)
    assert len(monthly.read().table("rejects")) == 60
    export(6, [90] * 60 + ["n/k"] * 60)
    with pytest.raises(InputError, match="60 bad rows of 120 new ones"):
        monthly.read()
    assert len(monthly.table()) == 5_066
    export(6, [90] * 100 + ["n/k"] * 20)
    assert len(monthly.read().table()) == 5_166


def written(site):
    return {f.name: f.stat().st_mtime_ns for f in (site.folder / "data_lake/bookings").iterdir()}


def test_a_night_opens_only_the_changed_file_and_writes_only_its_month(monthly, monkeypatch):
    before, opened, open_file = written(monthly), [], files.File.open
    monkeypatch.setattr(files.File, "open", lambda f: opened.append(f.name[-5:]) or open_file(f))
    assert (monthly.read().outcome.status, opened) == ("unchanged", [])
    with (monthly.folder / "exports/3.csv").open("a") as file:
        file.write("33,1,Ulm,2024-03-03,2024-04-01,90\n")
    assert "1 new or changed rows were read" in monthly.read().notes
    assert opened == ["3.csv"]
    assert [name for name, at in written(monthly).items() if at != before[name]] == [
        "2024-03.parquet"
    ]
    (monthly.folder / "exports/1.csv").touch()
    assert monthly.read().outcome.status == "unchanged"


@pytest.mark.parametrize("bad", [HEAD + "9,1,Ulm,2024-03-09,soon,90\n", "", "a,b\n1,2\n"])
def test_a_bad_export_leaves_the_table_as_it_was_until_it_is_mended(monthly, bad):
    before, export = written(monthly), monthly.folder / "exports/2.csv"
    export.write_text(bad)
    with pytest.raises(InputError):
        monthly.read()
    assert written(monthly) == before
    export.unlink()
    assert len(monthly.read().table()) == 4


@pytest.mark.parametrize(
    "lost", ["bookings/2024-02.parquet", ".sources/bookings/*.arrow", "*/*/*.json"]
)
def test_a_lost_file_of_the_lake_is_made_again(monthly, lost):
    before = monthly.table()
    next((monthly.folder / "data_lake").glob(lost)).unlink()
    pd.testing.assert_frame_equal(monthly.read().table(), before)
    kept = monthly.folder / "data_lake/.sources/bookings"
    assert all(f.stem in (kept / "manifest.json").read_text() for f in kept.glob("*.arrow"))


def test_a_day_without_bookings_is_fine_but_a_source_without_any_is_not(monthly):
    (monthly.folder / "exports/4.csv").write_text(HEAD)
    assert len(monthly.read().table()) == 6
    for month in (1, 2, 3):
        (monthly.folder / f"exports/{month}.csv").unlink()
    with pytest.raises(InputError, match="no rows"):
        monthly.read()
    assert len(monthly.table()) == 6


def test_a_day_that_could_be_in_either_month_follows_the_other_files(monthly):
    (monthly.folder / "exports/4.csv").write_text(HEAD + "41,1,Ulm,25/03/2024,26/03/2024,90\n")
    monthly.read()
    (monthly.folder / "exports/5.csv").write_text(HEAD + "51,1,Ulm,01/04/2024,02/04/2024,90\n")
    assert monthly.read().table()["check_in"].max() == date(2024, 4, 2)
    assert "Dates are read day-first" in monthly.notes


@pytest.mark.parametrize("name", ["b.csv", "b.jsonl", "b.parquet"])
def test_the_size_of_a_block_changes_nothing(tmp_path, monkeypatch, name):
    rows = pd.DataFrame({"hotel_id": range(1, 61), "city": "Ulm", "price": "1,150"})
    rows["check_in"] = ["01/02/2024"] * 59 + ["25/02/2024"]
    rows["hotel_name"] = ['The "Inn",\nUlm', None, "Spa"] * 20
    rows.loc[40, "price"], rows.loc[50, "price"] = "free", "80.5"
    rows.to_csv(tmp_path / "b.csv", index=False)
    rows.to_parquet(tmp_path / "b.parquet")
    lines = (json.dumps(row.dropna().to_dict()) for _, row in rows.iterrows())
    (tmp_path / "b.jsonl").write_text("\n".join(lines))
    source = Site(tmp_path, f'[sources.bookings]\npath = "{name}"').settings.sources.bookings
    whole = read_bookings(source)
    monkeypatch.setattr(sheets, "BLOCK_CHARACTERS", 700)
    monkeypatch.setattr(sheets, "BLOCK_ROWS", 25)
    parted = read_bookings(source)
    assert (len(whole.rows), whole.rows["price"].max()) == (59, 1150)
    for part in ("rows", "origins", "rejects"):
        pd.testing.assert_frame_equal(getattr(parted, part), getattr(whole, part))
