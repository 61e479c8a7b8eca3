"""Saving a file so that it appears whole, or else the old one stays."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from stayrank.errors import SettingsError


def replace_file(path: Path, data: bytes, drafts: Path | None = None) -> None:
    """Write a draft, by default beside the file, and give it the file's name once it is on disk."""
    draft = (drafts or path.parent) / f".{uuid.uuid4().hex}"
    try:
        with draft.open("wb") as file:
            with suppress(OSError):
                shutil.copymode(path, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def save_file(path: Path, data: bytes, *, make_folders: bool = False) -> None:
    """Save a file that a user asked for. It may be a link, a pipe or a device."""
    try:
        if make_folders:
            path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():
            path.write_bytes(data)
        else:
            replace_file(path.resolve(), data)
    except OSError as error:
        problem = f"Cannot write the file: {error.strerror}."
        raise SettingsError(problem, "Name another file.", path) from None
