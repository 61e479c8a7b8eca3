"""Reading votes on hotels' surroundings: a filled-in batch, a list, or a Mechanical Turk file."""

import json
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from stayrank.config import Source
from stayrank.errors import InputError
from stayrank.schemas import Column
from stayrank.schemas.location import NEARBY
from stayrank.sources import Reading, header_key, read_table
from stayrank.sources.cells import blank_missing, parse_column

_UNSURE = ("unsure", "notsure", "unknown", "canttell", "cannottell", "dontknow", "")
_FLAG = Column("answer", "flag", "", nullable=True)


def _text(name: str, *aliases: str) -> Column:
    return Column(name, "text", "", nullable=True, aliases=aliases)


_COLUMNS = (
    Column("hotel_id", "id", "", aliases=("Input.hotel_id",)),
    Column("city", "label", "", nullable=True, aliases=("Input.city",)),
    Column("worker", "label", "", nullable=True, aliases=("worker_id",)),
    _text("feature", "Input.feature", "question"),
    _text("answer", "Answer.answer", "label", "vote"),
    _text("assignment_status"),
    _text("reject"),
    _text("task_answers", "Answer.taskAnswers"),
    *(_text(name, f"Answer.{name}", f"Answer.{name}.label", f"near_{name}") for name in NEARBY),
    # A radio button of Mechanical Turk has a column of its own, true where it was chosen.
    *(_text(f"{n}_{choice}", f"Answer.{n}.{choice}") for n in NEARBY for choice in ("yes", "no")),
)


def _unpack(text: str) -> dict[str, str] | None:
    """The answers in `Answer.taskAnswers`, such as `[{"beach": {"yes": true, "no": false}}]`."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        answers = {}
        for name, given in json.loads(text)[0].items():
            if isinstance(given, dict):
                chosen = (choice for choice, is_on in given.items() if is_on is True)
                given = given.get("label", given.get("on", next(chosen, "")))
            answers[name.casefold()] = str(given)
        return answers
    return None


def _answers(rows: pd.DataFrame, name: str, packed: pd.Series) -> pd.Series:
    """What each row says of one feature, as text."""
    text = rows[name].fillna(rows["answer"].where(rows["feature"] == header_key(name)))
    for choice in ("yes", "no"):
        is_chosen = parse_column(rows[f"{name}_{choice}"], _FLAG, None, None, "UTC")[0]
        text = text.mask(is_chosen.fillna(False), choice)
    text = text.fillna(packed.dropna().map(lambda answers: answers.get(name)).astype("str"))
    return blank_missing(text.mask(text.map(header_key, na_action="ignore").isin(_UNSURE)))


def read_votes(source: Source) -> Reading:
    """Read one row an answer, without rejected assignments. A worker's last answer counts."""
    reading = read_table(source, _COLUMNS, "sources.votes")
    rows = reading.rows
    is_refused = (rows["assignment_status"].str.casefold() == "rejected") | rows["reject"].notna()
    notes = (
        [f"{is_refused.sum():,} rejected assignments were left out."] if is_refused.any() else []
    )
    rows = rows.assign(feature=rows["feature"].map(header_key, na_action="ignore"))[~is_refused]
    packed = rows["task_answers"].map(_unpack, na_action="ignore")
    is_known = rows["feature"].isin([*map(header_key, NEARBY)])
    problems = {
        "Answer.taskAnswers is not JSON": rows["task_answers"].notna() & packed.isna(),
        f"feature is not one of {', '.join(NEARBY)}": rows["answer"].notna() & ~is_known,
    }
    votes = []
    for name in NEARBY:
        answer, bad = parse_column(_answers(rows, name, packed), _FLAG, None, None, "UTC")
        problems[f"{name} is not yes or no"] = pd.Series(rows.index.isin(bad.index), rows.index)
        votes.append(rows[["hotel_id", "city", "worker"]].assign(feature=name, answer=answer))
    for reason, is_bad in problems.items():
        reading = reading.reject(is_bad.reindex(reading.rows.index, fill_value=False), reason)
    reading.require_enough(source, "sources.votes")
    long = pd.concat(votes).dropna(subset="answer")
    long = long[long.index.isin(reading.rows.index)]
    if long.empty:
        remedy = f"Put yes or no under any of {', '.join(NEARBY)}, or set [sources.votes.columns]."
        raise InputError("The table of votes has no answers.", remedy, source.path)
    repeats = long.duplicated(["hotel_id", "city", "worker", "feature"], keep="last")
    long = long[~repeats | long["worker"].isna()]
    return replace(
        reading,
        rows=long.reset_index(drop=True),
        origins=reading.origins.loc[long.index].reset_index(drop=True),
        notes=[*reading.notes, *notes],
    )
