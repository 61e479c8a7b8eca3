"""Hashes that are the same in every process and release."""

import hashlib


def number_for(*parts: object) -> int:
    """Hash values to a signed 64-bit number."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8], signed=True)
