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
from stayrank.surveys.codes import AS_CATEGORIES, AS_QUANTITIES, as_categories
from stayrank.surveys.formats import MAX_CELLS, Export, joined, read_exports
from stayrank.surveys.platforms import Heading
from stayrank.surveys.questions import Question
from stayrank.surveys.rare import withhold_rare
from stayrank.surveys.recognise import missing_codes, recognise
from stayrank.surveys.weights import find_weights, read_weights

MIN_RESPONDENTS = 6
MAX_RESPONDENTS = 50_000
MAX_QUESTIONS = 1000
MAX_CLASSES = 30
NAME_LENGTH = 70
RARE_CLASSES = "(rare answers)"
_AVERAGED = [[], ["0", "1"], ["no", "yes"]]  # the answers of a column that has a mean
_MARKS = re.compile(r"(?i)\d+|.|yes|true|on|checked|selected")  # what a ticked box may hold


@dataclass(frozen=True)
class Survey:
    """Respondents who have a target.

    Attributes:
        answers: (respondents, questions), as `Question.read` gives them.
        labels: Each respondent's place in `classes`.
        rows_read: Respondents with or without a target.
        notes: Each one's topic and sentence.
        weights: Each respondent's survey weight; all 1 without a column of them.
        measures: The numbers to average in each segment, by name.
        fewest: The respondents that an answer needs in order to be shown.
    """

    target: str
    questions: tuple[Question, ...]
    answers: np.ndarray
    classes: tuple[str, ...]
    labels: np.ndarray
    rows_read: int
    notes: list[tuple[str, str]]
    weights: np.ndarray
    measures: dict[str, np.ndarray]
    fewest: int

    def describe(self) -> pd.DataFrame:
        """Tabulate the target and each question as read: its kind, respondents and answers."""
        rows = [(self.target, "target", len(self.labels), "; ".join(self.classes))]
        for question, values in zip(self.questions, self.answers.T, strict=True):
            kind = "yes or no" if question.option else question.kind
            answers = (" < " if kind == "ordered" else "; ").join(question.answers)
            rows.append((question.name, kind, np.isfinite(values).sum(), answers))
        return pd.DataFrame(rows, columns=["question", "kind", "answered", "answers"])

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
    export: Export, target: str, entry: CodebookEntry, fewest: int
) -> tuple[tuple[str, ...], pd.Series]:
    """Return the classes, and the labels of the rows that have one. Rare classes become one."""
    cells, heading = export.cells[target], export.headings[target]
    remedy = f"Choose a target with 2 to {MAX_CLASSES} answers, each from {fewest} or more people."
    counts = cells.value_counts()
    if len(counts) > MAX_CLASSES and counts.head(MAX_CLASSES).sum() < 0.75 * counts.sum():
        raise InputError(f"The target {target} has {len(counts):,} different answers.", remedy)
    numbers, missing = pd.to_numeric(cells, errors="coerce").dropna(), entry.missing
    if len(numbers) == cells.count() and not (heading.labels or entry.answers or entry.codes):
        missing = [*missing, *missing_codes(set(numbers.astype(float)))]
    is_box = heading.kind == "tick" or (len(counts) == 1 and f" - {counts.index[0]}" in target)
    entry = entry.model_copy(update={"kind": None if is_box else "nominal", "missing": missing})
    found = recognise(heading, cells, entry, ".", fewest, keep=True)
    if not found.questions or not found.questions[0].answers:
        raise InputError(f"The target {target} is empty.", remedy, export.name)
    question = found.questions[0]
    values = pd.Series(question.read(cells)[0], cells.index).dropna().astype(int)
    values = values.mask(values.map(values.value_counts()) < fewest, len(question.answers))
    values = values[values.map(values.value_counts()) >= fewest]
    places, labels = np.unique(values, return_inverse=True)
    classes = tuple((*question.answers, RARE_CLASSES)[place] for place in places)
    if len(labels) < MIN_RESPONDENTS or not 1 < len(classes) <= min(MAX_CLASSES, len(labels) / 2):
        counted = "one class" if len(classes) == 1 else f"{len(classes)} classes"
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
    table = pd.DataFrame({q.column: column for q, column in values.values() if not q.separator})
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


def _option_name(name: str, option: str, separator: str) -> str:
    """Name an option's question. The header of a tick box often names the option already."""
    is_named = not separator and (
        _MARKS.fullmatch(option) or header_key(option) in header_key(name)
    )
    return name if is_named or not option else f"{name}: {option}"


