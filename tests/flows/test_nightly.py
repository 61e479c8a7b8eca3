import json

import pandas as pd
import pytest
from support import command, real, stayrank

from stayrank.simulate.world import Scenario, simulate

pytestmark = pytest.mark.usefixtures("prefect_server")

REAL_SETTINGS = """
[sources.bookings]
path = '{path}'
[sources.bookings.columns]
city = "city_id"
booked_on = "booking_date"
check_in = "checkin_date"
check_out = "checkout_date"
price = "ADR_USD"
stars = "star_rating"
"""


def written(lake):
    files = [path for path in lake.glob("*/*.parquet") if path.parent.name != "runs"]
    return {path: path.stat().st_mtime_ns for path in files}


def test_real_bookings_are_ranked_and_a_second_run_recomputes_nothing(tmp_path):
    path, lake = real("bookings/three-cities.csv"), tmp_path / "data_lake"
    (tmp_path / "stayrank.toml").write_text(REAL_SETTINGS.format(path=path))
    first = stayrank("run", "--as-of", "2016-12-05", cwd=tmp_path)
    assert "Price is not identified" in first.stderr
    assert "Spearman" not in first.stderr
    assert pd.read_parquet(lake / "markets")["room_nights"].sum() == 57_669
    assert pd.read_parquet(lake / "rankings")["city"].nunique() == 3
    rows = json.loads(command("rank", "9395", "--format", "json", cwd=tmp_path).stdout)
    assert [row["rank"] for row in rows] == list(range(1, len(rows) + 1))
    assert {(row["week"], row["as_of"], row["value"]) for row in rows} == {
        ("2016-W49", "2016-12-05", None)
    }
    before = written(lake)
    again = stayrank("run", "--as-of", "2016-12-05", "--verbose", cwd=tmp_path).stderr
    assert "unchanged read bookings" in again
    assert "done" not in again
    assert written(lake) == before


def test_a_bad_file_fails_with_one_message_and_leaves_the_ranking(tmp_path):
    world = simulate(Scenario(cities=1, hotels=20, weeks=5))
    (tmp_path / "stayrank.toml").write_text(world.write(tmp_path))
    assert "the day after the newest booking" in stayrank("run", cwd=tmp_path).stderr
    before = pd.read_parquet(tmp_path / "data_lake/rankings")

    world.bookings.assign(price=-1).to_csv(tmp_path / "bookings.csv", index=False)
    failed = stayrank("run", cwd=tmp_path, check=False)
    assert failed.returncode == 1
    assert failed.stderr.count("negative price") == 1
    assert len(pd.read_parquet(tmp_path / "data_lake/rejects")) == len(world.bookings)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "data_lake/rankings"), before)
    assert (
        "failed, so this is still the ranking" in (tmp_path / "data_lake/report.html").read_text()
    )
