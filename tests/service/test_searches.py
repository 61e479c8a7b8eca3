"""The service under a model of searches."""

import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import night_of_searches

import stayrank
from stayrank.lake import Lake
from stayrank.model.travellers import Trip
from stayrank.ranking.scoring import score_searches
from stayrank.releases.overrides import withdraw
from stayrank.sources.searches import read_new_searches
from stayrank.tasks.staleness import market_status

OFFERS = st.dictionaries(
    st.integers(0, 11),  # from 8 on, a hotel that no search has shown
    st.fixed_dictionaries(
        {
            "price": st.integers(60, 400),
            "stars": st.none() | st.integers(0, 5),
            "usual_price": st.none() | st.integers(60, 400),
        }
    ),
    min_size=2,
)


def ask(client, site, city, offers, **traveller):
    offers = [
        {"hotel_id": o["hotel_id"], "price": o["price"]}
        | {"characteristics": {name: o.get(name) for name in ("stars", "usual_price")}}
        for o in offers
    ]
    stay = {"check_in": str(site.as_of + timedelta(days=4)), "nights": 2}
    return client.post(
        "/v1/rank", json={"city": city, "offers": offers, "traveller": traveller} | stay
    )


def hotels(response):
    assert response.status_code == 200, response.text
    return pd.DataFrame(response.json()["hotels"])


def test_the_service_score_and_python_agree_and_a_higher_price_never_helps(site, serving):
    check_in, cities = site.as_of + timedelta(days=4), [site.thick, site.thin, "Atlantis"]
    markets = {city: stayrank.open_market(site.settings, city) for city in cities}

    @settings(max_examples=15)
    @given(st.sampled_from(cities), OFFERS, st.integers(1, 4), st.integers(0, 2))
    def compare(city, drawn, adults, children):
        known = markets[city].model.ids.known[:8]
        ids = [*known, *"abcdefghijkl"]
        offers = [{"hotel_id": ids[n]} | offer for n, offer in drawn.items()]
        party = {"adults": adults, "children": children, "rooms": 1, "device": "mobile"}
        served = hotels(ask(client, site, city, offers, **party))
        assert served["is_known"].tolist() == [id in known for id in served["hotel_id"]]

        rows = pd.DataFrame(offers).assign(search_id="s", city=city, **party)
        rows = rows.assign(searched_at=site.as_of, check_in=check_in, nights=2)
        rows.to_csv(file := site.folder / "new.csv", index=False)
        trip = Trip(check_in, 2, 4, adults, children, 1)
        for other in (
            score_searches(site.settings, read_new_searches(file, None).rows)[0],
            markets[city].rank_offers(pd.DataFrame(offers), trip=trip, device="mobile"),
        ):
            assert other["hotel_id"].tolist() == served["hotel_id"].tolist()
            np.testing.assert_allclose(other["value"], served["value"].astype(float), atol=0.01)

        for offer in offers[:3]:
            dearer = [o | {"price": o["price"] * 1.5} if o is offer else o for o in offers]
            answers = served, hotels(ask(client, site, city, dearer, **party))
            before, after = (a.set_index("hotel_id")["rank"][offer["hotel_id"]] for a in answers)
            assert after >= before

    with serving(site.lake, clock=lambda: site.now) as client:
        compare()


def test_a_new_city_is_answered_named_and_counted_but_a_withdrawn_one_is_not(
    site, serving, tmp_path
):
    lake = Lake(shutil.copytree(site.settings.lake, tmp_path / "lake"))
    offers = [{"hotel_id": stars, "price": 100, "stars": stars} for stars in (2, 5)]
    with serving(lake) as client:
        spaced = ask(client, site, site.thick.upper().replace(" ", "  "), offers).json()
        assert (spaced["is_new_city"], spaced["notes"]) == (False, [])
        answer = ask(client, site, f"{site.thick}x", offers).json()
        assert answer["is_new_city"]
        assert f"Did you mean {site.thick}?" in answer["notes"][0]
        assert [hotel["hotel_id"] for hotel in answer["hotels"]] == ["5", "2"]
        assert "stayrank_new_city_answers_total 1.0" in client.get("/metrics").text
        assert not ask(client, site, site.thin, offers).json()["is_new_city"]
        withdraw(lake, site.thin)
        client.until(lambda: ask(client, site, site.thin, offers).status_code == 404)


def test_a_ranking_from_a_query_is_not_stale_merely_because_it_is_a_query(
    site, tmp_path, monkeypatch
):
    with closing(sqlite3.connect(tmp_path / "site.db")) as database:
        pd.read_csv(site.folder / "searches" / "before.csv", dtype=str).to_sql(
            "log", database, index=False
        )
    monkeypatch.setenv("SITE_URL", f"sqlite:///{tmp_path}/site.db")
    source = '[sources.searches]\nurl_env = "SITE_URL"\nquery = "SELECT * FROM log"\n'
    (tmp_path / "stayrank.toml").write_text(source)
    chosen = stayrank.load_settings(tmp_path / "stayrank.toml")
    night_of_searches(chosen, site.as_of)
    states = {market.city: market.state for market in market_status(chosen).markets()}
    assert states[site.thick] == "published"
