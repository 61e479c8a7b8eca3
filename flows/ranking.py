"""The ranking's stages, shared by the nightly flow and the backfill."""

from collections.abc import Sequence
from datetime import date

import pandas as pd
from prefect import get_run_logger

from stayrank.errors import InputError
from stayrank.flows.running import Run, Step, log
from stayrank.lake import Lake
from stayrank.releases.checks import Check
from stayrank.releases.drafts import CityResult, Draft, Markets
from stayrank.releases.findings import Alarm
from stayrank.releases.live import open_release
from stayrank.releases.versions import NEW_CITY
from stayrank.tasks.checks import check_evidence, raise_findings, try_choice_model
from stayrank.tasks.demand import fit_model
from stayrank.tasks.drafts import (
    Batch,
    cities_to_rank,
    rank_from_bookings,
    rank_from_searches,
    searched_cities,
)
from stayrank.tasks.location import code_opening_survey
from stayrank.tasks.markets import write_markets
from stayrank.tasks.pages import expire_pages
from stayrank.tasks.rankings import (
    collect_rates,
    release_drafts,
    weigh_history,
)
from stayrank.tasks.search_fit import fit_choice_model
from stayrank.tasks.sources import SOURCE_STAGES
from stayrank.tasks.stage import Stage, leading_to

BATCH_CITIES = 500
MAX_LISTED = 10
_EVIDENCE = [*SOURCE_STAGES.values(), check_evidence]
_WORST_FIRST = ("failed", "held", "left out", "released", "thin", "unchanged")


def submit_sources(run: Run) -> list[Step]:
    """Read and check the users' tables, and give the steps without which nothing is ranked."""
    run.settings.sources.require_evidence()
    return [*run.submit_all(_EVIDENCE).values()]


def submit_features(run: Run) -> None:
    """Make the features that a fit reads. Where one fails, the ranking uses its last good table."""
    stages = [stage for stage in leading_to(fit_model) if stage not in (*_EVIDENCE, write_markets)]
    run.submit_all([*stages, expire_pages, code_opening_survey])


