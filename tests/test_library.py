import re
import subprocess
import sys

import pandas as pd
import pytest
from projects import Project
from support import ROOT

import stayrank
from stayrank.errors import InputError, SettingsError

TABLES = ("bookings", "hotels", "rates", "costs", "market_sizes")
LOGIT = {"demand": {"model": "logit"}}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("library"))
    project.rank(project.as_of)
    return project


def frames(project, **options):
    return {name: pd.read_csv(project.folder / f"{name}.csv", **options) for name in TABLES}


def test_the_manuals_page_runs_without_prefect(project):
    page = (ROOT / "docs" / "library.md").read_text("utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.S))
    code += "import sys; print(len(best), ordered['is_known'].sum(), 'prefect' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=project.folder, capture_output=True, text=True
    )
    assert done.stderr == ""
    assert "is number 1 of" in done.stdout
    assert done.stdout.endswith("10 2 False\n")


def test_importing_loads_no_library():
    code = "import sys, stayrank; print({'numpy', 'pandas', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_frames_give_the_ranking_that_files_do(project):
    tables = frames(project, dtype={"hotel_id": str})
    before = {name: frame.copy() for name, frame in tables.items()}
    fitted = stayrank.fit(**tables, as_of=project.as_of, settings=project.settings)
    ranking, published = (
        r.drop(columns="model_id") for r in (fitted.rank("port alder"), project.live())
    )
    pd.testing.assert_frame_equal(ranking, published)
    assert all(tables[name].equals(before[name]) for name in tables)


def test_ids_and_cities_may_be_numbers(project):
    tables = frames(project)
    numbers = {city: n for n, city in enumerate(project.world.cities["city"], 7)}
    for name in ("bookings", "hotels", "market_sizes"):
        tables[name]["city"] = tables[name]["city"].map(numbers)
    tables["rates"]["hotel_id"] = tables["rates"]["hotel_id"].astype(float)
    tables["hotels"] = tables["hotels"].set_index("hotel_id")
    tables["bookings"]["check_in"] = pd.to_datetime(tables["bookings"]["check_in"])
    ranking = stayrank.fit(**tables, as_of=str(project.as_of), settings=LOGIT).rank(7)
    assert ranking["hotel_id"].tolist() == [str(int(id)) for id in project.live()["hotel_id"]]


def test_bad_rows_are_told_and_listed(project):
    bookings = frames(project)["bookings"].rename(columns={"price": "paid"})
    bookings.loc[2, "paid"] = -1
    settings = LOGIT | {"sources": {"bookings": {"columns": {"price": "paid"}}}}
    with pytest.warns(UserWarning, match="1 bad rows"):
        fitted = stayrank.fit(bookings, settings=settings)
    assert fitted.rejects[["source", "row", "reason"]].to_numpy().tolist() == [
        ["bookings", 3, "negative price"]
    ]


def test_bookings_take_their_city_from_the_hotels_whose_unread_columns_are_told(project):
    tables = frames(project)
    hotels = tables["hotels"].assign(manager="Ann")
    with pytest.warns(UserWarning, match="not read: 'manager'"):
        fitted = stayrank.fit(
            tables["bookings"].drop(columns="city"), hotels=hotels, settings=LOGIT
        )
    assert len(fitted.rank("Port Alder")) == len(project.live())


def test_mistakes_are_named(project):
    bookings = frames(project)["bookings"]
    with pytest.raises(InputError, match="price"):
        stayrank.fit(bookings.drop(columns="price"))
    with pytest.raises(InputError, match="max_rejected_share"):
        stayrank.fit(bookings.assign(price=0))
    with pytest.raises(SettingsError, match="hotels, bookings"):
        stayrank.fit(bookings, hotel=bookings)
    with pytest.raises(SettingsError, match="did you mean 'model'"):
        stayrank.fit(bookings, settings={"demand": {"modle": "logit"}})
