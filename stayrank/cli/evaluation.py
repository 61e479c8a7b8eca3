"""Judging the ranking: `evaluate` and `study`."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, say, show
from stayrank.cli.rankings import CitiesOption, ForceOption, OutputOption, WeekOption
from stayrank.config import DEFAULT_FILE, load_settings
from stayrank.export import check_target, export
from stayrank.lake import Lake
from stayrank.schemas.evaluation import STUDY_PAIRS


def _readable(summary: pd.DataFrame) -> pd.DataFrame:
    """The summary for a terminal: three decimals, and each interval beside its estimate."""
    table = summary[["method", "markets"]].copy()
    for name, title in (("ndcg", "NDCG@10"), ("lead", "our lead"), ("true_surplus", "surplus")):
        mean, low, high = (
            summary[name + end].map("{:.3f}".format, na_action="ignore").astype("str")
            for end in ("", "_low", "_high")
        )
        table[title] = mean + (" (" + low + " to " + high + ")").fillna("")
    for name, spec in (("price", "{:,.0f}"), ("stars", "{:.1f}")):
        mean, spread = (
            summary[name + end].map(spec.format, na_action="ignore").astype("str")
            for end in ("", "_spread")
        )
        table[name] = mean + " ± " + spread
    table["churn"] = summary["churn"].map("{:.0%}".format, na_action="ignore")
    return table.dropna(axis="columns", how="all")


@app.command()
def evaluate(
    first: Annotated[str | None, typer.Option("--from", help="The first week to score.")] = None,
    last: Annotated[str | None, typer.Option("--to", help="The last week to score.")] = None,
    city: CitiesOption = None,
    by_market: Annotated[bool, typer.Option(help="A row for each city, week and method.")] = False,
    output: OutputOption = None,
    force: ForceOption = False,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Backtest the ranking against common orders, over the last eight weeks by default."""
    from stayrank.evaluation import backtest as evaluation
    from stayrank.publishing.published import find_city

    settings = load_settings(config)
    if output:
        check_target(output, force)
    history, truth = evaluation.history_to_evaluate(settings), evaluation.read_truth(settings)
    cities = [find_city(name, set(history.cities)) for name in city or ()]
    weeks = evaluation.weeks_to_evaluate(history, first, last)
    markets = evaluation.backtest(history, settings, weeks, cities, truth)
    result = markets if by_market else evaluation.summarise(markets)
    if output:
        export(result, output, force)
        say(f"Wrote {output}.")
    elif form != Format.table or by_market:
        show(result, form)
    else:
        simulated = " (simulated data)" if settings.simulated else ""
        show(_readable(result), form, f"Backtest, {weeks[0]} to {weeks[-1]}{simulated}")
        say(
            "NDCG@10: how well the top ten foretold the week's bookings, with a 95% interval. "
            "our lead: stayrank's NDCG less this method's.\n"
            "price and stars: the top ten's mean ± standard deviation. churn: how much of it one "
            "night replaces.\n"
            "Where room counts are known, stayrank sets size aside, so best-sellers win on NDCG."
        )
        if result["true_surplus"].count():
            say("surplus: the top ten's true utility, where 0 is a random ten and 1 the best ten.")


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
    from stayrank.publishing.published import current_rankings

    settings = load_settings(config)
    lake = Lake(settings.lake)
    check_target(file, force)
    rankings = current_rankings(lake, city or (), week)
    pairs = draw_pairs(settings, rankings, judges, baseline or (), seed)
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
