"""Write the pages that come from the tables, settings and stages as declared: `make docs`."""

import inspect
import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from stayrank.config import Settings, Source
from stayrank.schemas import Column, all_tables
from stayrank.tasks.location import label_hotels
from stayrank.tasks.stage import Stage, all_stages

TABLES = """\
# Tables

<!-- Generated from schemas/ by `make docs`. -->

Each table is a folder of Parquet files in the lake. `pandas.read_parquet("data_lake/rankings")` or
DuckDB's `from 'data_lake/rankings/*.parquet'` gives every row once, also while a run is writing.
An `id` is text kept exactly, and a `label` is text whose letter case does not matter. A `?` marks
a column that may be null.
"""
SETTINGS = """\
# Settings

<!-- Generated from stayrank/config/ by `make docs`. -->

Settings are read from `stayrank.toml` in the current folder, or from `--config FILE`. Paths are
relative to that file. An unknown key is an error.
"""
UNDRAWN = ("expire pages", "prune history", "write report")


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _names(names: tuple[str, ...]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _column(column: Column) -> str:
    about = column.about + (f" Unit: {column.unit}." if column.unit else "")
    about += f" Also read as {_names(column.aliases)}." if column.aliases else ""
    return _row(f"`{column.name}`", column.kind + "?" * column.nullable, about)


def tables_page() -> str:
    tables = all_tables()
    lines = [TABLES, " · ".join(f"[{table.name}](#{table.name})" for table in tables)]
    for table in tables:
        about = table.about + (f" Key: {_names(table.key)}." if table.key else "")
        about += f" A file for each {_names(table.partition)}." if table.partition else ""
        lines += ["", f"## {table.name}", "", about, "", _row("Column", "Type", "Meaning")]
        lines += ["|---|---|---|", *map(_column, table.columns)]
    return "\n".join(lines) + "\n"


def _types(annotation: Any) -> Iterator[Any]:
    yield annotation
    if get_origin(annotation) is not Literal:
        for part in get_args(annotation):
            yield from _types(part)


def _section_of(field: FieldInfo) -> type[BaseModel] | None:
    sections = (t for t in _types(field.annotation) if isinstance(t, type))
    return next((t for t in sections if issubclass(t, BaseModel)), None)


def _keys(fields: dict[str, FieldInfo]) -> list[str]:
    rows = []
    for name, field in fields.items():
        literals = [t for t in _types(field.annotation) if get_origin(t) is Literal]
        choices = tuple(str(choice) for t in literals for choice in get_args(t))
        about = (field.description or "") + (f" Choices: {_names(choices)}." if choices else "")
        value = None if field.is_required() else field.get_default(call_default_factory=True)
        default = (
            "" if value in (None, "", [], {}) else f"`{json.dumps(value, ensure_ascii=False)}`"
        )
        rows.append(_row(f"`{name}`", "required" if field.is_required() else default, about))
    return ["", _row("Key", "Default", "Meaning"), "|---|---|---|", *rows] if rows else []


def _section(model: type[BaseModel], path: str, about: str) -> list[str]:
    shared = Source.model_fields if issubclass(model, Source) else {}
    own = {name: field for name, field in model.model_fields.items() if name not in shared}
    about += " Takes the [keys of a table](#keys-of-a-table)." if shared else ""
    lines = _keys({name: field for name, field in own.items() if not _section_of(field)})
    if path and (lines or about):
        lines = ["", f"## [{path}]", *(["", about.strip()] if about else []), *lines]
    for name, field in own.items():
        if inner := _section_of(field):
            each = ".NAME" if get_origin(field.annotation) is dict else ""
            lines += _section(inner, f"{path}.{name}{each}".strip("."), field.description or "")
    return lines


def settings_page() -> str:
    shared = ["", "## Keys of a table", *_keys(Source.model_fields)]
    return "\n".join([SETTINGS.rstrip(), *_section(Settings, "", ""), *shared]) + "\n"


def _plain(stage: Stage) -> str:
    return re.sub(r" (as of )?{.*", "", stage.title)


def _diagram() -> str:
    """An arrow for each table that one stage writes and another reads, unless others imply it."""
    stages = [s for s in all_stages() if _plain(s) not in UNDRAWN]
    after = {
        s: {
            w
            for w in stages
            if w is not s and {d.name for d in s.reads} & {d.name for d in w.writes}
        }
        for s in stages
    }

    @cache
    def ancestors(stage: Stage) -> frozenset[Stage]:
        return frozenset().union(*({s} | ancestors(s) for s in after[stage]))

    lines = ["```mermaid", "flowchart LR"]
    lines += [f"  s{n}[{_plain(stage)}]" for n, stage in enumerate(stages)]
    for n, stage in enumerate(stages):
        implied = frozenset().union(*map(ancestors, after[stage]))
        for m, earlier in enumerate(stages):
            if earlier in after[stage] - implied:
                shared = sorted({d.name for d in stage.reads} & {d.name for d in earlier.writes})
                lines.append(f"  s{m} -->|{', '.join(shared)}| s{n}")
    return "\n".join([*lines, "```"])


def architecture_page() -> str:
    """The page as written, with its marked parts made again."""
    example = f"```python\n{inspect.getsource(label_hotels.function)}```"
    page = Path(__file__).with_name("architecture.md").read_text("utf-8")
    for name, part in {"diagram": _diagram(), "example": example}.items():
        before, mark, rest = page.partition(f"<!-- {name}: generated by `make docs` -->\n")
        page = f"{before}{mark}{part}\n{rest[rest.index('<!-- end -->') :]}"
    return page


PAGES = {
    "tables.md": tables_page,
    "settings.md": settings_page,
    "architecture.md": architecture_page,
}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), "utf-8")
