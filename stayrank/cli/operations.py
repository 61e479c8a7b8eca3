"""Seeing and overruling what is published: `status`, `accept`, `rollback` and `withdraw`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from stayrank.checks.findings import Finding, by_fault, describe
from stayrank.cli.common import ConfigOption, Format, FormatOption, app, prefect_session, say, show
from stayrank.config import DEFAULT_FILE, Settings, load_settings
from stayrank.errors import InputError, SettingsError
from stayrank.lake import Lake
from stayrank.releases import findings, overrides
from stayrank.releases.live import Release, open_release
from stayrank.releases.versions import NEW_CITY, PASSED, Version
from stayrank.schemas.checks import PROFILE_SUMMARY
from stayrank.weeks import week_named

GRID_WEEKS = 13
MAX_EXAMPLES, MAX_PROFILES = 5, 20
SYMBOLS = {"published": "ok", "missing": "·"}

City = Annotated[str, typer.Argument(help="The city's name or id.")]
WeekOption = Annotated[str | None, typer.Option(help="Only this week, such as 2016-W45.")]


def _rewrite_report(lake: Lake, settings: Settings) -> None:
    from stayrank.report.stored import store_report

    store_report(lake, settings)


def _show_versions(found: list[Version], form: Format, title: str) -> None:
    rows = [(v.city, v.week, v.name, v.verdict, v.hotels, v.model_id) for v in found]
    columns = ["city", "week", "version", "verdict", "hotels", "model_id"]
    show(pd.DataFrame(rows, columns=columns), form, title)


def _say_thin_cities(release: Release) -> None:
    thin = [city for city in release.cities if release.version(city).is_thin]
    if thin:
        examples = "; ".join(thin[:MAX_EXAMPLES])
        say(f"Too thin for a weekly ranking, but served: {len(thin):,}, such as {examples}.")
    if new := release.record.newest_passing(NEW_CITY):
        say(f"New cities are served by the model as of {new.as_of}.")


def _show_evidence(lake: Lake) -> None:
    """Show the profiles of the largest cities and of those with findings, and what is set aside."""
    from stayrank.report.profiles import shown_profiles

    if len(summary := lake.read(PROFILE_SUMMARY)):
        title = "A day of each source, lately (--profiles lists all)"
        show(shown_profiles(summary, MAX_PROFILES), Format.table, title)
    if len(quiet := summary["city"][summary["is_quiet"]].unique()):
        say(f"Gone quiet: {len(quiet):,}, such as {'; '.join(quiet[:MAX_EXAMPLES])}.")
    for fault in findings.listed(lake)[:MAX_PROFILES]:
        say(f"{'Open' if fault[0].is_open else 'Set aside'}: {describe(fault[0], len(fault) - 1)}")


@app.command()
def status(
    profiles: Annotated[
        bool, typer.Option("--profiles", help="Show each source's profile for every city instead.")
    ] = False,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Show each city-week as published, stale, held, failed or missing, and what is set aside."""
    from stayrank.releases.status import MarketState
    from stayrank.tasks.staleness import market_status, stale_stages

    judge = market_status(load_settings(config))
    if profiles:
        show(judge.lake.read(PROFILE_SUMMARY), form)
        return
    try:
        markets = judge.markets()
    except InputError as error:
        say(f"Stale markets cannot be told from fresh ones. {error}")
        markets = judge.markets(judge_stale=False)
    table = pd.DataFrame(markets, columns=list(MarketState.__dataclass_fields__))
    table = table.astype({"as_of": "datetime64[us]", "hotels": "Int64"})
    if form != Format.table:
        show(table, form)
        return
    _show_evidence(judge.lake)
    if withdrawn := judge.release.withdrawn:
        say(f"Withdrawn: {'; '.join(sorted(withdrawn))}.")
    _say_thin_cities(judge.release)
    if lost := judge.freshness.lost_night:
        say(str(lost))
    if not markets:
        say(
            "No city has a weekly ranking."
            if judge.release.cities
            else "Nothing is ranked. Run `stayrank run`."
        )
        return
    table.loc[(table["state"] == "published") & (table["detail"] != ""), "state"] = "old"
    grid = table.replace({"state": SYMBOLS}).pivot(index="city", columns="week", values="state")
    for start in range(0, grid.shape[1], GRID_WEEKS):
        part = grid.iloc[:, start : start + GRID_WEEKS]
        title = f"{part.columns[0]} to {part.columns[-1]}"
        show(part.rename(columns=lambda week: week[5:]).reset_index(), form, title)
    reasons: dict[tuple[str, str, str], list[str]] = {}
    for market in [market for market in markets if market.detail]:
        reasons.setdefault((market.city, market.state, market.detail), []).append(market.week)
    for (city, state, detail), weeks in [*reasons.items()][:20]:
        say(f"{city} {', '.join(weeks)} {state}: {detail}")
    if any(market.state == "stale" for market in markets):
        say("Inputs, settings or stayrank changed since the stale ones: `backfill --only stale`.")
    if stale := stale_stages(judge.settings):
        say(f"The next run will redo: {', '.join(stale)}; and what follows from them.")
    if newest := judge.release.newest():
        model = judge.release.fitted(newest.model_id)
        say(f"Latest model: {model.kind}, as of {newest.as_of}. {model.price.verdict}")


