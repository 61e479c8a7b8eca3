"""Doing the same work on many parts: here, or on a Dask cluster if the run has one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from stayrank.errors import SettingsError

Part = TypeVar("Part")
Result = TypeVar("Result")
AHEAD = 4  # parts under way for each of the cluster's threads
WAIT_SECONDS = 300  # for a cluster's first worker

_cluster: ContextVar[Any] = ContextVar("cluster", default=None)


def spread(function: Callable[[Part], Result], parts: Iterable[Part]) -> Iterator[Result]:
    """Give each part's result, in order, as the built-in `map` does.

    Within `on_cluster` the workers make them, only a few ahead of the caller, and a dead worker's
    parts are done again. So the function, the parts and the results must be picklable, and doing a
    part twice must be harmless.
    """
    if (client := _cluster.get()) is None:
        yield from map(function, parts)
        return
    most, under_way = AHEAD * max(sum(client.nthreads().values()), 1), deque[Any]()
    for part in parts:
        # Bound first, or Dask would search the part for tasks and rebuild its containers.
        under_way.append(client.submit(partial(function, part), pure=False))
        if len(under_way) >= most:
            yield under_way.popleft().result()
    while under_way:
        yield under_way.popleft().result()


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Have `spread` use the workers of a Dask scheduler until the block ends."""
    try:
        from distributed import Client
    except ImportError:
        raise SettingsError("Install stayrank's `cluster` extra to use Dask.") from None
    remedy = "Start the cluster, or correct operations.dask_scheduler."
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingsError("It cannot be reached.", remedy, cell=str(error)) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except OSError as error:
            raise SettingsError("It has no worker.", remedy, cell=str(error)) from None
        token = _cluster.set(client)
        try:
            yield
        finally:
            _cluster.reset(token)
