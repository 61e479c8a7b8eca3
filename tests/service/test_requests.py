import json
import logging
import re
import shutil
import socket
import subprocess
import sys
from datetime import date, timedelta

import httpx
import jsonschema
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from playwright.sync_api import sync_playwright
from servers import process, wait_until
from support import needs, stayrank

from stayrank import open_market
from stayrank.errors import SettingsError
from stayrank.model.travellers import Trip
from stayrank.service import app, server
from stayrank.service.answers import Ranker
from stayrank.service.contract import MAX_BODY_BYTES, MAX_OFFERS, Ranking

ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


def order(response):
    assert response.status_code == 200, response.text
    return [hotel["hotel_id"] for hotel in response.json()["hotels"]]


def faults(response):
    return response.status_code, [error["field"] for error in response.json()["errors"]]


@pytest.mark.parametrize("purpose", [None, "Business"])
def test_the_service_and_python_agree(client, project, search, purpose):
    offers = search["offers"][::2]
    body = search | {"offers": offers, "traveller": {"purpose": purpose}, "city": "port alder"}
    response = client.post("/v1/rank", json=body)
    answer = Ranking.model_validate_json(response.text)
    prices = {offer["hotel_id"]: offer["price"] for offer in offers}
    market = open_market(project.settings, "Port Alder", project.week)
    trip = Trip(date.fromisoformat(search["check_in"]), 2)
    for ranking in (
        market.rank(purpose, prices=prices, trip=trip),
        market.rank_offers(prices, purpose, trip=trip),
    ):
        assert order(response) == ranking["hotel_id"].tolist()
        np.testing.assert_allclose([h.value for h in answer.hotels], ranking["value"], atol=0.01)
        np.testing.assert_allclose(
            [h.fair_price for h in answer.hotels], ranking["fair_price"], atol=0.005
        )
    assert [hotel.rank for hotel in answer.hotels] == [*range(1, len(offers) + 1)]
    assert [hotel.reasons for hotel in answer.hotels] == ranking["reasons"].tolist()
    assert (answer.model_id, answer.as_of) == (market.model.model_id, project.as_of)
    assert (answer.price_basis, answer.random_order, answer.notes) == ("set", False, [])


def test_the_service_and_the_rank_command_agree(client, project, search):
    stay = ["--check-in", search["check_in"], "--nights", 2, "--purpose", "business"]
    done = stayrank(
        "rank", "Port Alder", *stay, "--top", 99, "--format", "json", cwd=project.folder
    )
    rows = json.loads(done.stdout)
    offers = [{"hotel_id": row["hotel_id"], "price": row["price"]} for row in rows]
    body = search | {"offers": offers[::-1], "traveller": {"purpose": "business"}}
    assert order(client.post("/v1/rank", json=body)) == [row["hotel_id"] for row in rows]


@pytest.mark.parametrize(
    "ids", [["alone"], ['a",\n"b', "],\\", ',{"hotel_id":', "\u2028\x00\r\né😀", "%b", 7]]
)
def test_any_id_comes_back_as_it_was_sent(client, search, ids):
    offers = [{"hotel_id": id, "price": 50.0 + 10 * n} for n, id in enumerate(ids)]
    response = client.post("/v1/rank", json=search | {"offers": offers[::-1]})
    assert sorted(order(response)) == sorted(map(str, ids))
    assert Ranking.model_validate_json(response.text).model_dump(mode="json") == response.json()


def test_two_spellings_of_one_id_are_one_hotel(client, search):
    id = search["offers"][0]["hotel_id"]
    offers = [{"hotel_id": id, "price": 90}, {"hotel_id": float(id), "price": 80}]
    assert faults(client.post("/v1/rank", json=search | {"offers": offers})) == (
        422,
        ["offers[1].hotel_id"],
    )
    offers = [offer | {"offer_id": n} for n, offer in enumerate(offers)]
    hotels = client.post("/v1/rank", json=search | {"offers": offers}).json()["hotels"]
    assert [(h["offer_id"], h["is_known"], h["is_best_offer"]) for h in hotels] == [
        ("1", True, True),
        ("0", True, False),
    ]


