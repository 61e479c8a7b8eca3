"""The published rankings in memory, kept in step with the lake."""

import logging
import time
from itertools import groupby
from threading import Event
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

from stayrank.config.searches import SearchSettings
from stayrank.demand.model import DemandModel
from stayrank.errors import LakeError
from stayrank.identity import name_key
from stayrank.lake import Lake
from stayrank.lake.tables import Listing
from stayrank.model.claims import Claims, with_evidence
from stayrank.ranking.live import RANKING_COLUMNS, Scorer
from stayrank.ranking.query import unranked_hotels
from stayrank.releases.models import load_model
from stayrank.schemas.demand import MODELS
from stayrank.schemas.rankings import RANKINGS, UNRANKED_HOTELS
from stayrank.service.publication import Publication
from stayrank.service.thin_cities import ThinCities
from stayrank.weeks import week_of

POLL_SECONDS = 2.0
COLUMNS = (*RANKING_COLUMNS, "week", "model_id", "value", "price_basis", "currency")
log = logging.getLogger(__name__)


class Catalogue:
    """Each city's current weeks. One thread refreshes it while others read it without a lock.

    Attributes:
        is_ready: Whether a pass over the lake has ever left a model loaded.
        problem: Why the last pass could not read everything, for the log. Empty if it could.
        confirmed_at: Unix time at which the lake was last read without a problem.
    """

    def __init__(
        self, lake: Lake, searches: SearchSettings | None = None, poll_seconds: float = POLL_SECONDS
    ) -> None:
        self._thin = ThinCities(lake, (searches or SearchSettings()).min_searches)
        self.lake, self.poll_seconds = lake, poll_seconds
        self.is_ready, self.problem, self.confirmed_at = False, "", time.time()
        self._cities: dict[str, dict[str, Publication]] = {}
        self._loaded: dict[str, dict[str, Publication]] = {}  # by the city's and the file's name
        self._stamps: dict[str, object] = {}  # of the files as they were when last read
        self._listed: set[str] = set()
        self._settled: dict[str, object] | None = None  # a listing that left nothing to do
        self._state = ""  # as last logged
        self._models: WeakValueDictionary[str, DemandModel] = WeakValueDictionary()

    def weeks_of(self, city: str) -> dict[str, Publication]:
        """Find a city in any letter case. It has no weeks if nothing can answer for it."""
        if weeks := self._cities.get(key := name_key(city)):
            return weeks
        return {thin.week: thin} if (thin := self._thin.cities.get(key)) else {}

    def _published(self) -> list[Publication]:
        return [one for weeks in list(self._cities.values()) for one in weeks.values()]

    def publications(self) -> list[Publication]:
        """List every city-week in memory: the published, then those too thin to publish."""
        thin = [one for key, one in self._thin.cities.items() if key not in self._cities]
        return self._published() + thin

    def follow(self, stop: Event) -> None:
        """Refresh until told to stop."""
        self.refresh(stop)
        while not stop.wait(self.poll_seconds):
            self.refresh(stop)

    def refresh(self, stop: Event | None = None) -> None:
        """Read the files that changed. What cannot be read keeps its last good version."""
        problems: list[Exception] = []
        try:
            self._catch_up(problems, stop or Event())
            self._thin.refresh(self._published())
        except Exception as error:  # nothing in the lake may end the service
            problems.append(error)
        self.is_ready = self.is_ready or bool(self._cities or self._thin.cities)
        self.problem = str(problems[0]) or repr(problems[0]) if problems else ""
        self.confirmed_at = self.confirmed_at if problems else time.time()
        if (state := self._describe()) != self._state:
            self._state = state
            log.log(logging.WARNING if problems else logging.INFO, "%s", state)

    def _describe(self) -> str:
        loaded = self.publications()
        if not loaded:
            state = "Waiting for `stayrank run` to publish a ranking."
        else:
            models = sorted({one.model.model_id for one in loaded})
            cities = {one.city for one in loaded}
            state = f"Cities in memory: {len(cities):,}. Models: {', '.join(models[:5])}."
        return f"{state} The lake cannot be read in full: {self.problem}" if self.problem else state

    def _catch_up(self, problems: list[Exception], stop: Event) -> None:
        if not (self._loaded or self.lake.listing(RANKINGS).names):
            return  # the folder may not be there yet
        found = self.lake.store.stamps(RANKINGS.name)
        if found == self._settled:
            return
        self._settled = None
        stamps = {
            f"{RANKINGS.name}/{name}": stamp
            for name, stamp in found.items()
            if name.endswith(".parquet") and name[0] not in "._"
        }
        before, self._listed = self._listed, {*stamps}
        # A file counts as withdrawn once two passes miss it: a lake on its way out empties first.
        gone = {name for files in self._loaded.values() for name in files} - before - self._listed
        changed = {name for name, stamp in stamps.items() if self._stamps.get(name) != stamp}
        self._stamps = {name: stamps[name] for name in stamps.keys() - changed}
        if not (due := {_city_part(name) for name in changed | gone}):
            self._settled = found if before == self._listed else None
            return
        if gone and not self.lake.store.stamps(MODELS.name):
            raise LakeError("The lake has lost its models and rankings.", "Restore it.")
        listing = self.lake.listing(RANKINGS)
        names = sorted(name for name in {*stamps, *before, *gone} if _city_part(name) in due)
        for part, files in groupby(names, _city_part):
            if stop.is_set():
                return
            present = [name for name in files if name not in gone]
            failed = self._reload(part, present, changed, listing)
            problems += failed.values()
            self._stamps |= {n: stamps[n] for n in present if n in changed and n not in failed}

    def _reload(
        self, part: str, names: list[str], changed: set[str], listing: Listing
    ) -> dict[str, Exception]:
        """Replace one city's weeks at once, leaving out those before its newest run's."""
        old, new, failed, first_week = self._loaded.get(part, {}), {}, {}, ""
        for name in reversed(names):
            if name.split(".")[1] < first_week:
                break
            found = old.get(name)
            try:
                if name in changed or not found:
                    found = self._read(listing, name) or found
            except Exception as error:
                failed[name] = error
            if found:
                new[name], first_week = found, first_week or min(found.week, week_of(found.as_of))
        self._loaded[part] = new
        for city in {name_key(one.city) for one in [*old.values(), *new.values()]}:
            if new:
                self._cities[city] = {one.week: one for one in reversed(new.values())}
            else:
                self._cities.pop(city, None)
        return failed

    def _read(self, listing: Listing, name: str) -> Publication | None:
        """Load one file. None if it was withdrawn meanwhile."""
        footer = listing.footer(name)
        if not footer or (rows := self.lake.read(RANKINGS, *footer.key, columns=COLUMNS)).empty:
            return None
        model_id, as_of = rows["model_id"].iloc[0], rows["as_of"].iloc[0].date()
        model = self._models.get(model_id) or load_model(self.lake, model_id)
        self._models[model_id], rows = model, with_evidence(rows, model)
        if self.lake.footer(UNRANKED_HOTELS, as_of, *footer.key):
            unranked = unranked_hotels(self.lake, rows)
            rows = pd.concat([rows, unranked[rows.columns]], ignore_index=True)
        if not np.isfinite(rows["utility"].to_numpy() + rows["price"].to_numpy()).all():
            raise LakeError("A ranking has a utility or price that is no number.", where=name)
        (city, week), currency = footer.key, rows["currency"].iloc[0]
        currency = None if pd.isna(currency) else currency
        scorer = Scorer.of_ranking(rows, model)
        return Publication(city, week, as_of, Claims.of(rows), currency, model, lambda: scorer)


def _city_part(name: str) -> str:
    return name.partition(".")[0]
