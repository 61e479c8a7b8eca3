"""The `evaluate` command."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import pandas as pd
import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, say, show
from stayrank.cli.rankings import CitiesOption, ForceOption, OutputOption
from stayrank.config import DEFAULT_FILE, Settings, load_settings
from stayrank.errors import InputError, LakeError, ModelError, SettingsError
from stayrank.evaluation import exhibits
from stayrank.export import check_target, export
from stayrank.lake import Lake
from stayrank.schemas.evaluation import COMMISSION_TRADE, EXPERIMENT_ARMS, ORDER_SCORES
from stayrank.schemas.runs import RUNS

if TYPE_CHECKING:
    from stayrank.evaluation.backtest import Backtest
    from stayrank.evaluation.searches.stored import Searches

# The rows for a program, and the exhibits for a person.
Result = tuple[pd.DataFrame, list[exhibits.Exhibit]]


@dataclass(frozen=True)
class _Scope:
    """The weeks and cities to evaluate."""

    settings: Settings
    first: str | None
    last: str | None
    cities: Sequence[str]

    def searches(self) -> "Searches":
        from stayrank.evaluation.searches.stored import searches_to_evaluate

        return searches_to_evaluate(self.settings, self.first, self.last, self.cities)

    def backtest(self, is_thorough: bool = False) -> "Backtest":
        """Plan one with the kind of model that the last run fitted, as the night does."""
        from stayrank.evaluation.backtest import Backtest, history_to_evaluate, weeks_to_evaluate
        from stayrank.ranking.hotels import find_city
        from stayrank.releases.models import earlier_model

        history = history_to_evaluate(self.settings)
        cities = [find_city(name, set(history.cities)) for name in self.cities]
        weeks = weeks_to_evaluate(history, self.first, self.last)
        latest = earlier_model(Lake(self.settings.lake), date.max)
        kind = latest.kind if latest and self.settings.demand.model == "auto" else None
        return Backtest(history, self.settings, weeks, cities, kind, is_thorough)

    @property
    def is_whole(self) -> bool:
        return not (self.first or self.last or self.cities)

    def searches_fingerprint(self) -> str:
        """Give the one under which a night would keep what the searches show. Empty before any."""
        from stayrank.evaluation.searches import stored

        lake = Lake(self.settings.lake)
        days = stored.search_days(lake, self.settings)
        return stored.evidence_fingerprint(lake, self.settings, days) if days else ""

    def keep(self, store: Callable[[Lake], None]) -> None:
        """Put a result of the whole log where the report shows it, if a run has made a lake."""
        from stayrank.report.stored import store_report

        if self.is_whole and (lake := Lake(self.settings.lake)).store.names(RUNS.name):
            try:
                store(lake)
                store_report(lake, self.settings)
            except LakeError as error:  # whoever evaluates may have only the right to read
                say(f"The report was not updated. {error}")


def _backtest(scope: _Scope, by_market: bool) -> Result:
    from stayrank.evaluation.backtest import read_truth, summarise

    truth, backtest = read_truth(scope.settings), scope.backtest(is_thorough=by_market)
    markets = backtest.run(truth)
    if by_market:
        return markets, []
    scope.keep(lambda lake: backtest.store(lake, markets))
    summary = summarise(markets)
    return summary, [exhibits.backtest_exhibit(summary, markets["week"])]


def _read_out(scope: _Scope, searches: "Searches") -> Result:
    from stayrank.evaluation.searches.experiments import read_experiment

    arms = read_experiment(searches.tested(), scope.settings.variants)
    if len(arms):
        scope.keep(lambda lake: lake.write(EXPERIMENT_ARMS, arms))
    return arms, [exhibits.arms_exhibit(arms)]


def _judge_searches(scope: _Scope, path: Path | None) -> Result:
    from stayrank.evaluation.searches.baseline import read_baseline
    from stayrank.evaluation.searches.evidence import evaluate_searches
    from stayrank.evaluation.searches.folds import hold_out

    settings = scope.settings
    baseline = read_baseline(path, settings) if path else None
    searches = scope.searches()
    arms, of_arms = _read_out(scope, searches)
    try:
        held = hold_out(searches.sample(), settings)
    except (InputError, ModelError) as error:
        if arms.empty:
            raise
        say(f"Orders are not compared. {error.problem}")
        return arms, of_arms
    found = evaluate_searches(held, settings, baseline)

    def store(lake: Lake) -> None:
        for table, rows in found.items():
            lake.write(table, rows, fingerprint=made)

    if made := scope.searches_fingerprint():
        scope.keep(store)
    parts = [rows for rows in (found[ORDER_SCORES], arms, found[COMMISSION_TRADE]) if len(rows)]
    shown = (exhibits.orders_exhibit, exhibits.forecast_exhibit, exhibits.trade_exhibit)
    return pd.concat(parts, ignore_index=True), [*(make(found) for make in shown), *of_arms]


def _weigh(scope: _Scope, names: Sequence[str], is_of_searches: bool) -> Result:
    from stayrank.evaluation import contributions
    from stayrank.evaluation.omissions import PAPERS_SOURCES, omit, store_contributions
    from stayrank.evaluation.searches.folds import hold_out
    from stayrank.searches.kinds import attributes_of

    settings, read = scope.settings, Lake(scope.settings.lake).read
    if is_of_searches:
        log = scope.searches().sample()
        attributes = [name for name in attributes_of(log.rows) if log.rows[name].count()]
        omissions = [omit(name, log.history, attributes, settings, read) for name in names]
        found = contributions.on_searches(log, hold_out(log, settings), settings, omissions)
        evidence, made = "searches", scope.searches_fingerprint()
    else:
        backtest = scope.backtest()
        omissions = [omit(name, backtest.history, [], settings, read) for name in names]
        found = contributions.on_bookings(backtest, omissions)
        evidence, made = "bookings", backtest.fingerprint()
    if weekly := [name for name in found["without"] if name in PAPERS_SOURCES]:
        scope.keep(lambda lake: store_contributions(lake, evidence, weekly, found, made))
    return found, [exhibits.contributions_exhibit(found)]


def _write_scores(scope: _Scope, path: Path, force: bool) -> None:
    from stayrank.evaluation.searches.folds import past_utilities

    check_target(path, force)
    parts = (past_utilities(log, scope.settings) for log in scope.searches().by_cities())
    scores = pd.concat(parts, ignore_index=True)
    export(scores, path, force)
    say(
        f"Wrote {len(scores):,} rows to {path}, each scored by a model of earlier searches. The "
        "log's first searches have no such model, and are left out."
    )


def _print(shown: Sequence[exhibits.Exhibit], label: str, has_tables: bool) -> None:
    for exhibit in shown:
        if has_tables and len(exhibit.table):
            show(exhibit.table, Format.table, f"\n{exhibit.title}{label}")
            say(exhibit.legend)
        for note in exhibit.notes:
            say(note)
        for warning in exhibit.warnings:
            say(f"Warning: {warning}")


def _require_one_task(settings: Settings, on_bookings: bool, **asked: object) -> None:
    """Refuse options that do not go together, given those that each name a task."""
    given = [f"--{name.replace('_', '-')}" for name, value in asked.items() if value]
    if len(given) > 1:
        raise SettingsError(f"{' and '.join(given)} do not go together.", "Give one at a time.")
    of_searches = {*given} & {"--baseline", "--scores", "--arms"}
    if of_searches and (on_bookings or not settings.sources.searches):
        problem = f"{given[0]} works on searches, not on bookings."
        raise SettingsError(problem, "Set [sources.searches], and leave out --bookings.")


@app.command()
def evaluate(
    first: Annotated[str | None, typer.Option("--from", help="The first week to use.")] = None,
    last: Annotated[str | None, typer.Option("--to", help="The last week to use.")] = None,
    city: CitiesOption = None,
    baseline: Annotated[
        Path | None, typer.Option(help="Your own ranker's `score` by search_id and hotel_id.")
    ] = None,
    arms: Annotated[bool, typer.Option("--arms", help="Only read out the A/B test.")] = False,
    without: Annotated[
        list[str] | None,
        typer.Option(help="Find what a column, group or source adds. May repeat.", metavar="NAME"),
    ] = None,
    scores: Annotated[
        Path | None,
        typer.Option(
            help="Save past searches' utilities, to train your ranker on.", metavar="FILE"
        ),
    ] = None,
    bookings: Annotated[bool, typer.Option(help="Backtest bookings, even with searches.")] = False,
    by_market: Annotated[bool, typer.Option(help="The backtest by city, week and method.")] = False,
    output: OutputOption = None,
    force: ForceOption = False,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Compare the ranking with common orders, forecast a launch, and read out any A/B test."""
    settings = load_settings(config)
    scope = _Scope(settings, first, last, city or ())
    _require_one_task(
        settings,
        bookings,
        baseline=baseline,
        arms=arms,
        without=without,
        scores=scores,
        by_market=by_market,
    )
    if scores:
        return _write_scores(scope, scores, force)
    if output:
        check_target(output, force)
    is_of_searches = bool(settings.sources.searches) and not (bookings or by_market)
    if without:
        result, shown = _weigh(scope, without, is_of_searches)
    elif arms:
        result, shown = _read_out(scope, scope.searches())
        if result.empty:
            raise InputError("These searches hold no test.", "Log each one's arm as `variant`.")
    elif is_of_searches:
        result, shown = _judge_searches(scope, baseline)
    else:
        result, shown = _backtest(scope, by_market)

    has_tables = bool(shown) and form == Format.table and not output
    _print(shown, " (simulated data)" if settings.simulated else "", has_tables)
    if output:
        export(result, output, force)
        say(f"Wrote {output}.")
    elif not has_tables:
        show(result, form)
    return None
