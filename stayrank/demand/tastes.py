"""The stay and the party of a search, under the name that the manual gives it."""

from stayrank.model.travellers import Trip

__all__ = ["Trip"]
