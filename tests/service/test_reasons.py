"""Logs replayed through the service, with each reason checked against the rows."""

import json
import re
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest
from projects import night_of_searches
from requests_from_logs import request_of
from support import real

import stayrank
from benchmarks.expedia import EXPEDIA_OFFERS
from stayrank.checks.screening import Screen
from stayrank.config import Settings
from stayrank.lake import Lake
from stayrank.ranking.personal import Market
from stayrank.schemas.checks import SET_ASIDE
from stayrank.schemas.searches import SEARCHES
from stayrank.service.answers import Ranker
from stayrank.service.catalogue import Catalogue
from stayrank.service.contract import Search

REAL_LOGS = {
    "expedia": [
        "prop_brand_bool",
        "prop_location_score1",
        "prop_location_score2",
        "promotion_flag",
    ],
    "expedia-two-cities": ["brand", "location_score", "is_promoted"],
    "trivago": [],
    "trivago-rio": ["rating_band", "amenities", "is_hotel", "is_hostel", "beach", "pool"],
}
LABELS = {
    "prop_location_score1": "Setting",
    "prop_brand_bool": "Part of a chain",
    "distance_km": "The way there",
}
COLUMNS = {
    "stars": ["stars"],
    "guest_rating": ["review_rating"],
    "amenities": ["amenities"],
    "beach": ["beach"],
    "downtown": ["downtown"],
    "pool": ["pool"],
    "breakfast": ["breakfast"],
    "free_cancellation": ["free_cancellation"],
    "promotion": ["promotion_flag", "is_promoted"],
} | {label: [column] for column, label in LABELS.items()}
OF_OFFER = ("breakfast", "free_cancellation", "promotion_flag", "is_promoted", "distance_km")


class Auditor:
    """Knows only the log's rows, but for days that the checks set aside."""

    def __init__(self, rows):
        hotels = rows.assign(day=rows["searched_at"].dt.floor("D")).groupby(["city", "hotel_id"])
        self.records = hotels.agg(
            median=("price", "median"),
            days=("day", "nunique"),
            clicks=("clicked", "sum"),
            rate=("clicked", "mean"),
        ).to_dict("index")
        self.rates = rows.groupby("city")["clicked"].mean().to_dict()
        self.latest = (
            rows.sort_values("searched_at", kind="stable")
            .groupby(["city", "hotel_id"])
            .last()
            .to_dict("index")
        )

    def value(self, city, offer, column):
        if column in offer["characteristics"]:
            return float(offer["characteristics"][column])
        stored = None if column in OF_OFFER else self.latest[city, offer["hotel_id"]].get(column)
        return np.nan if pd.isna(stored) else float(stored)

    def is_true(self, request, offer, words, detail):
        city, code, price = request["city"], detail["code"], offer["price"]
        record = self.records[city, offer["hotel_id"]]
        if code in ("below_usual_price", "cheaper_than_typical"):
            if code == "cheaper_than_typical":
                mark = np.median([other["price"] for other in request["offers"]])
            else:
                mark = min(record["median"], offer.get("usual_price", np.inf))
                mark = mark if record["days"] >= 5 else np.nan
            is_said = words.startswith(f"{detail['percent']}% ")
            return is_said and 0 < detail["percent"] <= 100 * (1 - price / mark) + 0.001
        if code == "often_chosen":
            return record["clicks"] >= 10 and record["rate"] > self.rates[city]
        names = COLUMNS[detail.get("label", code)]
        column = next(name for name in names if name in self.latest[city, offer["hotel_id"]])
        own = self.value(city, offer, column)
        if "average" not in detail:
            return own == 1
        average = np.nanmean([self.value(city, other, column) for other in request["offers"]])
        sign = -1 if "below" in words else 1
        is_beyond = min((own - average) * sign, (own - detail["average"]) * sign) > 0
        return is_beyond and abs(own - detail["value"]) < 0.001


