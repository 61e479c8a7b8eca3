"""The `study` commands: a blind comparison by people."""

from pathlib import Path
from typing import Annotated

import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, say, show
from stayrank.cli.rankings import CitiesOption, ForceOption, WeekOption
from stayrank.config import DEFAULT_FILE, load_settings
from stayrank.export import check_target, export
from stayrank.lake import Lake
from stayrank.schemas.evaluation import STUDY_PAIRS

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
            "share: of the votes that were not ties, those for stayrank, with a 90% interval. "
            "p: two-sided sign test. p_holm: corrected for the number of rows."
        )
