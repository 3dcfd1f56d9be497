"""The studies that come with olssim."""

from pathlib import Path

from ruamel.yaml import YAML

from olssim.errors import InputError, Place, unknown

PACKAGE = Path(__file__).parent.parent


def study_files() -> dict[str, Path]:
    # A wheel has the studies inside the package, and a checkout beside it.
    folder = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def study_titles() -> dict[str, str]:
    return {name: YAML(typ="safe").load(path)["title"] for name, path in study_files().items()}


def copy_study(name: str) -> Path:
    files, name = study_files(), name.removesuffix(".yaml")
    if name not in files:
        raise unknown("study", name, files)
    target = Path(files[name].name)
    try:
        with target.open("xb") as file:
            file.write(files[name].read_bytes())
    except FileExistsError:
        raise InputError(
            "is already here, and stays as it is; move it to get a fresh copy", Place(str(target))
        ) from None
    return target
