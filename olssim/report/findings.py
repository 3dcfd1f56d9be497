"""The study's findings in plain sentences."""

from collections.abc import Callable, Hashable, Iterable
from math import isnan
from typing import NamedTuple, TypeVar

from olssim.errors import listing
from olssim.report.evidence import Evidence, Tested
from olssim.report.lowest_error import Contests, Leaders, ranked_terms
from olssim.report.messages import at_most, check_messages, failure_messages
from olssim.report.rounding import level_text, percent, rounded
from olssim.report.truths import different_truths, truth_text
from olssim.report.verdicts import BIASED, average_bias_text, efficiency_text, why_no_verdict
from olssim.report.view import Verdict, View
from olssim.report.wording import counted, where_in_grid
from olssim.results.manifest import UNNAMED_INFERENCE
from olssim.results.rivals import FALSE_CALL

MOST_SENTENCES = 8
CLAIMS = {
    "blue": "is the best linear unbiased estimator (BLUE)",
    "inefficient": "is unbiased but inefficient",
    "conditionally_biased": "is conditionally biased",
    "biased": "is biased",
    "undefined": "is outside the theorem's scope",
    "undetermined": "could not be shown to be either BLUE or not",
}
BIAS_REMARKS = {
    "unmeasured": "This run cannot measure the size of the bias in {}.",
    "conditional": "No average bias is detected in {}.",
    "overruled": "The verdict finds no average bias in {}, although the simulated estimates are off centre.",
}
CAUTION = (
    "Bias, a missed level or a lowest error is claimed only beyond Monte Carlo error, with a "
    f"{FALSE_CALL:.0%} chance of a false claim shared among the comparisons of each kind. "
    "A difference that goes undetected may still exist."
)

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


class Finding(NamedTuple):
    topic: str
    sentences: list[str]


def findings(view: View) -> list[Finding]:
    evidence = Evidence(view)
    topics = {
        "Verdict": verdict_sentences(view),
        "Bias": bias_sentences(view, evidence.biases()),
        "Intervals": coverage_sentences(view, evidence.coverages()),
        "Lowest error": error_sentences(view),
        "Failures": at_most(failure_messages(view.results), 3, "the failures table")
        or [f"No estimate or standard error {'is missing' if view.manifest.imported else 'failed'}."],
        "Self-check": check_sentences(view),
    }
    return [
        Finding(topic, at_most(sentences, MOST_SENTENCES, "the tables"))
        for topic, sentences in topics.items()
        if sentences
    ]


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def where(view: View, numbers: Iterable[int]) -> str:
    """With a space in front, and empty for a study of one scenario."""
    manifest, chosen = view.manifest, sorted(set(numbers))
    if len(manifest.scenarios) == 1:
        return ""
    if manifest.axes == ["case"] and len(chosen) < len(manifest.scenarios):
        names = [f"“{manifest.scenarios[number - 1].values.get('case', '')}”" for number in chosen]
        return f" in the case{'s' * (len(names) > 1)} {listing(names, most=12)}"
    return f" {where_in_grid(manifest, chosen)}"


def span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def verdict_sentences(view: View) -> list[str]:
    if view.manifest.imported:
        return []
    if view.results.verdicts.empty:
        return [why_no_verdict(view)]
    focal: list[tuple[int, Verdict]] = []
    differing = set()
    for estimate in view.focal(view.scenarios):
        number = estimate.scenario.number
        own = [verdict for verdict in view.verdicts[number] if verdict.estimator == estimate.fit.label]
        main = [verdict for verdict in own if verdict.term == estimate.term]
        focal += [(number, verdict) for verdict in main]
        if any(verdict.verdict not in [v.verdict for v in main] for verdict in own):
            differing.add(number)
    sentences = []
    for (label, term), pairs in grouped(focal, lambda pair: (pair[1].estimator, pair[1].term)).items():
        name = ("OLS" if label == "ols" else label) + ("" if term == view.term else f" (for {term})")
        sentences += estimator_verdicts(view, name, pairs)
    if len({verdict.estimator for _, verdict in focal}) > 1:
        sentences.insert(0, "Each verdict is for its own model; another model may have a lower error.")
    if differing:
        sentences.append(f"Another term has a verdict of its own{where(view, differing)}.")
    return sentences


