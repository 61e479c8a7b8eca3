"""The service under a choice model."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stayrank
from stayrank.lake import Lake
from stayrank.model.travellers import Trip
from stayrank.releases.choices import search_inputs
from stayrank.releases.overrides import reinstate, roll_back, withdraw
from stayrank.releases.scoring import score_searches
from stayrank.service.catalogue import Catalogue
from stayrank.simulate.searches import Traffic, simulate_searches
from stayrank.sources.searches import read_new_searches
from stayrank.tasks import searches
from stayrank.tasks.markets import write_markets
from stayrank.tasks.rankings import collect_rates
from stayrank.tasks.sources import SOURCE_STAGES
from stayrank.tasks.staleness import market_status
from stayrank.weeks import week_of

TRAFFIC = Traffic(searches=1500, cities=2, hotels=30, shown=12, days=14, random_share=0.3)
AS_OF = TRAFFIC.start + timedelta(days=TRAFFIC.days)
CHECK_IN = AS_OF + timedelta(days=4)
OFFERS = st.dictionaries(
    st.integers(0, 11),  # from 8 on, a hotel that no search has shown
    st.fixed_dictionaries(
        {
            "price": st.integers(30, 600),
            "stars": st.none() | st.integers(0, 5),
            "usual_price": st.none() | st.integers(30, 600),
        }
    ),
    min_size=2,
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One city is published from searches. The other has too few."""
    folder, log = tmp_path_factory.mktemp("searches"), simulate_searches(TRAFFIC).searches
    thick, thin = log["city"].value_counts().index
    few = log["search_id"].isin(log["search_id"][log["city"] == thin].unique()[:25])
    log = log[(log["city"] == thick) | few]
    log.to_csv(folder / "searches.csv", index=False)
    (folder / "stayrank.toml").write_text('[sources.searches]\npath = "searches.csv"\n')
    chosen = stayrank.load_settings(folder / "stayrank.toml")
    lake = Lake(chosen.lake)
    SOURCE_STAGES["searches"].fn(chosen)
    searches.list_shown_hotels.fn(chosen)
    write_markets.fn(chosen)
    collect_rates.fn(chosen, AS_OF)
    model_id = searches.fit_choice_model.fn(chosen, AS_OF).key
    shutil.copytree(chosen.lake, folder / "unpublished")
    inputs = search_inputs(lake, chosen, AS_OF)
    searches.rank_from_searches.fn(chosen, thick, [week_of(AS_OF)], AS_OF, model_id, inputs, True)
    ids = {city: [*own.unique()[:8], *"abcd"] for city, own in log.groupby("city")["hotel_id"]}
    return SimpleNamespace(
        folder=folder, settings=chosen, lake=lake, thick=thick, thin=thin, ids=ids
    )


def ask(client, city, offers, **traveller):
    offers = [
        {"hotel_id": o["hotel_id"], "price": o["price"]}
        | {"characteristics": {name: o.get(name) for name in ("stars", "usual_price")}}
        for o in offers
    ]
    stay = {"check_in": str(CHECK_IN), "nights": 2, "lead_days": 4}
    response = client.post(
        "/v1/rank", json={"city": city, "offers": offers, "traveller": traveller} | stay
    )
    assert response.status_code == 200, response.text
    return pd.DataFrame(response.json()["hotels"])


def test_the_service_score_and_python_agree_and_a_higher_price_never_helps(site, serving):
    market = stayrank.open_market(site.settings, site.thick)

    @settings(max_examples=15)
    @given(st.sampled_from([site.thick, site.thin]), OFFERS, st.integers(1, 4), st.integers(0, 2))
    def compare(city, drawn, adults, children):
        offers = [{"hotel_id": site.ids[city][n]} | offer for n, offer in drawn.items()]
        party = {"adults": adults, "children": children, "rooms": 1, "purpose": "business"}
        served = ask(client, city, offers, **party)
        assert served["is_known"].tolist() == [len(id) > 1 for id in served["hotel_id"]]
        assert not any("premium" in reason for reasons in served["reasons"] for reason in reasons)

        rows = pd.DataFrame(offers).assign(search_id="s", city=city, **party)
        rows = rows.assign(searched_at=AS_OF, check_in=CHECK_IN, nights=2)
        rows.to_csv(file := site.folder / "new.csv", index=False)
        others = [score_searches(site.settings, read_new_searches(file, None).rows)[0]]
        if city == site.thick:
            purpose = "business" if "business" in market.model.purposes else None
            trip = Trip(CHECK_IN, 2, 4, adults, children, 1)
            others.append(market.rank_offers(pd.DataFrame(offers), purpose, trip=trip))
        for other in others:
            assert other["hotel_id"].tolist() == served["hotel_id"].tolist()
            np.testing.assert_allclose(other["value"], served["value"].astype(float), atol=1e-6)

        for offer in offers[:3]:
            dearer = [o | {"price": o["price"] * 1.5} if o is offer else o for o in offers]
            answers = served, ask(client, city, dearer, **party)
            before, after = (a.set_index("hotel_id")["rank"][offer["hotel_id"]] for a in answers)
            assert after >= before

    with serving(site.lake, today=lambda: AS_OF) as client:
        compare()
        stay = stayrank.rank_hotels(site.settings, site.thick, check_in=CHECK_IN, nights=2).hotels
        served = ask(client, site.thick, stay[["hotel_id", "price"]][::-1].to_dict("records"))
    assert served["hotel_id"].tolist() == stay["hotel_id"].tolist()


