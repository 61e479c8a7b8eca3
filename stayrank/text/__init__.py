"""Scoring the text of reviews."""
