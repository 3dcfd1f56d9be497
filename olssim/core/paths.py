"""Paths as users write them, and where caches go when neither the install nor the home can be written."""

import os
import stat
import tempfile
from functools import cache
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. `Path.expanduser` would refuse a file called ~draft.csv."""
    return Path(os.path.expanduser(path))


@cache
def private_folder() -> Path | None:
    """A lasting folder among the temporary files. Compiled code is loaded from it, so it is used only if
    it is this user's alone."""
    if not hasattr(os, "getuid"):  # Windows has other permissions, and gives every user a cache folder
        return None
    try:
        folder = Path(tempfile.gettempdir(), f"olssim-cache-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
    except OSError:
        return None
    is_private = stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077
    return folder if is_private else None


def house_matplotlib() -> None:
    """Without a home, matplotlib would warn and list the fonts again in every run."""
    chosen = "MPLCONFIGDIR" in os.environ or {"XDG_CONFIG_HOME", "XDG_CACHE_HOME"} <= os.environ.keys()
    if not chosen and not os.access(os.path.expanduser("~"), os.W_OK) and (folder := private_folder()):
        os.environ["MPLCONFIGDIR"] = str(folder / "matplotlib")