@app.command()
def history(
    city: City,
    week: WeekOption = None,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """List a city's stored rankings."""
    release = open_release(Lake(load_settings(config).lake))
    found = [*release.record.newest_first(release.known_city(city), week and week_named(week))]
    found.sort(key=lambda version: (version.order, version.week))
    _show_versions(found, form, "Stored rankings; each week's last passed one is published")


def _learn_from(accepted: list[Finding], config: Path, settings: Settings) -> None:
    """Say what is now normal, and run the last night again with those days."""
    for fault in by_fault(accepted):
        say(f"Accepted as real: {describe(fault[0], len(fault) - 1)}")
    last = findings.last_alarm(Lake(settings.lake))
    if not (last and last.is_nightly):
        say("The next run or backfill learns from those days.")
        return
    with prefect_session(settings):
        from stayrank.flows.nightly import nightly

        nightly(str(config.absolute()), last.as_of)


@app.command()
def accept(
    city: Annotated[str | None, typer.Argument(help="By default, every city.")] = None,
    week: WeekOption = None,
    day: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], help="Only what set this day aside, however long ago."),
    ] = None,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Take as real what the last run's checks found, and publish the rankings that they held."""
    if week and not city:
        raise SettingsError("Name the city too: stayrank accept CITY --week WEEK.")
    lake = Lake((settings := load_settings(config)).lake)
    before = open_release(lake)
    has_holds = before.record.open_holds(before.names.find(city) or city if city else None)
    accepted = findings.accept_findings(lake, city, day.date() if day else None)
    if day and not accepted:
        raise SettingsError("Nothing is set aside on that day.", "`stayrank status` lists what is.")
    if not accepted or (has_holds and not day):
        overrides.accept(lake, city and before.known_city(city), week and week_named(week))
        _rewrite_report(lake, settings)
    if accepted:
        _learn_from(accepted, config, settings)
    was_live = {version.key for version in before.record.where(before.record.rows["is_live"])}
    now = open_release(lake).record
    new = [version for version in now.where(now.rows["is_live"]) if version.key not in was_live]
    _show_versions([version for version in new if not version.is_new], form, "Now published")


@app.command()
def rollback(
    city: City,
    week: WeekOption = None,
    to: Annotated[str | None, typer.Option(help="A version or an as-of date.")] = None,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Publish a city's earlier rankings again: by default, those before its last run."""
    lake = Lake((settings := load_settings(config)).lake)
    changed = overrides.roll_back(
        lake, open_release(lake).known_city(city), week and week_named(week), to
    )
    _show_versions([v for v in changed if v.verdict == PASSED], form, "Now published")
    if gone := [version.week for version in changed if version.verdict != PASSED]:
        say(f"No longer published, as there is no earlier ranking: {', '.join(gone)}.")
    _rewrite_report(lake, settings)


@app.command()
def withdraw(
    city: City,
    undo: Annotated[bool, typer.Option("--undo", help="Publish and rank it again.")] = False,
    config: ConfigOption = DEFAULT_FILE,
) -> None:
    """Stop publishing a city, and leave it out of later runs. Its history stays."""
    lake = Lake((settings := load_settings(config)).lake)
    city = open_release(lake).known_city(city)
    if undo:
        overrides.reinstate(lake, city)
        say(f"{city} is published again.")
    else:
        overrides.withdraw(lake, city)
        say(f"{city} is withdrawn, until you --undo it.")
    _rewrite_report(lake, settings)
