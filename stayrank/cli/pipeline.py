"""Starting flows: `run`, `backfill` and `up`."""

import signal
from collections.abc import Collection
from contextlib import suppress
from datetime import date, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from stayrank.cli.common import (
    ConfigOption,
    Format,
    FormatOption,
    VerboseOption,
    app,
    prefect_session,
    say,
    show,
)
from stayrank.config import DEFAULT_FILE, Settings, load_settings
from stayrank.errors import StayrankError

MAX_PUBLISHED = 12  # rows of a run's closing table


class Only(StrEnum):
    missing = "missing"
    failed = "failed"
    stale = "stale"


def _tell_webhook(config: Path, flow: str, error: StayrankError) -> None:
    from stayrank.releases import webhook

    address = webhook.address_in(config)
    if address and (refusal := webhook.send(address, f"stayrank-{flow}", "Failed", str(error))):
        say(refusal)


def _checked_settings(config: Path, flow: str | None, as_of: date | None = None) -> Settings:
    """Load the settings, failing before Prefect's slow start on the commonest mistakes.

    Args:
        flow: The one that was to run, whose failure the webhook and the report are then told of.
    """
    from stayrank.report.stored import report_failed_night
    from stayrank.sources.listing import list_files

    settings = None
    try:
        settings = load_settings(config)
        for name, source in settings.sources.require_evidence().items():
            if source.path:
                list_files(source.path, f"sources.{name}")
    except StayrankError as error:
        if flow:
            _tell_webhook(config, flow, error)
        if flow == "nightly" and settings:
            with suppress(StayrankError):  # it would hide the first failure
                report_failed_night(settings, as_of or settings.schedule.today(), error)
        raise
    return settings


def _show_published(settings: Settings, form: Format, weeks: Collection[str]) -> None:
    import pandas as pd

    from stayrank.lake import Lake
    from stayrank.releases.live import open_release

    published = open_release(Lake(settings.lake)).published(*weeks) if weeks else []
    rows = [(v.city, v.week, str(v.as_of), v.hotels) for v in published]
    table = pd.DataFrame(rows, columns=["city", "week", "as_of", "hotels"])
    if form == Format.table and len(table) > MAX_PUBLISHED:
        title = f"Published: {len(table):,} rankings, which `stayrank status` lists. The first"
        show(table.head(MAX_PUBLISHED), form, title)
    else:
        show(table, form, "Published")


@app.command()
def run(
    as_of: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Use only what was known before.")
    ] = None,
    verbose: VerboseOption = False,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Run the nightly flow: rank every city for this week and the next ones."""
    day = as_of.date() if as_of else None
    settings = _checked_settings(config, "nightly", day)
    with prefect_session(settings, verbose):
        from stayrank.flows.nightly import nightly

        weeks = nightly(str(config.absolute()), day)
    _show_published(settings, form, weeks)


@app.command()
def backfill(
    first: Annotated[str, typer.Option("--from", help="The first week, such as 2016-W45.")],
    last: Annotated[str, typer.Option("--to", help="The last week.")],
    city: Annotated[list[str] | None, typer.Option(help="Only this city. May repeat.")] = None,
    only: Annotated[list[Only] | None, typer.Option(help="Only such markets. May repeat.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List them; change nothing.")] = False,
    verbose: VerboseOption = False,
    config: ConfigOption = DEFAULT_FILE,
    form: FormatOption = Format.table,
) -> None:
    """Rank past markets as each would have been ranked on its Monday. Run it again to resume."""
    from stayrank.releases.status import backfill_weeks
    from stayrank.tasks.staleness import market_status

    settings = _checked_settings(config, None if dry_run else "backfill")
    weeks = backfill_weeks(first, last, settings.schedule.today())
    needs: list[Any] = [need.value for need in only or ()]
    if dry_run:
        plan = market_status(settings).plan(weeks, city or (), needs)
        show(plan.astype({"as_of": "str"}), form, f"{len(plan)} markets would be ranked")
        return
    with prefect_session(settings, verbose):
        from stayrank.flows.backfill import backfill as flow

        flow(weeks[0], weeks[-1], city, needs, config=str(config.absolute()))
    _show_published(settings, form, weeks)


@app.command()
def up(
    port: Annotated[int, typer.Option(min=1, max=65535, help="Of the server, on loopback.")] = 4200,
    config: ConfigOption = DEFAULT_FILE,
) -> None:
    """Start a Prefect server and a worker, and schedule the nightly run. Ctrl-C stops them."""
    from prefect.settings import get_current_settings

    from stayrank.flows.hosting.deploy import describe_schedule, register
    from stayrank.flows.hosting.login import describe_login
    from stayrank.flows.hosting.server import connected
    from stayrank.flows.hosting.worker import work

    settings = load_settings(config)
    owns_server = get_current_settings().api.url is None
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it for `&` jobs
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with connected(settings, port) as api_url:
            register(config.absolute(), owns_server=owns_server)
            say(describe_schedule())
            print(f"Prefect UI: {api_url.rstrip('/').removesuffix('/api')}", flush=True)
            if owns_server:
                say(describe_login(get_current_settings().home))
            work(settings, owns_server=owns_server)
    except KeyboardInterrupt:
        say("Stopped.")
