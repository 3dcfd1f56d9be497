"""A run in a folder that holds results: what it may replace, what it reuses, and why it computes more."""

import json
import sys
from hashlib import blake2b
from typing import Any

from olssim.core.errors import InputError, listing
from olssim.results.folder import EARLIER, PENDING, SET_ASIDE, Folder, check_origin, origin_of, record_origin
from olssim.results.manifest import Manifest
from olssim.results.results import ResultTables
from olssim.results.store import Part, Store
from olssim.runner.plan import missing_counts
from olssim.runner.recheck import Recheck
from olssim.runner.records import key_versions, manifest_of
from olssim.study.config import Source, study_of
from olssim.study.document import Entry
from olssim.study.plugins.loading import version_of
from olssim.study.yaml_text import from_file, to_yaml

INPUTS = ".inputs"
# An edit changes one of these at most: the title, the model, or how the data arise.
TRAITS = (("title",), ("model",), ("variables", "cases", "data"))


def admit(source: Source, folder: Folder, prune: bool, fresh: bool) -> None:
    """Refuse another study, and a trial that would delete the real run. Else the folder is this study's."""
    configs = [path for name in ("config.yaml", PENDING) if (path := folder.path / name).exists()]
    own = [*configs, *folder.path.glob(f"{EARLIER}/*/config.yaml")]
    is_stored = source.file in [path.resolve() for path in own]
    is_empty = not (folder.has_finished or folder.store().parts)
    if configs and not is_empty and not is_stored:
        is_same = any(path.read_bytes() == source.text.encode() for path in configs)
        is_alike = origin_of(folder) is None and any(_alike(from_file(c), source.top) for c in configs)
        check_origin(folder, source.file, is_same, is_alike)
    if prune:
        _check_prune(source, folder, is_stored)
    if fresh:
        _check_fresh(source, folder)
    if not is_stored and (is_empty or origin_of(folder) is None):
        record_origin(folder, source.file)


def _alike(stored: Entry, new: Entry) -> bool:
    def trait(top: Entry, keys: tuple[str, ...]) -> str:
        settings = top.map("a study")
        own = {key: settings[key] for key in keys if key in settings}
        if "data" in own:
            own["data"] = own["data"].map("a data file")["sha256"]  # wherever the file now is
        return to_yaml(Entry(own, top.place))

    old = _equations(stored)
    if len(old) > 1 and old.isdisjoint(_equations(new)):
        return False
    return sum(trait(stored, keys) != trait(new, keys) for keys in TRAITS) <= 1


def _equations(top: Entry) -> set[str]:
    variables = top.map("a study").get("variables", Entry(None, top.place)).map("a map of name: equation")
    return {to_yaml(Entry({name: entry}, top.place)) for name, entry in variables.items()}


def _check_prune(source: Source, folder: Folder, is_stored: bool) -> None:
    if not (source.overrides or is_stored):
        return
    manifest, store = manifest_of(study_of(source)), folder.store()
    if not store.parts.keys() - manifest.keys and not any(r.set_aside_files() for r in folder.records()):
        return
    if is_stored:
        raise InputError(
            "holds replications that this stored config, which may be a trial's, does not use, so --prune is "
            "refused; leave it out, choose another folder with --out, or run the study's own config",
            folder.place,
        )
    fewer = any(part.stop > manifest.replications for part in store.under(store.parts))
    if source.overrides != ("--replications",) or fewer:
        raise InputError(
            f"holds replications that a run with {listing(source.overrides)} does not use, so --prune is "
            "refused; leave it out, choose another folder with --out, or make the change in the config",
            folder.place,
        )


def _check_fresh(source: Source, folder: Folder) -> None:
    if "--replications" not in source.overrides:
        return
    manifest = manifest_of(study_of(source))
    stored = max((part.stop for part in folder.store().under(manifest.keys)), default=0)
    if stored > manifest.replications:
        raise InputError(
            f"holds {stored:,} replications, and --fresh would replace them with {manifest.replications:,}; "
            "leave out --fresh or --replications, or choose another folder with --out",
            folder.place,
        )


def prune(results: ResultTables, folder: Folder) -> None:
    store, keys = results.store, results.manifest.keys
    unused = store.under(store.parts.keys() - keys)
    paths = [folder.path / "parts" / part.name for part in unused]
    for record in folder.records():
        paths += record.set_aside_files()
        aside = Store(record.path / SET_ASIDE)
        unused += aside.under(aside.parts)
    if not unused:
        folder.say(f"note: Pruning deleted nothing: this study uses all that is in {folder.path / 'parts'}.")
        return
    size = sum(path.stat().st_size for path in paths)
    fits, most = len({part.key for part in unused}), max(part.stop for part in unused)
    folder.disown(store.parts.keys() - keys, keep=False)  # a plug-in may fill them again with other numbers
    for record in folder.records():
        record.remove_set_aside()
    store.prune(keys)
    print(  # even when quiet: a deletion is never silent
        f"note: Pruning deleted {len(unused):,} file(s), {size / 1e6:,.2f} MB, from {folder.path}: up to "
        f"{most:,} replications of each of {fits:,} fit(s) that this study no longer uses.",
        file=sys.stderr,
    )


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
