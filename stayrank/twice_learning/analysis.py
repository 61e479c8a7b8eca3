"""The whole study of one survey: compare the methods, choose the rules and tabulate them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stayrank.config.surveys import SurveySettings
from stayrank.surveys.survey import Survey
from stayrank.twice_learning.estimators import C45RulesClassifier, TwiceLearningClassifier
from stayrank.twice_learning.evaluation import (
    ENSEMBLE,
    MAJORITY,
    METHODS,
    PLAIN,
    TWICE,
    Evaluation,
    evaluate,
)
from stayrank.twice_learning.rules import RuleSet, first_met

SIGNIFICANCE = 0.05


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


def _numbered(table: pd.DataFrame, name: str = "number") -> pd.DataFrame:
    table = table.reset_index(drop=True)
    table.insert(0, name, table.index + 1)
    return table


def rule_table(model: RuleSet, survey: Survey) -> pd.DataFrame:
    """Count the real respondents behind each rule, as the table `motive_rules`."""
    fired, rows = first_met(model.clauses, survey.answers), []
    for place, clause in enumerate(model.clauses):
        right, decided = survey.labels == clause.outcome, fired == place
        matched = clause.holds(survey.answers) if clause.conditions else decided
        rows.append(
            {
                "rule": model.text(clause),
                "motive": model.classes[clause.outcome],
                "respondents": decided.sum(),
                "coverage": decided.mean(),
                "accuracy": right[decided].mean() if decided.any() else np.nan,
                "matched": matched.sum(),
                "matched_accuracy": right[matched].mean() if matched.any() else np.nan,
            }
        )
    return _numbered(pd.DataFrame(rows))


def verdict(result: Evaluation) -> tuple[str, list[str]]:
    """Choose the method to deliver, by the condition of Zhou and Jiang (2004), and say why."""

    def versus(method: str, other: str) -> str:
        errors = f"{result.error(method):.1%} error against {result.error(other):.1%}"
        return f"{errors}, p = {result.p_value(method, other):.2g}"

    def clearly_beats(method: str, other: str) -> bool:
        is_lower = result.error(method) < result.error(other)
        return is_lower and result.p_value(method, other) < SIGNIFICANCE

    applies = result.error(ENSEMBLE) < result.error(PLAIN)
    if applies and clearly_beats(PLAIN, TWICE):
        method = PLAIN
        notes = [
            f"The rules are plain C4.5 rules: the ensemble beats them, but they clearly beat the "
            f"rules learned from it ({versus(PLAIN, TWICE)}). A higher `max_rules` may help."
        ]
    elif applies:
        method = TWICE
        sure = clearly_beats(ENSEMBLE, PLAIN)
        notes = [
            f"The rules are twice-learned, as the ensemble beats plain C4.5 rules "
            f"({versus(ENSEMBLE, PLAIN)}){'' if sure else ', though the gap could be chance'}.",
            f"Twice-learning against plain rules: {versus(TWICE, PLAIN)}.",
        ]
    else:
        method = PLAIN
        notes = [
            f"The rules are plain C4.5 rules: the ensemble does not beat them "
            f"({versus(ENSEMBLE, PLAIN)}), so twice-learning has no better teacher to learn from."
        ]
    best = min(METHODS[1:], key=result.error)
    if not any(clearly_beats(other, MAJORITY) for other in METHODS[1:]):
        margin = " by more than chance" if result.error(best) < result.error(MAJORITY) else ""
        warning = (
            f"Nothing beats the majority class{margin} (the best is {best}: "
            f"{versus(best, MAJORITY)}). Do not rely on the rules to predict."
        )
        return method, [warning, *notes]
    if not clearly_beats(method, MAJORITY):
        notes.append(
            f"The rules do not clearly beat the majority class ({versus(method, MAJORITY)})."
        )
    return method, notes


def analyse(survey: Survey, settings: SurveySettings) -> Analysis:
    """Compare the methods on a survey, and learn the rules to deliver."""
    frame, labels = survey.frame(), survey.labels
    twice = TwiceLearningClassifier(
        max_rules=settings.max_rules or None,
        sampler=settings.sampler,
        n_virtual=settings.virtual_rows,
        n_networks=settings.networks,
        random_state=settings.seed,
    )
    result = evaluate(frame, labels, twice, settings.folds, settings.repeats, settings.seed)
    method, reasons = verdict(result)
    learners = {PLAIN: C45RulesClassifier().fit(frame, labels), TWICE: twice.fit(frame, labels)}
    model = replace(learners[method].rule_set_, questions=survey.questions, classes=survey.classes)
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
    )
