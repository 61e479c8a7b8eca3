import json
import shutil
from unittest.mock import Mock

import pandas as pd
import pytest
from location_support import project, run_location
from PIL import Image
from support import command

from stayrank.config import load_settings
from stayrank.errors import SettingsError
from stayrank.imagery.batch import write_batch
from stayrank.lake import Lake
from stayrank.releases.models import load_model
from stayrank.schemas.location import HOTEL_PLACES, LOCATION, TILE_CLASSIFIERS
from stayrank.schemas.reviews import PAGE_FACTS
from stayrank.schemas.sources import BOOKINGS
from stayrank.simulate.location import write_location
from stayrank.simulate.world import Scenario, simulate
from stayrank.sources.trade import READERS
from stayrank.tasks.demand import fit_model
from stayrank.tasks.markets import write_markets
from stayrank.tasks.sources import SOURCE_STAGES

WORLD = simulate(Scenario(cities=2, weeks=8))
TABS = "\t" * 11
TRUTH = WORLD.hotels.set_index("hotel_id")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("location")
    more = '[location]\nzooms = [15, 17]\n[demand]\nmodel = "logit"\n'
    (folder / "stayrank.toml").write_text(
        WORLD.write(folder) + write_location(WORLD, folder) + more
    )
    settings = load_settings(folder / "stayrank.toml")
    for name in READERS:
        SOURCE_STAGES[name].fn(settings)
    run_location(settings)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "project")


def opened(folder):
    settings = load_settings(folder / "stayrank.toml")
    return settings, Lake(settings.lake)


def test_the_model_recovers_the_signs_of_beach_and_downtown_from_classified_tiles(original):
    settings, lake = opened(original)
    table = lake.read(LOCATION).set_index("hotel_id")
    write_markets.fn(settings)
    model = load_model(lake, fit_model.fn(settings, WORLD.scenario.as_of).key)
    terms = model.coefficients().set_index("term")
    for feature in ("beach", "downtown"):
        assert table[f"{feature}_source"].value_counts().to_dict() == {
            "votes": 50,
            "classifier": 50,
        }
        assert ((table[feature] > 0.5) == TRUTH[feature]).mean() > 0.93
        assert terms["estimate"][feature] > 2 * terms["standard_error"][feature]
    assert {o.status for o in run_location(settings).values()} == {"unchanged", "skipped"}


def test_geotags_teach_the_classifier_and_votes_overrule_them(folder):
    first = TRUTH[TRUTH["city"] == TRUTH["city"].iloc[0]]
    (folder / "XX.txt").write_text(
        "".join(
            f"1\t\t\t\t{h.latitude}\t{h.longitude}\tT\t{'BCH' if h.beach else 'HTL'}{TABS}\n"
            for h in first.itertuples()
        )
    )
    inland = first.index[first["beach"] == 0][0]
    (folder / "votes.csv").write_text(
        f"hotel_id,beach,downtown\n{int(inland)},yes,yes\nghost,no,\n"
    )
    with (folder / "stayrank.toml").open("a") as file:
        file.write('[sources.geonames]\npath = "XX.txt"\n')
    settings, lake = opened(folder)
    outcomes = run_location(settings)
    table = lake.read(LOCATION).set_index("hotel_id")
    assert table["beach_source"].value_counts().to_dict() == {
        "classifier": 89,  # it outranks a no from GeoNames
        "geonames": 10,
        "votes": 1,
    }
    assert table.index[(table["beach"] > 0.5) != TRUTH["beach"]].tolist() == [inland]
    assert table["downtown"].count() == 1  # labels of one class teach nothing
    assert lake.read(TILE_CLASSIFIERS).query("used")["feature"].tolist() == ["beach"]
    assert "such as ghost: no hotel has this id" in outcomes["combine votes"].notes[0]