def estimator_verdicts(view: View, name: str, pairs: list[tuple[int, Verdict]]) -> list[str]:
    sentences = []
    for kind, claim in CLAIMS.items():
        if own := {number: verdict for number, verdict in pairs if verdict.verdict == kind}:
            known = sorted((v for v in own.values() if not isnan(v.efficiency)), key=lambda v: v.efficiency)
            detail = ""
            if kind == "inefficient" and known:
                detail = f", with an efficiency of {span(*map(efficiency_text, (known[0], known[-1])))}"
            if kind == "conditionally_biased":
                detail = f" (given the regressors; {average_bias_text(own.values())})"
            if kind in BIASED:
                detail += f", against a truth of {truth_text(*(verdict.truth for verdict in own.values()))}"
            sentences.append(f"{name} {claim}{where(view, own)}{detail}.")
    wrong = [
        size + where(view, numbers)
        for size in ("too small", "too large")
        if (numbers := [number for number, verdict in pairs if verdict.classical_se == size])
    ]
    if wrong:
        sentences.append(f"The classical standard errors of {name} are {', and '.join(wrong)}.")
    return sentences


def extent(tests: list[Tested], text: Callable[[float, float], str]) -> str:
    ordered = sorted((test.found.value, test.found.mcse) for test in tests)
    return span(text(*ordered[0]), text(*ordered[-1]))


def places(view: View, tests: list[Tested]) -> str:
    return where(view, (test.estimate.scenario.number for test in tests))


def _judgement(view: View, test: Tested) -> str:
    """What may be said of one bias. Where there is a verdict on it, the verdict decides."""
    verdict = view.verdict(test.estimate)
    kind = verdict.verdict if verdict else "undefined"
    if kind == "biased":
        return "biased" if test.is_beyond_chance else "unmeasured"
    if not test.is_beyond_chance:
        return "conditional" if kind == "conditionally_biased" else "none"
    is_unjudged = kind == "undefined" or (kind == "undetermined" and test.found.measure == "median_bias")
    return "biased" if is_unjudged else "overruled"


def _bias_size(view: View, tests: list[Tested]) -> str:
    estimate, measure = tests[0].estimate, tests[0].found.measure
    # A range that crossed zero would suggest that some of them are near it.
    sides = grouped(tests, lambda test: test.found.value < 0).values()
    amounts = ", and ".join(f"of {extent(side, rounded)}{places(view, side)}" for side in sides)
    sentence = f"{view.name(estimate)} has a {measure.replace('_', ' ')} {amounts}"
    if any(test.estimate.is_partial(measure) for test in tests):
        sentence += ", among the replications that did not fail"
    return f"{sentence}; its truth is {truth_text(*(test.estimate.truth for test in tests))}."


def bias_sentences(view: View, tests: list[Tested]) -> list[str]:
    if not tests:
        has_truth = any(e.term in e.fit.truth for e in view.focal(view.scenarios))
        return [] if has_truth else [f"Bias and coverage are unknown: {view.subject} has no truth."]
    judged = grouped(tests, lambda test: _judgement(view, test))
    clear = grouped(judged.get("biased", []), lambda test: (view.name(test.estimate), test.found.measure))
    sentences = [_bias_size(view, own) for own in clear.values()]
    for judgement, words in BIAS_REMARKS.items():
        for name, own in grouped(judged.get(judgement, []), lambda test: view.name(test.estimate)).items():
            sentences.append(words.format(name + places(view, own)))
    named = {view.name(test.estimate) for kind, own in judged.items() if kind != "none" for test in own}
    named |= {
        view.name(e) for e in view.focal(view.scenarios) if (v := view.verdict(e)) and v.verdict in BIASED
    }
    if rest := [name for name in grouped(tests, lambda t: view.name(t.estimate)) if name not in named]:
        sentences.append(f"The simulation detects no bias in {listing(rest, 'or')}.")
    if heavy := [test for test in tests if test.found.measure == "median_bias"]:
        names = listing(grouped(heavy, lambda test: view.name(test.estimate)))
        sentences.append(f"Median bias is used for {names}{places(view, heavy)}: the variance is not finite.")
    return sentences


