"""Fetching and parsing review pages."""
