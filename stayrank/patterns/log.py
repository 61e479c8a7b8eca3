"""Reading a context log into coded columns.

A log is a frame sorted by user and time. Each attribute is a categorical column; `time` and the
amounts are not. A category of `service` is a set of services, one to a line.
"""

import difflib
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from stayrank.config.patterns import LogSource
from stayrank.config.sources import attribute_name
from stayrank.errors import SettingsError
from stayrank.schemas import Column
from stayrank.schemas.patterns import LOG_COLUMNS
from stayrank.sources import Reading, cells, numbers, read_table

SETTING = "sources.context_log"
AMOUNTS = ("count", "stay_seconds", "service_seconds")
MAX_FURTHER = 20
SAME_OUTING_SECONDS = 6 * 3600
_HOURS = [str(hour) for hour in range(24)]
_BLOCKS = ["00-06", "06-12", "12-18", "18-24"]
_SEASONS = ["Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov"]
_QUARTILES = (0, 0.25, 0.5, 0.75, 1)
_NO_VALUE = cells.MISSING - {"none"}  # a companion can be none


def attributes_of(log: pd.DataFrame) -> list[str]:
    """Return the columns whose values can be items of a rule."""
    return [name for name in log if isinstance(log[name].dtype, pd.CategoricalDtype)]


def codes_of(log: pd.DataFrame, name: str) -> np.ndarray:
    """Return each row's position among the attribute's values, or -1 where it has none."""
    return log[name].array.codes


def _further_context(source: LogSource) -> dict[str, str]:
    """Our name and their header for each column beyond the declared ones."""
    declared = [column.name for column in LOG_COLUMNS]
    further = {ours: theirs for ours, theirs in source.columns.items() if ours not in declared}
    further = {attribute_name(header): header for header in source.attributes} | further
    slips = dict.fromkeys(["stay", "duration"], "stay_seconds")
    slips |= {alias: column.name for column in LOG_COLUMNS for alias in column.aliases}
    for name, header in further.items():
        close = difflib.get_close_matches(name.lower(), declared, 1, 0.82)
        meant = slips.get(name) or next(iter(close), None)
        if meant and (name in source.columns or name in (*declared, "hours")):
            raise SettingsError(
                f"{name!r} cannot name further context.",
                f"Write {meant}={header} if that is what it holds, or give it another name.",
            )
    if len(further) > MAX_FURTHER:
        raise SettingsError(f"Name at most {MAX_FURTHER} further columns, not {len(further)}.")
    return further


def _relabel(column: pd.Categorical, rename: Callable[[pd.Series], pd.Series]) -> pd.Categorical:
    """Rename the categories, merging those that become equal and dropping those made null."""
    codes, labels = rename(pd.Series(column.categories, dtype="str")).factorize(sort=True)
    return pd.Categorical.from_codes(np.append(codes, -1)[column.codes], labels)


def _split(cell: str, separator: str) -> list[str]:
    parts = re.split(separator, cell)
    if cell.startswith("["):  # a list in JSON or Parquet
        with suppress(ValueError, RecursionError):
            parts = [str(part) for part in json.loads(cell) if part is not None]
    parts = [" ".join(part.split()) for part in parts]
    return [part for part in parts if part and part.lower() not in _NO_VALUE]


def _service_sets(written: pd.Series, separator: str | None) -> pd.Series:
    pattern = re.escape(separator) if separator else r"[\r\n;|]"
    if not separator and not written.str.contains(pattern).any():
        # A comma separates only where its parts are services elsewhere: not in "Parks, gardens".
        listed = [_split(cell, ",") for cell in written if "," in cell]
        parts = pd.Series([part for cell in listed for part in cell], dtype="str")
        if listed and (parts.isin(written) | parts.duplicated(keep=False)).mean() > 0.8:
            pattern = ","
    services = written.map(lambda cell: _split(cell, pattern)).explode().dropna().astype("str")
    sets: dict[int, set[str]] = {}
    for position, service in cells.unify_labels(services).items():
        sets.setdefault(position, set()).add(service)
    joined = {position: "\n".join(sorted(members)) for position, members in sets.items()}
    return pd.Series(joined, dtype="str").reindex(written.index)


def _banded(column: pd.Categorical, decimal: str | None) -> pd.Categorical:
    """A measurement with fractions, such as temperature, as its quartiles. Others stay labels."""
    written = pd.Series(column.categories, dtype="str")
    mark = decimal or cells.sole(numbers.decimal_marks([written]), ".") or "."
    values = numbers.parse_numbers(written, mark)
    if len(values) <= 10 or values.isna().any() or (values % 1 == 0).all():
        return column
    cuts = np.unique(np.quantile(values.to_numpy()[column.codes[column.codes >= 0]], _QUARTILES))
    names = np.array([f"{low:g} to {high:g}" for low, high in pairwise(cuts)])
    return _relabel(column, lambda _: pd.Series(names[np.searchsorted(cuts[1:-1], values)]))


