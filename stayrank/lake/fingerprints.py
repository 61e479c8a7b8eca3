"""Fingerprints of what made a partition: its inputs' content and the settings."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from stayrank.errors import InputError


def digest_files(paths: Iterable[Path]) -> str:
    """A hash of the files' names and content."""
    total = hashlib.sha256()
    for path in paths:
        try:
            with path.open("rb") as file:
                total.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            problem = f"A file cannot be read: {error.strerror}."
            raise InputError(problem, "Check its path.", path) from None
    return total.hexdigest()


def _digest_frame(frame: pd.DataFrame) -> str:
    """A hash of a frame's column names and rows, whatever the order of the rows."""
    options: dict[str, Any] = {"index": False, "categorize": len(frame) > 1_000}  # for speed alone
    rows = pd.util.hash_pandas_object(frame, **options).to_numpy() if frame.size else []
    return hashlib.sha256(repr(list(frame)).encode() + np.sort(rows).tobytes()).hexdigest()


def _plain(part: Any) -> Any:
    if isinstance(part, pd.DataFrame):
        return _digest_frame(part)
    if isinstance(part, np.ndarray):
        return hashlib.sha256(part.tobytes()).hexdigest()
    return part.model_dump(mode="json") if isinstance(part, BaseModel) else str(part)


def fingerprint(*parts: Any) -> str:
    """A hash of frames, numeric arrays, settings and JSON values."""
    text = json.dumps(parts, default=_plain, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]
