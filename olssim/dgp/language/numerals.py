"""Slips in typing numbers that would otherwise be read, without complaint, as other numbers."""

import re
from collections.abc import Sequence
from itertools import pairwise

from olssim.core.errors import InputError

NUMBER = r"(?:[0-9]+(?:_[0-9]+)*(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
SIGN = "[-+\N{MINUS SIGN}]"
LAST_INTEGER = re.compile(r"(?<![\w.])[0-9]+$")
FIRST_DIGITS = re.compile(r"[0-9]+\.?")


def refuse_number_commas(text: str, spans: Sequence[tuple[int, int]], is_list: bool) -> None:
    """`spans` are where the items of a list, or the arguments of a call, stand in the text.

    [25,100] is two numbers, but in [1,000], [2,500] and [0,5, 1,5] a comma may well be inside a number.
    Calls get only the first of these checks, since clip(x, 0,1) and normal(1,100) are common.
    """
    joints = [(text[a:b], text[b:c], text[c:d]) for (a, b), (c, d) in pairwise(spans)]
    spaced = any(gap == ", " or ";" in right for _, gap, right in joints)
    for left, gap, right in joints:
        before, after = LAST_INTEGER.search(left), FIRST_DIGITS.match(right)
        if not (before and after and gap.strip() == ","):
            continue
        pair = before[0] + gap + after[0]
        padded = re.search(r",0[0-9]|, 000", pair)
        tight = re.fullmatch(r"[0-9]+,[0-9]+" if spaced else r"[1-9],[0-9]{3}", pair)
        if padded or (is_list and tight):
            raise InputError(
                f"found a comma in '{pair}'; write numbers as 1000 or 0.5, "
                "and put a space after a comma between two numbers"
            )


def refuse_lost_comma(source: str) -> None:
    """[0.5 -0.3] would be the one number 0.2."""
    if re.fullmatch(rf"{SIGN}?{NUMBER}( {SIGN}{NUMBER})+", source):
        raise InputError(
            f"found '{source}'; expected a comma between the numbers of a list, as in [0.5, -0.3], "
            "or a space after the sign to add or subtract"
        )
