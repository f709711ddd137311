"""The same ordered ``map`` as on threads, on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from seatrial.errors import InputError
from seatrial.runtime.cores import Mapper, in_order, thread_map

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 300


@contextmanager
def mapper_for(scheduler: Any) -> Iterator[Mapper]:
    """Threads for None; else a cluster, given as its scheduler's address or as a Dask client."""
    if scheduler is None:
        yield thread_map
    elif isinstance(scheduler, str):
        with _connect(scheduler) as client:
            yield partial(_cluster_map, client)
    else:
        yield partial(_cluster_map, scheduler)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask", "Install seatrial's dask extra.") from error
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            "no Dask scheduler answers", "Check the address, such as tcp://host:8786.", address
        ) from error


class _Parcel:
    """Keeps Dask from looking inside what it carries."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _unchanged(parcel: _Parcel) -> _Parcel:
    return parcel


def _apply(function: _Parcel, item: _Parcel) -> Any:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    return function.content(item.content)


def _cluster_map(client: Any, function: Callable[[Any], Any], items: Iterable[Any]) -> Generator[Any]:
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError as error:
        raise InputError("the Dask cluster has no workers", "Start some.") from error
    # Sent once. As a task's result, not scattered data, the scheduler can remake it if a worker dies.
    shared = client.submit(_unchanged, _Parcel(function), pure=False)
    ahead = 2 * sum(client.nthreads().values()) + 2
    yield from in_order(lambda item: client.submit(_apply, shared, _Parcel(item), pure=False), items, ahead)
