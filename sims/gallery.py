"""Rebuilds the pictures in results/gallery."""

from pathlib import Path

import olssim

ROOT = Path(__file__).resolve().parent.parent
GALLERY = ROOT / "results" / "gallery"
STUDY_OF_KIND = {
    "verdicts": "gauss_markov",
    "distribution": "omitted_variable",
    "bias_variance": "shrinkage",
    "curve": "heteroscedastic",
    "zip": "clustered",
}
LECTURE_FIGURES = ("squares", "projection", "sampling")

if __name__ == "__main__":
    GALLERY.mkdir(exist_ok=True)
    figures = {
        kind: olssim.run(ROOT / "configs" / f"{study}.yaml").plot(kind)
        for kind, study in STUDY_OF_KIND.items()
    }
    figures |= {name: olssim.figure(name) for name in LECTURE_FIGURES}
    for name, figure in figures.items():
        figure.savefig(GALLERY / f"{name}.png", dpi=110)
