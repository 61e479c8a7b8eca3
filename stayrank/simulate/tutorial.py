"""The simulated site of the tutorial: `python -m stayrank.simulate.tutorial --help`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandas as pd
import typer

from stayrank.simulate.loop import Loop, Ranker, old_ranker
from stayrank.simulate.site import Site

SITE = Site(seed=1)
FIRST_DAYS, TEST_DAYS = 14, 7
BATCH = 100  # searches in a request
LOG = Path("log")
# The site's own headers, as a tracker might name them.
_HEADERS = {
    "search_id": "list_id",
    "searched_at": "sent_at",
    "visitor_id": "anonymous_id",
    "city": "destination",
    "check_in": "arrival_date",
    "nights": "nights",
    "hotel_id": "property_id",
    "position": "slot",
    "price": "price_usd",
    "stars": "star_rating",
    "review_rating": "guest_score",
    "beach": "beach",
    "free_cancellation": "free_cancellation",
    "distance_km": "distance_km",
    "sorted_by": "sort",
    "random_order": "shuffled",
    "variant": "variant",
}
_DELAYS = {"click": pd.Timedelta(minutes=1), "booking": pd.Timedelta(minutes=10)}

app = typer.Typer(help="A simulated travel site.", add_completion=False, rich_markup_mode=None)


def _save_events(day: int, searches: pd.DataFrame) -> None:
    """Write a day's file, with an event for each hotel shown, each click and each booking."""
    events = [searches.reindex(columns=[*_HEADERS]).assign(event="impression")]
    for event, outcome in {"click": "clicked", "booking": "booked"}.items():
        rows = searches.loc[searches[outcome], ["search_id", "searched_at", "hotel_id"]]
        events.append(rows.assign(event=event, searched_at=rows["searched_at"] + _DELAYS[event]))
    log = pd.concat(events).sort_values("searched_at", kind="stable").convert_dtypes()
    path = LOG / f"{pd.Timestamp(SITE.start) + pd.Timedelta(days=day):%Y-%m-%d}.csv"
    LOG.mkdir(exist_ok=True)
    log[["event", *_HEADERS]].rename(columns=_HEADERS).to_csv(path, index=False)


def _requests(offers: pd.DataFrame) -> list[dict[str, Any]]:
    """Make the request of each search, with its offers in the frame's order."""
    searches: dict[str, dict[str, Any]] = {}
    for offer in offers.itertuples():
        if offer.search_id not in searches:
            searches[offer.search_id] = {
                "city": offer.city,
                "check_in": f"{offer.check_in:%Y-%m-%d}",
                "traveller": {"id": offer.visitor_id},
                "offers": [],
            }
        facts = {"free_cancellation": offer.free_cancellation, "distance_km": offer.distance_km}
        searches[offer.search_id]["offers"].append(
            {"hotel_id": offer.hotel_id, "price": offer.price, "characteristics": facts}
        )
    return [*searches.values()]


@dataclass
class _AskingSite:
    """Sends each search to the service in the site's own order, and shows what comes back."""

    client: httpx.Client
    own_ranker: Ranker
    variants: dict[str, str] = field(default_factory=dict)  # by visitor

    def rank(self, offers: pd.DataFrame, earlier: pd.DataFrame) -> np.ndarray:
        requests = _requests(offers.take(np.argsort(-self.own_ranker(offers, earlier))))
        places = {}
        for first in range(0, len(requests), BATCH):
            batch = requests[first : first + BATCH]
            response = self.client.post("/v1/rank/batch", json={"searches": batch})
            for request, answer in zip(batch, response.json()["answers"], strict=True):
                visitor = request["traveller"]["id"]
                self.variants[visitor] = answer["variant"]
                for hotel in answer["hotels"]:
                    places[visitor, hotel["hotel_id"]] = hotel["rank"]
        shown = zip(offers["visitor_id"], offers["hotel_id"], strict=True)
        return -np.array([places[offer] for offer in shown])


@app.command()
def past() -> None:
    """Write two weeks of the site's events to log/, as its own ranker served them."""
    searches = Loop(SITE).run(range(FIRST_DAYS), old_ranker).searches
    days = (searches["searched_at"] - pd.Timestamp(SITE.start)).dt.days
    for day, rows in searches.groupby(days):
        _save_events(day, rows)
    print(f"Wrote {searches['search_id'].nunique():,} simulated searches to {LOG}/.")


@app.command()
def visit(url: str) -> None:
    """Serve one more week through the service at URL, and add its events to log/."""
    loop = Loop(SITE)
    own_ranker = old_ranker(loop.run(range(FIRST_DAYS), old_ranker).searches)
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        site = _AskingSite(client, own_ranker)
        for day in range(FIRST_DAYS, FIRST_DAYS + TEST_DAYS):
            try:
                searches = loop.serve(day, site.rank).searches
            except (httpx.HTTPError, KeyError):
                remedy = "Run `stayrank run` and `stayrank serve` on this site's log first."
                raise SystemExit(f"{url} did not rank the site's searches. {remedy}") from None
            _save_events(day, searches.assign(variant=searches["visitor_id"].map(site.variants)))
    print(f"Added the searches of {len(site.variants):,} simulated visitors to {LOG}/.")


if __name__ == "__main__":
    app()
