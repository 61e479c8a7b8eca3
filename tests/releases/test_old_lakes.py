"""Lakes as the releases of formats 1 and 2 wrote them."""

import json
import tarfile
from datetime import timedelta
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import real, stayrank

from stayrank.config import load_settings
from stayrank.lake import Lake
from stayrank.lake.store import Store
from stayrank.ranking.scoring import score_searches
from stayrank.releases import overrides, retention
from stayrank.releases.live import NotReleased, open_release
from stayrank.releases.migration import migrate
from stayrank.schemas import all_tables

KEPT = ("ranking_history", "checks", "models", "runs", "reviews", "bookings", "hotels", "rates")


def unpack(number, folder):
    with tarfile.open(real(f"../lakes/format-{number}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder / f"format-{number}" / "data_lake"


@pytest.fixture(params=[1, 2])
def path(request, tmp_path):
    return unpack(request.param, tmp_path)


def files_of(path):
    return {file: file.stat().st_mtime_ns for file in path.rglob("*")}


def assert_answers_as(published, path):
    release = open_release(Lake(path))
    release.load()
    assert len(release.published()) == 9
    for (city, week), old in published.groupby(["city", "week"]):
        new = release.ranking(release.ranked(city, week))
        assert new["hotel_id"].tolist() == old["hotel_id"].tolist()
        assert np.allclose(new[["utility", "price"]], old[["utility", "price"]])


def edit_footer(file, **changes):
    rows = pq.read_table(file)
    footer = json.loads(rows.schema.metadata[b"stayrank"])
    footer["facts"] |= changes.pop("facts", {})
    pq.write_table(rows.replace_schema_metadata({"stayrank": json.dumps(footer | changes)}), file)


def test_readers_answer_before_any_run_and_write_nothing(path):
    before, published = files_of(path), pd.read_parquet(path / "rankings")
    assert_answers_as(published, path)
    assert files_of(path) == before


def test_searches_are_ordered_as_release_0_2_ordered_them(path):
    file = Path(__file__).parent / "cases" / f"{path.parent.name}-scores.csv"
    old = pd.read_csv(file, dtype={"hotel_id": str}, parse_dates=["searched_at", "check_in"])
    settings = load_settings(path.parent / "stayrank.toml")
    for _ in ("before the migration", "after it"):
        new = score_searches(settings, old.drop(columns=["rank", "utility"]))[0]
        new = old[["search_id", "hotel_id"]].merge(new)
        assert new["rank"].tolist() == old["rank"].tolist()
        # What is guessed of an unknown hotel from its price is no part of the stored model.
        gaps = (new["utility"] - old["utility"])[old["hotel_id"] != "unknown"]
        assert gaps.groupby(old["search_id"]).std().max() < 1e-5
        migrate(Lake(path))


@pytest.mark.parametrize("dies_at", [3, 6, 9])
def test_a_migration_that_is_cut_short_serves_meanwhile_and_is_finished(
    tmp_path, monkeypatch, dies_at
):
    path = unpack(1, tmp_path)
    published, changes = pd.read_parquet(path / "rankings"), []

    def mortal(method):
        def change(*arguments):
            changes.append(method)
            if len(changes) == dies_at:
                raise KeyboardInterrupt
            return method(*arguments)

        return change

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Store, "put", mortal(Store.put))
        patch.setattr(Store, "delete", mortal(Store.delete))
        migrate(Lake(path))
    assert_answers_as(published, path)
    migrate(Lake(path))
    for table in ("rankings", "ranking_history"):
        assert len(pd.read_parquet(path / table)) == len(published)


def test_holds_withdrawals_and_thin_cities_carry_over(tmp_path):
    path = unpack(2, tmp_path)
    lake, rows = Lake(path), pd.read_parquet(path / "rankings")
    searched = rows["city"][rows["evidence"] == "searches"].unique()
    thin, (held, gone) = searched[0], sorted({*rows["city"]} - {searched[0]})
    for table in ("rankings", "ranking_history", "checks"):
        for file in (path / table).glob(f"{thin[:4].lower()}*"):
            file.unlink()
    for file in (path / "checks").glob(f"{held[:4].lower()}*"):
        edit_footer(file, facts={"verdict": "held"})
    source = next((path / "checks").glob(f"{gone[:4].lower()}*"))
    (marker := path / "withdrawals" / f"{source.name.split('.')[0]}.parquet").parent.mkdir()
    withdrawal = pa.table({"city": [gone], "withdrawn_at": [pd.Timestamp.now("UTC")]})
    pq.write_table(withdrawal.replace_schema_metadata(pq.read_schema(source).metadata), marker)
    edit_footer(marker, key=[gone])

    for _ in ("before the migration", "after it"):
        release = open_release(lake)
        assert release.version(thin).is_thin
        assert len(release.model(release.version(thin)).hotels) == 50
        assert release.model(release.version("Atlantis")).is_new
        assert "is held" in release.hold_notice(held)
        with pytest.raises(NotReleased, match="is withdrawn"):
            release.version(gone)
        migrate(lake)
    assert pd.read_parquet(path / "withdrawals")["city"].tolist() == [gone]
    overrides.accept(lake)
    overrides.reinstate(lake, gone)
    assert {*pd.read_parquet(path / "rankings")["city"]} == {held, gone}


@pytest.mark.slow
@pytest.mark.parametrize("number", [1, 2])
def test_it_takes_a_night_with_nothing_lost(number, tmp_path, prefect_server, monkeypatch):
    path = unpack(number, tmp_path)

    def ask(*arguments):
        return json.loads(stayrank(*arguments, "--format", "json", cwd=path.parent).stdout)

    before = {name: pd.read_parquet(path / name) for name in KEPT}
    published = pd.read_parquet(path / "rankings")
    week, night = published["week"].min(), published["as_of"].max() + timedelta(days=1)
    first = published[(published["city"] == "Port Alder") & (published["week"] == week)]
    ranked = ask("rank", "Port Alder", "--week", week)
    assert [row["hotel_id"] for row in ranked] == first["hotel_id"].tolist()

    ask("run", "--as-of", night)
    monkeypatch.setattr(retention, "KEPT_NIGHTS", 1)
    assert retention.prune(Lake(path), night) == 0
    for name, old in before.items():
        new = pd.read_parquet(path / name)
        # A model's `parameters` gain what the old format left unsaid.
        shared = [c for c in old if c in new and old[c].notna().any() and c != "parameters"]
        old = old[shared].drop_duplicates()
        assert len(old.merge(new[shared].drop_duplicates())) == len(old), name
    for table in all_tables():
        if [*(path / table.name).glob("*.parquet")]:
            count = duckdb.sql(f"select count(*) from (from '{path / table.name}/*.parquet')")
            assert count.fetchall() == [(len(Lake(path).read_arrow(table)),)], table.name
    assert len(pd.read_parquet(path / "rankings")) == len(published)
    assert ask("rank", "Port Alder", "--week", week)[0]["as_of"] == str(night)
    overrides.roll_back(Lake(path), "Port Alder")
    back = open_release(Lake(path))
    assert back.ranking(back.ranked("Port Alder", week))["hotel_id"].tolist() == [
        *first["hotel_id"]
    ]
