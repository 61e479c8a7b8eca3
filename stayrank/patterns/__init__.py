"""Behaviour rules from context logs."""
