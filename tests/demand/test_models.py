import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from support import fitted_market
from typer.testing import CliRunner

from benchmarks.demand_recovery import LOG_WORLD, TRUTH, hybrid_panel, world_panel
from benchmarks.hybrid_world import TRAITS, HybridScenario
from stayrank.cli.whatif import app
from stayrank.config import load_settings
from stayrank.config.demand import DemandSettings, Income
from stayrank.demand.estimation.selection import select_terms
from stayrank.demand.fit import fit_demand
from stayrank.demand.panel import Panel
from stayrank.errors import ModelError
from stayrank.lake import Lake
from stayrank.model.travellers import Traveller
from stayrank.releases.models import earlier_model
from stayrank.schemas import demand as tables
from stayrank.simulate.world import DEMO, simulate
from stayrank.sources.trade import READERS
from stayrank.tasks.demand import diagnose_model, fit_model
from stayrank.tasks.drafts import Batch, rank_from_bookings
from stayrank.tasks.markets import write_markets
from stayrank.tasks.rankings import release_drafts, weigh_history
from stayrank.tasks.sources import SOURCE_STAGES
from stayrank.weeks import week_of

KNOWN_INCOME = DemandSettings(model="blp", income=Income(median=60_000, elasticity=0.5 / 0.7))


@pytest.fixture(scope="module")
def panel():
    return world_panel(replace(DEMO, price_form="log", price_coefficient=TRUTH))


@pytest.fixture(scope="module")
def model(panel):
    return fit_demand(panel, KNOWN_INCOME)


def test_auto_prefers_the_hybrid_on_its_exact_shares():
    panel = hybrid_panel(HybridScenario(cities=4, weeks=8))
    model = fit_demand(panel, DemandSettings(random=list(TRAITS), draws=256))
    assert (model.kind, model.category) == ("hybrid", "travel_category")
    assert "travel_category" not in {term.column for term in model.terms}
    errors = model.comparison().set_index("kind")["rmse_out"]
    assert errors["hybrid"] < errors[["logit", "nested", "blp", "pure"]].min()
    assert model.price_coefficient == pytest.approx(TRUTH, rel=0.25)


def test_purposes_and_income_give_the_true_tastes(model):
    names = [term.name for term in model.terms]
    business, leisure = model.of(Traveller("Business ")), model.of(Traveller("leisure"))
    gap = dict(zip(names, np.subtract(business.weights, leisure.weights), strict=True))
    assert (gap["beach"], gap["downtown"], gap["rating"]) == pytest.approx((-1.2, 0.9, 0), abs=0.12)
    assert business.price_coefficient - leisure.price_coefficient == pytest.approx(
        -0.4 * TRUTH, rel=0.3
    )
    rich, median = (model.of(Traveller(income=y)).price_coefficient for y in (120_000, 60_000))
    assert rich / median == pytest.approx(2 ** (-0.5 / 0.7))
    worth = model.willingness_to_pay().set_index(["purpose", "term"])["value"]
    assert worth["business", "downtown"] > worth["", "downtown"] > worth["leisure", "downtown"]
    with pytest.raises(ModelError, match="such as: business"):
        model.of(Traveller("busines"))


def test_travellers_who_choose_alike_get_no_personal_tastes(panel):
    total = panel.markets["bookings"].to_numpy()
    some = np.random.default_rng(0).binomial(total, 0.4)
    alike = replace(panel, purposes=pd.DataFrame({"a": some, "b": total - some}, dtype=float))
    model = fit_demand(alike, DemandSettings(model="logit", income=Income(median=1)))
    assert model.purposes == []
    with pytest.raises(ModelError, match="choose alike"):
        model.of(Traveller("a"))
    with pytest.raises(ModelError, match=r"demand\.income\.elasticity"):
        model.of(Traveller(income=5))


def test_cities_mixes_stand_in_for_stated_purposes():
    parts, mix = [], {}
    for seed, share in enumerate((0.1, 0.9)):
        part = world_panel(LOG_WORLD(seed, 1, 150, 6, business_share=share))
        # The simulator's weights are those of its own mean traveller, so shift them by the mix.
        lean = np.exp((share - 0.5) * 1.5 * part.hotels["downtown"])
        nights = (part.markets["room_nights"] * lean).round()
        markets = part.markets.assign(city=f"C{seed}", room_nights=nights)
        parts.append((markets, part.hotels.assign(city=f"C{seed}"), part.costs))
        mix[f"c{seed}"] = {"Business": share, "leisure": 1 - share}
    panel = Panel(*(pd.concat(frames, ignore_index=True) for frames in zip(*parts, strict=True)))
    model = fit_demand(panel, DemandSettings(model="logit", purpose_mix=mix))
    column = [term.name for term in model.terms].index("downtown")
    gap = (
        model.of(Traveller("business")).weights[column]
        - model.of(Traveller("leisure")).weights[column]
    )
    assert gap == pytest.approx(1.5, abs=0.5)
    one = fit_demand(panel, DemandSettings(model="logit", purpose_mix={"c0": mix["c0"]}))
    with pytest.raises(ModelError, match="as many cities"):
        one.of(Traveller("business"))


