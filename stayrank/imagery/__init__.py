"""Classifying the tiles around hotels."""
