"""The opening survey: which characteristics people name when asked what matters in a hotel."""

import re
from dataclasses import replace
from importlib.resources import files

import pandas as pd

from stayrank.config import Source
from stayrank.config.location import OpeningSurveySource
from stayrank.errors import InputError
from stayrank.identity import name_key
from stayrank.schemas import Column
from stayrank.sources import Reading, read_table
from stayrank.sources.cells import blank_missing

SETTING = "sources.opening_survey"
UNCODED = "(none of these)"
_ANSWER = Column("answer", "text", "", aliases=("response", "text", "Answer.answer"))
_CODEBOOK = (
    Column("characteristic", "label", ""),
    Column("category", "label", "", nullable=True),
    Column("phrases", "text", "", aliases=("keywords",)),
)
_POPULATION = Column("population", "number", "", minimum=0, aliases=("share",))
_CLAUSE_END = re.compile(r"[.,;!?\n]|\b(?:but|though|although|as long as)\b")
_DISMISSAL = re.compile(
    r"(?:n'?t|\bnot|\bnever) (?:\w+ )?(?:care|matter|mind|need|important|a priority)\b"
    r"|\b(?:unimportant|irrelevant|no need)\b"
)
_LETTER = r"[^\W\u0e00-\u0eff\u3040-\u9fff]"  # of a script that puts spaces between words


def _read_whole(path: str, columns: tuple[Column, ...], name: str, others: bool = False) -> Reading:
    source = Source(path=path, max_rejected_share=0)
    reading = read_table(source, columns, f"{SETTING}.{name}", keep_others=others)
    for bad in reading.rejects.itertuples():
        raise InputError(
            f"A row of the {name} is bad.", "Fix it.", f"{bad.file}, row {bad.row}", bad.reason
        )
    reading.require_enough(source, SETTING)
    return reading


def read_codebook(path: str | None = None) -> pd.DataFrame:
    """Read a codebook, or the default one."""
    default = str(files("stayrank.geo").joinpath("assets/codebook.csv"))
    return _read_whole(path or default, _CODEBOOK, "codebook").rows


def _plain(text: str) -> str:
    return name_key(text.replace("’", "'").replace("-", " "))


def _pattern(phrase: str) -> str:
    start = f"(?<!{_LETTER})" if re.match(_LETTER, phrase) else ""
    end = f"(?!{_LETTER})" if re.match(_LETTER, phrase[-1]) else ""
    return start + re.escape(phrase.rstrip("*")) + end


def code_answers(answers: pd.Series, codebook: pd.DataFrame) -> pd.Series:
    """The set of characteristics that each answer names.

    The longest phrase at a spot wins, so "room service" is not "service". A clause such as "I don't
    care about a pool" names nothing.
    """
    owners: dict[str, set[str]] = {}
    for row in codebook.itertuples():
        for phrase in map(_plain, re.split(r"[;,|\n]", row.phrases)):
            if phrase.strip("*"):
                owners.setdefault(phrase, set()).add(row.characteristic)
    phrases = sorted(owners, key=len, reverse=True)
    finder = re.compile("|".join(f"{_pattern(phrase)}()" for phrase in phrases) or "(?!)")

    def code(answer: str) -> set[str]:
        clauses = (_plain(clause) for clause in _CLAUSE_END.split(answer.casefold()))
        matches = (m for c in clauses if not _DISMISSAL.search(c) for m in finder.finditer(c))
        return {name for m in matches for name in owners[phrases[(m.lastindex or 0) - 1]]}

    return answers.map(code)


def _strata(population: str) -> tuple[Column, ...]:
    """Every column of the population's table but its sizes."""
    names = _read_whole(population, (_POPULATION,), "population", others=True).rows.columns[1:]
    if names.empty:
        raise InputError("The population has no strata.", "Add a column such as age.", population)
    return tuple(Column(name, "label", "") for name in names)


def _stratum(rows: pd.DataFrame, strata: tuple[Column, ...]) -> pd.Series:
    return rows[[c.name for c in strata]].map(name_key).agg(" / ".join, axis="columns")


def count_characteristics(source: OpeningSurveySource) -> tuple[pd.DataFrame, Reading]:
    """Count who names each characteristic. Weights make each stratum count as in the population."""
    codebook = read_codebook(source.codebook)
    strata = _strata(source.population) if source.population else ()
    reading = read_table(source, (_ANSWER, *strata), SETTING)
    silent = reading.rejects["reason"] == "no answer"
    answered = blank_missing(reading.rows["answer"]).notna()
    notes = list(reading.notes)
    if skipped := silent.sum() + (~answered).sum():
        notes.append(f"{skipped:,} respondents gave no answer and are not counted.")
    reading = Reading(reading.rows[answered], reading.origins[answered], reading.rejects[~silent])
    reading.require_enough(source, SETTING)

    weights = pd.Series(float("nan"), reading.rows.index)
    if source.population:
        people = _read_whole(source.population, (_POPULATION, *strata), "population").rows
        sizes = people["population"].groupby(_stratum(people, strata)).sum()
        stratum = _stratum(reading.rows, strata)
        weights = stratum.map(sizes / stratum.value_counts())
        for name in stratum[weights.isna()]:
            raise InputError("The population lacks a stratum.", "Add it.", source.population, name)
        if not weights.sum():
            raise InputError(
                "The answers' strata are empty.", "Give them a size.", source.population
            )
        if unheard := sizes.drop(stratum.unique()).sum() / sizes.sum():
            notes.append(f"Strata with {unheard:.0%} of the population have no respondent.")
        weights /= weights.sum()
        notes.append(f"After weighting, the answers are worth {1 / (weights**2).sum():,.0f}.")

    named = code_answers(reading.rows["answer"], codebook).explode().fillna(UNCODED)
    table = codebook.drop_duplicates("characteristic").set_index("characteristic")[["category"]]
    table = table.reindex([*table.index, UNCODED])
    table["respondents"] = named.value_counts().reindex(table.index, fill_value=0)
    table["share"] = table["respondents"] / len(reading.rows)
    weighted = weights[named.index].groupby(named.to_numpy()).sum().reindex(table.index)
    table["weighted_share"] = weighted.fillna(0).clip(0, 1) if source.population else float("nan")
    ranked = table[:-1].sort_values(["weighted_share", "share"], ascending=False, kind="stable")
    return pd.concat([ranked, table[-1:]]).reset_index(), replace(reading, notes=notes)
