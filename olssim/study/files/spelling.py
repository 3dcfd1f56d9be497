"""How numbers and missing values are written. The patterns suit both Python's `re` and Arrow's."""

import re
from typing import Any

SPACES = " \xa0\u202f\u2009"
MINUS = "\u2212\u2013"
ABSENT = ["", ".", "NA", "#N/A", "#NV", "<NA>", "NaN", "nan"]
# Among words, these may be answers.
ABSENT_NUMBER = [
    *ABSENT,
    *("N/A", "n/a", "na", "n.a.", "N.A.", "n.a", "k.A.", "?", "..", "...", "missing", "Missing"),
    *("NAN", "NULL", "null", "None", "none", "#NULL!", "\\N"),
    *(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"),
]
OTHER_MARK = {".": ",", ",": "."}


def number_pattern(mark: str) -> str:
    between = f"[{OTHER_MARK[mark]}'\u2019{SPACES}]"
    # The middle groups have two digits in India.
    groups = rf"|[1-9]\d{{0,2}}(?:{between}\d{{3}})+" + (r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else "")
    digits = rf"(?:\d+{groups})(?:[{mark}]\d*)?|[{mark}]\d+"
    return rf"^[-+{MINUS}]?(?:(?:{digits})(?:[eE][-+{MINUS}]?\d+)?|[Ii]nf(?:inity)?)$"


ANY_NUMBER = re.compile("|".join(map(number_pattern, OTHER_MARK)), re.ASCII)


def is_number(cell: str) -> bool:
    return bool(ANY_NUMBER.match(cell))


def is_word(cell: str) -> bool:
    return cell not in ABSENT_NUMBER and not is_number(cell)


def mostly(count: int, among: int) -> bool:
    return count > 0 and 2 * count >= among


def shortest(value: Any) -> str:
    """The fewest digits that read back as the same number."""
    return repr(float(value)).removesuffix(".0")
