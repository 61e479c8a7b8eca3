"""The whole study of one survey: compare the methods, choose the rules and tabulate them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stayrank.config.surveys import SurveySettings
from stayrank.surveys.rare import safe_threshold
from stayrank.surveys.survey import Survey
from stayrank.twice_learning.estimators import C45RulesClassifier, TwiceLearningClassifier
from stayrank.twice_learning.evaluation import (
    LEARNERS,
    MAJORITY,
    PLAIN,
    TWICE,
    Evaluation,
    evaluate,
)
from stayrank.twice_learning.rules import Clause, Condition, RuleSet
from stayrank.twice_learning.segments import rule_table, segment_means
from stayrank.twice_learning.trust import SIGNIFICANCE, better_than_guessing


@dataclass(frozen=True)
class Analysis:
    """The model and the method that it came from, and the tables of `schemas/surveys.py`."""

    model: RuleSet
    method: str
    rules: pd.DataFrame
    errors: pd.DataFrame
    p_values: pd.DataFrame
    importance: pd.DataFrame
    notes: pd.DataFrame
    segment_means: pd.DataFrame


def _numbered(table: pd.DataFrame, name: str = "number") -> pd.DataFrame:
    table = table.reset_index(drop=True)
    table.insert(0, name, table.index + 1)
    return table


def _without_rare_numbers(model: RuleSet, survey: Survey) -> RuleSet:
    """Move each threshold that is a rare answer into the gap above it. No count changes."""

    def safe(test: Condition) -> Condition:
        if survey.questions[test.question].kind != "number":
            return test
        cut = safe_threshold(test.values[0], survey.answers[:, test.question], survey.fewest)
        return test._replace(values=(cut,))

    clauses = (Clause(tuple(map(safe, tests)), outcome) for tests, outcome in model.clauses)
    return replace(model, clauses=tuple(clauses))


def verdict(result: Evaluation) -> tuple[str, list[str]]:
    """Return the kind of rules that errs less, and sentences on how far to trust them."""

    def versus(method: str, other: str) -> str:
        errors = f"{result.error(method):.1%} error against {result.error(other):.1%}"
        return f"{errors}, p = {result.p_value(method, other):.2g}"

    def clearly_beats(method: str, other: str) -> bool:
        is_lower = result.error(method) < result.error(other)
        return is_lower and result.p_value(method, other) < SIGNIFICANCE

    method = result.chosen
    expected = result.error(method) + result.choice_cost
    kind, other = ("twice-learned", PLAIN) if method == TWICE else ("plain C4.5 rules", TWICE)
    chance = "" if clearly_beats(method, other) else ", though the gap could be chance"
    notes = [
        f"Expect the rules to be wrong about {expected:.1%} of new respondents, allowing for "
        "the choice between two kinds of rules.",
        f"The rules are {kind}, which did no worse than {other} ({versus(method, other)}){chance}.",
    ]
    best, trusted = min(LEARNERS, key=result.error), better_than_guessing(result.p_value_table())
    if not trusted:
        margin = " by more than chance" if result.error(best) < result.error(MAJORITY) else ""
        warning = (
            f"Nothing beats the majority class{margin} (the best is {best}: "
            f"{versus(best, MAJORITY)}). Do not rely on the rules to predict."
        )
        return method, [warning, *notes]
    if method not in trusted:
        notes.append(
            f"The rules do not clearly beat the majority class ({versus(method, MAJORITY)})."
        )
    return method, notes


def analyse(survey: Survey, settings: SurveySettings) -> Analysis:
    """Compare the methods on a survey, and learn the rules to deliver."""
    frame, labels, weights = survey.frame(), survey.labels, survey.weights
    twice = TwiceLearningClassifier(
        max_rules="auto" if settings.max_rules is None else settings.max_rules or None,
        sampler=settings.sampler,
        n_virtual=settings.virtual_rows,
        n_networks=settings.networks,
        random_state=settings.seed,
    )
    result = evaluate(
        frame, labels, twice, settings.folds, settings.repeats, settings.seed, weights
    )
    method, reasons = verdict(result)
    learners = {
        PLAIN: C45RulesClassifier().fit(frame, labels, weights),
        TWICE: twice.fit(frame, labels, weights),
    }
    model = replace(learners[method].rule_set_, questions=survey.questions, classes=survey.classes)
    model = _without_rare_numbers(model, survey)
    importance = pd.DataFrame(
        {
            "question": list(frame),
            "before": learners[PLAIN].gain_ratios_,
            "after": twice.gain_ratios_,
        }
    ).sort_values(["after", "before"], ascending=False)
    size = f"{survey.target}: {len(labels):,} respondents, {frame.shape[1]} questions."
    small = [
        f"Only {count} of the respondents answer {name!r}, fewer than the {result.folds} folds, so "
        "the errors say little about that class."
        for name, count in zip(survey.classes, np.bincount(labels), strict=True)
        if count < result.folds
    ]
    notes = [("verdict", reason) for reason in reasons] + [("input", n) for n in (size, *small)]
    errors = result.error_table()
    return Analysis(
        model,
        method,
        rule_table(model, survey),
        _numbered(errors.assign(is_delivered=errors["method"] == method)),
        result.p_value_table(),
        _numbered(importance, "rank"),
        _numbered(pd.DataFrame(notes + survey.notes, columns=["topic", "note"])),
        segment_means(model, survey),
    )
