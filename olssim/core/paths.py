"""Paths as users write them."""

import os
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. `Path.expanduser` would refuse a file called ~draft.csv."""
    return Path(os.path.expanduser(path))
