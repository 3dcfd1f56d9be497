"""What a rerun keeps of a folder's replications, and the line that says why it computes the rest."""

import json
from hashlib import blake2b
from typing import Any

from olssim.core.errors import listing
from olssim.results.folder import Folder
from olssim.results.manifest import Manifest
from olssim.results.store import Part, Store
from olssim.runner.plan import missing_counts
from olssim.runner.recheck import Recheck
from olssim.runner.records import key_versions
from olssim.study.config import Source
from olssim.study.plugins.loading import version_of

INPUTS = ".inputs"


def _inputs(source: Source) -> dict[str, Any]:
    return key_versions()._asdict() | {
        "config": blake2b(source.text.encode(), digest_size=16).hexdigest(),
        "plugins": {plugin.name: version_of(plugin) for plugin in source.plugins},
    }


def record_inputs(folder: Folder, source: Source) -> None:
    """Only so that the next run can say what changed. The keys alone decide what is reused."""
    folder.write_text(INPUTS, json.dumps(_inputs(source)))


def changes(folder: Folder, source: Source) -> list[str]:
    """How this run differs from the folder's last one, as reasons to compute."""
    try:
        last, now = json.loads((folder.path / INPUTS).read_bytes()), _inputs(source)
    except (OSError, ValueError):
        return ["another version of olssim stored these results"]
    found = []
    if last["numerics"] != now["numerics"]:
        found.append("this version of olssim computes differently")
    for key, library in (("numpy", "NumPy"), ("numba", "numba")):
        if last[key] != now[key]:
            found.append(f"{library} went from {last[key]} to {now[key]}")
    if edited := {name for name, key in now["plugins"].items() if last["plugins"].get(name, key) != key}:
        found.append(f"{_plugins(edited, 'and')} changed")
    if last["config"] != now["config"]:
        found.append("the config or its data changed")
    if folder.pending():
        found.append("the last run did not finish")
    return found


def damaged_since(folder: Folder, manifest: Manifest, store: Store) -> set[Part]:
    """Parts are read for this only if they are not as the last finished run left them."""
    last = folder.stored_manifest() or {}
    keys = folder.stored_keys()
    return set() if store.digest(keys) == last.get("parts") else store.damaged(manifest.keys)


def recheck_reasons(found: Recheck) -> list[str]:
    reasons = []
    if changed := found.changed - found.erratic:
        reasons.append(f"{_plugins(changed, 'or')} no longer gives the stored numbers")
    if found.erratic:
        names = _plugins(found.erratic, "or")
        reasons.append(f"{names} gives other numbers at every call (draw from its `rng` argument)")
    if found.starved:
        reasons.append("a plug-in ran out of memory last time")
    return reasons


def _plugins(names: set[str], conjunction: str) -> str:
    noun = "plug-ins" if len(names) > 1 and conjunction == "and" else "plug-in"
    return f"the {noun} {listing(sorted(names), conjunction)}"


def reuse_line(manifest: Manifest, store: Store, reasons: list[str], open_ended: bool) -> str:
    """A fit is one estimator in one replication. `open_ended` is for `precision`, which decides later how
    many there will be."""
    ranges = [piece for key in manifest.keys for piece in store.cover(key, manifest.replications)]
    reused = sum(stop - start for part, start, stop in ranges if part)
    if open_ended:
        kept = f"Reusing up to {reused:,} stored fits" if reused else "Reusing nothing"
        why = f", because {listing(reasons)}" if reasons else ""
        return f"{kept}; computing any more that `precision` needs{why}."
    missing = sum(missing_counts(manifest, store).values())
    if not missing:
        return f"Reusing {reused:,} stored fits; nothing is new."
    kept = f"Reusing {reused:,} stored fits" if reused else "Reusing nothing"
    amount = f"{missing:,} fits"
    return f"{kept}; computing {amount}, because {listing(reasons or ['some are no longer in the folder'])}."