def test_what_the_schema_and_a_log_accept_is_accepted(client, search):
    offers = [offer | {"characteristics": {"usual_price": 0}} for offer in search["offers"]]
    offers[0] |= {"usual_price": 0, "offer_id": None}
    body = search | {"nights": 2.0, "traveller": {"adults": 2.0}, "offers": offers}
    assert client.post("/v1/rank", json=body).json() == client.post("/v1/rank", json=search).json()


def test_a_body_of_nothing_but_faults_is_not_gone_through(client, search):
    response = client.post("/v1/rank", json=search | {f"f{n}": 0 for n in range(150_000)})
    assert faults(response) == (422, ["body"])
    assert "150,000 faults" in response.text


def test_a_batch_answers_each_search_as_it_would_alone(client, search):
    searches = [search, search | {"city": "Port Aldre"}, search | {"nights": 0}, 7, search]
    answers = client.post("/v1/rank/batch", json={"searches": searches}).json()["answers"]
    for body, answer in zip(searches, answers, strict=True):
        alone = client.post("/v1/rank", json=body)
        assert (answer.pop("status", 200), answer) == (alone.status_code, alone.json())
    assert "Did you mean Port Alder?" in answers[1]["errors"][0]["message"]
    assert faults(client.post("/v1/rank/batch", json={"searches": [7] * 101})) == (
        422,
        ["searches"],
    )


def test_unknown_hotels_are_scored_from_what_is_sent(client, search):
    offers = [
        {"hotel_id": 7777, "price": 100},
        {"hotel_id": "plain", "price": 100, "characteristics": {"stars": 1, "sauna": True}},
        {"hotel_id": "grand", "price": 100, "characteristics": {"stars": 5, "amenities": None}},
    ]
    response = client.post("/v1/rank", json=search | {"offers": offers})
    assert order(response) == ["grand", "7777", "plain"]
    answer = response.json()
    assert not any(hotel["is_known"] for hotel in answer["hotels"])
    assert answer["hotels"][0]["reasons"] == ["More stars than average"]
    assert answer["notes"] == ["The model does not use these characteristics: sauna."]


def test_what_the_model_cannot_use_is_noted(client, search):
    response = client.post(
        "/v1/rank", json=search | {"traveller": {"purpose": "pets", "income": 9}}
    )
    assert order(response) == order(client.post("/v1/rank", json=search))
    assert [note.split()[0] for note in response.json()["notes"]] == [
        "traveller.purpose",
        "traveller.income",
    ]


def test_a_stay_far_ahead_uses_the_nearest_week(client, project, search):
    for day in (project.as_of + timedelta(days=days) for days in (-1, 100, 366)):
        answer = client.post("/v1/rank", json=search | {"check_in": str(day)}).json()
        assert answer["week"] == project.week


def one(**fields):
    return {"offers": [{"hotel_id": "a", "price": 1}, {"hotel_id": "b", "price": 1} | fields]}


