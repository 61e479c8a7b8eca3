"""Judging the ranking: `evaluate` and `study`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, say, show
from stayrank.cli.rankings import CitiesOption, ForceOption, OutputOption, WeekOption
from stayrank.cli.search_evidence import as_one_table, say_notes, show_evidence, with_interval
from stayrank.config import DEFAULT_FILE, Settings, load_settings
from stayrank.errors import LakeError, SettingsError
from stayrank.export import check_target, export
from stayrank.lake import Lake
from stayrank.schemas import Table
from stayrank.schemas.evaluation import STUDY_PAIRS
from stayrank.schemas.runs import RUNS


def _readable(summary: pd.DataFrame) -> pd.DataFrame:
    """The summary for a terminal: three decimals, and each interval beside its estimate."""
    table = summary[["method", "markets"]].copy()
    for name, title in (("ndcg", "NDCG@10"), ("lead", "our lead"), ("true_surplus", "surplus")):
        table[title] = with_interval(summary, name)
    for name, spec in (("price", "{:,.0f}"), ("stars", "{:.1f}")):
        mean, spread = (
            summary[name + end].map(spec.format, na_action="ignore").astype("str")
            for end in ("", "_spread")
        )
        table[name] = mean + " ± " + spread
    table["churn"] = summary["churn"].map("{:.0%}".format, na_action="ignore")
    return table.dropna(axis="columns", how="all")


def _keep(settings: Settings, store: Callable[[Lake], None]) -> None:
    """Put a result where the report shows it, if a run has made a lake."""
    from stayrank.report.stored import store_report

    if (lake := Lake(settings.lake)).store.names(RUNS.name):
        try:
            store(lake)
            store_report(lake, settings)
        except LakeError as error:  # whoever evaluates may have only the right to read
            say(f"The report was not updated. {error}")


def _backtest(
    settings: Settings, first: str | None, last: str | None, names: Sequence[str]
) -> pd.DataFrame:
    from stayrank.evaluation import backtest as evaluation
    from stayrank.evaluation.stored import store_backtest
    from stayrank.ranking.hotels import find_city

    history, truth = evaluation.history_to_evaluate(settings), evaluation.read_truth(settings)
    cities = [find_city(name, set(history.cities)) for name in names]
    weeks = evaluation.weeks_to_evaluate(history, first, last)
    markets = evaluation.backtest(history, settings, weeks, cities, truth)
    if not cities:
        _keep(settings, lambda lake: store_backtest(lake, settings, history, weeks, markets))
    return markets


def _show_backtest(summary: pd.DataFrame, title: str) -> None:
    show(_readable(summary), Format.table, title)
    say(
        "NDCG@10: how well the top ten foretold the week's bookings, with a 95% interval. "
        "our lead: stayrank's NDCG less this method's.\n"
        "price and stars: the top ten's mean ± standard deviation. churn: how much of it one "
        "night replaces.\n"
        "Where room counts are known, stayrank sets size aside, so best-sellers win on NDCG."
    )
    if summary["true_surplus"].count():
        say("surplus: the top ten's true utility, where 0 is a random ten and 1 the best ten.")


def _judge_searches(
    settings: Settings,
    first: str | None,
    last: str | None,
    cities: Sequence[str],
    path: Path | None,
) -> dict[Table, pd.DataFrame]:
    from stayrank.evaluation.searches import stored
    from stayrank.evaluation.searches.held_out import evaluate_searches, read_baseline

    baseline = read_baseline(path, settings) if path else None
    searches, known = stored.searches_to_evaluate(settings, first, last, cities)
    found = evaluate_searches(searches, settings, baseline, known)
    if not (first or last or cities) and (
        days := stored.search_days(Lake(settings.lake), settings)
    ):
        made = stored.evidence_fingerprint(settings, days)
        _keep(settings, lambda lake: stored.store_evidence(lake, found, made))
    return found


@app.command()
def evaluate(
    first: Annotated[str | None, typer.Option("--from", help="The first week to score.")] = None,
    last: Annotated[str | None, typer.Option("--to", help="The last week to score.")] = None,
    city: CitiesOption = None,
    baseline: Annotated[
        Path | None, typer.Option(help="Your own ranker's `score` by search_id and hotel_id.")
    ] = None,
    bookings: Annotated[bool, typer.Option(help="Backtest bookings, even with searches.")] = False,
    by_market: Annotated[bool, typer.Option(help="The backtest by city, week and method.")] = False,
    output: OutputOption = None,
    force: ForceOption = False,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Compare the ranking with common orders: on held-out searches, or else on past weeks."""
    from stayrank.evaluation.backtest import summarise

    settings = load_settings(config)
    label = " (simulated data)" if settings.simulated else ""
    if output:
        check_target(output, force)
    if settings.sources.searches and not (bookings or by_market):
        found = _judge_searches(settings, first, last, city or (), baseline)
        if form == Format.table and not output:
            return show_evidence(found, label)
        result = as_one_table(found)
        say_notes(found, "sample", "rates", "arms")
    elif baseline:
        problem = "--baseline is compared on searches, not on bookings."
        raise SettingsError(
            problem, "Set [sources.searches], and leave out the backtest's options."
        )
    else:
        markets = _backtest(settings, first, last, city or ())
        result = markets if by_market else summarise(markets)
        if form == Format.table and not (output or by_market):
            weeks = " to ".join(markets["week"].agg(["min", "max"]))
            return _show_backtest(result, f"Backtest, {weeks}{label}")
    if not output:
        return show(result, form)
    export(result, output, force)
    return say(f"Wrote {output}.")


