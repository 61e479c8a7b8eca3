"""The paper's questionnaire: which context factors do tourists say matter?

It has a column for each factor, with answers 1 to 5, A to E, or "Strongly disagree" to "Strongly
agree". A header names its factor, as in "Does the weather influence you?", or is mapped under
`columns`. A factor that was asked about and not chosen is not mined, and one that was not asked
about is left as it is.
"""

import re
from collections.abc import Sequence

import pandas as pd

from stayrank.config import Source
from stayrank.errors import InputError, nearest
from stayrank.identity import name_key
from stayrank.patterns.network import LAYERS
from stayrank.schemas.patterns import PATTERN_FACTORS
from stayrank.sources import Reading, Sheet, cells, header_key, read_sheets

SETTING = "sources.context_questionnaire"
NEUTRAL = 3
_SCALE = ("strongly disagree", "disagree", "neutral", "agree", "strongly agree")
_POINTS = {"neitheragreenordisagree": NEUTRAL} | {
    header_key(mark + words): point
    for point, (letter, text) in enumerate(zip("abcde", _SCALE, strict=True), start=1)
    for mark in ("", letter, str(point))
    for words in ("", text)
    if mark or words
}
_WORDS = {"user": "user|tourist", "place": "place|location", "hour": "time|hour"}


def _point(answer: str) -> float | None:
    if re.fullmatch(r"-?\d+([.,]\d+)?", answer):
        number = float(answer.replace(",", "."))
        return number if number in range(1, 6) else None
    return _POINTS.get(header_key(answer))


def _factors(sheet: Sheet, attributes: Sequence[str], source: Source) -> dict[int, str]:
    """The log's attribute that each question names, apart from the words all questions share."""
    named = {header_key(theirs): ours for ours, theirs in source.columns.items()}
    for theirs in source.columns.values():
        if header_key(theirs) not in map(header_key, sheet.header):
            remedy = f"Correct {SETTING}.columns; the nearest: {nearest(theirs, sheet.header, 3)}."
            raise InputError(f"The questionnaire has no column {theirs!r}.", remedy, sheet.name)
    headers = [name_key(header.replace("_", " ")) for header in sheet.header]
    patterns = {
        name: rf"\b(?:{_WORDS.get(name, re.escape(name.replace('_', ' ')))})s?\b"
        for name in attributes
    }
    asking = {n: [i for i, h in enumerate(headers) if re.search(p, h)] for n, p in patterns.items()}
    factors: dict[int, str] = {}
    for name in sorted(asking, key=lambda name: -len(asking[name])):
        if len(asking[name]) <= max(len(headers) / 2, 1):
            factors |= dict.fromkeys(asking[name], name)
    for position, header in enumerate(sheet.header):
        if ours := named.get(header_key(header)):
            factors[position] = {"time": "hour", "location": "place"}.get(ours, ours)
    return factors


def read_answers(source: Source, attributes: Sequence[str]) -> Reading:
    """Read a row for each answer: `factor` and `point`. Columns such as age are passed over."""
    answers, notes = [], []
    for sheet in read_sheets(source, SETTING, [*attributes, *source.columns.values()]):
        factors = _factors(sheet, attributes, source)
        for position, header in enumerate(sheet.header):
            given = cells.blank_missing(sheet.cells[position]).dropna()
            points = given.map({answer: _point(answer) for answer in given.unique()})
            if points.count() > len(given) / 2:
                columns = {"factor": factors.get(position, header), "point": points.astype(float)}
                answers.append(pd.DataFrame(columns | {"file": sheet.name, "row": given.index}))
            elif position in factors:
                notes.append(f"The column {header!r} was passed over: it has no Likert answers.")
    if not answers:
        remedy = "Write answers as 1 to 5, A to E, or 'Strongly disagree' to 'Strongly agree'."
        raise InputError("No column has Likert answers.", remedy, source.path)
    rows = pd.concat(answers, ignore_index=True)
    if not rows["factor"].isin(attributes).any():
        notes.append(f"No question names a column of the log. Match them in [{SETTING}.columns].")
    origins = rows[["file", "row"]]
    reading = Reading(rows[["factor", "point"]], origins, origins.iloc[:0].assign(reason=""), notes)
    return reading.reject(rows["point"].isna(), "an answer is not on the five-point scale")


def score_factors(answers: pd.DataFrame, attributes: Sequence[str], layers: int) -> pd.DataFrame:
    """Make `pattern_factors`. User and place are chosen, then the best above neutral."""
    table = answers.groupby("factor")["point"].agg(
        answers="count", score="mean", standard_error="sem"
    )
    table = table.sort_values("score", ascending=False, kind="stable").reset_index()
    fixed = table["factor"].isin(["user", "place"])
    eligible = table["factor"].isin(attributes) & ~fixed & (table["score"] > NEUTRAL)
    table["chosen"] = fixed | (eligible & (eligible.cumsum() <= layers - 2))
    return table[PATTERN_FACTORS.names]


def choose_layers(log: pd.DataFrame, factors: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return the log without the factors asked about and not chosen, and its layers."""
    unwanted = list(factors.loc[~factors["chosen"], "factor"])
    if "hour" in unwanted:
        unwanted.append("time")
    log = log.drop(columns=unwanted, errors="ignore")
    wanted = dict.fromkeys([*LAYERS, *factors.loc[factors["chosen"], "factor"]])
    return log, [name for name in wanted if name in log]
