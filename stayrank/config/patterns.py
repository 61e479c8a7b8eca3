"""Settings of the patterns branch."""

from stayrank.config.section import Section


class PatternSources(Section):
    """Its entries under `[sources]`."""


class PatternSettings(Section):
    """The `[patterns]` table."""
