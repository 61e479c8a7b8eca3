"""Sources in databases, on S3 and in partitioned Parquet, against servers started here."""

import asyncio
import sqlite3
import traceback
from contextlib import closing, nullcontext
from datetime import date
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
import servers
from adbc_driver_postgresql import dbapi
from source_projects import CASES, Site
from sqlalchemy import NullPool
from sqlalchemy.ext.asyncio import create_async_engine
from support import real

from stayrank.errors import InputError, SettingsError, StayrankError
from stayrank.flows.hosting.server import database_environment
from stayrank.lake.s3 import Bucket
from stayrank.schemas.rankings import RANKINGS
from stayrank.sources import files, sheets
from stayrank.sources.listing import list_files
from stayrank.sources.reader import Reader
from stayrank.weeks import week_of

QUERY = '[sources.bookings]\nurl_env = "DB"\nquery = "SELECT * FROM stays;"\n'
CSV = "booking_id,hotel_id,city,check_in,price\n1,7,Ulm,2024-03-05,1.125\n2,8,Ulm,2024-04-06,90.5\n"
STAYS = """CREATE TABLE stays (booking_id INTEGER, hotel_id FLOAT, "City" TEXT, check_in DATE,
    price NUMERIC(9, 3), guest TEXT, updated_at TIMESTAMP);
INSERT INTO stays VALUES (1, 7, 'Ulm', '2024-03-05', 1.125, 'Jane', '2024-03-01 10:00:00'),
    (2, 8, 'Ulm', '2024-04-06', 90.5, 'Jane', '2024-03-02 10:00:00')"""


@pytest.fixture(scope="module")
def bucket():
    with servers.s3("exports") as address:
        yield address


def upload(key, data):
    Bucket("s3://exports").put(key, data.encode() if isinstance(data, str) else data)


def execute(url, script):
    scheme, _, file = url.partition(":///")
    if scheme == "sqlite":
        connection = sqlite3.connect(file, isolation_level=None)
    else:
        connection = duckdb.connect(file) if file else dbapi.connect(url, autocommit=True)
    with closing(connection), closing(connection.cursor()) as cursor:
        for statement in script.split(";"):
            cursor.execute(statement)


def filled(url, monkeypatch):
    execute(url, f"DROP TABLE IF EXISTS stays; {STAYS}")
    monkeypatch.setenv("DB", url)
    return url


@pytest.mark.parametrize("kind", ["postgresql", "sqlite", "duckdb"])
def test_a_query_reads_as_a_file_does_and_follows_changes(kind, tmp_path, request, monkeypatch):
    url = request.getfixturevalue(kind) if kind == "postgresql" else f"{kind}:///{tmp_path}/a.db"
    filled(url, monkeypatch)
    site = Site(tmp_path / "query", QUERY).read()
    pd.testing.assert_frame_equal(
        site.table(), Site(tmp_path / "file", bookings=CSV).read().table()
    )
    assert "Jane" not in site.everything()
    assert site.read().outcome.status == "unchanged"
    execute(
        url, "UPDATE stays SET price = 80, updated_at = '2024-03-09 09:00:00' WHERE booking_id = 1"
    )
    assert site.read().table()["price"].tolist() == [80, 90.5]
    execute(url, "DELETE FROM stays WHERE booking_id = 2")
    assert site.read().table()["price"].tolist() == [80]