@pytest.mark.parametrize("kind", ["logit", "nested", "blp"])
def test_pyblp_and_a_warm_start_find_the_same_estimates(kind):
    panel = world_panel(LOG_WORLD(1, 2, 40, 8, travellers=300, price_spread=0.5, rho=0.3))
    settings = DemandSettings(model=kind)
    ours = fit_demand(panel, settings)
    earlier = ours.model_copy(update={"optimum": {n: v * 1.3 for n, v in ours.optimum.items()}})
    checked = fit_demand(panel, settings.model_copy(update={"engine": "pyblp"}))
    for other, tolerance in ((checked, 1e-3), (fit_demand(panel, settings, earlier), 1e-5)):
        pd.testing.assert_frame_equal(other.coefficients(), ours.coefficients(), rtol=tolerance)


def test_few_hotels_keep_the_important_terms_and_twins_are_dropped(panel):
    rng = np.random.default_rng(0)
    hotels = panel.hotels.copy()
    for n in range(20):
        hotels.insert(0, f"noise{n}", rng.normal(size=150)[panel.codes("hotel")])
    hotels["twin"] = hotels["stars"] + 0.01 * hotels["noise0"]
    few = replace(panel, hotels=hotels).take(np.flatnonzero(panel.codes("hotel") < 30))
    terms, notes = select_terms(few, DemandSettings())
    assert [t.column for t in terms] == [
        "rooms",
        "stars",
        "rating",
        "beach",
        "downtown",
        "amenities",
    ]
    assert notes[0] == "Left out as constant or collinear: twin."


def test_shares_move_as_the_elasticities_say(model, panel):
    market = fitted_market(model, panel)
    hotels = market.hotels
    dearer = hotels.assign(price=hotels["price"] * (1 + 1e-5 * (hotels["hotel_id"] == "00001")))
    moved = pd.Series(100 * (market.shares_if(dearer) / market.shares - 1), hotels["hotel_id"])
    listed = market.elasticities().query("hotel_id == '00001'").set_index("affected_hotel_id")
    np.testing.assert_allclose(moved[listed.index] * 1000, listed["elasticity"], 1e-3)
    diverted = market.between_classes().groupby("hotel_class")["diversion"].sum()
    np.testing.assert_allclose(diverted, 1)


@pytest.mark.parametrize(("hotels", "weeks"), [(40, 8), (3, 2)])
def test_the_stages_store_every_table_and_whatif_reads_them(tmp_path, hotels, weeks):
    world = simulate(replace(DEMO, cities=1, hotels=hotels, weeks=weeks))
    config, as_of = tmp_path / "stayrank.toml", world.scenario.as_of
    config.write_text(world.write(tmp_path))
    settings = load_settings(config)
    lake = Lake(settings.lake)
    for name in READERS:
        SOURCE_STAGES[name].fn(settings)
    write_markets.fn(settings)
    model_id = fit_model.fn(settings, as_of).key
    assert earlier_model(lake, as_of) is None
    assert earlier_model(lake, as_of + timedelta(days=1)).model_id == model_id
    assert diagnose_model.fn(settings, as_of, model_id).status == "done"
    assert diagnose_model.fn(settings, as_of, model_id).status == "unchanged"
    assert lake.read(tables.MARKET_CONVERGENCE)["is_converged"].all()
    assert lake.read(tables.MARKET_CONVERGENCE)["pyblp_gap"].max() < 1e-8
    weigh_history.fn(settings, as_of)
    markets = {"Port Alder": [week_of(as_of)]}
    draft = rank_from_bookings.fn(settings, Batch(markets, as_of, model_id, True)).result
    assert release_drafts.fn(settings, [draft], as_of, True).status == "done"
    if hotels == 3:
        assert lake.read(tables.ELASTICITIES).empty
        assert lake.read(tables.MODELS)["price_basis"].item() == "assumed"
        asked = ["whatif", "Port Alder", "--hotel", "00001", "--price", "-10%", "--config"]
        assert "assumed elasticity" in CliRunner().invoke(app, [*asked, str(config)]).output
        return
    assert len(lake.read(tables.MODEL_COMPARISON)) == 6
    assert lake.read(tables.SENSITIVITY)["price_coefficient"].count() == 6
    command = [
        "whatif",
        "port alder",
        "--where",
        "stars=3",
        "--price",
        "-10%",
        "--config",
        str(config),
    ]
    rows = json.loads(CliRunner().invoke(app, [*command, "--format", "json"]).stdout)
    assert all((row["change"] > 0) == (row["stars"] == 3) for row in rows)
    assert "simulated data" in CliRunner().invoke(app, command).stdout
