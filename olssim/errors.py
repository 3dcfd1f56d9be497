"""The one error that bad input raises, and the pieces of its messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches


@dataclass(frozen=True)
class Place:
    """Where a value stands in a config. A config given as a dict has no lines."""

    file: str
    line: int | None = None
    key: str = ""

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.file, self.line and f"line {self.line}", self.key]))


class InputError(ValueError):
    """Something that the user can correct. The command line prints it and exits with status 2."""

    def __init__(self, message: str, place: Place | None = None, variable: str | None = None) -> None:
        super().__init__(message, place, variable)
        self.message = message
        self.place = place
        self.variable = variable

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


@contextmanager
def located(place: Place | None) -> Iterator[None]:
    """Give this place to any error inside that has none yet."""
    try:
        yield
    except InputError as error:
        if error.place is not None:
            raise
        raise InputError(error.message, place, error.variable) from None


def unknown(kind: str, found: str, valid: Iterable[str], place: Place | None = None) -> InputError:
    names = list(dict.fromkeys(valid))
    by_lower_case = {name.lower(): name for name in names}
    nearest = get_close_matches(found.lower(), by_lower_case, n=1, cutoff=0.5)
    hint = f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
    expected = f"expected one of {listing(names, 'or', most=24)}" if names else "none is available here"
    return InputError(f"unknown {kind} '{found}'; {expected}.{hint}", place)


def listing(names: Iterable[str], conjunction: str = "and", most: int = 8) -> str:
    items = list(names)
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
