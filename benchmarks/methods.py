"""Each method, inference kind and test beside its reference, on one core.

python benchmarks/methods.py [NAME...] runs all of them, or those named.
Both sides draw each sample and fit it. olssim runs through its Python API, with its summaries counted.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from python_references import REFERENCES
from timing import ENVIRONMENT, use_one_core

import olssim

SECONDS = 0.5
PLAIN = {"variables": {"x": "normal(columns=4)", "y": "dot(x, 0.2) + normal()"}, "parameters": {"n": 100}}
LINE = {"variables": {"x": "normal()", "y": "x + normal()"}, "parameters": {"n": 100}}
CLUSTERED = {
    "variables": {
        "g": "groups(40)",
        "h": "position(g)",
        "x": "normal(columns=2)",
        "y": "normal(per=g) + normal()",
    },
    "parameters": {"n": 1000},
}
INSTRUMENTED = {
    "variables": {"z": "normal(columns=5)", "v": "normal()", "x": "dot(z, 0.3) + v", "y": "x + v + normal()"},
    "parameters": {"n": 200},
}
IV = {"endogenous": "x", "instruments": "z"}


class Job(NamedTuple):
    """The reference of this name is in references.R or in python_references.py."""

    name: str
    reference: str
    design: dict[str, Any]
    estimator: dict[str, Any]


def method(name: str, reference: str, design: dict[str, Any] = PLAIN, **options: Any) -> Job:
    return Job(name, reference, design, {"method": name, **options})


def inference(item: str, reference: str, design: dict[str, Any] = CLUSTERED) -> Job:
    return Job(item, reference, design, {"method": "ols", "inference": [item]})


def statistic(item: str, reference: str) -> Job:
    return Job(item, reference, PLAIN, {"method": "ols", "statistics": [item]})


JOBS = [
    method("huber", "MASS::rlm"),
    method("lad", "quantreg::rq.fit.br", inference=[]),
    method("quantile", "quantreg::rq with nid SEs", tau=0.25),
    method("mm", "robustbase::lmrob.fit"),
    method("minimax", "scipy linprog"),
    method("tls", "R svd", LINE),
    method("endpoints", "R by hand", LINE),
    method("split_means", "R by hand", LINE),
    method("wls", "R lm.wfit", weights="exp(x1)"),
    method("fgls", "R lm.fit and lm.wfit"),
    method("prais_winsten", "R lm.fit, iterated"),
    method("random_effects", "linearmodels RandomEffects", CLUSTERED, group="g"),
    method("ridge", "MASS::lm.ridge"),
    method("lasso", "glmnet::cv.glmnet"),
    method("elastic_net", "glmnet::cv.glmnet"),
    method("pcr", "pls::pcr", components=2),
    method("pls", "pls::plsr", components=2),
    method("pretest", "R lm.fit, repeated"),
    method("stepwise", "R step"),
    method("2sls", "estimatr::iv_robust", INSTRUMENTED, **IV),
    method("liml", "linearmodels IVLIML", INSTRUMENTED, **IV),
    inference("newey_west", "sandwich::NeweyWest", PLAIN),
    inference("hc2(df=satterthwaite)", "estimatr::lm_robust, CR2 by row", PLAIN),
    inference("cr1(g)", "estimatr::lm_robust"),
    inference("cr1(g, h)", "fixest::feols"),
    inference("cr2(g)", "estimatr::lm_robust"),
    inference("cr3(g)", "sandwich::vcovCL"),
    inference("wild(g)", "sandwich::vcovBS"),
    inference("pairs(g)", "sandwich::vcovBS"),
    statistic("f_test", "R summary.lm"),
    statistic("breusch_pagan", "lmtest::bptest"),
    statistic("white", "lmtest::bptest"),
    statistic("durbin_watson", "lmtest::dwtest"),
    statistic("breusch_godfrey", "lmtest::bgtest"),
    statistic("reset", "lmtest::resettest"),
    statistic("jarque_bera", "R by hand"),
]


def seconds_each(run: Callable[[int], object]) -> float:
    """Doubles the replications until a run is long enough to time."""
    run(2)
    count = 2
    while True:
        start = time.perf_counter()
        run(count := 2 * count)
        if (taken := time.perf_counter() - start) > SECONDS:
            return taken / count


def ours(job: Job) -> float:
    study = job.design | {"model": "y ~ x", "estimators": {"it": job.estimator}}
    return seconds_each(lambda count: olssim.run(study, jobs=1, replications=count))


def theirs(job: Job) -> float | None:
    if job.name in REFERENCES:
        installed = find_spec(job.reference.split()[0])
        return (
            seconds_each(lambda count: [REFERENCES[job.name]() for _ in range(count)]) if installed else None
        )
    if (rscript := shutil.which(os.environ.get("RSCRIPT", "Rscript"))) is None:
        return None
    command = [rscript, str(Path(__file__).with_name("references.R")), job.name, str(SECONDS)]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        print(done.stderr, file=sys.stderr)
    return None if done.returncode else float(done.stdout)


def main() -> None:
    use_one_core()
    print("| olssim | n | Reference | olssim, µs | Reference, µs | Ratio |\n" + "| --- " * 6 + "|")
    for job in JOBS:
        if job.name in sys.argv[1:] or not sys.argv[1:]:
            own, other = ours(job), theirs(job)
            cells = [f"{other * 1e6:,.0f}", f"{other / own:,.1f}"] if other else ["skipped", ""]
            start = f"| `{job.name}` | {job.design['parameters']['n']} | {job.reference}"
            print(f"{start} | {own * 1e6:,.1f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
