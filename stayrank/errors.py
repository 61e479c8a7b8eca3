"""Failures that a user can act on. Each names the cause and the remedy."""

import difflib
from collections.abc import Iterable


class StayrankError(Exception):
    """A failure shown as one message, without a traceback.

    Attributes:
        problem: What is wrong, as a sentence. It holds no path, address or cell of a user's file.
        remedy: What to do, as a sentence, under the same rule. The message opens with it.
        where: The file, sheet, row or address at fault.
        cell: The value at fault, or another library's words about it.
    """

    def __init__(self, problem: str, remedy: str = "", where: object = "", cell: str = "") -> None:
        super().__init__(problem, remedy, str(where), cell)
        self.problem, self.remedy, self.where, self.cell = self.args

    @property
    def summary(self) -> str:
        """The message without `where` and `cell`, for a page that gets passed around."""
        return f"{self.remedy} {self.problem}".strip()

    def __str__(self) -> str:
        detail = ": ".join(filter(None, [self.where, self.cell]))
        return f"{self.summary} ({detail})" if detail else self.summary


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
