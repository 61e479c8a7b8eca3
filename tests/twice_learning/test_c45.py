import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import real

from stayrank.config.surveys import SurveySource
from stayrank.surveys.questions import Question
from stayrank.surveys.survey import read_survey
from stayrank.twice_learning import C45RulesClassifier
from stayrank.twice_learning.c45rules import generalise
from stayrank.twice_learning.cases import Cases
from stayrank.twice_learning.rules import Clause, Condition, RuleSet
from stayrank.twice_learning.splits import gain_ratios
from stayrank.twice_learning.tree import TreeLearner, pessimistic_rate


def cases_of(kinds, *columns):
    questions = [
        Question(f"q{j}", kind, () if kind == "number" else tuple("abcdef"))
        for j, kind in enumerate(kinds)
    ]
    return Cases.of(questions, np.array(columns, float).T)


def entropy(values):
    shares = pd.Series(values).value_counts(normalize=True, dropna=False)
    return -(shares * np.log2(shares)).sum()


def test_the_weather_tree_is_quinlans():
    survey = read_survey(SurveySource(path=str(real("uci/weather.nominal.arff")), target="play"))
    model = C45RulesClassifier().fit(survey.frame(), np.array(survey.classes)[survey.labels])
    assert set(map(model.rule_set_.text, model.tree_.paths())) == {
        "IF outlook = overcast THEN yes",
        "IF outlook = sunny AND humidity = high THEN no",
        "IF outlook = sunny AND humidity = normal THEN yes",
        "IF outlook = rainy AND windy = TRUE THEN no",
        "IF outlook = rainy AND windy = FALSE THEN yes",
    }
    assert [len(node.branches) for node in model.tree_.branches.values()] == [2, 0, 2]
    assert model.gain_ratios_ == pytest.approx([0.156, 0.019, 0.152, 0.049], abs=0.001)


@given(st.integers(0, 10_000), st.sampled_from(["nominal", "ordered", "number"]))
def test_gain_ratio_is_its_definition(seed, kind):
    rng = np.random.default_rng(seed)
    x = rng.integers(4, size=40).astype(float)
    y = np.where(rng.random(40) < 0.7, x // 2, rng.integers(3, size=40)).astype(int)
    x[rng.random(40) < 0.15] = np.nan
    known = ~np.isnan(x)
    tests = [x] if kind == "nominal" else [np.where(known, x > cut, np.nan) for cut in range(3)]
    tests = [t for t in tests if (pd.Series(t).value_counts() >= 2).sum() >= 2]
    left = [sum((t == v).mean() * entropy(y[t == v]) for v in set(t[known])) for t in tests]
    gain = known.mean() * entropy(y[known]) - min(left) - np.log2(len(tests)) / 40
    expected = max(gain, 0) / entropy(tests[np.argmin(left)])
    assert gain_ratios(cases_of([kind], x), y)[0] == pytest.approx(expected, abs=1e-6)


def test_a_row_without_an_answer_goes_down_each_branch_in_part():
    cases = cases_of(["nominal"], [0] * 6 + [1] * 2 + [np.nan])
    tree = TreeLearner(cases, np.array([0] * 6 + [1] * 3), 2).learn(prune=False)
    counts = [child.counts.tolist() for child in tree.branches.values()]
    assert counts[:2] == [[6, 0.75], [0, 2.25]]


def test_the_pessimistic_rate_is_the_binomial_limit():
    assert pessimistic_rate(0, 6, 0.25) == pytest.approx(1 - 0.25 ** (1 / 6))
    rate = pessimistic_rate(1, 16, 0.25)
    assert (1 - rate) ** 16 + 16 * rate * (1 - rate) ** 15 == pytest.approx(0.25)


def test_pruning_removes_what_noise_grew_and_keeps_the_signal():
    rng = np.random.default_rng(0)
    columns = rng.integers(2, size=(8, 400))
    labels = columns[0] ^ (rng.random(400) < 0.15)
    learner = TreeLearner(cases_of(["nominal"] * 8, *columns), labels, 2)
    assert len(list(learner.learn(prune=False).paths())) > 10
    assert [path.conditions[0].question for path in learner.learn().paths()] == [0, 0]


def test_generalising_drops_only_the_needless_condition():
    columns = np.random.default_rng(0).integers(2, size=(3, 200))
    tests = tuple(Condition(j, "in", (1,)) for j in range(3))
    cases = cases_of(["nominal"] * 3, *columns)
    found = generalise([Clause(tests, 1)], cases, columns[0] & columns[2], 0.25)
    assert list(found) == [Clause((tests[0], tests[2]), 1)]


def test_rules_undo_a_trees_repeated_subtrees():
    X = pd.DataFrame(np.random.default_rng(0).choice(["n", "y"], (600, 4)), columns=list("abcd"))
    y = np.where(((X.a == "y") & (X.b == "y")) | ((X.c == "y") & (X.d == "y")), "on", "off")
    model = C45RulesClassifier().fit(X, y)
    on = {rule.text for rule in model.rules_ if rule.label == "on"}
    assert on == {"IF a = y AND b = y THEN on", "IF c = y AND d = y THEN on"}
    assert model.score(X, y) == 1


def test_ordered_conditions_read_in_the_surveys_words():
    age = Question("Age", "ordered", ("18–24", "25–34", "35–44"))
    value = Question("Self-fulfilment", "ordered", ("Unimportant", "Important", "Very important"))
    clause = Clause((Condition(0, "<=", (0,)), Condition(1, ">", (0,))), 0)
    text = RuleSet((age, value), ("cultural",), (clause,)).text(clause)
    assert text == "IF Age = 18–24 AND Self-fulfilment ≥ Important THEN cultural"
