"""The page of settings."""

import json
from typing import get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from docs.reference.annotations import types_within, with_choices
from docs.reference.markdown import page, table
from stayrank.config import Settings, Source

OPENING = """
Settings are read from `stayrank.toml` in the current folder, or from `--config FILE`. Paths are
relative to that file. An unknown key is an error.
"""


def _section_of(field: FieldInfo) -> type[BaseModel] | None:
    sections = (t for t in types_within(field.annotation) if isinstance(t, type))
    return next((t for t in sections if issubclass(t, BaseModel)), None)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "" if value in (None, "", [], {}) else f"`{json.dumps(value, ensure_ascii=False)}`"


def _keys(fields: dict[str, FieldInfo]) -> str:
    rows = [
        [f"`{name}`", _default(field), with_choices(field.description, field.annotation)]
        for name, field in fields.items()
    ]
    return table(["Key", "Default", "Meaning"], rows)


def _section(model: type[BaseModel], path: str, about: str) -> list[str]:
    shared = Source.model_fields if issubclass(model, Source) else {}
    own = {name: field for name, field in model.model_fields.items() if name not in shared}
    about += " Takes the [keys of a table](#keys-of-a-table)." if shared else ""
    keys = _keys({name: field for name, field in own.items() if not _section_of(field)})
    parts = [f"## [{path}]", about, keys] if path and (keys or about) else [keys]
    for name, field in own.items():
        if inner := _section_of(field):
            each = ".NAME" if get_origin(field.annotation) is dict else ""
            parts += _section(inner, f"{path}.{name}{each}".strip("."), field.description or "")
    return parts


def settings_page() -> str:
    shared = ["## Keys of a table", _keys(Source.model_fields)]
    return page("Settings", "stayrank/config/", [OPENING, *_section(Settings, "", ""), *shared])
