"""One simulated site, written in each form in which sites keep their logs."""

import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from source_projects import Site
from support import ROOT

import stayrank
from stayrank.simulate import site as simulated
from stayrank.simulate.loop import Loop, old_ranker

LISTED = ["search_id", "searched_at", "city", "hotel_id", "position", "price"]
COMPARED = [*LISTED, "clicked", "booked"]
MANUAL = (ROOT / "docs" / "events.md").read_text()


def recipe(title):
    return re.search(rf"### {title}\n.*?```toml\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture(scope="module")
def log():
    """Every fifth booking was cancelled later, and so is only a click."""
    site = simulated.Site(seed=3, cities=1, hotels=15, travellers=40, shown=8, offers_each=1)
    rows = Loop(site).run(range(4), old_ranker).searches[[*COMPARED, "visitor_id"]]
    rows = rows.astype({"search_id": "str", "visitor_id": "str", "hotel_id": "str"})
    times = pd.to_datetime(rows["searched_at"], utc=True).dt.floor("s")
    is_cancelled = rows["booked"] & (rows["booked"].cumsum() % 5 == 0)
    assert is_cancelled.any()
    return rows.assign(
        searched_at=times, booked=rows["booked"] & ~is_cancelled, cancelled=is_cancelled
    )


def happenings(log):
    """Give each event's kind, time and rows. Bookings and cancellations come days later."""
    for _, rows in log.groupby("search_id"):
        at = rows["searched_at"].iloc[0]
        yield "list", at, rows.to_dict("records")
        for kind, chosen, wait in (
            ("click", rows["clicked"], "1s"),
            ("booking", rows["booked"] | rows["cancelled"], "50h"),
            ("cancellation", rows["cancelled"], "120h"),
        ):
            for row in rows[chosen].to_dict("records"):
                yield kind, at + pd.Timedelta(wait), [row]


def save_lines(path, records):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))


def flat(log, folder):
    log[COMPARED].to_csv(folder / "log.csv", index=False)
    return '[sources.searches]\npath = "log.csv"'


def delta(log, folder):
    write_deltalake(folder / "log", log[COMPARED].assign(booked=False))
    write_deltalake(folder / "log", log[COMPARED], mode="overwrite")
    return '[sources.searches]\npath = "log"'


def event_tables(log, folder):
    log[LISTED].to_parquet(folder / "lists.parquet")
    log.loc[log["clicked"], ["search_id", "hotel_id"]].to_csv(folder / "clicks.csv", index=False)
    orders = log[log["booked"] | log["cancelled"]]
    orders[["search_id", "hotel_id"]].assign(
        booked_at=orders["searched_at"] + pd.Timedelta("50h"),
        status=np.where(orders["cancelled"], "Cancelled", "Confirmed"),
    ).to_csv(folder / "orders.csv", index=False)
    return """[sources.searches]
        path = "lists.parquet"
        clicks.path = "clicks.csv"
        bookings.query = "SELECT * FROM 'orders.csv'" """


def ga4(log, folder):
    """As in BigQuery's export: the index is text, and a refund has no items."""
    names = {"list": "view_item_list", "click": "select_item", "booking": "purchase"}
    records = []
    for kind, at, rows in happenings(log):
        first = rows[0]
        items = [
            {
                "item_id": row["hotel_id"],
                "price": row["price"],
                "item_list_id": "(not set)" if kind == "click" else row["search_id"],
                "item_list_index": str(row["position"]) if kind == "list" else "(not set)",
            }
            for row in rows
        ]
        parameters = [("ga_session_id", None, 17), ("city", first["city"], None)]
        records.append(
            {
                "event_timestamp": at.value // 1_000,
                "event_name": names.get(kind, "refund"),
                "event_params": [
                    {"key": key, "value": {"string_value": text, "int_value": number}}
                    for key, text, number in parameters[: 1 + (kind == "list")]
                ],
                "user_pseudo_id": first["visitor_id"],
                "device": {"category": "mobile"},
                "geo": {"country": "Chile"},
                "ecommerce": {
                    "transaction_id": None if kind in ("list", "click") else first["search_id"]
                },
                "items": items if kind in names else [],
            }
        )
    records.append(records[0] | {"event_name": "page_view", "items": []})
    (folder / "ga4").mkdir()
    pq.write_table(pa.Table.from_pylist(records), folder / "ga4" / "events.parquet")
    return recipe("Google Analytics 4")


