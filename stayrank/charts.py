"""What every chart shares: colours, users' words as labels, and saving as an image."""

import gc
import io
import textwrap
from functools import cache
from typing import Any

from stayrank.quoting import for_terminal

# matplotlib's font library makes Python objects while the system's loader is locked. A garbage
# collection then could hand the interpreter to a thread that needs the loader, and both would hang.
_was_collecting = gc.isenabled()
gc.disable()
try:
    from matplotlib import font_manager
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure as Figure
    from matplotlib.lines import Line2D as Line2D
    from matplotlib.text import Text
    from matplotlib.ticker import PercentFormatter as PercentFormatter
finally:
    if _was_collecting:
        gc.enable()

BLUE, ORANGE, GREY, RED = "#2563a8", "#e08a1e", "#a8b0b9", "#c0392b"
FONTS = ["DejaVu Sans", "Noto Sans CJK JP", "Noto Sans JP", "Hiragino Sans", "Yu Gothic"]
FONTS += ["Microsoft YaHei", "Malgun Gothic", "IPAexGothic", "WenQuanYi Zen Hei"]


@cache
def _installed() -> tuple[list[str], set[int]]:
    """Return those of `FONTS` that are installed, and the characters that they can draw."""
    names = [name for name in FONTS if name in font_manager.get_font_names()]
    fonts = (font_manager.get_font(font_manager.findfont(name)) for name in names)
    return names, set().union(*(font.get_charmap() for font in fonts))


def text_style(size: float = 9) -> dict[str, Any]:
    """Return the text properties for users' words, which are never read as a formula."""
    return {"family": _installed()[0], "parse_math": False, "size": size}


def wrap(text: str, width: int, lines: int = 2) -> str:
    """Break a label at `width` narrow characters. One that no font can draw becomes a box."""
    text = for_terminal(" ".join(text.split()))
    wide = sum(character >= "\u2e80" for character in text) / max(len(text), 1)
    text = "".join(c if ord(c) in _installed()[1] else "□" for c in text)
    return textwrap.fill(text, int(width / (1 + wide)), max_lines=lines, placeholder=" …")


def render(figure: Figure, form: str = "png") -> bytes:
    """Return the figure as a file's bytes. If a label lacks a font, the figure says so."""
    if any("□" in text.get_text() for text in figure.findobj(Text)):
        figure.text(0, -0.02, "To see every label, install a font such as Noto Sans CJK.", va="top")
    figure.savefig(sink := io.BytesIO(), format=form, dpi=110, bbox_inches="tight")
    return sink.getvalue()
