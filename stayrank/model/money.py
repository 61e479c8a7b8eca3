"""Rounding money as its currency is written."""

# From ISO 4217. Every other currency has two.
_DECIMALS = {
    **dict.fromkeys(("BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW"), 0),
    **dict.fromkeys(("PYG", "RWF", "UGX", "VND", "VUV", "XAF", "XOF", "XPF"), 0),
    **dict.fromkeys(("BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"), 3),
}


def decimals_of(currency: str | None) -> int:
    """Give the decimals that amounts of a currency have. An unknown one gets two."""
    return _DECIMALS.get(currency or "", 2)
