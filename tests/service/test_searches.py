"""The service under a choice model."""

import shutil
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stayrank
from stayrank.demand.tastes import Trip
from stayrank.lake import Lake
from stayrank.publishing.choices import search_inputs
from stayrank.publishing.overrides import reinstate, withdraw
from stayrank.publishing.scoring import score_searches
from stayrank.service.catalogue import Catalogue
from stayrank.simulate.searches import Traffic, simulate_searches
from stayrank.sources.searches import read_new_searches
from stayrank.tasks import searches
from stayrank.tasks.markets import write_markets
from stayrank.tasks.rankings import collect_rates
from stayrank.tasks.sources import SOURCE_STAGES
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
