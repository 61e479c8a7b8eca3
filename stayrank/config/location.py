"""Settings of the location branch."""

from stayrank.config.section import Section


class LocationSources(Section):
    """Its entries under `[sources]`."""


class LocationSettings(Section):
    """The `[location]` table."""