def _measure(export: Export, name: str, entry: CodebookEntry, decimal: str | None) -> np.ndarray:
    heading, cells = replace(export.headings[name], kind=""), export.cells[name]
    entry = CodebookEntry(missing=entry.missing)
    for question in recognise(heading, cells, entry, decimal, 1, keep=True).questions:
        if not question.separator and [*map(str.lower, question.answers)] in _AVERAGED:
            return question.read(cells, decimal)[0]
    raise InputError(f"{name} holds no numbers to average.", "Take it out of `describe`.")


def _weigh(
    source: SurveySource, export: Export, free: list[str], decimal: str | None
) -> tuple[Export, pd.Series]:
    """Return the export without its weights and the rows that have none; and the weights."""
    name = _matching([source.weight], export, "weight")[0] if source.weight else None
    if not (name := name or find_weights(export, free, decimal)):
        return export, pd.Series(1.0, export.cells.index)
    weights = pd.Series(read_weights(export.cells[name], decimal, export.name), export.cells.index)
    notes = [*export.notes, f"Respondents are weighted by {name}."]
    if unweighted := (weights == 0).sum():
        notes.append(f"Set aside {unweighted:,} rows whose weight is blank or zero.")
    heading = replace(export.headings[name], aside="weights")
    headings = export.headings | {name: heading}
    return replace(export, headings=headings, cells=export.cells[weights > 0], notes=notes), weights


def read_survey(source: SurveySource) -> Survey:
    """Read a survey's files into questions and a target, with notes on what was left out."""
    export, target = _load(source)
    entries, keep = _codebook(source, export), set(_matching(source.keep, export, "keep"))
    described = _matching(source.describe, export, "describe")
    decimal, fewest, rows_read = (
        decimal_mark(source, export),
        source.min_respondents,
        len(export.cells),
    )
    free = [n for n, e in entries.items() if not e.kind and n not in {target, *keep, *described}]
    with unambiguous(export.name):
        export, weights = _weigh(source, export, free, decimal)
        measures = {name: _measure(export, name, entries[name], decimal) for name in described}
    classes, labels = _read_target(export, target, entries[target], fewest)
    names, notes = _names(export, entries), list(export.notes)
    if unlabelled := len(export.cells) - len(labels):
        notes.append(f"Set aside {unlabelled:,} rows with no answer to the target, or a rare one.")
    rows = export.cells.index.get_indexer(labels.index)
    values: dict[str, tuple[Question, np.ndarray]] = {}
    groups: dict[str, list[str]] = defaultdict(list)
    for name, cells in export.cells.drop(columns=target).items():
        heading, entry = export.headings[name], entries[name]
        if heading.aside == "weights":
            continue
        with unambiguous(f"{name} in {export.name}"):
            found = recognise(heading, cells, entry, decimal, fewest, name in keep)
        if found.guessed:
            groups[f"Read {' and '.join(found.guessed)} as no answer in"].append(name)
        aside = found.aside or "the same for all, or for all but a few"
        is_declared = entry.kind or heading.labels or heading.kind in ("number", "ordered")
        for question in found.questions:
            assumed = ""
            if question.kind == "number" and not is_declared:
                coded = as_categories(question, cells, decimal)
                question, assumed = coded or question, AS_CATEGORIES if coded else AS_QUANTITIES
            read, unknown = question.read(cells, decimal)
            is_listed = bool(entry.answers or entry.codes)
            question, column = withhold_rare(question, read[rows], fewest, is_listed)
            if len(pd.unique(column[~np.isnan(column)])) < 2:
                continue
            if question.kind == "number" and unknown:
                groups["Read words among numbers as no answer in"].append(name)
            elif unknown or pd.Series(column).nunique() < pd.Series(read[rows]).nunique():
                groups[f"Withheld answers given by fewer than {fewest} people in"].append(name)
            shown = _option_name(names[name], question.option, question.separator)
            values[shown], aside = (replace(question, name=shown), column), ""
            if assumed:
                groups[assumed].append(name)
            if question.option or question.kind == "ordered":
                ticks = "multi-select" if question.separator else "tick boxes"
                groups[f"Read as {ticks if question.option else 'ordered'}"].append(name)
        if aside:
            groups[f"Set aside as {aside}"].append(name)
    notes += [f"{what}: {_listed(dict.fromkeys(group))}." for what, group in groups.items()]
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
        rows_read,
        [("giveaway", note) for note in leaks] + [("input", note) for note in notes],
        weights[labels.index].to_numpy(),
        {names[name]: measure[rows] for name, measure in measures.items()},
        fewest,
    )
