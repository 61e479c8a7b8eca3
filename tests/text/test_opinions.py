import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from support import real

from stayrank.errors import InputError, SettingsError
from stayrank.schemas.reviews import ASPECTS
from stayrank.text import opinions, splitting


def signs(text, **options):
    row = opinions([text], **options).iloc[0]
    return np.sign(row[list(ASPECTS)].dropna()).to_dict()


def test_an_opinion_is_subjective_and_a_fact_is_not():
    fact, brochure, short = opinions(
        [
            "Our room was on the third floor and had two beds",
            "A stunning, luxurious hotel with breathtaking views",
            "I didn't like it.",
        ]
    )["subjectivity"]
    assert fact < 0.3 and brochure > 0.9 and short > 0.6


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Our room was on the third floor and had two beds.", {}),
        ("The staff were friendly but the breakfast was awful.", {"service": 1, "food": -1}),
        ("Terrible location, lovely room", {"location": -1, "rooms": 1}),
        ("Great location and breakfast.", {"location": 1, "food": 1}),
        ("The pool was great. We had breakfast.", {}),
        ("The staff were rude, breakfast is at eight.", {"service": -1}),
        ("It was not very clean.", {"cleanliness": -1}),
        ("It WASN’T clean", {"cleanliness": -1}),
        ("It was n't clean", {"cleanliness": -1}),
        ("it wasnt clean", {"cleanliness": -1}),
        ("It was not clean or quiet.", {"cleanliness": -1, "noise": -1}),
        ("No noise at all!", {"noise": 1}),
        ("We could not hear any noise.", {"noise": 1}),
        ("The food was not bad.", {"food": 1}),
        ("I don't think the breakfast was good.", {"food": -1}),
        ("It is not cheap, but comfortable.", {"value": -1, "comfort": 1}),
        ("Not only clean but quiet", {"cleanliness": 1, "noise": 1}),
        ("The staff couldn't have been more helpful.", {"service": 1}),
        ("We can't recommend the restaurant.", {"food": -1}),
        ("We can't recommend the restaurant enough.", {"food": 1}),
        ("The breakfast could have been better.", {"food": -1}),
        ("The bed was too soft.", {"comfort": -1}),
        ("There was no hot water.", {"rooms": -1}),
        ("We stayed at Shady Acres, a tiny house on a dirt road.", {}),
        ("Nice Place With Friendly Staff", {"service": 1}),
        ("We never had such a quiet night.", {"noise": 1}),
        ("Not worth the money", {"value": -1}),
    ],
)
def test_aspects_and_their_signs(text, expected):
    assert signs(text) == expected


def test_stronger_and_repeated_praise_scores_higher():
    texts = ["Fairly good food.", "Good food.", "Very good food.", "Superb food, tasty coffee."]
    assert (opinions(texts)["food"].diff()[1:] > 0).all()


def test_texts_that_cannot_be_read_have_empty_rows():
    texts = pd.Series([None, "", "...", "Das Zimmer war nicht sauber"], list("abcd"))
    scores = opinions(texts)
    assert list(scores) == ["subjectivity", *ASPECTS] and list(scores.index) == list("abcd")
    assert scores.isna().all(axis=None)
    assert opinions([]).shape == (0, 9)


def test_a_rating_weighs_judgements_and_invents_none():
    mixed = "The breakfast was good. The coffee was bad."
    scores = opinions([mixed] * 4, [1, None, 0, 5])
    assert list(np.sign(scores["food"])) == [-1, 0, 0, 1]
    assert scores["rooms"].isna().all()


@pytest.mark.parametrize("ratings", [[8], ["good"], [4, 5]])
def test_ratings_that_do_not_fit_are_refused(ratings):
    with pytest.raises(InputError, match="rating"):
        opinions(["Good."], ratings)


PIECES = "not very clean room could be too close to , . ! <br> can't é 好 a"
WORDS = st.sampled_from(PIECES.split())


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.lists(WORDS, max_size=8).map(" ".join), min_size=1, max_size=4))
def test_no_row_depends_on_another_text(texts):
    alone = pd.concat([opinions([text]) for text in texts], ignore_index=True)
    pd.testing.assert_frame_equal(opinions(texts), alone)


def test_ratings_follow_their_texts_across_batches(monkeypatch):
    texts, ratings = ["Good food."] * 3, [1, 3, 5]
    whole = opinions(texts, ratings)
    monkeypatch.setattr(splitting, "BATCH_CHARACTERS", 1)
    pd.testing.assert_frame_equal(opinions(texts, ratings), whole)


def test_subjectivity_agrees_with_peoples_labels():
    rows = pd.read_csv(real("text/opener-opinions.csv.gz")).query("language == 'en'")
    scores = opinions(rows["text"])["subjectivity"].fillna(0)
    assert roc_auc_score(rows["has_opinion"], scores) >= 0.78


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(SettingsError, match="`multilingual` extra"):
        opinions(["Sehr schönes Zimmer"], multilingual=True, model="any")


@pytest.mark.slow
def test_the_extra_reads_other_languages():
    pytest.importorskip("sentence_transformers")
    assert signs("El desayuno estaba buenísimo.", multilingual=True) == {"food": 1}
    assert signs("Das Zimmer war nicht sauber.", multilingual=True)["cleanliness"] == -1
    assert signs("位置很好，但是晚上很吵。", multilingual=True) == {"location": 1, "noise": -1}
    texts = ["Nous sommes arrivés mardi soir.", "Un séjour merveilleux !", "Good food.", None]
    scores = opinions(texts, multilingual=True)
    assert scores["subjectivity"][0] < 0.5 < scores["subjectivity"][1]
    pd.testing.assert_frame_equal(scores[2:], opinions(texts)[2:])
