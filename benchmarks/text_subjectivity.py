"""Accuracy and calibration of the subjectivity classifier, beside 4-gram naive Bayes.

Usage: python benchmarks/text_subjectivity.py DATA_FOLDER
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.naive_bayes import MultinomialNB

from stayrank.text import SubjectivityClassifier
from stayrank.text.splitting import split_texts


def hotels(folder: Path) -> pd.DataFrame:
    descriptions = pd.read_csv(folder / "seattle-descriptions.csv", encoding="cp1252")["desc"]
    reviews = pd.read_csv(folder / "hue-reviews.csv")["comment"].drop_duplicates()
    (batch,) = split_texts([*descriptions, *reviews.sample(1000, random_state=0)])
    sentences, owners = batch.english_sentences()
    rows = {"text": sentences.to_pylist(), "label": owners >= len(descriptions), "document": owners}
    return pd.DataFrame(rows).drop_duplicates("text")


def films(folder: Path) -> pd.DataFrame:
    rows = [
        (line, kind == "subjective")
        for kind in ("objective", "subjective")
        for line in (folder / f"pang-lee-{kind}.txt").read_text("utf-8", "replace").split("\n")
        if line.strip()
    ]
    return pd.DataFrame(rows, columns=["text", "label"]).reset_index(names="document")


def measure(name: str, rows: pd.DataFrame) -> None:
    texts, labels, documents = (rows[column].to_numpy() for column in ("text", "label", "document"))
    counts = CountVectorizer(analyzer="char", ngram_range=(4, 4)).fit_transform(texts)
    ours, peer = np.zeros(len(rows)), np.zeros(len(rows))
    folds = StratifiedGroupKFold(10, shuffle=True, random_state=0)
    for train, test in folds.split(texts, labels, documents):
        model = SubjectivityClassifier.from_sentences(texts[train], labels[train], documents[train])
        ours[test] = model.probabilities(texts[test])
        bayes = MultinomialNB(fit_prior=False).fit(counts[train], labels[train])
        peer[test] = bayes.predict_proba(counts[test])[:, 1]
    weights = np.where(labels, 0.5 / labels.sum(), 0.5 / (~labels).sum())
    print(f"{name}: {len(rows):,} sentences, 10 folds by document")
    for method, chances in (("stayrank", ours), ("naive Bayes", peer)):
        gaps = np.bincount((chances * 9.999).astype(int), weights * (chances - labels))
        print(
            f"  {method:<12} balanced accuracy {balanced_accuracy_score(labels, chances > 0.5):.2%}"
            f", calibration error {np.abs(gaps).sum():.3f}"
        )


if __name__ == "__main__":
    folder = Path(sys.argv[1]) / "text"
    measure("Seattle descriptions against Hue reviews", hotels(folder))
    measure("Pang and Lee", films(folder))
    print(f"{time.process_time():.0f} CPU seconds")
