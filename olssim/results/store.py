"""Every replication's results, as Parquet parts.

A part holds consecutive replications of one estimator in one scenario. Its key is a digest of all that
those numbers depend on, so a changed definition never finds a stale part.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

PART_NAME = re.compile(r"([0-9a-f]{32})-(\d+)-(\d+)\.parquet")


class Part(NamedTuple):
    """Replications start to stop - 1, counted from 0. The file's name counts from 1."""

    key: str
    start: int
    stop: int

    @property
    def name(self) -> str:
        return f"{self.key}-{self.start + 1}-{self.stop}.parquet"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the real one's place only when it is complete."""
    temporary = path.with_name(f".{uuid4().hex}.tmp")
    try:
        yield temporary
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


class Store:
    """Without a folder, the parts stay in memory."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.tables: dict[Part, pa.Table] = {}
        self.parts: dict[str, list[Part]] = {}
        for name in os.listdir(folder) if folder and folder.is_dir() else ():
            if match := PART_NAME.fullmatch(name):
                self.parts.setdefault(match[1], []).append(Part(match[1], int(match[2]) - 1, int(match[3])))

    def write(self, part: Part, table: pa.Table) -> None:
        if self.folder is None:
            self.tables[part] = table
        else:
            with replacing(self.folder / part.name) as path:
                pq.write_table(table, path, compression="none", use_dictionary=False, write_statistics=False)
        self.parts.setdefault(part.key, []).append(part)

    def read(self, part: Part, columns: list[str] | None = None) -> pa.Table:
        """Columns that the part lacks are left out."""
        if self.folder is None:
            return self.tables[part]
        with pq.ParquetFile(self.folder / part.name) as file:
            names = None if columns is None else [name for name in columns if name in file.schema_arrow.names]
            return file.read(names, use_threads=False)

    def cover(self, key: str, replications: int) -> Iterator[tuple[Part | None, int, int]]:
        """Replications 0 to replications - 1 as ranges in order, each with its part, or None for a gap."""
        at = 0
        for part in sorted(self.parts.get(key, ())):
            start, stop = max(part.start, at), min(part.stop, replications)
            if start < stop:
                if at < start:
                    yield None, at, start
                yield part, start, stop
                at = stop
        if at < replications:
            yield None, at, replications

    def gaps(self, key: str, replications: int) -> list[tuple[int, int]]:
        return [(start, stop) for part, start, stop in self.cover(key, replications) if part is None]
