import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from stayrank.folds import deal_folds
from stayrank.simulate.surveys import simulate_survey
from stayrank.surveys.questions import Question
from stayrank.twice_learning import C45RulesClassifier, TwiceLearningClassifier
from stayrank.twice_learning.analysis import verdict
from stayrank.twice_learning.cases import Cases
from stayrank.twice_learning.ensemble import Networks
from stayrank.twice_learning.evaluation import (
    METHODS,
    PLAIN,
    TWICE,
    Evaluation,
    choice_cost,
    evaluate,
    naive_bayes,
)

QUICK = TwiceLearningClassifier(n_virtual=500, n_networks=4)
both = pytest.mark.parametrize("learner", [C45RulesClassifier(), QUICK], ids=["plain", "twice"])


def simulated(respondents, **options):
    survey = simulate_survey(respondents, **options)
    return survey.drop(columns="Motive"), survey["Motive"]


@both
def test_learners_work_in_a_pipeline_and_cross_validation(learner):
    X, y = load_wine(return_X_y=True)
    scores = cross_val_score(make_pipeline(StandardScaler(), learner), X, 10 * y + 5, cv=3)
    assert scores.mean() > 0.8


@both
def test_rules_count_real_respondents_and_return_their_labels(learner):
    X, y = simulated(150)
    model = clone(learner).fit(X, y)
    fired, rules = model.apply(X), [*model.rules_, model.default_rule_]
    assert sum(rule.respondents for rule in rules) == 150
    for place, rule in enumerate(rules[:-1]):
        assert rule.coverage == (fired == place).mean()
        assert rule.accuracy == pytest.approx((y[fired == place] == rule.label).mean())
    assert set(model.predict(X)) == {"cultural", "physical"}
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()


@both
def test_awkward_input_gives_sensible_predictions(learner):
    X = pd.DataFrame({"party": ["solo", "family"] * 10, "empty": np.nan, "same": 1, "no": None})
    y = np.array([True, False] * 10)
    model = clone(learner).fit(X, y)
    assert (model.predict(X) == y).all()
    assert (model.apply(X.assign(party="unseen")) == len(model.rules_)).all()
    assert set(clone(learner).fit(X, ["only"] * 20).predict(X)) == {"only"}
    with pytest.raises(ValueError, match="missing in 1 rows"):
        clone(learner).fit(X, np.array([None, *["a"] * 19]))
    with pytest.raises(ValueError, match="party"):
        model.predict(X.drop(columns="party"))


@pytest.mark.parametrize("sampler", ["neighbours", "marginal", "uniform"])
def test_each_sampler_gives_few_rules_that_predict_new_respondents(sampler):
    model = clone(QUICK).set_params(sampler=sampler, max_rules=4).fit(*simulated(200))
    assert 1 <= len(model.rules_) <= 4
    assert all(rule.respondents >= 2 and rule.accuracy >= 0.5 for rule in model.rules_)
    assert model.score(*simulated(500, noise=0, seed=1)) > 0.75


def test_the_papers_selection_gives_more_rules_and_a_seed_repeats_them():
    X, y = simulated(121)
    paper = TwiceLearningClassifier(max_rules=None, sampler="uniform", n_virtual=2000)
    first, second = ([rule.text for rule in clone(paper).fit(X, y).rules_] for _ in range(2))
    assert first == second
    assert len(first) > 12


def test_network_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    values = [rng.normal(size=shape) for shape in ((2, 3, 4), (2, 3, 3), (2, 3, 1))]
    x, weights = rng.normal(size=(4, 9)), rng.random((2, 9))
    truth = np.eye(3)[:, rng.integers(3, size=9)]

    def loss():
        return -(np.log(Networks(*values).forward(x)[1]) * truth * weights[:, None]).sum()

    for value, gradient in zip(values, Networks(*values).gradients(x, truth, weights), strict=True):
        before = loss()
        value[1, 2, 0] += 1e-7
        assert (loss() - before) / 1e-7 == pytest.approx(gradient[1, 2, 0], abs=1e-4)


def test_naive_bayes_agrees_with_scikit_learns():
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(90, 5)), np.arange(90) % 3
    cases = Cases.of([Question(str(j), "nominal", ("a", "b", "c")) for j in range(5)], X)
    assert (naive_bayes(cases, y, X.astype(float)) == CategoricalNB().fit(X, y).predict(X)).all()


