"""A results folder on disk."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from olssim.errors import InputError, Place
from olssim.results.manifest import FORMAT, FORMAT_VERSION, Manifest
from olssim.results.store import Store, replacing
from olssim.results.tables import COLUMNS, write_csv

# What file managers and git leave in a folder that its owner sees as empty.
LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep"}


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.place = Place(str(path))

    def stored_manifest(self) -> dict[str, Any] | None:
        """None if this is not a results folder."""
        try:
            content = json.loads((self.path / "manifest.json").read_bytes())
        except (OSError, ValueError):
            return None
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            return None
        if content["format_version"] > FORMAT_VERSION:
            found = f"has results in format {content['format_version']}"
            raise InputError(f"{found}, and this olssim reads up to {FORMAT_VERSION}; upgrade it", self.place)
        return content

    def check_writable(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError("is a file; expected a new folder or a results folder", self.place)
        occupied = self.path.exists() and any(entry.name not in LITTER for entry in self.path.iterdir())
        if occupied and self.stored_manifest() is None:
            raise InputError(
                "is not empty and is not a results folder; choose another with --out", self.place
            )

    def claim(self) -> None:
        """Mark the folder as a results folder. Earlier results stay whole until the new ones are ready."""
        self.check_writable()
        self.path.mkdir(parents=True, exist_ok=True)
        if self.stored_manifest() is None:
            marker = json.dumps({"format": FORMAT, "format_version": FORMAT_VERSION})
            (self.path / "manifest.json").write_text(marker, encoding="utf-8")
        (self.path / "parts").mkdir(exist_ok=True)

    def store(self) -> Store:
        return Store(self.path / "parts")

    def write_text(self, name: str, text: str) -> None:
        with replacing(self.path / name) as path:
            path.write_text(text, encoding="utf-8")

    def write_manifest(self, manifest: Manifest) -> None:
        self.write_text("manifest.json", manifest.to_json())

    def save(self, manifest: Manifest, config: str, tables: dict[str, pd.DataFrame]) -> None:
        self.remove_report()
        self.write_text("config.yaml", config)
        for name, frame in tables.items():
            with replacing(self.path / f"{name}.csv") as path:
                write_csv(frame, path)
            with replacing(self.path / f"{name}.parquet") as path:
                frame.to_parquet(path, index=False)
        self.write_manifest(manifest)

    def remove_report(self) -> None:
        """A report of earlier results must not stay beside new ones."""
        for name in (self.stored_manifest() or {}).get("report_files", ()):
            path = (self.path / name).resolve()
            if path.is_relative_to(self.path.resolve()):
                path.unlink(missing_ok=True)

    def load(self) -> tuple[Manifest, str, dict[str, pd.DataFrame]]:
        content = self.stored_manifest()
        if content is None:
            raise InputError("is not a results folder: it has no manifest.json from olssim", self.place)
        if "scenarios" not in content:
            raise InputError("holds a run that did not finish; run the study again to finish it", self.place)
        tables = {name: pd.read_parquet(self.path / f"{name}.parquet") for name in COLUMNS}
        return Manifest.from_dict(content), (self.path / "config.yaml").read_text(encoding="utf-8"), tables
