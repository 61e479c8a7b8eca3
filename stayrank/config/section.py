"""What every part of the settings is built from."""

import codecs
import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from stayrank.errors import nearest


def _locate(path: str, info: ValidationInfo) -> str:
    if not path.strip():
        raise ValueError("it is empty; give a path")
    if "://" in path:
        return path
    return str((info.context or {}).get("folder", Path.cwd()) / Path(path).expanduser())


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is no time zone; use a name such as Europe/Paris") from None
    return name


def _encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"{name!r} is no encoding; use a name such as cp932") from None


Location = Annotated[str, AfterValidator(_locate)]  # relative to the settings file
TimeZone = Annotated[str, AfterValidator(_time_zone)]


class Section(BaseModel):
    """A table of the settings file. Each field's description is its line in the docs."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                hint = nearest(key, cls.model_fields, 1)
                raise ValueError(f"unknown key {key!r}; did you mean {hint!r}?")
        return given


class Source(Section):
    """A table that the user brings."""

    path: Location = Field(
        "", description="A file, a folder or a glob, or such an `s3://` address."
    )
    url_env: str | None = Field(
        None,
        pattern=r"^[A-Za-z_][A-Za-z0-9_]*$",
        description="In place of `path`: the environment variable that holds a database's URL.",
    )
    query: str | None = Field(
        None, description="The `SELECT` to run on that database. Without one, DuckDB runs it."
    )
    folder: Location = Field(
        ".",
        validate_default=True,
        description="Where relative paths in `query` and in a database's URL start.",
    )
    updated_at: str | None = Field(
        None, description="The query's column of when each row last changed, if not `updated_at`."
    )
    columns: dict[str, str] = Field(
        {}, description='`ours = theirs`, where the names differ. `ours = ""` reads no such column.'
    )
    spellings: dict[str, list[str]] = Field(
        {}, description="`header = [others]`, where some files or sheets spell a header otherwise."
    )
    date_parts: dict[str, tuple[str, str, str]] = Field(
        {}, description="`ours = [year, month, day]`, for a date that is in three columns."
    )
    constants: dict[str, str | int | float | date] = Field(
        {}, description='`ours = value`, for a column that is the same in all rows: `city = "Ulm"`.'
    )
    attributes: list[str] = Field([], description="Further columns to read, by their header.")
    date_order: Literal["day-first", "month-first"] | None = Field(
        None, description="How to read 01/02/2024, where the file does not show it."
    )
    time_zone: TimeZone = Field(
        "UTC", description="Of times that do not state one, and of the day of a time in UTC."
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, where the file does not show it."
    )
    encoding: Annotated[str, AfterValidator(_encoding)] | None = Field(
        None, description="Needed for text that is not UTF-8, UTF-16 or cp1252, such as `cp932`."
    )
    max_rejected_share: float = Field(
        0.05, ge=0, le=1, description="The run fails when more of the rows than this are bad."
    )

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if bool(self.path) == bool(self.query) or (self.url_env and not self.query):
            raise ValueError("give either `path` or `query`; `url_env` goes with `query`")
        if re.match(r"(?!s3://[^/@]*(/|$))[\w+]+://", self.path):
            raise ValueError(
                "`path` takes files, or s3://bucket/prefix with no password. For a database, put "
                "its URL in an environment variable, and give `url_env` and `query`"
            )
        return self
