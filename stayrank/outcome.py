"""What a stage reports about itself, for the terminal, the Prefect UI and the lake."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import pandas as pd

Status = Literal["done", "unchanged", "skipped", "held", "failed", "running"]


@dataclass(frozen=True)
class Outcome:
    """One stage's result.

    Attributes:
        stage: Such as `read bookings` or `rank Paris`. Its declaration fills it in.
        status: A function says only `held` or `failed`; the others follow from its declaration.
        notes: Sentences for the user. After a failure, the first says what to do.
        details: Those of the notes that bear on no result. A run's summary leaves them out.
        tables: Small frames, by title, shown in the Prefect UI.
        key: What later stages need to find its output, such as a model's id.
        result: What it hands to a later stage in memory. If it is true, the stage has done work.
        summary: Of a failure, without paths, addresses or cells; for the report.
        is_complete: False when it left work for the next run, whatever the inputs are then.
    """

    stage: str = ""
    status: Status = "done"
    rows_in: int | None = None
    rows_out: int | None = None
    rejected: int | None = None
    notes: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    key: str = ""
    result: Any = None
    summary: str = ""
    is_complete: bool = True
    details: list[str] = field(default_factory=list)
    started_at: datetime | None = None
    seconds: float = 0.0

    @property
    def is_good(self) -> bool:
        return self.status not in ("held", "failed")