class Night:
    """The ranking of one as-of date: cities are drafted in batches, and then released together.

    Making it raises the findings in the evidence, so that they open the run's failure.

    Attributes:
        results: What became of each city so far.
        bookings_model: The id of the model of bookings, if there is one.
    """

    def __init__(self, run: Run, as_of: date, *, is_nightly: bool) -> None:
        self.run, self.as_of, self.is_nightly = run, as_of, is_nightly
        self.results: dict[str, CityResult] = {}
        self.bookings_model = ""
        self._drafts: list[Draft] = []
        self._unattempted: list[CityResult] = []
        self._raised = run.submit(raise_findings, as_of=as_of, is_nightly=is_nightly)

    def _fail(self, markets: Markets, steps: Sequence[Step]) -> None:
        """Note the cities that get no model because one of these steps failed."""
        if failed := [o for o in map(self.run.wait, steps) if o.status == "failed"]:
            why = failed[0].notes[0], failed[0].summary
            results = [
                CityResult(c, w, "failed", *why) for c, w in markets.items() if c != NEW_CITY
            ]
            self._unattempted += results
            self.results |= {result.city: result for result in results}

    def _draft(
        self, stage: Stage, markets: Markets, fitted: list[Step], checks: Sequence[Check] = ()
    ) -> None:
        """Draft cities with the model of the first of the `fitted` steps."""
        withheld = {result.city for result in self._unattempted if result.is_withheld}
        markets = {city: weeks for city, weeks in markets.items() if city not in withheld}
        run, cities = self.run, [*markets]
        if not (run.succeeded(fitted) and (model_id := run.wait(fitted[0]).key)):
            self._fail(markets, fitted)
            return
        starts, steps = range(0, len(cities), BATCH_CITIES), []
        for number, start in enumerate(starts, start=1):
            own = {city: markets[city] for city in cities[start : start + BATCH_CITIES]}
            place = f"{number}/{len(starts)}"
            batch = Batch(own, self.as_of, model_id, self.is_nightly, place, checks)
            steps.append(run.submit(stage, batch=batch))
        for step in steps:
            if (draft := run.wait(step).result) is None:
                self._fail(step.given["batch"].markets, [step])
            else:
                self._drafts.append(draft)
                self.results |= {result.city: result for result in draft.results}

    def _release(self) -> None:
        given = {"drafts": self._drafts, "unattempted": self._unattempted}
        run = self.run
        run.wait(run.submit(release_drafts, as_of=self.as_of, is_nightly=self.is_nightly, **given))
        for draft in self._drafts:  # the run keeps its steps, and a backfill has many nights
            draft.tables.clear()
        if self.results:
            results = sorted(self.results.values(), key=lambda r: _WORST_FIRST.index(r.state))
            table = pd.DataFrame(results).drop(columns="summary").astype({"hotels": "Int64"})
            run.show_all(
                f"cities as of {self.as_of}", table.assign(weeks=table["weeks"].str.join(" "))
            )

    def rank(self, markets: Markets, others: Sequence[str] = ()) -> None:
        """Fit the models, and rank each city: from searches if it has enough, else from bookings.

        A nightly run then gives the remaining cities, and new ones, the model of searches.

        Args:
            markets: The weeks to rank of each city.
            others: The weeks to rank of any further city that has searches.
        """
        alarm: Alarm = self.run.wait(self._raised).result or Alarm()
        release = open_release(Lake(self.run.settings.lake))
        self._unattempted += (held := alarm.withhold(release, markets, others))
        self.results |= {result.city: result for result in held}
        if not alarm.stops_all(release, markets, held):
            self._draft_all(markets, others)
        self._release()

    def _draft_all(self, markets: Markets, others: Sequence[str]) -> None:
        run, as_of, sources = self.run, self.as_of, self.run.settings.sources
        rates = run.submit(collect_rates, as_of=as_of)
        of_bookings = [fit_model, weigh_history] if sources.bookings else []
        fitted = [run.submit(stage, as_of=as_of) for stage in of_bookings]
        fit = run.submit(fit_choice_model, as_of=as_of) if sources.searches else None
        searched, thin = set[str](), set[str]()
        if fit and run.wait(fit).status != "skipped":  # if it failed, its cities do not fall back
            searched, thin = searched_cities(run.settings, run.wait(fit).key, as_of)
        if fitted:
            self._draft(rank_from_bookings, self._booked(markets, searched), [*fitted, rates])
            self.bookings_model = run.wait(fitted[0]).key
        if fit:
            own = self._searched(markets, others, searched, thin)
            self._draft(rank_from_searches, own, [fit, rates], self._trial(run.wait(fit).key))

    def _booked(self, markets: Markets, searched: set[str]) -> Markets:
        """Choose the markets to rank from bookings."""
        cities, settings = markets.keys() - searched, self.run.settings
        if settings.sources.searches and not self.is_nightly:  # one may have had no evidence yet
            cities &= {*cities_to_rank(settings, self.as_of)}
        return {city: markets[city] for city in sorted(cities)}

    def _searched(
        self, markets: Markets, others: Sequence[str], searched: set[str], thin: set[str]
    ) -> Markets:
        """Choose the markets to rank from searches, once bookings have had theirs."""
        if self.is_nightly:
            taken = {city for city, result in self.results.items() if result.state != "left out"}
            searched = searched | {NEW_CITY} | (thin - taken)
        cities = sorted(searched - open_release(Lake(self.run.settings.lake)).withdrawn)
        return {city: weeks for city in cities if (weeks := markets.get(city, [*others]))}

    def _trial(self, model_id: str) -> list[Check]:
        """Try a model of searches against the live one."""
        if not model_id:
            return []
        tried = self.run.submit(try_choice_model, as_of=self.as_of, model_id=model_id)
        return [check] if (check := self.run.wait(tried).result) else []


def require_enough_data(run: Run, nights: Sequence[Night]) -> None:
    """List the cities that were too thin for any model, and fail the run if all were."""
    results = [result for night in nights for result in night.results.values()]
    if not (thin := [result.note for result in results if result.state == "left out"]):
        return
    listed = " ".join(thin[:MAX_LISTED])
    if len(thin) > MAX_LISTED:
        listed += f" And {len(thin) - MAX_LISTED:,} more."
    is_expected = nights[0].is_nightly or not open_release(Lake(run.settings.lake)).cities
    if len(thin) == len(results) and is_expected and not run.settings.sources.searches:
        remedy = "Supply a longer history, or lower checks.min_bookings_per_hotel."
        raise InputError(f"There are too few bookings to rank any city. {listed}", remedy)
    for logger in (log, get_run_logger()):
        logger.warning(f"Left out, as too thin to rank: {listed}")
