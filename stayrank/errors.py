"""Failures that a user can act on. Each message names the cause and the remedy."""

import difflib
from collections.abc import Iterable


class StayrankError(Exception):
    """A failure shown as one message, without a traceback."""


class SettingsError(StayrankError):
    """A settings file or a command's option is wrong."""


class InputError(StayrankError):
    """A user's file cannot be used."""


class LakeError(StayrankError):
    """The lake cannot be read or written."""


class ModelError(StayrankError):
    """A model cannot be fitted, or cannot answer what was asked of it."""


def nearest(word: str, choices: Iterable[str], count: int = 5) -> str:
    """List the choices most like `word`, for an error message."""
    folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), folded, n=count, cutoff=0)
    return ", ".join(folded[choice] for choice in close)
