"""Settings of the reviews branch."""

from stayrank.config.section import Section


class ReviewSources(Section):
    """Its entries under `[sources]`."""


class ReviewSettings(Section):
    """The `[reviews]` table."""
