"""The map of the rows that weighted fits use."""

from olssim.core.kernels import Floats, kernel, shared


class Weighting:
    """Multiplies each row by its `roots` (B or 1, n), the square roots of the weights."""

    def __init__(self, roots: Floats) -> None:
        self.roots = roots

    def __call__(self, columns: Floats) -> Floats:
        return columns * self.roots[:, None]


@kernel
def scale_into(out: Floats, j: int, column: Floats, roots: Floats) -> None:
    for b in range(len(out)):
        c, r = shared(len(column), b), shared(len(roots), b)
        for i in range(out.shape[2]):
            out[b, j, i] = column[c, i] * roots[r, i]
