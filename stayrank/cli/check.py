"""`check`: how each source will be read."""

from collections import Counter
from collections.abc import Callable, Iterator
from tempfile import TemporaryDirectory
from textwrap import fill

import pandas as pd
import typer

from stayrank.cli.common import ConfigOption, Format, FormatOption, app, say, show
from stayrank.config import DEFAULT_FILE, Settings, load_settings
from stayrank.errors import StayrankError
from stayrank.quoting import for_terminal

Findings = Iterator[tuple[str, str]]  # topics, and what was found
MAX_LISTED = 12
ROWS_FOR_KINDS, PRICES_A_DAY = 200_000, 2_000
_PRICED = ["city", "price", "currency"]
_FACT_OF = {
    "hotel": "the hotel, and is stored with it",
    "offer": "the offer; where a request omits it, the hotel's mean counts",
    "offer and search": "the offer and the search; where a request omits it, it counts for nothing",
    "search": "the search, so it does not tell hotels apart",
}


def _rejects(rejects: pd.DataFrame) -> Findings:
    for reason, count in (
        rejects["reason"].value_counts().head(MAX_LISTED).items() if len(rejects) else ()
    ):
        first = rejects[rejects["reason"] == reason].iloc[0].dropna()
        cell = f" ({first['cell']})" if "cell" in first else ""
        yield (
            "rejected",
            f"{count:,}: {reason}. First in row {first['row']} of {first['file']}{cell}",
        )


def _prices(rows: pd.DataFrame) -> Findings:
    """Give the typical nightly price of the largest cities, in each currency as it was read."""
    rows = rows.dropna(subset="price").fillna(
        {"city": "any city", "currency": "(no stated currency)"}
    )
    prices = rows.groupby(["city", "currency"])["price"]
    sizes = prices.size().sort_values(ascending=False, kind="stable")
    for city, currency in sizes.index[:MAX_LISTED]:
        low, typical, high = prices.get_group((city, currency)).quantile([0.05, 0.5, 0.95])
        found = f"{typical:,.2f} {currency}; nine in ten are from {low:,.2f} to {high:,.2f}"
        yield "nightly price", f"{city}: typically {found}"
    if len(sizes) > MAX_LISTED:
        yield "nightly price", f"and {len(sizes) - MAX_LISTED:,} more"


def _dates(rows: pd.DataFrame) -> Findings:
    for name, days in rows.items():
        if days.count():
            yield "dates", f"{name}: {days.min():%d %b %Y} to {days.max():%d %b %Y}"


def _log(settings: Settings, name: str) -> Findings:
    """Read a search log as its stage does, but keep only each day's counts and a sample."""
    from stayrank.lake import Lake
    from stayrank.schemas.searches import SEARCHES
    from stayrank.schemas.sources import HOTELS
    from stayrank.searches.kinds import attribute_kinds
    from stayrank.sources.increments import update_table
    from stayrank.sources.searches import SEARCHES_SOURCE

    lake, source = Lake(settings.lake), getattr(settings.sources, name)
    last_days: list[pd.DataFrame] = []
    outcomes: Counter[str] = Counter()
    dates = [column.name for column in SEARCHES.columns if column.kind in ("date", "time")]
    ends: list[dict[str, pd.Timestamp]] = []
    prices = []

    def look(rows: pd.DataFrame) -> None:
        outcomes.update(rows[["clicked", "booked"]].sum().to_dict())
        ends.extend({n: end(rows[n]) for n in dates} for end in (pd.Series.min, pd.Series.max))
        prices.append(rows[_PRICED].sample(min(len(rows), PRICES_A_DAY), random_state=0))
        last_days.append(rows)
        while sum(map(len, last_days[1:])) >= ROWS_FOR_KINDS:
            del last_days[0]

    update = update_table(lake, SEARCHES_SOURCE, source, "", lake.read(HOTELS), look)
    yield "rows", f"{update.rows:,} read, {len(update.rejects):,} rejected"
    yield (
        "outcomes",
        f"{outcomes['clicked']:,} clicks, of which {outcomes['booked']:,} are bookings",
    )
    if source.attributes:
        for column, kind in attribute_kinds(pd.concat(last_days, ignore_index=True)).items():
            if column not in SEARCHES.names:
                yield "attribute", f"{column} is a fact of {_FACT_OF[kind]}."
    yield "columns used", ", ".join(update.used)
    yield from _dates(pd.DataFrame(ends))
    yield from _prices(pd.concat(prices))
    yield from (("note", note) for note in update.notes)


