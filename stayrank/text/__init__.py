"""Scoring the text of reviews."""

from stayrank.text.formulas import readability
from stayrank.text.subjectivity import SubjectivityClassifier

__all__ = ["SubjectivityClassifier", "readability"]
