"""Every way to ask for an order gives the same one, and value behaves as its definition says."""

import json
import re
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from projects import published

import stayrank
from stayrank.model import Claims, Traveller, Trip, match_offers, ranking_table, score
from stayrank.ranking.scoring import score_searches
from stayrank.report.contents import plan_report
from stayrank.report.page import render_report
from stayrank.schemas.rankings import PARTS
from stayrank.simulate.loop import ATTRIBUTES
from stayrank.sources.searches import read_new_searches
from stayrank.weeks import week_of

KNOWN = 8  # hotels numbered from here on are new
OFFERS = st.dictionaries(st.integers(0, 10), st.integers(20, 600), min_size=1, max_size=8)
CENT = 0.011  # the service rounds money


def fitted_like(settings):
    """The library's fit to the files that the lake was made from."""
    sources = {name: source for name, source in settings.sources if source}
    frames = {}
    for name, source in sources.items():
        file = source.path if source.path.endswith(".csv") else f"{source.path}/before.csv"
        frames[name] = pd.read_csv(file, dtype={"hotel_id": str})
    return partial(stayrank.fit, **frames, settings=settings)


@pytest.fixture(scope="module")
def cities(project, site, serving):
    found = {}
    with ExitStack() as stack:
        for source, names in (
            (project, {"bookings": "Port Alder"}),
            (site, {"searches": site.thick, "thin": site.thin, "new": "Atlantis"}),
        ):
            noon = datetime.combine(source.as_of, time(12), UTC)
            client = stack.enter_context(serving(source.lake, clock=lambda noon=noon: noon))
            fitted = fitted_like(source.settings)(as_of=source.as_of)
            for kind, city in names.items():
                market = stayrank.open_market(source.settings, city)
                found[kind] = SimpleNamespace(
                    source=source, city=city, client=client, fitted=fitted, market=market
                )
        yield found


def through_every_door(place, prices):
    """By door, each hotel's rank and value."""
    source, check_in = place.source, place.source.as_of + timedelta(days=3)
    trip = Trip(check_in, 2, 3, 2, 0, 1)
    party = {"adults": 2, "children": 0, "rooms": 1}
    offers = [{"hotel_id": id, "price": price} for id, price in prices.items()]
    stay = {"city": place.city, "check_in": str(check_in), "nights": 2}
    served = place.client.post("/v1/rank", json=stay | {"offers": offers, "traveller": party})
    rows = pd.DataFrame(offers).assign(search_id=1, searched_at=source.as_of, **stay, **party)
    rows = rows.assign(**dict.fromkeys(ATTRIBUTES, np.nan))
    answers = {
        "service": pd.DataFrame(served.json()["hotels"]),
        "rank_offers": place.market.rank_offers(prices, trip=trip),
        "score": score_searches(source.settings, read_new_searches(rows, None).rows)[0],
        "fitted.score": place.fitted.score(rows),
    }
    if answers["service"]["is_known"].all():
        answers["rank"] = place.market.rank(prices=prices, trip=trip)
    return {door: rows.set_index("hotel_id")[["rank", "value"]] for door, rows in answers.items()}


def as_prices(place, drawn):
    known = place.market.model.ids.known[:KNOWN]
    return {known[n] if n < len(known) else f"new-{n}": float(p) for n, p in drawn.items()}


@pytest.mark.filterwarnings("ignore:New cities")
@pytest.mark.parametrize("kind", ["bookings", "searches", "thin", "new"])
def test_the_same_offers_give_the_same_order_and_ten_more_is_ten_less(cities, kind):
    place, rng = cities[kind], np.random.default_rng(len(kind))
    for _ in range(2):
        hotels = rng.permutation(11)[: rng.integers(2, 9)]
        prices = as_prices(place, {n: rng.integers(70, 260) for n in hotels})
        moved = next(iter(prices))
        before = through_every_door(place, prices)
        after = through_every_door(place, prices | {moved: prices[moved] + 10})
        for answers in (before, after):
            for door, rows in answers.items():
                pd.testing.assert_frame_equal(rows, answers["rank_offers"], atol=CENT, obj=door)
        for door in before:
            change = after[door].loc[moved] - before[door].loc[moved]
            assert change["rank"] >= 0
            assert change["value"] < 0
            if not moved.startswith("new"):
                assert change["value"] == pytest.approx(-10, abs=CENT)