def replay(settings, as_of, most=None):
    """Send the log's searches, every other one with bare prices. Gives the count of each code."""
    catalogue = Catalogue(lake := Lake(settings.lake))
    catalogue.refresh()
    ranker, rows = Ranker(settings.model_copy(update={"labels": LABELS})), lake.read(SEARCHES)
    rows = Screen.of(lake.read(SET_ASIDE))(SEARCHES, rows)
    attributes, auditor = settings.sources.searches.attributes, Auditor(rows)
    names = [name for name in attributes if name not in COLUMNS]
    a_name = re.compile("|".join([*(name.replace("_", ".") for name in names), "prop "]), re.I)
    counts, false, now = Counter(), [], datetime.combine(as_of, time(), UTC)
    for n, (_, own) in zip(range(most or len(rows)), rows.groupby("search_id"), strict=False):
        sent = own if n % 2 else own.drop(columns=["stars", "review_rating", *attributes])
        request = request_of(sent, attributes, check_in=as_of)
        answer = ranker.answer(
            catalogue.served, Search.model_validate_json(json.dumps(request)), now
        )
        offers = {offer["hotel_id"]: offer for offer in request["offers"]}
        for hotel in answer["hotels"]:
            assert len(hotel["reasons"]) <= 3
            for words, detail in zip(hotel["reasons"], hotel["reason_details"], strict=True):
                counts[detail["code"]] += 1
                offer = offers[hotel["hotel_id"]]
                if a_name.search(words) or not auditor.is_true(request, offer, words, detail):
                    false.append((request["request_id"], offer, words, detail))
    print(f"{counts.total():,} reasons, {len(false):,} false: {dict(counts)}")
    assert not false[:3]
    return counts


def test_every_reason_for_a_simulated_log_is_true(site):
    counts = replay(site.settings, site.as_of, 300)
    assert {"below_usual_price", "cheaper_than_typical", "stars", "free_cancellation"} <= {*counts}


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL_LOGS)
def test_every_reason_for_a_real_log_is_true(name, tmp_path):
    path, columns = real(f"searches/{name}.csv.gz"), EXPEDIA_OFFERS if name == "expedia" else {}
    source = {"path": str(path), "columns": columns, "attributes": REAL_LOGS[name]}
    settings = Settings.model_validate({"lake": str(tmp_path), "sources": {"searches": source}})
    time_column = columns.get("searched_at", "searched_at")
    last = pd.read_csv(path, usecols=[time_column])[time_column].max()
    as_of = pd.Timestamp(last).date() + timedelta(days=1)
    night_of_searches(settings, as_of)
    assert replay(settings, as_of)["cheaper_than_typical"] > 1_000


@pytest.fixture
def model(site):
    return stayrank.open_market(site.settings, site.thick).model


def details_of(model, offers):
    ranking = Market(model).rank_offers(pd.DataFrame(offers))
    return dict(zip(ranking["hotel_id"], ranking["reason_details"], strict=True))


def test_a_stated_usual_price_counts_only_up_to_the_prices_seen_and_is_rounded_as_money(model):
    known, seen = model.ids.known[0], np.full(len(model.hotels), 12_345.678)
    hotels = replace(model.hotels, median_price=seen, price_days=np.full(len(seen), 9))
    offers = [{"hotel_id": id, "price": 9_876, "usual_price": 30_000} for id in (known, "new")]
    for currency, usual in (("JPY", 12_346), ("EUR", 12_345.68)):
        details = details_of(replace(model, hotels=hotels, currency=currency), offers)
        assert details[known][0] == {
            "code": "below_usual_price",
            "percent": 20,
            "usual_price": usual,
        }
        assert details["new"] == []


def test_a_column_named_like_a_feature_is_not_taken_for_it_where_it_holds_a_fee(model):
    terms = [
        term.model_copy(update={"high": 25.0}) if term.column == "breakfast" else term
        for term in model.tastes.terms
    ]
    with_fees = replace(model, tastes=model.tastes.model_copy(update={"terms": terms}))
    offers = {"hotel_id": ["a", "b"], "price": 100, "breakfast": [1, 0]}
    assert details_of(model, offers)["a"] == [{"code": "breakfast"}]
    assert details_of(with_fees, offers)["a"] == []


def test_guests_praise_is_named_only_where_enough_reviews_bear_it_out(model):
    praised = np.array(["food noise", *[None] * (len(model.hotels) - 1)], object)
    hotels = replace(
        model.hotels, characteristics={"praised_for": praised}, clicks=model.hotels.clicks * 0
    )
    first, second = model.ids.known[:2]
    details = details_of(replace(model, hotels=hotels), {"hotel_id": [first, second], "price": 900})
    assert details[first] == [
        {"code": "guests_praise", "aspect": name} for name in ("food", "noise")
    ]
    assert details[second] == []
