"""What the service tells of itself: its health and its Prometheus metrics."""

import time
from datetime import date
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from stayrank.service.catalogue import Catalogue
from stayrank.service.contract import Health
from stayrank.service.encoding import Answer

SILENT_SECONDS = 10  # a lake that hangs raises no error
PROBLEM = "The lake cannot be read in full; see the log."  # no path, as health needs no token


def health(catalogue: Catalogue, today: date) -> Health:
    """Say what is loaded, how old it is, and whether the lake is being followed."""
    loaded, silent = catalogue.publications(), time.time() - catalogue.confirmed_at
    as_of = max((one.as_of for one in loaded), default=None)
    is_stale = catalogue.problem or silent > SILENT_SECONDS
    return Health(
        status="loading" if not catalogue.is_ready else "stale" if is_stale else "ok",
        cities=len({one.city for one in loaded}),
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
        buckets = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1)
        self.requests = Counter("requests", "Requests to rank, by HTTP status.", ["status"], **own)
        self.seconds = Histogram("request_seconds", "Time to answer one.", buckets=buckets, **own)
        self._offers = Counter("offers", "Offers ranked.", **own)
        self._unknown = Counter("unknown_offers", "Those of hotels that no model knows.", **own)
        self._random = Counter("random_orders", "Answers in random order.", **own)
        self._gauges = {
            field: Gauge(name, about, **own)
            for field, name, about in (
                ("cities", "cities", "Cities in memory."),
                ("age_days", "model_age_days", "Days since the newest model's as-of date."),
                (
                    "seconds_since_lake_read",
                    "lake_read_age_seconds",
                    "Since a read with no problem.",
                ),
            )
        }

    def count(self, answer: Answer) -> None:
        """Add one answer."""
        self._offers.inc(len(answer.ids))
        self._unknown.inc(len(answer.ids) - int(np.count_nonzero(answer.scores.is_known)))
        self._random.inc(answer.fields["random_order"])

    def show(self, now: Health) -> None:
        """Bring the gauges up to date."""
        for field, gauge in self._gauges.items():
            gauge.set(float("nan") if (value := getattr(now, field)) is None else value)