study = typer.Typer(
    help="Have people compare our top tens with baselines', blind.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.add_typer(study, name="study")


@study.callback()
def _pass_settings_on(context: typer.Context, config: ConfigOption = DEFAULT_FILE) -> None:
    context.default_map = {str(context.invoked_subcommand): {"config": config}}


@study.command("export")
def export_ballot(
    file: Annotated[Path, typer.Argument(help="The ballot: .csv, .json or .parquet.")],
    judges: Annotated[int, typer.Option(min=1, max=1000, help="People who will judge.")] = 20,
    city: CitiesOption = None,
    week: WeekOption = None,
    baseline: Annotated[list[str] | None, typer.Option(help="Only this one. May repeat.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Repeats an earlier draw.")] = None,
    force: ForceOption = False,
    config: ConfigOption = DEFAULT_FILE,
) -> None:
    """Write pairs of top-ten lists in random order. The key stays in the lake."""
    from stayrank.evaluation.study import BALLOT, draw_pairs
    from stayrank.releases.live import open_release

    settings = load_settings(config)
    lake = Lake(settings.lake)
    check_target(file, force)
    release = open_release(lake)
    versions = release.all_ranked(city or (), week, today=settings.schedule.today())
    pairs = draw_pairs(settings, [*map(release.model, versions)], judges, baseline or (), seed)
    lake.write(STUDY_PAIRS, pairs, pairs["study_id"].iloc[0])
    export(pairs[BALLOT], file, force)
    say(
        f"Wrote {file}: {len(pairs) // judges} pairs for each of {judges} judges. Ask them which "
        "list they would rather choose a hotel from, and to write A, B or tie under `choice`. "
        f"Then run `stayrank study import {file}`."
    )


@study.command("import")
def import_ballot(
    file: Annotated[Path, typer.Argument(help="Filled ballots: a file, a folder or a glob.")],
    replace: Annotated[bool, typer.Option(help="Let a vote replace an earlier one.")] = False,
    config: ConfigOption = DEFAULT_FILE,
) -> None:
    """Add judges' votes."""
    from stayrank.evaluation.study import import_votes

    done = import_votes(Lake(load_settings(config).lake), file, replace)
    say(
        f"Votes: {done.new:,} new, {done.repeated:,} already known, {done.replaced:,} replaced. "
        f"Pairs left blank: {done.blank:,}."
    )


@study.command("report")
def report_votes(config: ConfigOption = DEFAULT_FILE, form: FormatOption = Format.table) -> None:
    """Print preference shares and sign tests, by city and baseline."""
    from stayrank.evaluation.study import preferences

    show(preferences(Lake(load_settings(config).lake)), form, "Blind comparison")
    if form == Format.table:
        say(
            "share: of the votes that were not ties, those for stayrank, with a 95% interval. "
            "p: two-sided sign test. p_holm: corrected for the number of rows."
        )