def coverage_sentences(view: View, tests: list[Tested]) -> list[str]:
    level, sentences, holding = level_text(view.manifest.level), [], []
    for (name, kind), own in grouped(tests, lambda t: (view.name(t.estimate), t.inference)).items():
        misses = [test for test in own if test.is_beyond_chance]
        sides = grouped(misses, lambda test: test.found.value < view.manifest.level)
        parts = [
            f"too {'rarely' if is_low else 'often'} ({extent(side, percent)}){places(view, side)}"
            for is_low, side in sorted(sides.items(), reverse=True)
        ]
        if parts:
            partial = any(test.estimate.is_partial("coverage", kind) for test in misses)
            sentences.append(
                f"The {level} {kind} intervals of {name} cover the truth {', and '.join(parts)}"
                f"{', among the replications that did not fail' * partial}."
            )
        else:
            holding.append(name if kind == UNNAMED_INFERENCE else f"{name} with {kind}")
    if holding:
        sentences.insert(0, f"No departure from {level} coverage is detected for {listing(holding, 'or')}.")
    return sentences


def contests_of(view: View, contests: Contests, term: str) -> dict[int, Leaders]:
    """By scenario, where there are several estimators of the term and all aim at one truth."""
    found = {}
    for scenario in view.scenarios:
        fits = [
            f for f in scenario.fits if term in f.truth and not view.estimate(scenario, f, term).always_fails
        ]
        if len(fits) > 1 and (leaders := contests.leaders(scenario, fits[0], term)).entrants == len(fits):
            found[scenario.number] = leaders
    return found


def clear_wins(contests: dict[int, Leaders]) -> dict[int, Leaders]:
    return {n: c for n, c in contests.items() if c.identical and len(c.labels) < c.entrants}


def win_sentences(view: View, wins: dict[int, Leaders]) -> list[str]:
    sentences = []
    by_result = grouped(wins, lambda n: (tuple(wins[n].labels), wins[n].by_median))
    for (leaders, by_median), numbers in by_result.items():
        loss = "median absolute error" if by_median else "mean squared error"
        verb = "has" if len(leaders) == 1 else "share"
        sentences.append(f"{listing(leaders)} {verb} the lowest {loss}{where(view, numbers)}.")
    return sentences


def error_sentences(view: View) -> list[str]:
    judge = Contests(view, view.scenarios, list(view.methods))
    contests = contests_of(view, judge, view.term)
    called = clear_wins(contests)
    sentences = win_sentences(view, called)
    if same := [n for n, c in contests.items() if c.identical and n not in called]:
        sentences.append(f"The estimators have the same error{where(view, same)}.")
    if close := [n for n, c in contests.items() if not c.identical]:
        sentences.append(f"The lowest error cannot be told from the next{where(view, close)}.")
    if any(view.truths_differ(scenario, view.term) for scenario in view.scenarios):
        sentences += different_truths(view, view.focal(view.scenarios))
    has_failures = any(contest.with_failures for contest in called.values())
    for term in ranked_terms(view)[1:]:
        wins = clear_wins(contests_of(view, judge, term))
        others = {n: c for n, c in wins.items() if n not in called or called[n].labels != c.labels}
        sentences += [f"For {term}, {sentence}" for sentence in win_sentences(view, others)]
        has_failures |= any(contest.with_failures for contest in others.values())
    if has_failures:
        sentences.append("Each estimator's error leaves out the replications in which it failed.")
    return sentences


def check_sentences(view: View) -> list[str]:
    checks = view.results.checks
    if checks.empty:
        return [] if view.manifest.imported else ["No simulated value could be compared with an exact one."]
    if agreed := check_messages(view.results):
        return [text.removeprefix("Self-check: ").capitalize() for text in agreed]
    flagged = checks[checks["flagged"]]
    return [
        f"The self-check flags {len(flagged):,} of {counted(len(checks), 'comparison')} with exact values"
        f"{where(view, flagged['scenario'])}. Read the notes before you use these results."
    ]
