"""The ranking's stages, shared by the nightly flow and the backfill."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import pandas as pd
from prefect import get_run_logger

from stayrank.errors import InputError
from stayrank.flows.running import Run, Step, log
from stayrank.lake import Lake
from stayrank.releases.choices import search_inputs
from stayrank.releases.drafts import CityResult, Draft, Markets
from stayrank.releases.findings import Alarm
from stayrank.releases.live import open_release
from stayrank.releases.versions import NEW_CITY
from stayrank.tasks import search_fit, searches
from stayrank.tasks.checks import check_evidence, raise_findings, try_choice_model
from stayrank.tasks.demand import fit_model
from stayrank.tasks.markets import write_markets
from stayrank.tasks.patterns import mine_patterns
from stayrank.tasks.rankings import (
    cities_to_rank,
    collect_rates,
    rank_from_bookings,
    release_drafts,
    weigh_history,
)
from stayrank.tasks.report import write_report
from stayrank.tasks.sources import SOURCE_STAGES
from stayrank.tasks.stage import Stage, all_stages
from stayrank.tasks.surveys import learn_motives

BATCH_CITIES = 200
MAX_LISTED = 10
_WORST_FIRST = ("failed", "held", "left out", "released", "thin", "unchanged")


def submit_sources(run: Run) -> list[Step]:
    """Read and check the users' tables, and give the steps without which nothing is ranked."""
    run.settings.sources.require_evidence()
    return [*run.submit_all([*SOURCE_STAGES.values(), check_evidence]).values()]


def prepare_history(run: Run) -> Step:
    """Make features and markets, and give the markets' step.

    That is the work of every stage that takes no parameters, but for the sources, the report
    and the two that have flows of their own. Where a feature fails, the ranking uses its last good
    table.
    """
    elsewhere = [*SOURCE_STAGES.values(), check_evidence, write_report]
    elsewhere += [learn_motives, mine_patterns]
    stages = [s for s in all_stages() if not s.parameters.parameters and s not in elsewhere]
    return run.submit_all(stages)[write_markets]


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
        raised = run.wait(run.submit(raise_findings, as_of=as_of, is_nightly=is_nightly))
        self._alarm: Alarm = raised.result or Alarm()

    def _fail(self, markets: Markets, steps: Sequence[Step]) -> None:
        """Note the cities that get no model because one of these steps failed."""
        if failed := [o for o in map(self.run.wait, steps) if o.status == "failed"]:
            why = failed[0].notes[0], failed[0].summary
            results = [
                CityResult(c, w, "failed", *why) for c, w in markets.items() if c != NEW_CITY
            ]
            self._unattempted += results
            self.results |= {result.city: result for result in results}

    def _draft(self, stage: Stage, markets: Markets, fitted: list[Step], **given: Any) -> None:
        """Draft cities with the model of the first of the `fitted` steps."""
        withheld = {result.city for result in self._unattempted if result.is_withheld}
        markets = {city: weeks for city, weeks in markets.items() if city not in withheld}
        run, cities = self.run, [*markets]
        if not (run.succeeded(fitted) and (model_id := run.wait(fitted[0]).key)):
            self._fail(markets, fitted)
            return
        given |= {"as_of": self.as_of, "model_id": model_id, "is_nightly": self.is_nightly}
        starts, steps = range(0, len(cities), BATCH_CITIES), []
        for number, start in enumerate(starts, start=1):
            own = {city: markets[city] for city in cities[start : start + BATCH_CITIES]}
            steps.append(run.submit(stage, markets=own, batch=f"{number}/{len(starts)}", **given))
        for step in steps:
            if (draft := run.wait(step).result) is None:
                self._fail(step.given["markets"], [step])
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
        release = open_release(Lake(self.run.settings.lake))
        self._unattempted += (held := self._alarm.withhold(release, markets, others))
        self.results |= {result.city: result for result in held}
        if not self._alarm.stops_all(release, markets, held):
            self._draft_all(markets, others)
        self._release()

    def _draft_all(self, markets: Markets, others: Sequence[str]) -> None:
        run, as_of, settings = self.run, self.as_of, self.run.settings
        lake, rates = Lake(settings.lake), run.submit(collect_rates, as_of=as_of)
        of_bookings = [fit_model, weigh_history] if settings.sources.bookings else []
        fitted = [run.submit(stage, as_of=as_of) for stage in of_bookings]
        searched, thin = set[str](), set[str]()
        if settings.sources.searches:
            fit = run.submit(search_fit.fit_choice_model, as_of=as_of)
            if run.wait(fit).status != "skipped":  # after a failure, its cities do not fall back
                searched, thin = searches.searched_cities(settings, run.wait(fit).key, as_of)

        if fitted:
            booked = {*markets}
            if settings.sources.searches and not self.is_nightly:  # it may have had no evidence yet
                booked &= {*cities_to_rank(settings, as_of)}
            own = {city: markets[city] for city in sorted(booked - searched)}
            self._draft(rank_from_bookings, own, [*fitted, rates])
            self.bookings_model = run.wait(fitted[0]).key
        if settings.sources.searches:
            if self.is_nightly:
                taken = {
                    city for city, result in self.results.items() if result.state != "left out"
                }
                searched |= {NEW_CITY} | (thin - taken)
            cities = sorted(searched - open_release(lake).withdrawn)
            own = {city: weeks for city in cities if (weeks := markets.get(city, [*others]))}
            sources = search_inputs(lake, settings, as_of)
            trial = None
            if model_id := run.wait(fit).key:
                trial = run.wait(
                    run.submit(try_choice_model, as_of=as_of, model_id=model_id)
                ).result
            self._draft(
                searches.rank_from_searches, own, [fit, rates], sources=sources, trial=trial
            )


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
