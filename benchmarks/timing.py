"""Timing whole commands on one core."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

FEW = 100
ROUNDS = 3
# Settings that pin OpenBLAS to an older processor would slow the peers that use it.
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")} | {
    "OPENBLAS_NUM_THREADS": "1",
    "RAYON_NUM_THREADS": "1",
}

Command = Callable[[int], list[str]]


class Timing(NamedTuple):
    start_up: float
    replication: float


def use_one_core() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def seconds(command: list[str]) -> float:
    """In an empty folder, so that nothing is reused."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, env=ENVIRONMENT, check=True, capture_output=True)
        return time.perf_counter() - start


def side_by_side(contestants: dict[str, tuple[Command, int]]) -> dict[str, Timing]:
    """Each contestant is a command and its replications. They take turns, and the best round counts.
    Start-up is the time of a run with few replications."""
    short, long = ({name: float("inf") for name in contestants} for _ in range(2))
    for _ in range(ROUNDS):
        for name, (command, replications) in contestants.items():
            short[name] = min(short[name], seconds(command(FEW)))
            long[name] = min(long[name], seconds(command(replications)))
    return {
        name: Timing(short[name], (long[name] - short[name]) / (replications - FEW))
        for name, (_, replications) in contestants.items()
    }


def olssim(config: Path, *arguments: str) -> Command:
    run = [sys.executable, "-m", "olssim", "run", str(config), "--jobs", "1", "--no-report", "--quiet"]
    return lambda replications: [*run, "--replications", str(replications), *arguments]
