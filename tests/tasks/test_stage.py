import pickle

import pandas as pd
import pytest

from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.lake.code import modules_used
from stayrank.outcome import Outcome
from stayrank.schemas import Column, Table
from stayrank.schemas.sources import HOTELS
from stayrank.tasks.hotels import list_hotels
from stayrank.tasks.location import label_hotels
from stayrank.tasks.sources import SOURCE_STAGES
from stayrank.tasks.stage import Stage, all_stages, in_order
from stayrank.tasks.stage_data import Part

GIVEN, DOUBLED, OTHER = (Table(n, "", (Column("x", "integer", ""),)) for n in ("a", "b", "c"))


def double(lake, settings):
    rows = lake.read(GIVEN) * settings.ranking.weeks
    lake.write(DOUBLED, rows)
    return Outcome(rows_out=len(rows))


def declared(function=double):
    data = {"reads": [Part(GIVEN)], "writes": [Part(DOUBLED)], "needs_any": [GIVEN]}
    return Stage("double", function, settings=["ranking.weeks"], code=["stayrank.weeks"], **data)


@pytest.fixture
def lake(tmp_path, monkeypatch):
    monkeypatch.setattr(double, "__module__", "stayrank.weeks")
    lake = Lake(tmp_path)
    lake.write(GIVEN, pd.DataFrame({"x": [1, 2]}))
    return lake


def settings_of(lake, **sections):
    return Settings(lake=lake.store.location, **sections)


def test_a_stage_runs_again_only_for_what_it_declares(lake):
    stage = declared()

    def status(**sections):
        settings = settings_of(lake, **sections)
        was_stale, outcome = stage.is_stale(settings), stage.fn(settings)
        assert was_stale == (outcome.status != "unchanged")
        return outcome.status

    assert [status(), status()] == ["done", "unchanged"]
    assert stage.fn(settings_of(lake)).rows_out == 2
    lake.write(OTHER, pd.DataFrame({"x": [1]}))
    assert status(markets={"history_weeks": 5}, ranking={"purposes": {"a": "b"}}) == "unchanged"
    assert [status(ranking={"weeks": 2}), status()] == ["done", "done"]
    lake.write(GIVEN, pd.DataFrame({"x": [5]}))
    assert status() == "done"
    lake.delete(DOUBLED)
    assert status() == "done"
    assert lake.read(DOUBLED)["x"].tolist() == [15]
    lake.delete(GIVEN)
    assert status() == "skipped"
    assert lake.footer(DOUBLED) is None


def test_a_stage_needs_no_task_once_its_source_and_its_results_are_gone(lake):
    stage, settings = declared(), settings_of(lake)
    stage.fn(settings)
    assert not stage.is_unused(settings)
    lake.delete(GIVEN)
    assert not stage.is_unused(settings)
    stage.fn(settings)
    assert stage.is_unused(settings)


def test_a_stage_says_which_table_it_removed_when_its_source_went(lake):
    stage, settings = declared(), settings_of(lake)
    stage.fn(settings)
    lake.delete(GIVEN)
    assert stage.fn(settings).notes[0].startswith("Removed what it had written to b, since")
    assert stage.fn(settings).notes == []


@pytest.mark.parametrize("direction", [1, -1])
def test_order_follows_from_declarations_however_stages_are_listed(direction):
    stages = [stage for stage in all_stages() if not stage.parameters.parameters]
    ordered = in_order(stages[::direction])
    assert {*ordered} == {*stages}
    assert ordered.index(SOURCE_STAGES["bookings"]) < ordered.index(list_hotels)
    for place, stage in enumerate(ordered):
        assert not any(stage.follows(later) for later in ordered[place:])


def test_the_hotel_list_says_which_ids_cities_share(tmp_path):
    hotels = {"city": ["A", "B", "B"], "hotel_id": ["1", "1", "2"], "name": [*"xyz"]}
    (lake := Lake(tmp_path)).write(HOTELS, pd.DataFrame(hotels))
    outcome = list_hotels.function(lake, Settings())
    assert outcome.rows_out == 3
    assert "share 1 ids, such as 1." in outcome.notes[0]


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda lake: lake.read(OTHER), LookupError),
        (lambda settings: settings.lake, AttributeError),
        (lambda settings: settings.markets, AttributeError),
        (lambda settings: settings.ranking.purposes, AttributeError),
    ],
)
def test_a_stage_cannot_use_what_it_does_not_declare(lake, function, error):
    function.__module__ = "stayrank.weeks"
    with pytest.raises(error):
        declared(function).fn(settings_of(lake))


def test_a_fingerprint_covers_only_the_code_that_the_stage_uses():
    surveys = modules_used("stayrank.tasks.surveys")
    assert {"stayrank.twice_learning.tree", "stayrank.surveys.questions"} <= surveys
    assert not [name for name in surveys if name.split(".")[1] in ("demand", "report", "crawl")]
    demand = modules_used("stayrank.tasks.demand")
    assert "stayrank.demand.solver.kernels" in demand
    assert not [name for name in demand if name.split(".")[1] in ("report", "twice_learning")]


def test_a_stage_reaches_a_cluster_by_name():
    for stage in (label_hotels, SOURCE_STAGES["bookings"]):
        assert pickle.loads(pickle.dumps(stage)) is stage


def test_no_worker_waits_for_a_lock_whose_holder_needs_workers():
    sent = [stage for stage in all_stages() if stage.goes_to_worker]
    held = {stage.lock for stage in all_stages() if stage.spreads and stage.lock}
    assert sent
    assert held
    assert not any(stage.spreads or stage.lock in held for stage in sent)
