"""The `score` command."""

from pathlib import Path
from typing import Annotated

import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, say, show
from stayrank.cli.rankings import ForceOption, OutputOption
from stayrank.config import DEFAULT_FILE, load_settings
from stayrank.export import check_target, export

TABLE_ROWS = 100


@app.command()
def score(
    file: Annotated[Path, typer.Argument(help="Searches, without position or outcomes.")],
    output: OutputOption = None,
    force: ForceOption = False,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Order the hotels of each search in a file, with the published model."""
    from stayrank.ranking.scoring import score_searches
    from stayrank.sources.searches import read_new_searches

    settings = load_settings(config)
    if output:
        check_target(output, force)
    reading = read_new_searches(file.absolute(), settings.sources.searches)
    for note in reading.notes:
        say(note)
    scores, notes = score_searches(settings, reading.rows)
    if output:
        export(scores, output, force)
        notes.append(f"Wrote {len(scores):,} rows to {output}.")
    elif form != Format.table:
        show(scores, form)
    else:
        show(scores.head(TABLE_ROWS).dropna(axis="columns", how="all"), form)
        if len(scores) > TABLE_ROWS:
            notes.append(f"The first {TABLE_ROWS} of {len(scores):,} rows; --output saves all.")
    for note in notes:
        say(note)
