"""Settings of the surveys branch."""

from stayrank.config.section import Section


class SurveySources(Section):
    """Its entries under `[sources]`."""


class SurveySettings(Section):
    """The `[surveys]` table."""
