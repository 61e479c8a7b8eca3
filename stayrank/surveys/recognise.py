"""Deciding what a column is: a number, a scale, a choice, several choices, or no question."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from stayrank.config.surveys import CodebookEntry
from stayrank.errors import InputError
from stayrank.surveys.formats import Heading
from stayrank.surveys.questions import (
    NO,
    YES,
    Question,
    answer_key,
    is_unanswered,
    read_numbers,
    split_options,
)
from stayrank.surveys.scales import OFF_SCALE, order_answers

MAX_ANSWERS = 60
FEW_ANSWERS = 12
MIN_MENTIONS = 3  # among many answers, a rarer one may be a person's own words
_ID = re.compile(
    r"(.*\b)?(id|uuid|guid|e-?mail( address)?|ip( address)?|(first|last|full|user) ?name)"
    r"|name|(tele)?phone( number)?|(respondent|case|row|serial)( (no|number))?"
    r"|.*(番号|序号|编号)|氏名"
)
_TIME = re.compile(
    r"timestamp|(.* )?date( .*)?|.*\b(created|submitted|updated|started)( at)?"
    r"|タイムスタンプ|.*日時"
)
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_DATE = (
    r"(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)\b"
    rf"|\d\d?:\d\d:\d\d|(?:\w+, )?(?:\d\d?[- ]{_MONTH}|{_MONTH} \d\d?),?[- ]\d\d).{{0,25}}"
)
_CONTACT = r"\S+@\S+\.\S+|https?://\S+|\d{1,3}(?:\.\d{1,3}){3}"
_TOP_CODE = re.compile(
    r"(?:over |more than |> ?)?(\d+)(?: ?\+| or (?:more|over|above|older)|以上)?"
)
_NINES = {97, 98, 99, 997, 998, 999, 9998, 9999}
_NEGATIVES = {-1, -2, -3, -4, -7, -8, -9, -66, -77, -88, -97, -98, -99, -999, -9999}


@dataclass(frozen=True)
class ColumnReading:
    """A column's questions, or else why it is set aside; and any guessed missing codes."""

    questions: list[Question] = field(default_factory=list)
    aside: str = ""
    guessed: tuple[str, ...] = ()


def missing_codes(values: set[float]) -> tuple[str, ...]:
    """Return the conventional codes that lie well off a short scale of whole numbers."""
    codes = values & (_NEGATIVES | _NINES)
    rest = values - codes
    if len(rest) < 2 or min(rest) < 0 or any(value % 1 for value in rest):
        return ()
    if max(rest) > 20:
        codes = {code for code in codes if code <= -66 or code > 8 * max(rest)}
    elif -1 in values and (0 in values or -min(values) == max(rest)):  # a scale about zero
        codes = {code for code in codes if abs(code) > max(rest) + 1}
    return tuple(f"{code:g}" for code in sorted(codes))


def _is_serial(numbers: pd.Series) -> bool:
    """Distinct whole numbers that count rows, or are as long as a phone number or Unix time."""
    if len(numbers) < 10 or (numbers % 1).any() or numbers.nunique() < 0.98 * len(numbers):
        return False
    dense = numbers.max() - numbers.min() < 1.5 * len(numbers) and len(numbers) >= 30
    return dense or numbers.min() > 1e8 or (numbers.diff().dropna() > 0).mean() > 0.95


def _options(counts: Counter[str], declared: bool) -> tuple[str, list[str]]:
    """The separator and options of multi-select cells: parts that recur in different company."""
    for separator in (";", "|", "、", ",", ", ", "\n"):
        parts = {cell: [*map(answer_key, split_options(cell, separator))] for cell in counts}
        several = [keys for keys in parts.values() if len(keys) > 1]
        if not several:
            continue
        mentions: Counter[str] = Counter()
        spelling: dict[str, str] = {}
        for cell, count in counts.most_common():
            mentions.update(dict.fromkeys(parts[cell], count))
            spelling = (
                dict(zip(parts[cell], split_options(cell, separator), strict=True)) | spelling
            )
        common = [key for key, count in mentions.most_common(MAX_ANSWERS) if count >= MIN_MENTIONS]
        alone = {keys[0] for keys in parts.values() if len(keys) == 1}
        leading = {key for keys in several for key in keys[:-1]}
        following = {key for keys in several for key in keys[1:]}
        mixes = len(leading & following) > 1 or any(alone.issuperset(keys) for keys in several)
        mixes |= separator in ";|" and bool(alone & (leading | following))
        if declared or (mixes and sum(mentions[k] for k in common) >= 0.8 * mentions.total()):
            return separator, sorted(spelling[key] for key in common)
    return (";", sorted(counts)) if declared else ("", [])


