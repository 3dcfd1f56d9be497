"""An audit as an ordinary study."""

from typing import Any

from olssim.core.errors import InputError, listing, unknown
from olssim.dgp.language.formula import INTERCEPT
from olssim.dgp.language.syntax import NAME, quoted
from olssim.study.scenario_grid import RESERVED
from olssim.study.term_names import matching
from olssim.study.time import FILE_ORDER
from olssim.tools.audit.error_processes import ErrorProcesses
from olssim.tools.audit.observed_fit import ObservedFit, column_name

MOST_REPLICATIONS = 5000
FEWEST_REPLICATIONS = 1000
CELLS_IN_ALL = 60_000_000
# The wild bootstrap's time grows with the clusters, or rows, times the columns and the terms.
WILD_WORK = 4000
# With fewer clusters, two weights give too few patterns.
FEWEST_FOR_RADEMACHER = 12
# Huber's estimator fits absorbed effects as columns, and grows with their square.
HUBER_COLUMNS = 50


def chosen_terms(observed: ObservedFit, typed: list[str]) -> list[str]:
    names = tuple(observed.coefficients)
    found = {text: matching(column_name(text), names, {}) for text in typed}
    for text, own in found.items():
        if not own and matching(column_name(text), tuple(observed.swallowed), {}):
            raise InputError(f"the absorbed effects explain all of {text}; expected {listing(names, 'or')}")
        if not own:
            raise unknown("term", text, names)
    return list(dict.fromkeys(n for own in found.values() for n in own)) or observed.slopes or [INTERCEPT]


def inference_kinds(observed: ObservedFit, terms: list[str]) -> list[str]:
    """In the order of how familiar they are, which settles exact ties."""
    kinds = ["classical", "hc1", "hc2", "hc3", "hc4", "hc2(df=satterthwaite)"]
    g = quoted(observed.cluster) if observed.cluster else ""
    if g:
        kinds += [f"cr1({g})", f"cr2({g})", f"cr3({g})"]
    elif observed.time:
        # Lazarus, Lewis, Stock and Watson's long window. These df come close to its fixed-b critical value.
        lags = min(round(1.3 * observed.n**0.5), observed.n - 1)
        kinds += ["newey_west", f"newey_west({lags}, df={round(observed.n / (lags + 1))})"]
    units = observed.clusters or observed.n
    if units * len(observed.coefficients) * len(terms) <= WILD_WORK:
        arguments = [g, "weights=webb"] if units < FEWEST_FOR_RADEMACHER else [g]
        kinds.append(f"wild({', '.join(filter(None, arguments))})")
    return kinds


def rivals(observed: ObservedFit) -> dict[str, Any]:
    """Each with the standard error that is usual for it, and then any that is more cautious."""
    robust = {"inference": ["hc3", "hc4"]}
    if observed.cluster:
        robust = {"inference": [f"{kind}({quoted(observed.cluster)})" for kind in ("cr1", "cr3")]}
    found: dict[str, Any] = {"fgls": robust} if observed.slopes else {}
    if observed.n - observed.df <= HUBER_COLUMNS:
        found["huber"] = None
    if observed.cluster and not observed.absorbed and observed.model.has_intercept:
        found["random_effects"] = {"group": quoted(observed.cluster)} | robust
    if observed.time and not observed.cluster and not observed.absorbed:
        found["prais_winsten"] = None
    return found


def default_replications(observed: ObservedFit) -> int:
    affordable = CELLS_IN_ALL // (observed.n * len(observed.coefficients)) // 1000 * 1000
    return min(max(affordable, FEWEST_REPLICATIONS), MOST_REPLICATIONS)


def audit_config(
    observed: ObservedFit, errors: ErrorProcesses, terms: list[str], data_file: str, warning: str
) -> dict[str, Any]:
    written = observed.model.outcome_name
    y = errors.free_name(written if NAME.fullmatch(written) and written not in RESERVED else "outcome")
    e, sigma = (errors.free_name(f"{name}_" if name == y else name) for name in ("errors", "sigma"))
    mean = " ".join(
        f"{'-' if value < 0 else '+'} {abs(value):.10g}" + (f"*{quoted(term)}" if term != INTERCEPT else "")
        for term, value in observed.coefficients.items()
    )
    right = " + ".join(map(quoted, observed.slopes)) or "1"
    if observed.absorbed:
        right += " | " + " + ".join(map(quoted, observed.absorbed))
    elif not observed.model.has_intercept:
        right += " - 1"
    meanings = ", ".join(f"“{label}” ({meaning})" for label, meaning in errors.meanings.items())
    description = (
        f"{warning} The data's regressors, and its OLS coefficients as the truth. The errors: {meanings}."
    )
    return {
        "title": f"Audit of {observed.model.text}",
        "description": description.strip(),
        "data": {"file": data_file, "time": errors.time or FILE_ORDER} if observed.time else data_file,
        "parameters": {sigma: f"{observed.sigma:.10g}"} | errors.parameters,
        "variables": {e: errors.expressions, y: f"{mean.removeprefix('+ ')} + {sigma}*{e}"},
        "model": f"{y} ~ {right}",
        "terms": terms,
        "estimators": {"ols": {"inference": inference_kinds(observed, terms)}} | rivals(observed),
    }
