from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import duckdb
import pandas as pd
import pytest

from stayrank.errors import LakeError
from stayrank.lake import Lake, fingerprint, tables
from stayrank.schemas import Column, Table

TOY = Table(
    "toy",
    "A table for tests.",
    (Column("city", "label", ""), Column("id", "id", ""), Column("n", "number", "", minimum=0)),
    key=("city", "id"),
    partition=("city",),
)
CITIES = ["007", "7", "../up", "_hidden", "a=b", "Paris", "paris", "東京", "a.b", "a"]


def rows(n=1.0):
    return pd.DataFrame({"id": ["007", "1e3"], "n": n})


def test_any_city_name_is_one_partition_that_other_tools_read_as_text(tmp_path):
    lake = Lake(tmp_path)
    for city in CITIES:
        lake.write(TOY, rows(), city)
    expected = sorted((city, id) for city in CITIES for id in ("007", "1e3"))
    frame = pd.read_parquet(tmp_path / "toy")
    assert sorted(zip(frame["city"], frame["id"], strict=True)) == expected
    query = f"select city, id from '{tmp_path}/toy/*.parquet'"
    assert sorted(duckdb.sql(query).fetchall()) == expected
    assert lake.read(TOY, "a")["city"].tolist() == ["a", "a"]


def test_readers_see_every_row_once_while_a_partition_is_rewritten(tmp_path):
    lake = Lake(tmp_path)
    lake.write(TOY, rows(), "x")
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(lambda: [lake.write(TOY, rows(n * 1.37), "x") for n in range(60)])
        while not writing.done():
            assert pd.read_parquet(tmp_path / "toy")["id"].tolist() == ["007", "1e3"]
            assert duckdb.sql(f"select count(n) from '{tmp_path}/toy/*.parquet'").fetchall() == [
                (2,)
            ]
        writing.result()


@pytest.mark.parametrize("bad", [rows(-1), rows(None), rows().assign(id="1"), rows()[["id"]]])
def test_a_frame_that_breaks_the_contract_replaces_nothing(tmp_path, bad):
    lake = Lake(tmp_path)
    lake.write(TOY, rows(), "x")
    with pytest.raises(LakeError, match="toy was not written"):
        lake.write(TOY, bad, "x")
    assert lake.read(TOY)["n"].tolist() == [1, 1]


def test_a_partition_is_fresh_only_for_the_same_content_and_while_it_exists(tmp_path):
    lake, made = Lake(tmp_path), fingerprint(rows())
    lake.write(TOY, rows(), "x", fingerprint=made)
    assert lake.is_fresh(fingerprint(rows()[::-1]), [TOY], "x")
    assert not lake.is_fresh(fingerprint(rows(2)), [TOY], "x")
    lake.delete(TOY, "x")
    assert not lake.is_fresh(made, [TOY], "x")


def test_a_later_format_is_neither_read_nor_replaced(tmp_path, monkeypatch):
    lake = Lake(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(tables, "FORMAT_VERSION", tables.FORMAT_VERSION + 1)
        lake.write(TOY, rows(), "x")
    for action in (lambda: lake.read(TOY), lambda: lake.write(TOY, rows(), "x")):
        with pytest.raises(LakeError, match="Upgrade stayrank"):
            action()


def test_a_digest_follows_the_values_and_not_how_they_arrived(tmp_path):
    lake, loose = Lake(tmp_path), replace(TOY, key=(), order=("city",))
    frame = pd.DataFrame({"id": [str(n % 999) for n in range(70_000)], "n": range(70_000)})
    arrivals = {
        "whole": frame,
        "in parts, reversed": pd.concat([frame[:777], frame[777:]])[::-1],
        "late cells changed": frame.assign(n=frame["n"].mask(frame["id"] == "998", 0)),
    }
    digests = []
    for given in arrivals.values():
        lake.write(loose, given, "x")
        digests += lake.digest(loose)
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize("repeated", [("a", None), (None, 2), ("b", 1)])
def test_a_repeated_key_is_refused_even_where_it_is_null(repeated):
    columns = Column("x", "id", "", nullable=True), Column("y", "integer", "", nullable=True)
    table = Table("pairs", "", columns, key=("x", "y"))
    rows = [("b", 1), (None, 2), ("a", None), ("a", 1), (None, None), ("b", 2)]
    assert table.conform(pd.DataFrame(rows, columns=[*"xy"]))["x"][:4].tolist() == [*"aabb"]
    with pytest.raises(ValueError, match="some rows have the same x, y"):
        table.conform(pd.DataFrame([*rows, repeated], columns=[*"xy"]))
