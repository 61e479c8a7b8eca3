"""Keeping a process's memory low, at little cost in garbage collection."""

import atexit
import ctypes
import gc
import platform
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


def return_memory() -> None:
    """Hand freed memory back to the system. Allocators keep it, so stages' peaks would add up."""
    import pyarrow as pa

    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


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
