"""Judging rankings against what travellers went on to do."""