def test_folds_are_stratified_and_hold_each_row_out_once():
    labels = np.array([0] * 60 + [1] * 30 + [2] * 3)
    folds = deal_folds(labels, folds=10) == np.arange(10)[:, None]
    assert (folds.sum(axis=0) == 1).all()
    assert {tuple(np.bincount(labels[fold])[:2]) for fold in folds} == {(6, 3)}


def evaluation(*means):
    noise = np.random.default_rng(0).normal(0, 0.02, (10, 6))
    errors = pd.DataFrame(noise - noise.mean(axis=0) + means, columns=METHODS)
    return Evaluation(errors, pd.DataFrame({PLAIN: [5], TWICE: [6]}), np.ones(10), 10, 0.01)


def test_the_t_test_is_widened_for_overlapping_folds():
    result = evaluation(0.4, 0.2, 0.22, 0.2, 0.2, 0.2)
    plain = stats.ttest_rel(result.errors[PLAIN], result.errors[TWICE]).statistic
    expected = 2 * stats.t.sf(abs(plain) * np.sqrt(0.1 / (0.1 + 1 / 9)), 9)
    assert result.p_value(PLAIN, TWICE) == pytest.approx(expected)
    assert result.p_value(PLAIN, PLAIN) == 1


@pytest.mark.parametrize(
    ("means", "method", "words"),
    [
        ((0.4, 0.2, 0.3, 0.2, 0.2, 0.2), TWICE, "wrong about 21.0% of new respondents"),
        ((0.4, 0.2, 0.2, 0.2, 0.25, 0.19), TWICE, "wrong about 20.0%"),
        ((0.4, 0.2, 0.2, 0.2, 0.15, 0.21), PLAIN, "wrong about 21.0%"),
        ((0.3, 0.35, 0.3, 0.35, 0.35, 0.35), PLAIN, "Nothing beats the majority class ("),
        ((0.3, 0.299, 0.3, 0.35, 0.35, 0.35), PLAIN, "majority class by more than chance"),
    ],
)
def test_the_verdict_delivers_the_rules_that_err_less(means, method, words):
    chosen, notes = verdict(evaluation(*means))
    assert chosen == method
    assert words in notes[0]


def test_choosing_between_equal_methods_costs_about_what_the_winner_gained_by_luck():
    rng, weights = np.random.default_rng(0), np.ones(100)
    draws = [(rng.random((100, 2)) < 0.3).astype(float) for _ in range(40)]
    truth = np.mean(draws)
    lowest = np.array([losses.mean(axis=0).min() for losses in draws])
    allowed = lowest + [choice_cost(losses, weights) for losses in draws]
    assert truth - lowest.mean() > 0.02
    assert allowed.mean() == pytest.approx(truth, abs=0.012)
    assert choice_cost(np.column_stack([np.zeros(100), np.ones(100)]), weights) == 0


def test_the_budget_of_rules_grows_with_the_classes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("abcd"), (900, 3)), columns=["party", "season", "noise"])
    y = X["party"] + X["season"]
    model = clone(QUICK).fit(X[:400], y[:400])
    assert 15 <= len(model.rules_) <= 18
    assert model.score(X[400:], y[400:]) == 1


@both
def test_weights_decide_between_respondents_who_disagree(learner):
    X = pd.DataFrame({"party": ["solo"] * 60 + ["family"] * 60})
    y = np.array(["rest"] * 40 + ["art"] * 20 + ["art"] * 40 + ["rest"] * 20)
    weights = np.tile(np.repeat([1.0, 8.0], [40, 20]), 2)
    assert list(clone(learner).fit(X, y).predict(X[59:61])) == ["rest", "art"]
    model = clone(learner).fit(X, y, 100 * weights)
    assert list(model.predict(X[59:61])) == ["art", "rest"]
    assert model.rules_[0].accuracy == pytest.approx(0.8)
    with pytest.raises(ValueError, match="sample_weight above zero"):
        clone(learner).fit(X, y, weights - 1)


def test_errors_are_weighted():
    X, labels = pd.DataFrame({"same": np.ones(40)}), np.arange(40) % 2
    result = evaluate(X, labels, QUICK, folds=2, weights=1 + 3.0 * labels)
    assert [result.error(method) for method in METHODS] == pytest.approx([0.2] * 6)


def test_nothing_is_found_in_shuffled_labels():
    X, _ = simulated(100)
    labels = np.random.default_rng(0).permutation(np.arange(100) % 2)
    assert "Nothing beats" in verdict(evaluate(X, labels, QUICK, folds=5))[1][0]
