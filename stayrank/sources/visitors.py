"""Visitors' ids, which are stored only as keyed hashes."""

import hmac
import secrets
from pathlib import Path

import pandas as pd

from stayrank.lake.store import Store
from stayrank.sources.cells import by_word

KEY_FILE = ".keys/visitors"
_NOBODY = frozenset(["0", "-1", "anonymous", "guest", "00000000-0000-0000-0000-000000000000"])


def visitor_key(store: Store | None) -> bytes:
    """Give the lake's key, which is made on first use. Without a lake, a key lasts one reading."""
    if store is None:
        return secrets.token_bytes(32)
    with store.lock(KEY_FILE):
        if key := store.get(KEY_FILE):
            return key
        if store.is_local:  # `put` keeps the mode of the file that it replaces
            file = Path(store.location, KEY_FILE)
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.touch(mode=0o600)
        key = secrets.token_hex(32).encode()
        store.put(KEY_FILE, key)
        return key


def hash_visitors(ids: pd.Series, key: bytes) -> pd.Series:
    """Replace each id by 64 bits of its HMAC-SHA256. A word for no one in particular is null."""

    def hashed(visitor: str) -> str | None:
        if visitor.lower() in _NOBODY:
            return None
        return hmac.digest(key, visitor.encode(), "sha256")[:8].hex()

    return by_word(ids, hashed, "str")
