"""Starting a worker process on this machine."""

import multiprocessing.resource_tracker
import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from typing import Any

import psutil
from loky import ProcessPoolExecutor
from loky.backend import resource_tracker

from olssim.runner.shipping import Luggage, remotely
from olssim.runner.simulate import simulate

IDLE_SECONDS = 300


def start_process(luggage: Luggage) -> tuple[Executor, Future[Any]]:
    """One executor for each process, so that a death loses only that one's work. Its first task is only to
    import what it will need."""
    with quiet_children():
        executor = ProcessPoolExecutor(1, timeout=IDLE_SECONDS, initializer=serve, initargs=(os.getpid(),))
        return executor, executor.submit(remotely, luggage, bool, simulate)


@contextmanager
def quiet_children() -> Iterator[None]:
    """A process started meanwhile prints no traceback if Ctrl-C comes as it imports, and the helper that
    cleans up after an interrupted run does not warn of doing so."""
    mask = getattr(signal, "pthread_sigmask", lambda how, signals: ())
    filters = os.environ.get("PYTHONWARNINGS")
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, [filters, "ignore:resource_tracker"]))
    if os.name == "posix":  # starting these would lift the mask
        resource_tracker.ensure_running()
        multiprocessing.resource_tracker.ensure_running()
    blocked = mask(getattr(signal, "SIG_BLOCK", 0), [signal.SIGINT])
    try:
        yield
    finally:
        os.environ.pop("PYTHONWARNINGS")
        os.environ.update({} if filters is None else {"PYTHONWARNINGS": filters})
        mask(getattr(signal, "SIG_SETMASK", 0), blocked)


def serve(parent: int) -> None:
    """Start a local worker. Ctrl-C is for the parent, and a parent that is killed takes its workers along."""

    def watch() -> None:
        _wait_for_end(parent)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _wait_for_end(parent: int) -> None:
    if psutil.WINDOWS:  # which gives an orphan no new parent
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
    else:
        while os.getppid() == parent:
            time.sleep(0.2)