def test_only_thin_cities_are_answered_unpublished_and_not_once_withdrawn(site, tmp_path):
    lake = Lake(shutil.copytree(site.folder / "unpublished", tmp_path / "lake"))
    catalogue = Catalogue(lake)

    def served():
        catalogue.refresh()
        return [one.city for one in catalogue.publications()]

    assert served() == [site.thin]
    assert (catalogue.is_ready, catalogue.problem) == (True, "")
    withdraw(lake, site.thin)
    assert served() == []
    (tmp_path / "lake").rename(tmp_path / "away")
    assert served() == []
    (tmp_path / "away").rename(tmp_path / "lake")
    reinstate(lake, site.thin)
    assert served() == [site.thin]
    shutil.rmtree(tmp_path / "lake")
    assert served() == [site.thin]
    assert catalogue.problem
    assert (
        catalogue.weeks_of(site.thin.upper())[week_of(AS_OF)].scorer.rank({"a": 90})["rank"][0] == 1
    )


def publish_night(chosen, as_of, cities):
    SOURCE_STAGES["searches"].fn(chosen)
    searches.list_shown_hotels.fn(chosen)
    write_markets.fn(chosen)
    collect_rates.fn(chosen, as_of)
    model_id = searches.fit_choice_model.fn(chosen, as_of).key
    inputs = search_inputs(Lake(chosen.lake), chosen, as_of)
    for city in cities:
        night = city, [week_of(AS_OF)], as_of, model_id, inputs, True
        assert searches.rank_from_searches.fn(chosen, *night).status == "done"


def test_they_agree_after_a_rollback_and_on_a_hotel_that_the_site_stopped_showing(
    tmp_path, serving
):
    traffic = replace(TRAFFIC, searches=5000, days=56, start=AS_OF - timedelta(days=55))
    log = simulate_searches(traffic).searches
    city, other = log["city"].value_counts().index
    left, *ids = log["hotel_id"][log["city"] == city].unique()[:8]
    is_late = log["searched_at"] > log["searched_at"].min() + timedelta(days=20)
    log[~(is_late & (log["hotel_id"] == left))].to_csv(tmp_path / "searches.csv", index=False)
    (tmp_path / "stayrank.toml").write_text('[sources.searches]\npath = "searches.csv"\n')
    chosen = stayrank.load_settings(tmp_path / "stayrank.toml")
    for as_of in (AS_OF, AS_OF + timedelta(days=1)):
        publish_night(chosen, as_of, [city, other])
    roll_back(Lake(chosen.lake), city)

    offers = [{"hotel_id": id, "price": 80 + 10 * n} for n, id in enumerate([left, *ids])]
    stay = {"searched_at": AS_OF, "check_in": CHECK_IN, "nights": 2, "adults": 2, "children": 0}
    rows = pd.DataFrame(offers).assign(search_id="s", city=city, rooms=1, **stay)
    rows.to_csv(tmp_path / "new.csv", index=False)
    scored = score_searches(chosen, read_new_searches(tmp_path / "new.csv", None).rows)[0]
    with serving(Lake(chosen.lake), today=lambda: AS_OF) as client:
        served = ask(client, city, offers, adults=2, children=0, rooms=1)
    assert served["is_known"].all()
    assert served["hotel_id"].tolist() == scored["hotel_id"].tolist()
    np.testing.assert_allclose(served["value"], scored["value"], atol=1e-6)

    for asked in ({}, {"check_in": CHECK_IN}):
        answer = stayrank.rank_hotels(chosen, city, **asked)
        assert left not in [*answer.hotels["hotel_id"], *answer.unavailable]


def test_a_ranking_from_a_query_is_not_stale_merely_because_it_is_a_query(
    site, tmp_path, monkeypatch
):
    with closing(sqlite3.connect(tmp_path / "site.db")) as database:
        pd.read_csv(site.folder / "searches.csv", dtype=str).to_sql("log", database, index=False)
    monkeypatch.setenv("SITE_URL", f"sqlite:///{tmp_path}/site.db")
    source = '[sources.searches]\nurl_env = "SITE_URL"\nquery = "SELECT * FROM log"\n'
    (tmp_path / "stayrank.toml").write_text(source)
    chosen = stayrank.load_settings(tmp_path / "stayrank.toml")
    publish_night(chosen, AS_OF, [site.thick])
    assert [market.state for market in market_status(chosen).markets()] == ["published"]
