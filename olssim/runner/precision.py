"""Deciding whether a scenario has enough replications."""

import math

from olssim.core.errors import listing, unknown
from olssim.results.measures.registry import MEASURES, QUANTILES, RATES, quantile_name
from olssim.results.summary import Rows
from olssim.study.specification import Study

FIRST_ROUND = 1000


def check_measures(study: Study) -> None:
    names = [name for name in MEASURES if name not in QUANTILES]
    names += [quantile_name(prefix, probability) for prefix in QUANTILES for probability in study.quantiles]
    for measure, (_, place) in study.precision.items():
        if measure not in names:
            raise unknown("measure", measure, names, place)


def first_round(study: Study) -> int:
    return min(FIRST_ROUND, study.replications) if study.precision else study.replications


def imprecise(study: Study, rows: Rows) -> list[str]:
    """The measures that some term does not yet have as precisely as the config asks. A measure without a
    Monte Carlo SE never gets there."""
    found: dict[str, None] = {}
    for *_, measure, value, mcse, count in rows.summary if study.precision else ():
        if measure in study.precision:
            if measure in RATES:
                # A rate of 0 or 1 has a Monte Carlo SE of 0, however few the replications.
                share = (value * count + 2) / (count + 4)
                mcse = max(math.sqrt(share * (1 - share) / (count + 4)), 0 if math.isnan(mcse) else mcse)
            if not mcse <= study.precision[measure][0]:
                found[measure] = None
    return list(found)


def precision_notes(study: Study, rows: Rows) -> list[str]:
    reported = {row[4] for row in rows.summary} if study.precision else set()
    absent = [measure for measure in study.precision if measure not in reported]
    notes = [f"`precision` names {listing(absent)}, which no term has here."] if absent else []
    if missed := imprecise(study, rows):
        notes.append(
            f"The precision wanted for {listing(missed)} is not reached in {study.replications:,} "
            "replications; raise `replications` to allow more."
        )
    return notes