@pytest.mark.parametrize("kind", ["bookings", "searches", "thin", "new"])
def test_value_is_fair_price_less_price_whatever_the_offers(cities, kind):
    place = cities[kind]
    model = place.market.model
    travellers = [Traveller(), Traveller(trip=Trip(model.as_of, 5, 0, 1, 2, 1))]
    travellers += [Traveller(purpose) for purpose in model.tastes.purposes]

    @settings(max_examples=60, phases=[Phase.generate])
    @given(OFFERS, st.floats(1.001, 20), st.sampled_from(travellers), st.booleans())
    def check(drawn, factor, traveller, sends_stars):
        prices = as_prices(place, drawn)
        facts = {"stars": [2 + n % 4 for n in drawn]} if sends_stars else {}

        def scored(first_price):
            amounts = [first_price, *[*prices.values()][1:]]
            offers = match_offers(model, [*prices], amounts, facts)
            return score(model, offers, traveller, parts=True, intervals=True)

        price = next(iter(prices.values()))
        now, dearer = scored(price), scored(price * factor)
        assert dearer.rank[0] >= now.rank[0]
        assert dearer.value[0] <= now.value[0] + 1e-9
        if now.is_known[0]:
            assert dearer.fair_price[0] == pytest.approx(now.fair_price[0])
        if not model.is_new:
            assert scored(now.fair_price[0]).advantage[0] == pytest.approx(0, abs=1e-6)
        np.testing.assert_allclose(sum(now.parts.value.values()), now.value, atol=1e-6)
        np.testing.assert_allclose(
            now.parts.value["price"], now.parts.rival_price - [*prices.values()]
        )
        assert (np.diff(now.advantage[now.rank.argsort()]) <= 1e-8).all()
        low, high = now.intervals.value
        assert ((low <= now.value) & (now.value <= high)).all()

    check()


@pytest.mark.parametrize("kind", ["bookings", "searches"])
def test_the_table_the_commands_and_the_report_agree_with_live_offers(cities, kind):
    place, shown = cities[kind], ["hotel_id", "rank", "fair_price", "value"]
    lake, chosen = place.source.lake, place.source.settings
    table = published(lake, place.city, week_of(place.source.as_of))
    for other in (
        stayrank.rank_hotels(chosen, place.city).hotels,
        place.fitted.rank(place.city),
        place.market.rank_offers(table.set_index("hotel_id")["price"]),
    ):
        pd.testing.assert_frame_equal(other[shown], table[shown], atol=1e-4)
    parts = table[[f"value_{part}" for part in PARTS]].sum(axis="columns")
    np.testing.assert_allclose(parts, table["value"], atol=1e-6)

    row = table.iloc[3]
    explained = stayrank.explain(chosen, row["hotel_id"], place.city)
    assert explained.parts.set_index("part")["amount"]["total"] == pytest.approx(row["value"])
    dearer = stayrank.whatif(chosen, place.city, hotels=[row["hotel_id"]], changes=["price=+10"])
    assert dearer.rows["new_value"][0] == pytest.approx(row["value"] - 10)

    page = render_report(lake, chosen, plan_report(lake, chosen)).decode()
    blocks = map(json.loads, re.findall(r'type="application/json"[^>]*>(.*?)</script>', page))
    (hotels,) = (
        b["hotels"] for b in blocks if row["hotel_id"] in b.get("hotels", {}).get("id", [])
    )
    assert hotels["id"] == table["hotel_id"].tolist()
    np.testing.assert_allclose(hotels["value"], table["value"], atol=0.501)


def test_score_tells_searches_hotels_and_cities_apart_and_says_so(site):
    hotel, other = stayrank.open_market(site.settings, site.thick).model.ids.known[:2]
    rows = pd.DataFrame(
        [
            (1, "2025-01-20", site.thick, hotel, 90),
            (1, "2025-01-20", site.thick, other, 95),
            (1, "2025-01-21", site.thick.upper(), other, 80),
            (2, "2025-01-21", f"{site.thick}x", "a", 70),
        ],
        columns=["search_id", "searched_at", "city", "hotel_id", "price"],
    )
    rows = read_new_searches(rows, None).rows
    again = rows[:1].assign(hotel_id=hotel.lstrip("0"))
    scores, notes = score_searches(site.settings, pd.concat([rows, again]))
    assert scores["rank"].tolist() == [1, 2, 1, 1]
    for words in ("Left out 1 offers", f"did you mean {site.thick}?", "several searches"):
        assert words in " ".join(notes)


def test_an_assumed_effect_of_position_is_not_called_exposure_taken_out(site):
    model = stayrank.open_market(site.settings, site.thick).model
    attention = model.tastes.attention.model_copy(update={"basis": "assumed"})
    assumed = replace(model, tastes=model.tastes.model_copy(update={"attention": attention}))
    assert model.claims.order == "Best value, with exposure taken out"
    for claims in (assumed.claims, Claims.of(ranking_table(assumed))):
        assert claims.order == "Best value, with an assumed effect of position"
        assert "taken out" not in claims.statement


def test_whatif_on_searches_draws_bookings_from_rivals_and_from_those_who_leave(site):
    hotel = stayrank.rank_hotels(site.settings, site.thick).hotels["hotel_id"][2]
    rows = stayrank.whatif(site.settings, site.thick, hotels=[hotel], changes=["price=-10%"]).rows
    gains = rows["new_bookings"] - rows["bookings"]
    assert gains[0] > gains.sum() > 0
    assert (
        rows["percent_change_low"][0] < rows["percent_change"][0] < rows["percent_change_high"][0]
    )
    log = site.log[site.log["city"] == site.thick]
    last_week = log["searched_at"] >= pd.Timestamp(site.as_of - timedelta(days=7))
    assert rows["bookings"].sum() == pytest.approx(log["booked"][last_week].sum())
