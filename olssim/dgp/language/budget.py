"""A bound on symbolic work, since a short config can describe an enormous expression."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass

from olssim.core.errors import InputError

MAX_OPERATIONS = 100_000
TOO_MANY = (
    f"the expressions of one scenario take more than {MAX_OPERATIONS:,} operations, which is the limit; "
    "expected fewer or smaller blocks"
)


@dataclass
class Budget:
    limit: int
    complaint: str
    spent: int = 0


CURRENT: ContextVar[Budget | None] = ContextVar("budget", default=None)


@contextmanager
def budget(limit: int = MAX_OPERATIONS, complaint: str = TOO_MANY) -> Iterator[Budget]:
    token = CURRENT.set(own := Budget(limit, complaint))
    try:
        yield own
    finally:
        CURRENT.reset(token)


def bounded() -> AbstractContextManager[object]:
    """The budget in force, or a fresh one."""
    return nullcontext() if CURRENT.get() else budget()


def spend(operations: int) -> None:
    """One operation is about the work of making one node."""
    if own := CURRENT.get():
        own.spent += operations
        if own.spent > own.limit:
            raise InputError(own.complaint)
