"""Writing the log to standard error, with a run's progress kept brief."""

import logging
import math
import shutil
import sys
import time

from stayrank.progress import PROGRESS
from stayrank.quoting import for_terminal

QUIET_SECONDS = 30.0
CLEAR_LINE = "\r\x1b[K"


class TerminalHandler(logging.Handler):
    """Shows progress on one line that it overwrites or, in a file, twice a minute.

    Attributes:
        is_verbose: Keep all of the progress, with every stage's notes.
    """

    def __init__(self) -> None:
        super().__init__()
        self.is_verbose = False
        self._last_progress = -math.inf

    def emit(self, record: logging.LogRecord) -> None:
        text, is_terminal = for_terminal(self.format(record)), sys.stderr.isatty()
        if is_terminal:
            sys.stderr.write(CLEAR_LINE)
        if record.levelno != PROGRESS or self.is_verbose:
            sys.stderr.write(f"{text}\n")
        elif is_terminal:
            sys.stderr.write(text.splitlines()[0][: shutil.get_terminal_size().columns - 1])
        elif time.monotonic() - self._last_progress >= QUIET_SECONDS:
            self._last_progress = time.monotonic()
            sys.stderr.write(f"{text.splitlines()[0]}\n")
        sys.stderr.flush()


handler = TerminalHandler()