def test_postgresqls_own_types_and_encodings(postgresql, tmp_path, monkeypatch):
    latin = postgresql.removesuffix("postgres") + "latin"
    execute(postgresql, "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    execute(postgresql, "ALTER DATABASE latin SET TimeZone = 'America/Lima'")
    execute(
        latin,
        """CREATE TABLE stays AS SELECT CAST(108 AS NUMERIC(38, 9)) AS hotel_id,
        'Z' || chr(252) || 'rich' AS city, TIMESTAMPTZ '2024-03-06 00:00+09' AS check_in,
        CAST(1150.5 AS MONEY) AS price, DATE 'infinity' AS cancelled_on,
        TIMESTAMPTZ '-infinity' AS booked_on, ARRAY[1, 2] AS beds""",
    )
    monkeypatch.setenv("DB", latin)
    site = Site(tmp_path, QUERY + 'currency = "EUR"\nattributes = ["beds"]')
    assert "Set time_zone" in failure(site)
    row = site.add_settings('time_zone = "Asia/Tokyo"').read().table().iloc[0]
    assert (row["hotel_id"], row["city"], row["check_in"]) == ("108", "Zürich", date(2024, 3, 6))
    assert (row["price"], row["currency"], row["beds"]) == (1150.5, "EUR", "[1,2]")
    assert pd.isna(row["cancelled_on"])


@pytest.mark.parametrize(("mode", "error"), [("disable", None), ("require", "SSL")])
def test_prefects_driver_follows_sslmode(postgresql, monkeypatch, mode, error):
    variables = database_environment(f"{postgresql}?sslmode={mode}&connect_timeout=9")
    monkeypatch.setenv("PGSSLMODE", variables["PGSSLMODE"])

    async def connect():
        url = variables["PREFECT_SERVER_DATABASE_CONNECTION_URL"]
        async with create_async_engine(url, poolclass=NullPool).connect() as connection:
            return (await connection.exec_driver_sql("SELECT 1")).scalar()

    with pytest.raises(Exception, match=error) if error else nullcontext():  # it has no certificate
        assert asyncio.run(connect()) == 1


def test_a_delta_table_on_s3(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    table = CASES / "delta-table"
    for file in filter(Path.is_file, (table / "bookings").rglob("*")):
        upload(file.relative_to(table).as_posix(), file.read_bytes())
    site = Site(tmp_path, f'[sources.bookings]\npath = "{bucket}/bookings"')
    assert len(site.read().table()) == 93


def failure(site):
    with pytest.raises(StayrankError) as caught:
        site.read()
    assert caught.value.__context__ is None or caught.value.__suppress_context__
    return "".join(traceback.format_exception(caught.value)[-1:])


def test_a_failing_database_names_the_cause_and_no_secret(postgresql, tmp_path, monkeypatch):
    filled(postgresql, monkeypatch)
    site, port = Site(tmp_path, QUERY).read(), urlsplit(postgresql).port
    before = site.table()
    for url, cause in {
        f"postgresql://stayrank:s3cret@127.0.0.1:{port}/absent": "does not exist",
        f"postgresql://stayrank:s3cret%zz@127.0.0.1:{port}/postgres": "cannot be reached",
        f"postgresql://stayrank:s3cret@127.0.0.1:{port}/postgres?ssl=1": "URI query parameter",
        f"postgresql://stayrank:s3cret@127.0.0.1:{port}/postgres?sslmode=on": "sslmode value",
        "oracle://stayrank:s3cret@127.0.0.1/x": "no known database",
        f"sqlite:///{tmp_path}/absent.db": "unable to open",
        "": "Set the environment variable DB",
    }.items():
        monkeypatch.setenv("DB", url)
        assert cause in (message := failure(site))
        assert "s3cret" not in message
    monkeypatch.setenv("DB", postgresql)
    for query, cause in {
        "SELECT nought FROM stays": "nought",
        "SELECT *, CAST(guest AS INTEGER) AS rooms FROM stays": "invalid input syntax",
        "SELECT * FROM stays WHERE pg_terminate_backend(pg_backend_pid())": "broke off",
        "SELECT * FROM stays WHERE false": "returned no rows",
    }.items():
        message = failure(Site(tmp_path, QUERY.replace("SELECT * FROM stays;", query)))
        assert cause in message
        assert "Jane" not in message
    pd.testing.assert_frame_equal(site.table(), before)


def test_a_connection_that_drops_between_blocks_keeps_the_table(postgresql, tmp_path, monkeypatch):
    filled(postgresql, monkeypatch)
    site = Site(tmp_path, QUERY).read()
    before, read = site.table(), Reader.read
    more = (
        "SELECT n, 7, 'Ulm', '2024-03-05', 50, '', '2024-04-01' FROM generate_series(3, 900000) n"
    )
    execute(postgresql, f"INSERT INTO stays {more}")
    drop = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query LIKE 'COPY%'"
    monkeypatch.setattr(sheets, "BLOCK_ROWS", 200_000)
    monkeypatch.setattr(Reader, "read", lambda *given: execute(postgresql, drop) or read(*given))
    assert "broke off" in failure(site)
    pd.testing.assert_frame_equal(site.table(), before)


@pytest.mark.parametrize(
    "line",
    [
        'path = "postgresql://me:s3cret@127.0.0.1/x"',
        'path = "s3://me:s3cret@bucket/x"',
        'url_env = "postgresql://me:s3cret@127.0.0.1/x"\nquery = "SELECT 1"',
    ],
)
def test_a_password_in_the_settings_is_refused_and_not_repeated(tmp_path, line):
    with pytest.raises(SettingsError) as caught:
        Site(tmp_path, f"[sources.bookings]\n{line}").read()
    assert "s3cret" not in str(caught.value)


def test_s3_gives_a_file_a_folder_or_a_glob_and_an_unchanged_object_is_not_fetched(
    bucket, tmp_path, monkeypatch
):
    for key in ("b/1.csv", "b/old/2.csv", "b/_temporary/3.csv", "b2/4.csv", "b/2.csv.tmp"):
        upload(key, CSV)
    for path, count in {"b/1.csv": 1, "b": 2, "b/": 2, "b/*.csv": 1, "b*/**/?.csv": 3}.items():
        assert len(list_files(f"{bucket}/{path}", "sources.bookings")) == count, path
    site = Site(tmp_path, f'[sources.bookings]\npath = "{bucket}/b"').read()
    opened, open_file = [], files.File.open
    monkeypatch.setattr(files.File, "open", lambda f: opened.append(f.name) or open_file(f))
    upload("b/old/2.csv", CSV.replace("90.5", "70.5"))
    assert site.read().table()["price"].tolist() == [1.125, 70.5]
    assert set(opened) == {f"{bucket}/b/old/2.csv"}
    for path, cause in {"s3://absent/b": "NoSuchBucket", f"{bucket}/c": "No file"}.items():
        with pytest.raises(InputError, match=cause):
            Site(tmp_path, f'[sources.bookings]\npath = "{path}"').read()
    assert len(site.table()) == 2


def rankings_of(folder, origin):
    from stayrank.tasks.demand import fit_model
    from stayrank.tasks.drafts import Batch, rank_from_bookings
    from stayrank.tasks.markets import write_markets
    from stayrank.tasks.rankings import release_drafts, weigh_history

    site = Site(
        folder,
        f'[sources.bookings]\n{origin}\nattributes = ["accommodation_type_name", "chain_hotel"]\n'
        'columns = {city = "city_id", price = "ADR_USD", stars = "star_rating"}',
    ).read()
    settings, as_of = site.settings, date(2016, 12, 5)
    write_markets.fn(settings)
    model_id = fit_model.fn(settings, as_of).key
    weigh_history.fn(settings, as_of)
    markets = {city: [week_of(as_of)] for city in site.history().cities}
    draft = rank_from_bookings.fn(settings, Batch(markets, as_of, model_id, True)).result
    release_drafts.fn(settings, [draft], as_of, True)
    assert site.markets()["room_nights"].sum() == 57_669
    return site.lake.read(RANKINGS)


@pytest.mark.slow
def test_the_real_three_cities_rank_alike_from_every_origin(
    postgresql, bucket, tmp_path, monkeypatch
):
    path = real("bookings/three-cities.csv")
    rows = pd.read_csv(path, parse_dates=["booking_date", "checkin_date", "checkout_date"])
    rows.to_parquet(tmp_path / "parts", partition_cols=["city_id", "chain_hotel"])
    upload("three-cities.csv", path.read_bytes())
    with dbapi.connect(postgresql, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("cities", pa.table(rows.assign(updated_at=rows["booking_date"])))
    monkeypatch.setenv("DB", postgresql)
    from_csv = rankings_of(tmp_path / "csv", f'path = "{path}"')
    assert from_csv["city"].nunique() == 3
    for name, origin in {
        "postgresql": 'url_env = "DB"\nquery = "SELECT * FROM cities"',
        "s3": f'path = "{bucket}/three-cities.csv"',
        "parquet": f'path = "{tmp_path / "parts"}"',
    }.items():
        pd.testing.assert_frame_equal(
            rankings_of(tmp_path / name, origin), from_csv, check_exact=True
        )
