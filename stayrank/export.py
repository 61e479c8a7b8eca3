"""Saving a result as CSV, JSON or Parquet."""

import json
from pathlib import Path

import pandas as pd

from stayrank.errors import SettingsError
from stayrank.quoting import for_spreadsheet
from stayrank.saving import save_file

SUFFIXES = (".csv", ".json", ".parquet")


def check_target(path: Path, overwrite: bool) -> None:
    """Refuse a file that `export` would refuse, before the work of filling it."""
    if path.suffix.lower() not in SUFFIXES:
        raise SettingsError(f"End the name with one of {', '.join(SUFFIXES)}.", where=path)
    if not path.parent.is_dir():
        raise SettingsError("It does not exist.", "Make the folder first.", path.parent)
    if path.exists() and not overwrite:
        raise SettingsError("It exists.", "Name another file, or pass --force to replace it.", path)


def nested(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with dates as text and its JSON columns as objects, ready to be JSON."""
    days = {n: frame[n].dt.strftime("%Y-%m-%d") for n in frame.select_dtypes("datetime")}
    frame = frame.assign(**days)
    objects = frame.filter(["characteristics", "affinities", "calendar"]).fillna("{}")
    return frame.assign(**{name: [*map(json.loads, objects[name])] for name in objects})


def export(frame: pd.DataFrame, path: Path, overwrite: bool = False) -> None:
    """Write a frame in the format that the file's name ends with."""
    check_target(path, overwrite)
    match path.suffix.lower():
        case ".csv":  # Excel reads UTF-8 only after a byte-order mark
            data = for_spreadsheet(frame).to_csv(index=False).encode("utf-8-sig")
        case ".json":
            data = nested(frame).to_json(orient="records", double_precision=15).encode()
        case _:
            data = frame.to_parquet(index=False)
    save_file(path, data)
