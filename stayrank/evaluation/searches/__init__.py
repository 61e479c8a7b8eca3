"""Judging orders of hotels on a search log, before and after launch."""
