"""Scoring the text of reviews."""

from stayrank.text.aspects import opinions
from stayrank.text.formulas import readability

__all__ = ["opinions", "readability"]
