"""A project of a few small files, whose sources are read without Prefect."""

import shutil
from pathlib import Path

import pandas as pd

from stayrank.config import load_settings
from stayrank.lake import Lake
from stayrank.markets import build_markets, join_history
from stayrank.tasks.sources import SOURCE_STAGES

CASES = Path(__file__).parent / "sources" / "cases"


class Site:
    def __init__(self, folder, settings=None, case=None, **files):
        self.folder, self.lake = folder, Lake(folder / "data_lake")
        folder.mkdir(exist_ok=True)
        if case:
            shutil.copytree(CASES / case, folder, dirs_exist_ok=True)
        self.save(**files)
        if not case:
            named = "".join(f'[sources.{name}]\npath = "{name}.csv"\n' for name in files)
            (folder / "stayrank.toml").write_text(settings or named)

    def save(self, **files):
        for name, text in files.items():
            (self.folder / f"{name}.csv").write_text(text)

    def add_settings(self, text):
        with (self.folder / "stayrank.toml").open("a") as file:
            file.write(f"\n{text}\n")
        return self

    @property
    def settings(self):
        return load_settings(self.folder / "stayrank.toml")

    def read(self):
        """Run the sources' stages, and keep the outcome of the bookings' and all notes."""
        outcomes = {name: stage.fn(self.settings) for name, stage in SOURCE_STAGES.items()}
        self.outcome = outcomes["bookings"]
        self.notes = " ".join(note for outcome in outcomes.values() for note in outcome.notes)
        return self

    def table(self, name="bookings"):
        return pd.read_parquet(self.folder / "data_lake" / name)

    def history(self):
        return join_history(self.lake.read)

    def markets(self):
        return build_markets(self.history(), self.settings.markets)

    def everything(self):
        """Every cell in the lake, and every note."""
        files = [f for f in (self.folder / "data_lake").rglob("*") if f.is_file()]
        readers = {".parquet": pd.read_parquet, ".arrow": pd.read_feather}
        texts = [
            readers[f.suffix](f).to_csv() if f.suffix in readers else f.read_text() for f in files
        ]
        return " ".join([*texts, getattr(self, "notes", "")])
