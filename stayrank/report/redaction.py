"""Messages meant for an operator, made fit for a page that gets passed around."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath

from stayrank.config import Settings
from stayrank.report.wording import clipped

_ADDRESS = re.compile(r"\b[a-z][a-z0-9+]{1,30}://\S*[^\s.,;:)]", re.IGNORECASE)
_FOLDERS = re.compile(r"(?<![\w.)\]])(?:[A-Za-z]:|~)?[/\\]+(?:[^\s/\\]+[/\\]+)+")
_CELL = re.compile(r"'.{0,40}'(?= is not )|(?<= )\S+(?= is (?:below|above) -?\d)", re.DOTALL)


def file_name(path: str) -> str:
    return PureWindowsPath(path).name  # which splits at either kind of slash


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def without_cell(reason: str) -> str:
    """A reason for rejecting a row, less the cell that it quotes, which may be personal."""
    return _CELL.sub("…", reason)


class Redactor:
    """Removes folders, addresses, quoted cells and the text of unforeseen exceptions."""

    def __init__(self, settings: Settings) -> None:
        # A pattern cannot tell where a path with spaces ends, so the settings' own are looked for.
        paths = [text for text in _texts(settings.model_dump(mode="json")) if "://" not in text]
        ends = {path[: m.end()] for path in paths for m in re.finditer(r"(?<=.)[/\\]", path)}
        self._folders = sorted((end for end in ends if " " in end), key=len, reverse=True)

    def __call__(self, message: str) -> str:
        message = re.sub(r"(?s)(?<= raised )(\w+)\(.*", r"\1.", message[:2000])
        message = _ADDRESS.sub("an address", message)
        for folder in self._folders:
            message = message.replace(folder, "/folder/")
        return clipped(without_cell(_FOLDERS.sub("", message)))