@pytest.mark.parametrize(
    ("change", "status", "field"),
    [
        ({"city": "Atlantis"}, 404, "city"),
        ({"city": ["Port Alder"]}, 422, "city"),
        *(
            ({"check_in": d}, 422, "check_in")
            for d in ("2025-02-30", "soon", 5, "0001-01-01", "9999-12-31")
        ),
        ({"nights": 0}, 422, "nights"),
        ({"night": 2}, 422, "night"),
        ({"traveller": {"purpose": "busness"}}, 422, "traveller.purpose"),
        ({"traveller": {"adults": -1}}, 422, "traveller.adults"),
        (
            {"traveller": {"history": [{"hotel_id": 1, "price": 9}]}},
            422,
            "traveller.history[0].clicked",
        ),
        ({"rules": {"max_in_top_ten": {"chain": 0}}}, 422, "rules.max_in_top_ten.chain"),
        (one(commission=15), 422, "offers[1].commission"),
        (one(pinned_at=3), 422, "offers[1].pinned_at"),
        ({"offers": []}, 422, "offers"),
        ({"offers": [{"hotel_id": n, "price": 1} for n in range(MAX_OFFERS + 1)]}, 422, "offers"),
        *(
            (one(price=p), 422, "offers[1].price")
            for p in (0, -5, "90", True, None, np.nan, np.inf, 10**400)
        ),
        *((one(hotel_id=id), 422, "offers[1].hotel_id") for id in ("a", "", None, 1.5, "x" * 201)),
        *(
            (one(characteristics={"stars": s}), 422, "offers[1].characteristics.stars")
            for s in ("many", 40, [])
        ),
    ],
)
def test_a_bad_field_is_named(client, search, change, status, field):
    assert faults(client.post("/v1/rank", content=json.dumps(search | change))) == (status, [field])


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"\xff\xfe", b"[" * 100_000, b'{"city": "\\ud800"}'], ids=len
)
def test_a_bad_body_is_refused(client, body):
    assert faults(client.post("/v1/rank", content=body)) == (422, ["body"])


