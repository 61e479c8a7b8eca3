"""What the service tells of itself: its health and its Prometheus metrics."""

import time
from datetime import date
from math import nan
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from stayrank.service.catalogue import Catalogue
from stayrank.service.contract import Health

SILENT_SECONDS = 10  # a lake that hangs raises no error
PROBLEM = "The lake cannot be read; see the log."  # no path, as health needs no token
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1)


def health(catalogue: Catalogue, today: date, is_draining: bool) -> Health:
    """Say what is loaded, how old it is, and whether the lake is being followed."""
    served, silent = catalogue.served, time.time() - catalogue.confirmed_at
    status: Any = "ok"
    if is_draining:
        status = "draining"
    elif not served:
        status = "loading"
    elif catalogue.problem or silent > SILENT_SECONDS:
        status = "stale"
    as_of = served.newest.as_of if served and served.newest else None
    return Health(
        status=status,
        cities=len(served.release.cities) if served else 0,
        stale_cities=served.stale_cities if served else {},
        as_of=as_of,
        age_days=(today - as_of).days if as_of else None,
        seconds_since_lake_read=round(silent, 1),
        problem=PROBLEM if catalogue.problem else None,
    )


class Metrics:
    """One service's metrics. No label comes from a request."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        own: dict[str, Any] = {"namespace": "stayrank", "registry": self.registry}
        self.requests = Counter("requests", "Requests to rank, by HTTP status.", ["status"], **own)
        self.seconds = Histogram("request_seconds", "Time to answer one.", buckets=_SECONDS, **own)
        self.unlogged = Gauge("unlogged_answers", "Answers that the log has lost.", **own)
        self._offers = Counter("offers", "Offers ranked.", **own)
        self._unknown = Counter("unknown_offers", "Those of hotels that no model knows.", **own)
        self._random = Counter("random_orders", "Answers in random order.", **own)
        self._new_cities = Counter("new_city_answers", "Answers for cities with no model.", **own)
        self._arms = Counter("variant_answers", "Answers in each arm.", ["variant"], **own)
        self._cities = Gauge("cities", "Cities in memory.", **own)
        self._stale = Gauge("stale_cities", "Those that the last night did not renew.", **own)
        self._age = Gauge("model_age_days", "Days since the newest model's as-of date.", **own)
        self._silent = Gauge("lake_read_age_seconds", "Since a read with no problem.", **own)

    def count(self, answer: dict[str, Any]) -> None:
        """Add one `contract.Ranking`."""
        self._offers.inc(len(answer["hotels"]))
        if unknown := [offer["is_known"] for offer in answer["hotels"]].count(False):
            self._unknown.inc(unknown)
        if answer["random_order"]:
            self._random.inc()
        if answer["is_new_city"]:
            self._new_cities.inc()
        if answer["variant"] is not None:
            self._arms.labels(answer["variant"]).inc()

    def show(self, now: Health) -> None:
        """Bring the gauges up to date."""
        self._cities.set(now.cities)
        self._stale.set(len(now.stale_cities))
        self._age.set(nan if now.age_days is None else now.age_days)
        self._silent.set(now.seconds_since_lake_read)
