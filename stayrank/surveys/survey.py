"""A survey, read into typed questions and a target, with an account of what was left out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from stayrank.config.surveys import CodebookEntry, SurveySource
from stayrank.errors import InputError, SettingsError, nearest
from stayrank.sources import header_key
from stayrank.sources.cells import sole
from stayrank.sources.numbers import Ambiguous, decimal_marks
from stayrank.surveys import giveaways
from stayrank.surveys.codebook import OTHER_HEADERS, PAPER
from stayrank.surveys.formats import MAX_CELLS, Export, Heading, joined, read_exports
from stayrank.surveys.questions import Question
from stayrank.surveys.recognise import missing_codes, recognise

MIN_RESPONDENTS = 6
MAX_RESPONDENTS = 50_000
MAX_QUESTIONS = 1000
MAX_CLASSES = 30
NAME_LENGTH = 70


@dataclass(frozen=True)
class Survey:
    """Respondents who have a target.

    Attributes:
        answers: (respondents, questions), as `Question.read` gives them.
        labels: Each respondent's place in `classes`.
        rows_read: Respondents with or without a target.
        notes: Each one's topic and sentence.
    """

    target: str
    questions: tuple[Question, ...]
    answers: np.ndarray
    classes: tuple[str, ...]
    labels: np.ndarray
    rows_read: int
    notes: list[tuple[str, str]]

    def frame(self) -> pd.DataFrame:
        """Return the answers as the estimators take them."""
        columns = {}
        for question, values in zip(self.questions, self.answers.T, strict=True):
            if question.kind != "number":
                codes = np.nan_to_num(values, nan=-1).astype(int)
                ordered = question.kind == "ordered"
                values = pd.Categorical.from_codes(codes, list(question.answers), ordered)
            columns[question.name] = values
        return pd.DataFrame(columns)


def decimal_mark(source: SurveySource, export: Export) -> str | None:
    """Return the decimal mark that the settings, the format or the cells give, if any."""
    shown = (export.cells[name] for name in export.cells)
    return source.decimal or export.decimal or sole(decimal_marks(shown), None)


@contextmanager
def unambiguous(place: str) -> Iterator[None]:
    """Turn a number that can be read two ways into an error that says where it is."""
    try:
        yield
    except Ambiguous as error:
        _, problem, remedy = error.args
        raise InputError("A number reads two ways.", f"Set {remedy}.", place, problem) from None


def _listed(names: Iterable[str]) -> str:
    short = [name if len(name) <= 90 else f"{name[:89]}…" for name in names]
    return ", ".join(short[:12]) + (f" and {len(short) - 12} more" if len(short) > 12 else "")


def _find(wanted: str, headings: dict[str, Heading]) -> str | None:
    """The column with that header; failing that, the only one with its words or that wording."""
    if wanted in headings:
        return wanted
    for attribute in ("name", "label"):
        key = header_key(wanted)
        found = [n for n, h in headings.items() if key and header_key(getattr(h, attribute)) == key]
        if len(found) == 1:
            return found[0]
    return None


def _matching(patterns: Iterable[str], export: Export, setting: str) -> list[str]:
    names = []
    for pattern in patterns:
        glob = re.sub(r"[\[?]", r"[\g<0>]", pattern.casefold())
        exact = None if "*" in pattern else _find(pattern, export.headings)
        found = (
            [exact] if exact else [n for n in export.headings if fnmatchcase(n.casefold(), glob)]
        )
        if not found:
            remedy = f"Correct `{setting}`; the nearest are: {nearest(pattern, export.headings)}."
            raise SettingsError(f"The survey has no column {pattern!r}.", remedy, export.name)
        names += found
    return names


def _load(source: SurveySource) -> tuple[Export, str]:
    """The files and sheets that have the target, as one; and the target's header."""
    exports = read_exports(source, [source.target])
    having = [export for export in exports if _find(source.target, export.headings)]
    if not having:
        names = [name for export in exports for name in export.headings]
        remedy = f"Name the target by its header, such as: {nearest(source.target, names, 8)}."
        raise InputError(f"The survey has no column {source.target!r}.", remedy, source.path)
    export = joined(having)
    others = [Path(e.name).name for e in exports if not _find(source.target, e.headings)]
    passed = [f"Passed over for want of the target: {_listed(others)}."] if others else []
    rows, columns = export.cells.shape
    if not rows:
        raise InputError("The survey has no respondents.", "Export it again.", export.name)
    if rows > MAX_RESPONDENTS or columns > MAX_QUESTIONS or rows * columns > MAX_CELLS:
        limits = f"{MAX_RESPONDENTS:,} rows, {MAX_QUESTIONS:,} columns or {MAX_CELLS:,} cells"
        raise InputError(f"The survey has over {limits}.", "Take a sample of it.", export.name)
    target = _find(source.target, export.headings) or source.target
    return replace(export, notes=passed + export.notes), target


