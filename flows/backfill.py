"""The backfill flow."""

from typing import Annotated

import pandas as pd
from prefect.runtime import flow_run
from pydantic import Field

from stayrank.config import load_settings
from stayrank.errors import InputError
from stayrank.flows.declaring import stayrank_flow
from stayrank.flows.ranking import Night, require_enough_data, submit_features, submit_sources
from stayrank.flows.running import log, running
from stayrank.releases.as_of import choose_as_of
from stayrank.releases.status import Need, backfill_weeks
from stayrank.tasks.markets import write_markets
from stayrank.tasks.sources import date_hotel_changes
from stayrank.tasks.stage_task import working
from stayrank.tasks.staleness import market_status

Week = Annotated[str, Field(examples=["2016-W45", "2016-11-07"])]


def _run_name() -> str:
    name = "backfill {first_week} to {last_week}".format_map(flow_run.parameters)
    return f"dry run of {name}" if flow_run.parameters.get("dry_run") else name


@stayrank_flow("backfill", _run_name)
def backfill(
    first_week: Week,
    last_week: Week,
    cities: list[str] | None = None,
    only: list[Need] | None = None,
    dry_run: bool = False,
    config: str = "stayrank.toml",
) -> None:
    """Rank each market as it would have been ranked on its Monday.

    Args:
        first_week: Such as 2016-W45, or any date in the week.
        last_week: The last week to rank.
        cities: By default, all.
        only: Rank only markets in these states. By default, all.
        dry_run: List the markets in an artifact, and change nothing.
        config: The settings file's absolute path.
    """
    settings = load_settings(config)
    weeks = backfill_weeks(first_week, last_week, settings.schedule.today())

    def make_plan() -> pd.DataFrame:
        with working("plan the backfill"):
            return market_status(settings).plan(weeks, cities or (), only or ())

    with running(settings) as run:
        if dry_run:
            run.show("backfill plan", make_plan())
            return
        if not run.succeeded(submit_sources(run)):
            return
        run.submit(date_hotel_changes, seen_on=choose_as_of(settings)[0])
        submit_features(run)
        if not run.succeeded([run.submit(write_markets)]):
            return
        for step in run.steps:  # the plan compares features too
            run.wait(step)
        plan = make_plan()
        run.show("backfill plan", plan)
        log.info(f"{len(plan):,} markets to backfill.")
        if not only and (beyond := sorted({*weeks} - {*plan["week"]})):
            log.info(f"Left out, as the data does not reach them: {', '.join(beyond)}.")
        nights = []
        for as_of, due in run.track(list(plan.groupby("as_of")), "as-of dates"):
            nights.append(Night(run, as_of, is_nightly=False))
            nights[-1].rank(due.groupby("city")["week"].agg(list).to_dict())
        require_enough_data(run, nights)
        states = {result.state for night in nights for result in night.results.values()}
        if not only and states <= {"left out"}:
            problem = "No city had enough bookings or searches to be ranked in those weeks."
            raise InputError(problem, "Choose later weeks, or other cities.")
