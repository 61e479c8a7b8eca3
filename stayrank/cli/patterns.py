"""Behaviour rules from one context log."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
import typer

from stayrank.cli.common import Format, FormatOption, app, say, show
from stayrank.cli.options import with_options
from stayrank.config import Source, load_settings
from stayrank.config.patterns import LogSource, PatternSettings
from stayrank.errors import InputError, SettingsError
from stayrank.quoting import for_spreadsheet
from stayrank.saving import save_file

if TYPE_CHECKING:
    from stayrank.patterns.study import MinedLog
    from stayrank.sources import Reading

Names = list[str] | None
TABLE_ROWS = 25
_OPTIONS = (
    (r'set (\w+) = "its header" under \[sources.context_log.columns]', r"pass --column \1=HEADER"),
    (r"Set date_order = (.*?) under \[sources.context_log]", r"Pass --date-order \1"),
    (r"Set decimal = (.*?) under \[sources.context_log]", r"Pass --decimal \1"),
    (r"sources.context_log.max_rejected_share", "--max-rejected-share"),
    (r"sources.context_log.path", "its name"),
    (r"set the source's `encoding`", "pass --encoding"),
)
IMAGES = (".png", ".svg", ".pdf")


def _columns(pairs: list[str]) -> dict[str, str]:
    columns = {}
    for pair in pairs:
        ours, _, theirs = (part.strip() for part in pair.partition("="))
        if not ours or not theirs or ours in columns:
            raise SettingsError(
                f"Write --column once for each name, as OURS=THEIRS (user=userID), not {pair!r}."
            )
        columns[ours] = theirs
    return columns


def _accept(reading: "Reading", source: Source, setting: str) -> pd.DataFrame:
    reading.require_enough(source, setting)
    for note in reading.notes:
        say(note)
    if len(reading.rejects):
        say(f"Rejected {len(reading.rejects):,} rows of {source.path}, such as:")
        for bad in reading.rejects.head(3).itertuples():
            say(f"  row {bad.row}: {bad.reason}")
    return reading.rows


def _print_rules(found: "MinedLog", rejected: int, top: int | None, form: Format) -> None:
    rules = found.rules.iloc[:top]
    if form == Format.json:
        sides = {side: rules[side].map(json.loads) for side in ("antecedent", "consequent")}
        tables = ("interest", "omissions", "coverage", "hit_rates", "factors")
        facts = {"layers": found.layers, "min_support": found.support, "rejected": rejected}
        frames = {"rules": rules.assign(**sides)} | {name: getattr(found, name) for name in tables}
        rows = {n: f.replace({np.nan: None}).to_dict("records") for n, f in frames.items()}
        print(json.dumps(rows | facts | {"notes": found.notes}))
    elif form == Format.csv:
        show(rules, form)
    elif len(rules):
        distinct = found.rules[~found.rules["restates"]]
        shown = distinct.head(top or TABLE_ROWS)
        columns = ["condition", "outcome", "rows", "users", "confidence", "base_rate", "lift"]
        title = f"The top {len(shown)} of {len(distinct):,} rules by lift, without restatements"
        show(shown[columns].dropna(axis="columns", how="all"), form, title)


@app.command()
def patterns(
    file: Annotated[str, typer.Argument(help="The log: a file, a folder or a glob.")],
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OURS=THEIRS",
            help="The header of user, place, device, time, hour, service, stay_seconds, "
            "service_seconds or count. Another name adds context: companion=Party.",
        ),
    ] = None,
    context: Annotated[
        list[str] | None, typer.Option(metavar="HEADER", help="A further column, such as weather.")
    ] = None,
    time_zone: Annotated[str | None, typer.Option(help="Such as Asia/Tokyo; else UTC.")] = None,
    min_support: Annotated[float | None, typer.Option(help="A share of rows; else 0.001.")] = None,
    min_confidence: Annotated[float | None, typer.Option(help="By default 0.25.")] = None,
    max_items: Annotated[int | None, typer.Option(help="The most items in a rule.")] = None,
    no_prune: Annotated[
        bool, typer.Option("--no-prune", help="Mine every row, by support and confidence only.")
    ] = False,
    preset: Annotated[str | None, typer.Option(help="`paper`, for its thresholds.")] = None,
    questionnaire: Annotated[
        str | None, typer.Option(metavar="FILE", help="Likert answers that choose the layers.")
    ] = None,
    place: Annotated[str | None, typer.Option(help="Print what to suggest here.")] = None,
    hour: Annotated[int | None, typer.Option(min=0, max=23, help="With --place.")] = None,
    device: Annotated[str | None, typer.Option(help="With --place.")] = None,
    previous_place: Annotated[str | None, typer.Option(help="With --place.")] = None,
    used: Annotated[Names, typer.Option(help="With --place: a service used before.")] = None,
    next_place: Annotated[
        bool, typer.Option("--next-place", help="With --place: suggest places, not services.")
    ] = False,
    history: Annotated[Names, typer.Option(help="A place seen on this outing.")] = None,
    earlier: Annotated[Names, typer.Option(help="A place seen on an earlier outing.")] = None,
    chart: Annotated[Path | None, typer.Option(help="Draw the rules: .png, .svg or .pdf.")] = None,
    network: Annotated[Path | None, typer.Option(help="Draw the network of --user.")] = None,
    user: Annotated[str | None, typer.Option(help="With --network.")] = None,
    rejects: Annotated[Path | None, typer.Option(help="Write the bad rows to this CSV.")] = None,
    max_rejected_share: Annotated[float | None, typer.Option(help="By default 0.05.")] = None,
    service_separator: Annotated[str | None, typer.Option(help="Within one cell.")] = None,
    date_order: Annotated[str | None, typer.Option(help="day-first or month-first.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp932.")] = None,
    top: Annotated[
        int | None, typer.Option(min=1, help="Rows to print. By default 25 in a table, else all.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="Take the other settings from this file.")
    ] = None,
    form: FormatOption = Format.table,
) -> None:
    """Find tourists' behaviour rules in a context log."""
    stored = load_settings(config) if config else None
    source = with_options(
        LogSource,
        stored.sources.context_log if stored else None,
        path=file,
        columns=_columns(column or []),
        attributes=context,
        time_zone=time_zone,
        max_rejected_share=max_rejected_share,
        service_separator=service_separator,
        date_order=date_order,
        decimal=decimal,
        encoding=encoding,
    )
    settings = with_options(
        PatternSettings,
        stored.patterns if stored else None,
        preset=preset,
        prune=False if no_prune else None,
        min_support=min_support,
        min_confidence=min_confidence,
        max_items=max_items,
    ).model_copy(update={"draw_user": user})
    asked = stored.sources.context_questionnaire if stored else None
    asked = with_options(Source, asked, path=questionnaire) if questionnaire else asked
    if (network is None) != (user is None):
        raise SettingsError("Give --network FILE and --user ID together.")
    if place is None and (hour is not None or device or previous_place or used or next_place):
        raise SettingsError("Those options choose what to suggest at a place.", "Add --place.")
    if (history or earlier) and not next_place:
        raise SettingsError("--history and --earlier choose a next place.", "Add --next-place.")
    for image in (chart, network):
        if image and image.suffix.lower() not in IMAGES:
            raise SettingsError(f"End {image} with {', '.join(IMAGES)}.")
    if rejects and rejects.resolve() in (Path(s.path).resolve() for s in (source, asked) if s):
        raise SettingsError(f"{rejects} is an input. Give --rejects another path.")

    from stayrank.patterns import log as logs
    from stayrank.patterns import questionnaire as questions
    from stayrank.patterns.study import study

    try:
        reading, answers = logs.read_log(source), None
        if rejects:
            save_file(rejects, for_spreadsheet(reading.rejects).to_csv(index=False).encode())
        log = _accept(reading, source, logs.SETTING)
    except InputError as error:  # its remedy names a setting, and this command needs none
        for key, option in _OPTIONS:
            error.remedy = re.sub(key, option, error.remedy, flags=re.IGNORECASE)
        raise
    if asked:
        given = questions.read_answers(asked, logs.attributes_of(log))
        answers = _accept(given, asked, questions.SETTING)
    found = study(log, settings, answers)
    if chart or network:
        from stayrank.charts import render
        from stayrank.patterns.charts import draw_network, draw_rules

        if chart:
            save_file(chart, render(draw_rules(found.rules), chart.suffix[1:].lower()))
        if network and found.network:
            save_file(network, render(draw_network(found.network), network.suffix[1:].lower()))
    if place is not None:
        if next_place:
            best = found.places(place, previous_place, history or (), earlier or ())
        else:
            best = found.services(place, hour, device, previous_place, used or ())
        if best.empty:
            remedy = "Give the log times of day, and moves that several users share."
            raise InputError("There is no next place to suggest.", remedy)
        show(best.iloc[:top], form)
        rates = found.hit_rates[
            found.hit_rates["task"] == ("next place" if next_place else "service")
        ]
        for verdict in rates["verdict"].dropna():
            say(verdict)
        return
    if form == Format.table and len(found.factors):
        show(found.factors, form, "Context factors")
    _print_rules(found, len(reading.rejects), top, form)
    for note in found.notes:
        say(note)
