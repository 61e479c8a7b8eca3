import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import special
from support import real

from stayrank.errors import ModelError
from stayrank.simulate.phrases import FACT, PRAISE, expand
from stayrank.text.review_likeness import ReviewLikeness, _count

OPINION, DESCRIPTION = "We loved it so much!", "The property offers parking and a safe."


@pytest.fixture(scope="module")
def classifier():
    return ReviewLikeness.from_documents(expand(FACT), expand(PRAISE))


def test_a_review_gets_the_mean_and_deviation_of_its_sentences(classifier):
    high, low = classifier.probabilities([OPINION, DESCRIPTION])
    assert high > 0.8 > 0.2 > low
    got = classifier.of_texts(
        pd.Series([f"{OPINION}<br>{DESCRIPTION}", "Sehr schönes Zimmer", OPINION])
    )
    expected = [[(high + low) / 2, (high - low) / 2], [np.nan, np.nan], [high, 0]]
    np.testing.assert_allclose(got[["subjectivity", "subjectivity_deviation"]], expected)


def test_the_table_scores_as_the_stored_regression_does(classifier):
    sentences = [OPINION, DESCRIPTION, "", "Größe: 12 m²"]
    counts, grams = _count(pa.array(sentences))
    weights = pd.Series(classifier.weights, classifier.grams).reindex(grams, fill_value=0)
    expected = special.expit(counts @ weights.to_numpy() + classifier.intercept)
    stored = ReviewLikeness.from_bytes(classifier.to_bytes())
    assert stored.probabilities(sentences) == pytest.approx(expected, abs=1e-5)
    assert stored.accuracy == classifier.accuracy


def test_labels_without_meaning_give_chance_accuracy_and_even_odds():
    sentences = expand(FACT + PRAISE)
    labels = np.random.default_rng(0).random(len(sentences)) < 0.8
    noise = ReviewLikeness.from_sentences(sentences, labels, np.arange(len(sentences)))
    assert noise.accuracy < 0.62
    assert noise.probabilities([OPINION, DESCRIPTION]) == pytest.approx(0.5, abs=0.15)


def test_too_few_descriptions_are_refused():
    with pytest.raises(ModelError, match="4 different English descriptions"):
        ReviewLikeness.from_documents([DESCRIPTION] * 9, expand(PRAISE))


def test_accuracy_on_real_descriptions_and_reviews():
    descriptions = pd.read_csv(real("text/seattle-descriptions.csv"), encoding="cp1252")["desc"]
    reviews = pd.read_csv(real("text/hue-reviews.csv"))["comment"].sample(1000, random_state=0)
    assert ReviewLikeness.from_documents(descriptions, reviews).accuracy >= 0.94
