"""Tourist behaviour patterns from context logs (Liu and Fan 2013)."""

from stayrank.patterns.suggest import suggest_services

__all__ = ["suggest_services"]