def test_a_batch_goes_out_least_certain_first_and_comes_back_as_votes(folder):
    settings, lake = opened(folder)
    table = lake.read(LOCATION).set_index("hotel_id")[["beach", "downtown"]]
    done = command("label-batch", "batch", "--hotels", 4, "--format", "json", cwd=folder)
    least_certain = (table - 0.5).abs().min(axis="columns").nsmallest(4).index.tolist()
    assert [row["hotel_id"] for row in json.loads(done.stdout)] == least_certain
    batch = pd.read_csv(folder / "batch/batch.csv", dtype=str)
    with Image.open(folder / "batch" / batch["image"][0]) as image:
        assert image.size == (516, 256)
    batch.assign(beach="yes").to_csv(folder / "votes.csv", index=False)
    with pytest.raises(SettingsError, match="has files in it"):
        write_batch(batch, 4, Mock(), (15,), folder / "batch")
    run_location(settings)
    shown = command("location", least_certain[0], "--format", "json", cwd=folder).stdout
    assert [(row["beach"], row["beach_source"]) for row in json.loads(shown)] == [(1, "votes")]


def test_coordinates_come_from_hotels_then_the_latest_booking_then_pages(tmp_path):
    (tmp_path / "votes.csv").write_text("hotel_id,beach\na,yes\n")
    listed = {"hotel_id": ["a", "c"], "latitude": [10.1, None], "longitude": [20.0, None]}
    settings, lake = project(tmp_path, listed, votes={"path": "votes.csv"})
    days = pd.to_datetime(["2025-01-01", "2025-01-01", "2025-02-01", "2025-03-01"])
    booked = pd.DataFrame({"hotel_id": [*"abbb"], "latitude": [10.2, 10.3, 10.4, 10.5]})
    lake.write(
        BOOKINGS, booked.assign(city="X", longitude=20, price=9, check_in=days, booked_on=days)
    )
    lake.write(PAGE_FACTS, pd.DataFrame({"hotel_id": [*"acz"], "latitude": 10.6, "longitude": 20}))
    run_location(settings)
    assert lake.read(HOTEL_PLACES)["latitude"].tolist() == [10.1, 10.5, 10.6]
    assert run_location(settings)["locate hotels"].status == "unchanged"


def test_hotels_of_two_cities_that_share_an_id_each_keep_their_location(tmp_path):
    hotels = pd.DataFrame(
        [
            ("7", "Nice", 43.7, 7.2, "a"),
            ("7", "Suva", -18.1, 178.4, "b"),
            ("8", "Nice", 43.8, 7.2, "b"),
        ],
        columns=["hotel_id", "city", "latitude", "longitude", "ward"],
    )
    (tmp_path / "XX.txt").write_text(
        f"1\t\t\t\t43.7\t7.2\tT\tBCH{TABS}\n1\t\t\t\t-18.1\t178.4\tT\tHTL{TABS}\n"
    )
    (tmp_path / "votes.csv").write_text(
        "hotel_id,city,downtown\n7,SUVA,yes\n7,Nice,no\n7,,yes\n8,,yes\n8,Suva,no\n"
    )
    (tmp_path / "crime.csv").write_text("hotel_id,city,area,rate\n7,nice,,1\n,,b,2\n")
    sources = {"votes": {"path": "votes.csv"}, "geonames": {"path": "XX.txt"}}
    settings, lake = project(tmp_path, hotels, crime={"path": "crime.csv", "by": "ward"}, **sources)
    assert "add a `city` column" in " ".join(run_location(settings)["combine votes"].notes)
    table = lake.read(LOCATION)[["hotel_id", "city", "beach", "downtown", "crime_rate"]]
    assert table.astype(object).fillna("").to_numpy().tolist() == [
        ["7", "Nice", 1, 0, 1],
        ["7", "Suva", 0, 1, 2],
        ["8", "", "", 1, 2],
    ]


def test_hotels_without_coordinates_and_votes_on_strangers_leave_all_unknown(original, tmp_path):
    (tmp_path / "votes.csv").write_text("hotel_id,beach\nghost,yes\n")
    (tmp_path / "XX.txt").write_text(f"1\t\t\t\t1\t1\tT\tBCH{TABS}\n")
    sources = {"votes": "votes.csv", "geonames": "XX.txt", "tiles": original / "tiles.mbtiles"}
    settings, lake = project(
        tmp_path, {"hotel_id": ["a"]}, **{name: {"path": str(p)} for name, p in sources.items()}
    )
    assert run_location(settings)["locate hotels"].notes == ["1 hotels, such as a: no coordinates."]
    assert lake.read(LOCATION).set_index("hotel_id").loc["a"].isna().all()