def _codebook(source: SurveySource, export: Export) -> dict[str, CodebookEntry]:
    """An entry for every column."""
    entries = dict.fromkeys(export.headings, CodebookEntry())
    if source.questionnaire == "paper":
        for header, name in ({name: name for name in PAPER} | OTHER_HEADERS).items():
            if found := _find(header, export.headings):
                entries[found] = PAPER[name]
    for pattern, entry in source.codebook.items():
        entries |= dict.fromkeys(_matching([pattern], export, "codebook"), entry)
    ignored = _matching(source.ignore, export, "ignore")
    entries |= dict.fromkeys(
        set(ignored) - {_find(source.target, export.headings) or ""}, CodebookEntry(kind="ignore")
    )
    return {
        name: entry.model_copy(update={"missing": [*entry.missing, *source.missing]})
        for name, entry in entries.items()
    }


def _read_target(
    export: Export, target: str, entry: CodebookEntry
) -> tuple[tuple[str, ...], pd.Series]:
    """The classes, and the labels of the rows that have one."""
    cells, heading = export.cells[target], export.headings[target]
    remedy = f"Choose a target with 2 to {MAX_CLASSES} answers, each from several respondents."
    if (count := cells.nunique()) > MAX_CLASSES * 2:
        raise InputError(f"The target {target} has {count:,} different answers.", remedy)
    numbers, missing = pd.to_numeric(cells, errors="coerce").dropna(), entry.missing
    if len(numbers) == cells.count() and not (heading.labels or entry.answers or entry.codes):
        missing = [*missing, *missing_codes(set(numbers.astype(float)))]
    entry = entry.model_copy(update={"kind": "nominal", "missing": missing})
    found = recognise(heading, cells, entry, ".", keep=True)
    if not found.questions:
        raise InputError(f"The target {target} is empty.", remedy, export.name)
    question = found.questions[0]
    values = pd.Series(question.read(cells)[0], cells.index).dropna().astype(int)
    places, labels = np.unique(values, return_inverse=True)
    classes = tuple(question.answers[place] for place in places)
    if len(labels) < MIN_RESPONDENTS or not 1 < len(classes) <= min(MAX_CLASSES, len(labels) / 2):
        counted = f"{len(classes)} classes" if len(classes) > 1 else "one class"
        raise InputError(f"The target {target} has {counted} among {len(labels):,} people.", remedy)
    return classes, pd.Series(labels, values.index)


def _cut(text: str) -> str:
    return text if len(text) <= NAME_LENGTH else f"{text[:NAME_LENGTH].rsplit(' ', 1)[0]}…"


def _names(export: Export, entries: dict[str, CodebookEntry]) -> dict[str, str]:
    """Each column's name in rules: its wording, with its header where that is cut or shared."""
    wordings = {
        name: " ".join((entries[name].label or heading.label or name).split())
        for name, heading in export.headings.items()
    }
    uses, names = Counter(map(header_key, [*wordings.values()])), {}
    for name, wording in wordings.items():
        text = wording.removesuffix(" - Selected Choice")
        if wording != name and not entries[name].label and len(text) > NAME_LENGTH:
            stem, _, item = text.rpartition(" - ")
            text = f"{_cut(stem)} {item}" if stem and len(item) < 12 else _cut(item)
        is_clear = text == wording and uses[header_key(wording)] == 1 and text not in wordings
        names[name] = text if is_clear or wording == name else f"{text} [{name}]"
    return names


