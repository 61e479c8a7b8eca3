"""Saving a file that a user asked for."""

from pathlib import Path

from stayrank.errors import SettingsError


def save_file(path: Path, data: bytes, *, make_folders: bool = False) -> None:
    try:
        if make_folders:
            path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise SettingsError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
