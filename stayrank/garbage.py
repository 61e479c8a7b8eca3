"""Looking for garbage seldom, and leaving little that only a look would find."""

import atexit
import gc
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

T = TypeVar("T")


def collect_seldom() -> None:
    """Spare a process needless collections as it starts and ends.

    Importing pandas and Prefect makes many objects that last, and little garbage.
    """
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


def remembered(method: Callable[..., T]) -> Callable[..., T]:
    """Keep a method's results with its object, by their positional arguments.

    A `cache` of the bound method would form a cycle, and so keep the object's arrays long after
    their last use.
    """

    @wraps(method)
    def recall(self: Any, *arguments: Any) -> T:
        results, key = vars(self).setdefault("_remembered", {}), (method.__name__, *arguments)
        if key not in results:
            results[key] = method(self, *arguments)
        return results[key]

    return recall