def _drop_giveaways(
    values: dict[str, tuple[Question, np.ndarray]], target: str, labels: np.ndarray, keep: set[str]
) -> list[str]:
    """Remove from `values` what gives the target away, and say what was found."""
    notes = []
    table = pd.DataFrame({q.column: column for q, column in values.values() if not q.option})
    fellows = [name for name in giveaways.siblings(target, table, labels) if name not in keep]
    if fellows:
        notes.append(
            f"Set aside {_listed(fellows)}: as other options of the same question, they give the "
            "target away. Name them in `keep` to use them."
        )
    for name, (question, column) in list(values.items()):
        share = giveaways.given_away(column, labels)
        if question.column in fellows:
            del values[name]
        elif share >= giveaways.CERTAIN and question.column not in keep:
            del values[name]
            notes.append(
                f"Set aside {name}: it gives the target away. Name it in `keep` to use it."
            )
        elif share >= giveaways.SUSPECT:
            notes.append(
                f"{name} may give the target away: alone it removes {share:.0%} of the errors. If "
                "it follows from the target, name it in `ignore`."
            )
    return notes


def read_survey(source: SurveySource) -> Survey:
    """Read a survey's files into questions and a target, with notes on what was left out."""
    export, target = _load(source)
    entries, keep = _codebook(source, export), set(_matching(source.keep, export, "keep"))
    classes, labels = _read_target(export, target, entries[target])
    names, notes = _names(export, entries), list(export.notes)
    if unlabelled := len(export.cells) - len(labels):
        notes.append(f"Set aside {unlabelled:,} rows with no answer to the target.")
    cells = export.cells.drop(columns=target)
    rows = cells.index.get_indexer(labels.index)
    decimal = decimal_mark(source, export)
    values: dict[str, tuple[Question, np.ndarray]] = {}
    groups: dict[str, list[str]] = defaultdict(list)
    for name in cells:
        with unambiguous(f"{name} in {export.name}"):
            found = recognise(
                export.headings[name], cells[name], entries[name], decimal, name in keep
            )
        if found.aside:
            groups[f"Set aside as {found.aside}"].append(name)
        if found.guessed:
            groups[f"Read {' and '.join(found.guessed)} as no answer in"].append(name)
        for question in found.questions:
            column, unknown = question.read(cells[name], decimal)
            column = column[rows]
            if len(pd.unique(column[~np.isnan(column)])) < 2:
                groups["Set aside as the same for all who answer"] += (
                    [] if question.option else [name]
                )
                continue
            if unknown:
                rare = "words among numbers" if question.kind == "number" else "rare answers"
                groups[f"Read {rare} as no answer in"].append(name)
            shown = f"{names[name]}: {question.option}" if question.option else names[name]
            values[shown] = replace(question, name=shown), column
            if question.option or question.kind == "ordered":
                groups[f"Read as {'multi-select' if question.option else 'ordered'}"].append(name)
    notes += [
        f"{what}: {_listed(dict.fromkeys(group))}." for what, group in groups.items() if group
    ]
    leaks = _drop_giveaways(values, target, labels.to_numpy(), keep)
    if not values or len(values) > MAX_QUESTIONS:
        problem = f"over {MAX_QUESTIONS:,} questions" if values else "no question to learn from"
        raise InputError(f"The survey has {problem}.", "", export.name, " ".join(leaks + notes))
    return Survey(
        names[target],
        tuple(question for question, _ in values.values()),
        np.column_stack([column for _, column in values.values()]),
        classes,
        labels.to_numpy(),
        len(export.cells),
        [("giveaway", note) for note in leaks] + [("input", note) for note in notes],
    )
