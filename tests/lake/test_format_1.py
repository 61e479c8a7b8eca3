"""A lake as the first release wrote it."""

import json
import tarfile

import duckdb
import pandas as pd
import pytest
from support import real, stayrank

from stayrank.lake import Lake
from stayrank.schemas import all_tables

KEPT = ("ranking_history", "checks", "models", "runs", "reviews", "bookings", "hotels", "rates")


def rows_of(lake):
    return {name: pd.read_parquet(lake / name) for name in KEPT}


@pytest.mark.xdist_group("prefect")
def test_it_answers_queries_and_takes_a_night_with_nothing_lost(tmp_path, prefect_server):
    with tarfile.open(real("../lakes/format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / "format-1"
    lake = folder / "data_lake"
    before, published = rows_of(lake), pd.read_parquet(lake / "rankings")
    for table in all_tables():
        stored = len(pd.read_parquet(lake / table.name)) if (lake / table.name).exists() else 0
        assert len(Lake(lake).read(table)) == stored, table.name

    def ask(*arguments):
        return json.loads(stayrank(*arguments, "--format", "json", cwd=folder).stdout)

    week = published["week"].min()
    first = published[(published["city"] == "Port Alder") & (published["week"] == week)]
    ranked = ask("rank", "Port Alder", "--week", week)
    assert [row["hotel_id"] for row in ranked] == first["hotel_id"].tolist()
    assert len(ask("rank", "Port Alder", "--week", week, "--purpose", "business")) == len(first)
    assert ask("explain", ranked[0]["hotel_id"], "--week", week)["hotel"]["rank"] == 1

    night = published["as_of"].max() + pd.Timedelta(days=1)
    ask("run", "--as-of", f"{night:%Y-%m-%d}")
    after = rows_of(lake)
    for name, old in before.items():
        shared = [c for c in old if c in after[name] and old[c].notna().any()]
        found = old[shared].drop_duplicates().merge(after[name][shared].drop_duplicates())
        assert len(found) == len(old[shared].drop_duplicates()), name
        count = duckdb.sql(f"select count(*) from (from '{lake / name}/*.parquet')").fetchall()
        assert count == [(len(after[name]),)]
    assert len(after["ranking_history"]) > len(before["ranking_history"])
    assert after["ranking_history"]["evidence"].notna().any()
    assert ask("rank", "Port Alder", "--week", week)[0]["as_of"] == f"{night:%Y-%m-%d}"