def segment(log, folder):
    """As in the specification, but that an order also bears its list's id."""
    records = [{"type": "identify", "anonymousId": "a", "traits": {"email": "ann@example.com"}}]
    for kind, at, rows in happenings(log):
        first = rows[0]
        products = [
            {"product_id": r["hotel_id"], "price": r["price"], "position": r["position"]}
            for r in rows
        ]
        listed = {"list_id": first["search_id"], "products": products}
        order = {"order_id": f"o{first['search_id']}"}
        event, properties = {
            "list": ("Product List Viewed", listed | {"category": first["city"]}),
            "click": ("Product Clicked", products[0]),
            "booking": ("Order Completed", listed | order),
            "cancellation": ("Order Refunded", order),
        }[kind]
        sent = {"anonymousId": first["visitor_id"], "timestamp": at.isoformat()}
        records.append({"type": "track", "event": event, "properties": properties} | sent)
    save_lines(folder / "segment" / "calls.jsonl", records)
    return recipe("Segment")


def ubi(log, folder):
    queries, events = [], []
    for kind, at, rows in happenings(log):
        sent = {"query_id": rows[0]["search_id"], "timestamp": at.isoformat()}
        if kind == "list":
            hits = {"query_response_hit_ids": [row["hotel_id"] for row in rows]}
            asked = {"user_query": "hotels", "query_attributes": {"city": rows[0]["city"]}}
            queries.append(sent | hits | asked | {"client_id": rows[0]["visitor_id"]})
        action = {"list": "impression", "booking": "purchase"}.get(kind, kind)
        for row in rows:
            about = {
                "object": {"object_id": row["hotel_id"], "price": row["price"]},
                "position": {"ordinal": row["position"]},
            }
            events.append(sent | {"action_name": action, "event_attributes": about})
    save_lines(folder / "ubi_queries" / "queries.jsonl", queries)
    save_lines(folder / "ubi_events" / "events.jsonl", events)
    return recipe("OpenSearch UBI")


def lists_in_cells(log, folder):
    def joined(values):
        return json.dumps(list(values))

    by_search = log.groupby(LISTED[:3])
    rows = by_search[LISTED[3:]].agg(joined)
    for name in ("clicked", "booked"):
        rows[f"{name}_hotel"] = log[log[name]].groupby(LISTED[:3])["hotel_id"].agg("|".join)
    rows.to_csv(folder / "log.csv")
    return '[sources.searches]\npath = "log.csv"'


def read(form, log, folder):
    folder.mkdir()
    return Site(folder, form(log, folder)).read()


def in_order(rows):
    rows = rows[COMPARED].sort_values(["search_id", "position"], ignore_index=True)
    return rows.astype({"clicked": bool, "booked": bool, "searched_at": "datetime64[us, UTC]"})


@pytest.mark.parametrize("form", [flat, event_tables, ga4, delta, segment, ubi, lists_in_cells])
def test_every_form_gives_the_same_log(form, log, tmp_path):
    site = read(form, log, tmp_path / "site")
    expected = in_order(log)
    pd.testing.assert_frame_equal(in_order(site.table("searches")), expected, check_dtype=False)
    assert site.table("rejects").empty


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:searches")
def test_a_table_events_ga4_and_delta_give_one_ranking(log, tmp_path):
    rankings = []
    for form in (flat, event_tables, ga4, delta):
        searches = read(form, log, tmp_path / form.__name__).table("searches")[COMPARED]
        rankings.append(stayrank.fit(searches=searches).rank(log["city"][0]))
    assert len(rankings[0]) >= 8
    for ranking in rankings[1:]:
        pd.testing.assert_frame_equal(ranking, rankings[0])
