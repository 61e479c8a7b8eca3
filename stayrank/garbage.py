"""How often Python looks for garbage in stayrank's own processes."""

import atexit
import gc


def collect_seldom() -> None:
    """Spare a process needless collections as it starts and ends.

    Importing pandas and Prefect makes many objects that last, and little garbage.
    """
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
