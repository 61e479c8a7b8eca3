"""What a run says of its stages: a line as each ends, and a short summary after the last."""

from collections import Counter
from collections.abc import Sequence

from stayrank.outcome import Outcome

MAX_NOTES = 30
_STATUSES = ("failed", "held", "done", "unchanged", "skipped")


def describe(outcome: Outcome) -> str:
    """Give a stage's status and rows, and then all of its notes unless it went wrong."""
    counts = {"in": outcome.rows_in, "out": outcome.rows_out, "rejected": outcome.rejected}
    rows = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    line = f"{outcome.status:<9} {outcome.stage}" + (f" ({rows})" if rows else "")
    return "\n          ".join([line, *(outcome.notes if outcome.is_good else ())])


def summarise(outcomes: Sequence[Outcome]) -> str:
    """List what went wrong, rejected rows and the notes that bear on a result; then count stages.

    Why a stage went wrong is left to the run's error, which follows.
    """
    lines = [f"{o.stage}: {o.status}." for o in outcomes if not o.is_good]
    lines += [f"{o.stage}: rejected {o.rejected:,} rows." for o in outcomes if o.rejected]
    first_said: dict[str, str] = {}  # a backfill's nights repeat their notes
    for outcome in outcomes:
        for note in outcome.notes if outcome.is_good else ():
            if note not in outcome.details:
                first_said.setdefault(note, outcome.stage)
    notes = [f"{stage}: {note}" for note, stage in first_said.items()]
    lines += notes[:MAX_NOTES]
    if len(notes) > MAX_NOTES:
        lines.append(f"{len(notes) - MAX_NOTES:,} more notes are in the lake's table `runs`.")
    counts = Counter[str](outcome.status for outcome in outcomes)
    tally = ", ".join(f"{counts[status]:,} {status}" for status in _STATUSES if counts[status])
    return "\n".join([*(f"- {line}" for line in lines), f"Stages: {tally}."])
