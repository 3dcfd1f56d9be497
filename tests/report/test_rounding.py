from math import nan

import numpy as np
import pytest

from olssim.report.rounding import percent, rounded, trimmed


@pytest.mark.parametrize(
    ("value", "mcse", "text"),
    [
        (0.123456, 0.0012, "0.123"),
        (0.123456, 0.007, "0.12"),
        (-0.0004, 0.007, "0.00"),
        (-0.0, 0.0, "0"),
        (23590.6, 900, "24000"),
        (1.23456e-9, 2e-11, "1.23e-9"),
        (9.996e-9, 2e-11, "1.000e-8"),
        (-1.23456e15, 2e13, "-1.23e15"),
        (-3e11, 2e13, "0"),
        (1e-18, 2e-16, "0"),
        (0.5, 0.0, "0.5"),
        (1 / 3, 1e-18, "0.3333"),
        (153.59, nan, "~150"),
        (0.0996, nan, "~0.10"),
    ],
)
def test_rounding(value, mcse, text):
    assert rounded(value, mcse) == text


def test_rounding_moves_a_value_by_at_most_its_mcse():
    rng = np.random.default_rng(1)
    for _ in range(2000):
        mcse = 10 ** rng.uniform(-20, 20)
        value = mcse * rng.normal() * 10 ** rng.uniform(-1, 4)
        text = rounded(value, mcse)
        assert abs(float(text) - value) <= mcse
        assert float(text) or not text.startswith("-")


def test_a_spread_is_never_rounded_to_zero():
    assert rounded(0.4, 0.6) == "0"
    assert rounded(0.4, 0.6, positive=True) == "0.4"


@pytest.mark.parametrize(
    ("share", "mcse", "text"),
    [(0.9493, 0.0022, "94.9%"), (0.94, 0.012, "94%"), (1, 0, "100%"), (0, 0, "0%"), (0.996, 0.006, "99.6%")],
)
def test_percent(share, mcse, text):
    assert percent(share, mcse) == text


def test_given_numbers_keep_their_digits():
    assert [trimmed(value, 6) for value in (1234567, 100, 0.1 + 0.2, 1e-9)] == [
        "1234567",
        "100",
        "0.3",
        "1e-9",
    ]