def _user_time_order(log: pd.DataFrame) -> np.ndarray:
    key = codes_of(log, "user").astype(np.int64) << 34
    if "time" in log:  # 34 bits hold the seconds of every year that the reader accepts
        seconds = log["time"].array.asi8 // 1_000_000 + 2**31
        key += np.where(log["time"].notna(), seconds, 0)
    by_place = np.argsort(codes_of(log, "place"), kind="stable")
    return by_place[np.argsort(key[by_place], kind="stable")]


def read_log(source: LogSource) -> Reading:
    """Read a log. Its `rows` lack the columns that are empty throughout, and it has no origins."""
    further = _further_context(source)
    columns = [*LOG_COLUMNS, *(Column(name, "label", "", nullable=True) for name in further)]
    named = source.model_copy(update={"columns": source.columns | further, "attributes": []})
    reading = read_table(named, columns, SETTING, time_zone=source.time_zone)
    reading = replace(reading, origins=pd.DataFrame())
    log = pd.DataFrame(index=pd.RangeIndex(len(reading.rows)))
    for column in columns:
        name, given = column.name, reading.rows.pop(column.name)
        if name in AMOUNTS:
            values = given.to_numpy(np.float32, na_value=1 if name == "count" else 0)
        elif name == "hour":
            values = pd.Categorical.from_codes(given.to_numpy(np.int8, na_value=-1), _HOURS)
        elif name == "time":
            values = given.dt.tz_convert(source.time_zone).array
        else:
            values = pd.Categorical.from_codes(*given.factorize(sort=True))
        if not given.count() and column.nullable:
            continue
        if name == "service":
            values = _relabel(values, lambda text: _service_sets(text, source.service_separator))
        elif name == "device" or name in further:
            values = _relabel(values, lambda text: text.mask(text.str.lower().isin(_NO_VALUE)))
        log[name] = _banded(values, source.decimal) if name in further else values
    pa.default_memory_pool().release_unused()
    log = log.drop(columns=[n for n in ("service", "device") if n in log and not log[n].count()])
    log = log.take(_user_time_order(log)).reset_index(drop=True)
    if "time" in log:
        wall = log["time"].dt.tz_localize(None)
        if (wall.dt.normalize() < wall).any():  # dates alone have no hour
            hour = wall.dt.hour.to_numpy(np.int8, na_value=-1)
            log["hour"] = pd.Categorical.from_codes(hour, _HOURS)
    return replace(reading, rows=log)


def continues_outing(log: pd.DataFrame) -> np.ndarray:
    """Tell of each row whether it is known to follow the one before it within six hours."""
    user, place = codes_of(log, "user"), codes_of(log, "place")
    gap = log["time"].diff().dt.total_seconds().to_numpy()[1:]
    stayed = log["stay_seconds"].to_numpy()[:-1] if "stay_seconds" in log else 0
    follows = (user[1:] == user[:-1]) & ((gap > 0) | (place[1:] == place[:-1]))
    return np.insert(follows & (gap - stayed <= SAME_OUTING_SECONDS), 0, False)


def _previous_place(log: pd.DataFrame) -> pd.Categorical:
    place = codes_of(log, "place")
    before = np.roll(place, 1)
    codes = np.where(continues_outing(log) & (before != place), before, -1)
    return pd.Categorical.from_codes(codes, dtype=log["place"].dtype)


def derive_context(log: pd.DataFrame, wanted: Sequence[str], long_seconds: float) -> pd.DataFrame:
    """Add the wanted attributes that the log's times and stays allow, unless it has its own."""

    def coded(codes: pd.Series, labels: list[str]) -> pd.Categorical:
        return pd.Categorical.from_codes(codes.to_numpy(np.int8, na_value=-1), labels)

    long = [f"over {long_seconds / 60:g} min"]
    recipes: dict[str, tuple[set[str], Callable[[], pd.Categorical]]] = {
        "hours": ({"hour"}, lambda: coded(log["hour"].cat.codes // 6, _BLOCKS)),
        "day": ({"time"}, lambda: coded(log["time"].dt.day_of_week // 5, ["weekday", "weekend"])),
        "season": ({"time"}, lambda: coded(log["time"].dt.month % 12 // 3, _SEASONS)),
        "stay": ({"stay_seconds"}, lambda: coded((log["stay_seconds"] > long_seconds) - 1, long)),
        "previous_place": ({"time", "hour"}, lambda: _previous_place(log)),
    }
    possible = [name for name, (needs, _) in recipes.items() if needs <= set(log)]
    return log.assign(**{n: recipes[n][1]() for n in possible if n in wanted and n not in log})
