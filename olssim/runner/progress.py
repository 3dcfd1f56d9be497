"""The progress bar."""

import sys
import warnings

from tqdm import TqdmWarning

# In Jupyter without ipywidgets, tqdm warns as it falls back to a bar of text, which serves as well.
with warnings.catch_warnings(action="ignore", category=TqdmWarning):
    from tqdm.auto import tqdm

BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed} done, {remaining} left"


def bar(title: str, total: float, shown: bool, delay: float = 0) -> tqdm:
    interval = 0.1 if sys.stderr.isatty() else 2
    settings = {"bar_format": BAR, "mininterval": interval, "delay": delay, "smoothing": 0.1}
    return tqdm(desc=title, total=total, disable=not (shown and total), **settings)