def test_a_large_body_is_refused_before_it_is_sent(client):
    with socket.create_connection((server.LOOPBACK, client.base_url.port), timeout=30) as line:
        line.sendall(b"POST /v1/rank HTTP/1.1\r\nHost: x\r\nContent-Length: 999999999\r\n\r\n")
        assert line.recv(12) == b"HTTP/1.1 413"
    chunks = iter([b" " * (MAX_BODY_BYTES // 2)] * 3)
    assert faults(client.post("/v1/rank", content=chunks)) == (413, ["body"])


def test_requests_made_from_the_schema_never_fail(client, project, search):
    document = client.get("/openapi.json").json()
    operation, shared = (
        document["paths"]["/v1/rank"]["post"],
        {"components": document["components"]},
    )
    content = operation["requestBody"]["content"]["application/json"]
    assert order(client.post("/v1/rank", json=content["example"]))
    bodies, statuses = from_schema(content["schema"] | shared), []

    @settings(suppress_health_check=list(HealthCheck))
    @given(bodies, st.sampled_from([*search, "traveller"]), ANY_JSON)
    def send(body, field, junk):
        real = body | {"city": search["city"], "check_in": search["check_in"]}
        for each in (body, real, real | {field: junk}):
            response = client.post("/v1/rank", content=json.dumps(each))
            statuses.append(response.status_code)
            documented = operation["responses"][str(response.status_code)]["content"]
            schema = documented["application/json"]["schema"] | shared
            jsonschema.Draft202012Validator(schema).validate(response.json())

    send()
    assert {*statuses} == {200, 404, 422}


def test_exploration_is_repeatable_and_fair(project, serving, search, client):
    offers = search["offers"][:4]
    bodies = [search | {"offers": offers, "request_id": f"s{n}"} for n in range(300)]
    best = order(client.post("/v1/rank", json=bodies[0]))
    with (
        serving(project.lake, Ranker(project.settings, 0.5)) as one,
        serving(project.lake, Ranker(project.settings, 0.5)) as two,
    ):
        answers = [one.post("/v1/rank", json=body) for body in bodies]
        again = [two.post("/v1/rank", json=b | {"offers": offers[::-1]}) for b in bodies[:20]]
        unnamed = one.post("/v1/rank", json=search).json()
        named = two.post("/v1/rank", json=search | {"request_id": unnamed["request_id"]}).json()
        metrics = one.get("/metrics").text
    assert [*map(order, again)] == [*map(order, answers[:20])]
    assert named == unnamed
    shuffled = [order(answer) for answer in answers if answer.json()["random_order"]]
    assert all(order(answer) == best for answer in answers if not answer.json()["random_order"])
    assert 120 < len(shuffled) < 180
    assert all(0.14 < np.mean([ids[0] == id for ids in shuffled]) < 0.36 for id in best)
    assert f"stayrank_random_orders_total {len(shuffled) + unnamed['random_order']}.0" in metrics
    assert 'stayrank_requests_total{status="200"} 301.0' in metrics
    assert "stayrank_cities 2.0" in metrics


def test_another_address_needs_a_token(project, monkeypatch):
    monkeypatch.setattr(server, "listen", lambda *_: pytest.fail("it went on to bind"))
    monkeypatch.setenv(server.TOKEN_VARIABLE, " ")
    for host in ("0.0.0.0", "::", "", "example.invalid"):
        with pytest.raises(SettingsError, match=server.TOKEN_VARIABLE):
            server.serve(project.settings, host, 0, 0.0)


def test_the_command_asks_for_its_token_logs_no_secret_and_imports_no_prefect_or_compiler(
    project, search, monkeypatch
):
    monkeypatch.setenv(server.TOKEN_VARIABLE, "s3cret-token")
    command = [sys.executable, "-X", "importtime", "-m", "stayrank", "serve", "--port", 0]
    command += ["--drain", 0]
    with process(
        *command, cwd=project.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as child:
        log = ""
        while not (url := re.search(r"Serving on (http://127\.0\.0\.1:\d+)", log[-200:])):
            log += (line := child.stdout.readline())
            assert line, log
        with httpx.Client(base_url=url[1], trust_env=False, timeout=60) as client:
            wait_until(lambda: client.get("/healthz").is_success, "a model")
            body = search | {"traveller": {"purpose": "business", "income": 123456}}
            for sent in ("", "Bearer wrong", "Basic s3cret-token", "Bearer é".encode()):
                headers = {"Authorization": sent}
                refused = client.post("/v1/rank?token=s3cret-token", json=body, headers=headers)
                assert faults(refused) == (401, ["Authorization"])
            assert [client.get(path).status_code for path in ("/metrics", "/v1/cities")] == [
                401,
                401,
            ]
            assert "Port Alder" not in client.get("/openapi.json").text
            client.headers["Authorization"] = "Bearer s3cret-token"
            assert order(client.post("/v1/rank", json=body))
            assert client.get("/v1/cities").json()[0]["purposes"]
        child.terminate()
        log += child.stdout.read()
    assert not re.search("s3cret|123456|business|Traceback", log)
    assert re.search(r"\| +fastapi\n", log)
    assert not re.search(r"\| +(prefect|numba|llvmlite)", log)


def test_a_failure_logs_nothing_of_the_request(client, search, monkeypatch):
    lines = []
    monkeypatch.setattr(
        Ranker, "answer", lambda _, served, search, now: {}[search.traveller.purpose]
    )
    monkeypatch.setattr(
        app.log, "handle", lambda record: lines.append(logging.Formatter().format(record))
    )
    response = client.post("/v1/rank", json=search | {"traveller": {"purpose": "fun" + "eral"}})
    assert response.status_code == 500
    assert "KeyError" in lines[0]
    assert "funeral" not in lines[0] + response.text


@pytest.mark.slow
def test_the_openapi_page_works_offline_under_a_prefix_and_with_a_token(site, serving):
    chromium, asked = needs(shutil.which("chromium"), "Chromium"), []
    quiet = [
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    options = {"prefix": "/ranker", "token": "s3cret"}
    with serving(site.lake, **options) as client, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"{client.base_url}/ranker/docs")
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".auth-container input").fill("s3cret")
        page.get_by_role("button", name="Apply credentials").click()
        page.get_by_role("button", name="Close").last.click()
        page.get_by_text("/v1/rank").first.click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        assert '"fair_price"' in page.locator(".live-responses-table").inner_text()
    assert all(url.startswith((f"{client.base_url}/ranker/", "data:")) for url in asked)
