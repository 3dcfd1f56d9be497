"""Weighted sums of columns."""

from collections.abc import Sequence

from olssim.core.kernels import Floats, aligned, kernel, shared


def combine(offset: float, weights: Sequence[float], columns: Sequence[Floats], zeros: Floats) -> Floats:
    """Of columns (B or 1, n), four at a time. A column of zeros makes up the last four."""
    out = aligned(max(map(len, columns)), zeros.shape[1])
    spare = -len(columns) % 4
    weights, columns = (*weights, *[0.0] * spare), (*columns, *[zeros] * spare)
    for j in range(0, len(columns), 4):
        add_multiples(out, offset, j == 0, weights[j : j + 4], columns[j : j + 4])
    return out


@kernel
def add_multiples(
    out: Floats, offset: float, fresh: bool, weights: tuple[float, ...], columns: tuple[Floats, ...]
) -> None:
    """out += four weighted columns or, if it is fresh, out = offset + those."""
    (a, c, d, e), (w, x, y, z) = weights, columns
    for b in range(out.shape[0]):
        p, q, r, s = shared(len(w), b), shared(len(x), b), shared(len(y), b), shared(len(z), b)
        for i in range(out.shape[1]):
            added = (a * w[p, i] + c * x[q, i]) + (d * y[r, i] + e * z[s, i])
            out[b, i] = (offset if fresh else out[b, i]) + added