def _labelled(question: Question, heading: Heading, present: set[str]) -> Question:
    """A column whose file gives words for its codes, or for some of them."""
    labels = {
        code: label or code
        for code, label in heading.labels.items()
        if answer_key(code) not in question.missing
    }
    known = set(map(answer_key, labels))
    bare = sorted(key for key in present if key not in known)
    is_numeric = all(re.fullmatch(r"-?\d+(\.\d+)?", code) for code in [*labels, *bare])
    off_scale = tuple(answer_key(c) for c in labels if OFF_SCALE.fullmatch(answer_key(labels[c])))
    if is_numeric and bare and len(known) + len(bare) > FEW_ANSWERS:
        return replace(question, kind="number", missing=question.missing + off_scale)
    ends_only = is_numeric and len(bare) >= max(len(labels) - len(off_scale), 1)
    labels |= {key: key for key in bare}
    if is_numeric:
        labels = dict(sorted(labels.items(), key=lambda pair: float(pair[0])))
    answers = tuple(dict.fromkeys(labels.values()))
    codes = {answer_key(code): label for code, label in labels.items() if code != label}
    scale = order_answers(answers)
    if not scale and (heading.kind == "ordered" or ends_only):
        scale = tuple(a for a in answers if not OFF_SCALE.fullmatch(answer_key(a)))
    return _with_answers(replace(question, codes=codes), answers, scale)


def _with_answers(
    question: Question, answers: tuple[str, ...], scale: tuple[str, ...] | None
) -> Question:
    """Nominal, or ordered with whatever is off the scale counted as no answer."""
    if not scale:
        return replace(question, kind="nominal", answers=answers)
    codes = {code: answer for code, answer in question.codes.items() if answer in scale}
    off = [answer_key(a) for a in answers if a not in scale] + sorted(question.codes.keys() - codes)
    missing = (*question.missing, *off)
    return replace(question, kind="ordered", answers=scale, codes=codes, missing=missing)


def _spellings(cells: pd.Series, missing: tuple[str, ...]) -> Counter[str]:
    """The count of each answer given, under its commonest spelling."""
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for text, count in sorted(cells.value_counts().items(), key=lambda p: (-p[1], p[0])):
        if (key := answer_key(text)) not in missing and not is_unanswered(key):
            counts[spelling.setdefault(key, text)] += count
    return counts


def _by_codebook(question: Question, entry: CodebookEntry, cells: pd.Series) -> Question:
    answers = tuple(entry.answers or dict.fromkeys(entry.codes.values()))
    kind = "ordered" if entry.kind == "ordered" or (entry.answers and not entry.kind) else "nominal"
    scale = answers if kind == "ordered" else None if entry.kind else order_answers(answers)
    codes = {answer_key(code): answer for code, answer in entry.codes.items()}
    question = _with_answers(replace(question, codes=question.codes | codes), answers, scale)
    if unknown := question.read(cells)[1]:
        problem = f"{question.column} has answers that its codebook lacks."
        shown = ", ".join(repr(text[:40]) for text in unknown[:8])
        raise InputError(problem, "Add them to its `answers`, `codes` or `missing`.", cell=shown)
    return question


