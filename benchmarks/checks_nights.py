"""A site's exports through whole nights, with every fit and every check, but without Prefect."""

from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pandas as pd

from stayrank.checks.sources import SOURCES, day_number, row_days
from stayrank.config import load_settings
from stayrank.errors import StayrankError
from stayrank.flows.ranking import Night, submit_features, submit_sources
from stayrank.lake import Lake
from stayrank.outcome import Outcome
from stayrank.releases.live import Release, open_release
from stayrank.tasks.drafts import cities_to_rank
from stayrank.tasks.markets import write_markets
from stayrank.tasks.stage import in_order
from stayrank.weeks import week_of


class PlainRun:
    """Runs a flow's stages one after another."""

    def __init__(self, settings):
        self.settings, self.outcomes = settings, []

    def submit(self, stage, **given):
        try:
            outcome = stage.fn(self.settings, **given)
        except StayrankError as error:
            outcome = Outcome(stage.title, "failed", notes=[str(error)])
        self.outcomes.append(outcome)
        return SimpleNamespace(outcome=outcome, given=given)

    def submit_all(self, stages):
        return {stage: self.submit(stage) for stage in in_order(stages)}

    def wait(self, step):
        return step.outcome

    def succeeded(self, steps):
        return all(step.outcome.is_good for step in steps)

    def show_all(self, title, table):
        pass


def days_of(name: str, rows: pd.DataFrame) -> pd.Series:
    """Give the `day_number` of each row of an export, which is zero if it has no days."""
    if name not in SOURCES:
        return pd.Series(0, rows.index)
    lacking = {column: pd.NaT for column in SOURCES[name].day if column not in rows}
    return pd.Series(row_days(SOURCES[name], rows.assign(**lacking)), rows.index)


class Project:
    """A folder with settings, into which each night exports what is known by then.

    Attributes:
        notes: All that the last night said.
    """

    def __init__(self, folder: Path, tables: dict[str, pd.DataFrame], more: str = "") -> None:
        self.folder, self.tables, self.more, self.notes = folder, dict(tables), more, ""
        text = "".join(f'sources.{name}.path = "{name}.parquet"\n' for name in tables)
        (folder / "stayrank.toml").write_text(text + more)
        self.settings = load_settings(folder / "stayrank.toml")
        self.lake = Lake(self.settings.lake)

    @property
    def release(self) -> Release:
        return open_release(self.lake)

    def export(self, as_of: date) -> None:
        for name, rows in self.tables.items():
            known = rows[days_of(name, rows) < day_number(as_of)]
            known.to_parquet(self.folder / f"{name}.parquet", index=False)

    def night(self, as_of: date) -> list[str]:
        """Export, run the night, and give the lines of its failure."""
        self.export(as_of)
        if (run := PlainRun(self.settings)).succeeded(submit_sources(run)):
            submit_features(run)
            night, weeks = Night(run, as_of, is_nightly=True), [week_of(as_of)]
            if run.succeeded([run.submit(write_markets)]):
                cities = {*cities_to_rank(self.settings, as_of)} - self.release.withdrawn
                night.rank(dict.fromkeys(cities, weeks), weeks)
        self.notes = "\n".join(note for outcome in run.outcomes for note in outcome.notes)
        return [note for outcome in run.outcomes if not outcome.is_good for note in outcome.notes]
