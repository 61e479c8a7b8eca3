"""How well opinions agree with people's labels, beside VADER.

Usage: python benchmarks/text_opinions.py DATA_FOLDER [--multilingual] [--development]

Each labelled set is split in two by a hash. Errors may be studied only in the development half,
and figures are reported from the other.
"""

import argparse
import json
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from stayrank.config.reviews import MULTILINGUAL_MODEL
from stayrank.schemas.reviews import ASPECTS
from stayrank.text import opinions

Scorer = Callable[..., pd.DataFrame]
RATED = ["cleanliness", "location", "service", "rooms", "value"]
# M-ABSA's categories, by the first word that matches. It has none for noise, which it files under
# comfort, and those of the hotel in general and its facilities have no aspect here.
CATEGORIES = {
    "prices": "value",
    "cleanliness": "cleanliness",
    "comfort": "comfort",
    "location": "location",
    "service": "service",
    "food": "food",
    "room": "rooms",
}
SIGNS = {"positive": 1, "negative": -1}


def half(rows: pd.DataFrame, keys: pd.Series, is_development: bool) -> pd.DataFrame:
    is_even = keys.map(lambda key: zlib.crc32(str(key).encode()) % 2 == 0)
    return rows[is_even == is_development]


def subjectivity(sentences: pd.DataFrame, score: Scorer) -> None:
    """A sentence that gets no score counts as holding no opinion."""
    vader = SentimentIntensityAnalyzer()
    for language, rows in sentences.groupby("language"):
        ours = score(rows["text"])["subjectivity"].fillna(0)
        charged = [1 - vader.polarity_scores(text)["neu"] for text in rows["text"]]
        auc = partial(roc_auc_score, rows["has_opinion"])
        print(f"OpeNER {language}, {len(rows)}: AUC {auc(ours):.3f}, VADER {auc(charged):.3f}")


def partial_correlation(scores: pd.Series, ratings: pd.Series, overall: pd.Series) -> float:
    """Correlate two columns once a line in the overall rating is taken out of both."""
    both = np.column_stack([scores.fillna(scores.mean()), ratings])
    line = np.column_stack([np.ones(len(overall)), overall])
    residuals = both - line @ np.linalg.lstsq(line, both)[0]
    return np.corrcoef(residuals.T)[0, 1]


def hotel_aspects(reviews: pd.DataFrame) -> None:
    rated = reviews.groupby("hotel_id")[[*RATED, "rating"]].mean()
    for name, ratings in (("text alone", None), ("with ratings", reviews["rating"])):
        scores = opinions(reviews["text"], ratings)
        hotels = scores.groupby(reviews["hotel_id"]).mean()
        found = {a: partial_correlation(hotels[a], rated[a], rated["rating"]) for a in RATED}
        each = ", ".join(f"{aspect} {value:.2f}" for aspect, value in found.items())
        print(f"LARA, {len(rated)} hotels, {name}: {np.mean([*found.values()]):.3f} ({each})")
        print(f"  single reviews: {scores[RATED].corrwith(reviews[RATED]).mean():.3f}")


def labelled_tones(listed: str) -> dict[str, int]:
    tones: dict[str, int] = {}
    for _, category, polarity in json.loads(listed):
        if aspect := next((a for word, a in CATEGORIES.items() if word in category), None):
            tones[aspect] = tones.get(aspect, 0) + SIGNS.get(polarity, 0)
    return tones


def sentence_aspects(sentences: pd.DataFrame, score: Scorer) -> None:
    """Aspect F1 is over sentence–aspect pairs, and polarity F1 over those that both sides find."""
    for language, rows in sentences.groupby("language"):
        ours = score(rows["text"])[list(ASPECTS)]
        ours["comfort"] = ours[["comfort", "noise"]].mean(axis="columns")
        found = ours.drop(columns="noise")
        truth = pd.DataFrame(map(labelled_tones, rows["opinions"]), columns=found.columns)
        found, truth = found.to_numpy().ravel(), truth.to_numpy(float).ravel()
        aspect = f1_score(~np.isnan(truth), ~np.isnan(found))
        both = (np.abs(truth) > 0) & ~np.isnan(found)
        polarity = f1_score(truth[both] > 0, found[both] > 0, average="macro")
        print(f"M-ABSA {language}, {len(rows)}: aspect F1 {aspect:.2f}, polarity F1 {polarity:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--multilingual", action="store_true")
    parser.add_argument("--model", default=MULTILINGUAL_MODEL)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--sentences", type=int, default=1000, help="of M-ABSA, a language")
    given = parser.parse_args()
    score = partial(opinions, multilingual=given.multilingual, model=given.model)
    opener, absa, lara = (
        pd.read_csv(given.data / "text" / f"{name}.csv.gz")
        for name in ("opener-opinions", "m-absa-aspects", "lara-reviews")
    )
    if not given.multilingual:
        opener, absa = (rows[rows["language"] == "en"] for rows in (opener, absa))
    subjectivity(half(opener, opener["text"], given.development), score)
    hotel_aspects(half(lara, lara["hotel_id"], given.development))
    absa = half(absa, absa.groupby("language").cumcount(), given.development)
    sentence_aspects(absa.groupby("language").head(given.sentences), score)


if __name__ == "__main__":
    main()