def _table(settings: Settings, name: str) -> Findings:
    """Run a source's own stage, and describe the table that it wrote."""
    from stayrank.lake import Lake
    from stayrank.tasks.sources import TABLE_STAGES

    (table, stage), lake = TABLE_STAGES[name], Lake(settings.lake)
    outcome = stage.fn(settings)
    yield "rows", f"{outcome.rows_out:,} read, {outcome.rejected:,} rejected"
    if outcome.key:
        yield "columns used", outcome.key
    if dates := [column.name for column in table.columns if column.kind in ("date", "time")]:
        yield from _dates(lake.read(table, columns=dates))
    if {*_PRICED} <= {*table.names}:
        yield from _prices(lake.read(table, columns=_PRICED))
    yield from (("note", note) for note in outcome.notes)


def _together(settings: Settings, name: str) -> Findings:
    from stayrank.lake import Lake
    from stayrank.markets import join_history

    history = join_history(Lake(settings.lake).read)
    yield "hotels", f"{len(history.listed):,} in {len(history.cities):,} cities"
    for currency, cities in (
        pd.Series(history.currencies, dtype="str").pipe(lambda c: c.groupby(c).groups).items()
    ):
        yield "currency", f"{currency}: {', '.join(cities[:MAX_LISTED])}"
    yield from (("note", note) for note in history.notes)


def _survey(settings: Settings, name: str) -> Findings:
    from stayrank.surveys.survey import read_survey

    survey = read_survey(getattr(settings.sources, name))
    for row in survey.describe().itertuples():
        yield "question", f"{row.question} ({row.kind}, {row.answered:,} answers): {row.answers}"
    yield from survey.notes


def _context_log(settings: Settings, name: str) -> Findings:
    from stayrank.patterns.log import read_log
    from stayrank.sources.reading import layout_notes

    reading = read_log(source := getattr(settings.sources, name))
    yield "rows", f"{len(reading.rows):,} read, {len(reading.rejects):,} rejected"
    yield "columns used", ", ".join(reading.layout.used)
    yield from (("note", note) for note in [*layout_notes(reading.layout), *reading.notes])
    yield from _rejects(reading.rejects)
    reading.require_enough(source, f"sources.{name}")


# `check` finds by itself the other sources, which have a stage in `TABLE_STAGES`.
_OTHERS = {"searches": _log, "surveys": _survey, "context_log": _context_log}


def findings(settings: Settings) -> Iterator[tuple[str, str, str]]:
    """Read every source into a lake that is thrown away, and give sources, topics and findings."""
    from stayrank.lake import Lake
    from stayrank.schemas.sources import REJECTS
    from stayrank.tasks.sources import SOURCE_STAGES, TABLE_STAGES
    from stayrank.tasks.stage import all_stages

    all_stages()  # which fills TABLE_STAGES
    known: dict[str, Callable[[Settings, str], Findings]]
    known = {**dict.fromkeys([*SOURCE_STAGES, *TABLE_STAGES], _table), **_OTHERS}
    given = [name for name, source in settings.sources if source]
    steps = {name: step for name, step in known.items() if name in given}
    steps |= {"all together": _together} if "bookings" in given else {}
    failed: set[str] = set()
    with TemporaryDirectory() as folder:
        for name, step in steps.items():
            if step is _together and failed & {*SOURCE_STAGES}:
                continue
            errors = []
            try:
                for topic, finding in step(settings.model_copy(update={"lake": folder}), name):
                    yield name, topic, finding
            except StayrankError as error:
                failed.add(name)
                errors = [("error", str(error))]
            for topic, finding in [*_rejects(Lake(folder).read(REJECTS, name)), *errors]:
                yield name, topic, finding
    yield from ((name, "not checked", "A run reads it.") for name in given if name not in steps)


@app.command()
def check(config: ConfigOption = DEFAULT_FILE, form: FormatOption = Format.table) -> None:
    """Show how each source will be read. Nothing is written to the lake."""
    rows: list[tuple[str, str, str]] = []
    for source, topic, finding in findings(load_settings(config)):
        if form == Format.table:
            if not rows or rows[-1][0] != source:
                print(f"\n{source}" if rows else source)
            start = f"  {'' if rows and rows[-1][:2] == (source, topic) else topic:<14} "
            lines = fill(
                finding,
                100,
                initial_indent=start,
                subsequent_indent=" " * 17,
                break_long_words=False,
                break_on_hyphens=False,
            )
            print(for_terminal(lines), flush=True)
        rows.append((source, topic, finding))
    if form != Format.table:
        show(pd.DataFrame(rows, columns=["source", "topic", "finding"]), form)
    if not rows:
        say("The settings name no source. `stayrank init FILE` proposes one.")
    if not rows or any(topic == "error" for _, topic, _ in rows):
        raise typer.Exit(1)
