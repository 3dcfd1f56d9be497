"""Which file a folder's results came from: a config, or a table of estimates."""

import os
from pathlib import Path

from olssim.core.errors import InputError
from olssim.results.folder import ORIGIN, Folder
from olssim.results.writing import delete


def origin_of(folder: Folder) -> Path | None:
    """None if the file is gone, or none was recorded."""
    if not (folder.path / ORIGIN).exists():
        return None
    path = (folder.path.resolve() / (folder.path / ORIGIN).read_text(encoding="utf-8")).resolve()
    return path if path.is_file() else None


def record_origin(folder: Folder, file: Path | None) -> None:
    """As seen from the folder, so that a project can be moved whole."""
    if file is None:
        delete(folder.path / ORIGIN)
        return
    path, home = file.resolve(), folder.path.resolve()
    if path.drive == home.drive:
        path = Path(os.path.relpath(path, home))
    folder.write_text(ORIGIN, path.as_posix())


def check_origin(folder: Folder, file: Path | None, is_same: bool, is_alike: bool) -> None:
    """While the folder's own file exists, only it may change the results. Otherwise content must decide."""
    origin = origin_of(folder)
    if is_same or (is_alike if origin is None else file is not None and origin.samefile(file)):
        return
    whose = "another study" if origin is None else f"another study, {origin}"
    raise InputError(f"holds the results of {whose}; choose another folder with --out", folder.place)
