"""Text without its HTML."""

import html
import re

_HIDDEN = re.compile(r"<(script|style)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)", re.I | re.S)
_BREAK = re.compile(r"</?(?:br|p|div|li|ul|ol|tr|h[1-6]|blockquote)(?:[\s/][^<>]*)?>", re.I)
_TAG = re.compile(r"</?[a-z][a-z0-9]*(?:\s+[\w-]+\s*=[^<>]*|\s*/?)>", re.I)


def strip_markup(text: str) -> str:
    """Breaks and blocks become new lines. `<3` and `a < b` are not markup."""
    return html.unescape(_TAG.sub("", _BREAK.sub("\n", _HIDDEN.sub("", text))))
