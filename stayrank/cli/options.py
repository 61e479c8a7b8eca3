"""Commands that take a section of the settings as options."""

from typing import Any, TypeVar

from pydantic import ValidationError

from stayrank.config import describe
from stayrank.config.section import Section
from stayrank.errors import SettingsError

S = TypeVar("S", bound=Section)


def with_options(kind: type[S], stored: Section | None = None, /, **options: Any) -> S:
    """Return a section of the settings, with the options that were given on top."""
    given = {name: value for name, value in options.items() if value not in (None, [], {})}
    try:
        return kind(**(stored.model_dump(exclude_unset=True) if stored else {}) | given)
    except ValidationError as error:
        raise SettingsError(f"Correct the option {describe(error)}") from None
