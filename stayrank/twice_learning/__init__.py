"""Motive rules from small surveys."""
