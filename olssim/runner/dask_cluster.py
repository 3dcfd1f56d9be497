"""Workers on a dask.distributed cluster. They need olssim, but no disk in common with the parent."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from typing import Any

from olssim.core.errors import Halted, InputError, Place
from olssim.runner.processes import python_version

CONNECT_SECONDS = 10


@contextmanager
def connected(address: str) -> Iterator[tuple[Executor, Callable[[], int]]]:
    """An executor, and the number of threads that the cluster has now."""
    place = Place(f"--cluster {address}")
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise InputError(
            "needs dask; install olssim with its extra, as in pip install '.[cluster]'", place
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no dask scheduler answers there ({error})", place) from None
    asked, threads = -1e9, -1

    def width() -> int:
        nonlocal asked, threads
        if time.monotonic() > asked + 1:
            before, threads, asked = threads, sum(client.nthreads().values()), time.monotonic()
            if before and not threads:
                print(f"Waiting for workers at {address}", file=sys.stderr)
        return threads

    again = "What is finished is stored, and the same command goes on from there"
    try:
        _refuse_another_python(client.get_versions(), place)
        yield client.get_executor(pure=False), width
    except KilledWorker:
        raise Halted(f"one task killed several workers, which may lack memory. {again}", place) from None
    except (CancelledError, ConnectionError, CommClosedError):
        raise Halted(f"lost the scheduler. {again}", place) from None
    finally:
        client.close(timeout=1)


def _refuse_another_python(versions: Any, place: Place) -> None:
    workers = {f"the worker {address}": own for address, own in versions["workers"].items()}
    for who, own in ({"the scheduler": versions["scheduler"]} | workers).items():
        theirs = ".".join(own["host"]["python"].split(".")[:2])
        if theirs != python_version():
            raise InputError(
                f"{who} has Python {theirs}, and this process has {python_version()}; expected the same",
                place,
            )
