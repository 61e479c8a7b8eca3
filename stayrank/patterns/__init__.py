"""Tourist behaviour patterns from context logs (Liu and Fan 2013)."""

from stayrank.patterns.suggest import Suggester, suggest_places, suggest_services

__all__ = ["Suggester", "suggest_places", "suggest_services"]