def _unasked(heading: Heading, given: pd.Series) -> str:
    """Why a column is no question, where its header or the form of its cells shows that."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", " ", heading.name).casefold().strip()
    if heading.aside:
        return heading.aside
    if _ID.fullmatch(words) and given.nunique() > min(0.3 * len(given) + 2, 2 * FEW_ANSWERS):
        return "ids"
    if _TIME.fullmatch(words) and given.nunique() > FEW_ANSWERS:
        return "timestamps"
    forms = (("timestamps", _DATE), ("ids", _CONTACT))
    return next((why for why, form in forms if given.str.fullmatch(form).mean() > 0.8), "")


def recognise(
    heading: Heading,
    cells: pd.Series,
    entry: CodebookEntry,
    decimal: str | None,
    keep: bool = False,
) -> ColumnReading:
    """Decide a column's questions. The codebook outranks the file, and the file any guess."""
    refusals = [code for code, label in heading.labels.items() if is_unanswered(answer_key(label))]
    missing = (*heading.missing, *map(answer_key, [*entry.missing, *refusals]))
    question = Question(heading.name, "number", column=heading.name, missing=missing)
    if entry.kind == "ignore":
        return ColumnReading(aside="ignored in the settings")
    counts = _spellings(cells, missing)
    if not counts:
        return ColumnReading(aside="empty")
    if entry.kind in (None, "ordered", "nominal") and (entry.answers or entry.codes):
        listed = {answer_key(answer): answer for answer in entry.answers}
        words = {answer_key(c): listed.get(answer_key(w)) for c, w in heading.labels.items()}
        question = replace(question, codes={code: word for code, word in words.items() if word})
        return ColumnReading([_by_codebook(question, entry, cells)])
    keep = keep or entry.kind is not None
    kept = {answer_key(answer) for answer in counts}
    given = cells[
        cells.isin([text for text in cells.dropna().unique() if answer_key(text) in kept])
    ]
    if not keep and (why := _unasked(heading, given)):
        return ColumnReading(aside=why)
    if heading.labels and entry.kind not in ("number", "multiple"):
        question = _labelled(question, replace(heading, kind=entry.kind or heading.kind), kept)
        if entry.kind == "nominal":
            answers = question.answers or tuple(sorted(counts))
            question = replace(question, kind="nominal", answers=answers)
        return ColumnReading([question])

    numbers = read_numbers(given, decimal)
    worded = [answer_key(text) for text in given[numbers.isna()].unique()]
    off_scale = tuple(key for key in worded if OFF_SCALE.fullmatch(key))
    stray = sum(answer_key(text) not in off_scale for text in given[numbers.isna()])
    scale = order_answers(list(counts)) if stray or entry.kind == "ordered" else None
    is_long = numbers.nunique() > FEW_ANSWERS
    is_number = numbers.count() and (is_long or not scale) and stray <= 0.1 * len(given)
    if entry.kind == "number" or (is_number and entry.kind in (None, "ordered")):
        if not keep and heading.kind != "number" and _is_serial(numbers.dropna()):
            return ColumnReading(aside="ids")
        values = set(np.unique(numbers.dropna()).tolist())
        guessed = () if heading.kind == "number" or entry.kind else missing_codes(values)
        tops = {key: top[1] for key in worded if (top := _TOP_CODE.fullmatch(key))}
        question = replace(question, codes=tops, missing=missing + off_scale + guessed)
        if values - set(map(float, guessed)) == {0, 1} and heading.kind != "number":
            question = replace(question, kind="nominal", answers=("0", "1"))
        # Commas between small codes are ticks, not decimals, if some cell has two of them.
        if entry.kind or not any(re.fullmatch(r"\d\d?(,\d\d?){2,}", key) for key in worded):
            return ColumnReading([question], guessed=guessed)
    if entry.kind == "ordered" and not scale:
        raise InputError(f"{heading.name} has no known order.", "List its `answers`, lowest first.")
    if scale and entry.kind in (None, "ordered"):
        return ColumnReading([_with_answers(question, tuple(counts), scale)])
    if heading.kind == "typed" and not keep:
        return ColumnReading(aside="free text")
    separator, options = _options(counts, entry.kind == "multiple")
    if options and entry.kind != "nominal":
        tick = replace(question, kind="nominal", answers=(NO, YES), separator=separator)
        return ColumnReading([replace(tick, option=option) for option in entry.answers or options])
    return _choice(question, counts, keep)


def _choice(question: Question, counts: Counter[str], keep: bool) -> ColumnReading:
    """A single choice, unless most respondents wrote something of their own."""
    once = sum(count == 1 for count in counts.values())
    is_open = len(counts) > max(2 * FEW_ANSWERS, 0.3 * counts.total())
    if not keep and (is_open or once > counts.total() / 2):
        spaced = sum(" " in answer or not answer.isascii() for answer in counts)
        return ColumnReading(aside="ids" if once == len(counts) and not spaced else "free text")
    answers = list(counts)
    if len(counts) > (MAX_ANSWERS if keep else FEW_ANSWERS):
        answers = [a for a, count in counts.most_common(MAX_ANSWERS) if count >= MIN_MENTIONS]
    elif not keep and counts.total() >= 30:
        answers = [a for a in answers if counts[a] > 1 or (once < 3 and len(a.split()) < 4)]
    if not answers:
        return ColumnReading(aside="free text")
    return ColumnReading([replace(question, kind="nominal", answers=tuple(sorted(answers)))])
