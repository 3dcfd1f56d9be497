"""The `estimators` section: checked once against the registries, then filled in for each scenario."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from olssim.core.errors import InputError, Place, located, unknown
from olssim.dgp.language.formula import spelling
from olssim.regression.diagnostics import STATISTICS
from olssim.regression.diagnostics.base import Wanted
from olssim.regression.estimators import METHODS
from olssim.regression.estimators.base import COMMON_KEYS, Method
from olssim.regression.inference import COVARIANCE_TYPES, InferenceRequest
from olssim.regression.inference.covariance_types import DF
from olssim.study.document import Entry, refuse_repeats
from olssim.study.options import Options, Values

APPLICABLE = {"robust": ("solution", "classical"), "classical": ("classical",), "none": ()}


@dataclass(frozen=True)
class Draft:
    """An estimator as written."""

    label: str
    method: Method
    settings: dict[str, Entry]
    inference: list[Entry]
    statistics: list[Entry]
    place: Place

    def serial_parts(self) -> list[tuple[str, Place]]:
        """Those that take neighbouring rows for neighbours in time."""
        entries = [entry for entry in self.inference if COVARIANCE_TYPES[called(entry)].in_time_order]
        entries += [entry for entry in self.statistics if STATISTICS[called(entry)].in_time_order]
        found = [(called(entry), entry.place) for entry in entries]
        return [(self.method.name, self.place), *found] if self.method.in_time_order else found

    def options(self, reader: Options) -> Values:
        values = reader.from_map(self.method.options, self.settings, Entry(None, self.place))
        with located(self.place):
            if reader.model.absorbed and not self.method.absorbs:
                raise InputError(
                    f"{self.method.name} does not take absorbed effects; expected a model without |"
                )
            if self.method.check:
                self.method.check(reader.model, **dict(values))
        return values

    def requests(self, reader: Options) -> tuple[InferenceRequest, ...]:
        requests = tuple(read_request(entry, reader) for entry in self.inference)
        for entry, request in zip(self.inference, requests, strict=True):
            if self.method.in_time_order and request.kind == "pairs" and dict(request.options)["g"] is None:
                message = f"resampling single rows destroys the order that {self.method.name} uses"
                raise InputError(f"{message}; expected long blocks, as in pairs(groups(5))", entry.place)
        return requests

    def wanted(self, reader: Options, requests: tuple[InferenceRequest, ...]) -> tuple[Wanted, ...]:
        found = []
        for entry in self.statistics:
            label, statistic = " ".join(entry.text().split()), STATISTICS[called(entry)]
            values = reader.from_call(statistic.options, entry, statistic.variadic)
            covariances = [request for request in requests if not COVARIANCE_TYPES[request.kind].bootstrap]
            with located(entry.place):
                if spelling(label) in map(spelling, reader.model.names):
                    raise InputError(f"{label} is also a term of the model; rename that variable")
                if statistic.joint and not covariances:
                    raise InputError(
                        f"{statistic.name} needs a covariance; expected an `inference` that has one"
                    )
                if statistic.check:
                    statistic.check(self.method, reader.model, **dict(values))
            under: Iterable[InferenceRequest | None] = covariances if statistic.joint else [None]
            found += [Wanted(label, statistic.name, values, request) for request in under]
        return tuple(found)


def read_drafts(section: Entry | None, place: Place) -> list[Draft]:
    if section is None:
        return [read_draft("ols", Entry(None, place))]
    if isinstance(section.value, dict) and section.value:
        return [read_draft(label, entry) for label, entry in section.value.items()]
    expected = "a method's name. To give options, write `estimators` as a map"
    labels = [item.text(expected) for item in section.items()]
    refuse_repeats(labels, section)
    return [read_draft(item.text(), Entry(None, item.place)) for item in section.items()]


def read_draft(label: str, entry: Entry) -> Draft:
    chosen = entry.map("a map of options, such as {method: ols}").get("method")
    name = chosen.text("a method's name") if chosen else label
    if name not in METHODS:
        error = unknown("method", name, METHODS, (chosen or entry).place)
        hint = "" if chosen else " A label of your own needs `method`, as in {method: ols}."
        hint = " Write a list in square brackets, as in [ols, gls]." if "," in name else hint
        raise InputError(f"{error.message}{hint} A method of your own needs --plugin.", error.place)
    method = METHODS[name]
    own = [key for key, option in method.options.items() if option.kind != "sample"]
    settings = entry.map("a map of options", [*own, *COMMON_KEYS], f"option of {name}")
    inference = calls(settings.get("inference"), "inference", COVARIANCE_TYPES)
    if "inference" not in settings and method.inference != "none":
        inference = [Entry("classical", entry.place)]
    usable = usable_kinds(method)
    for item in inference:
        if (kind := called(item)) not in usable:
            expected = " or ".join(usable) or "no `inference`"
            raise InputError(f"{kind} does not apply to {name}; expected {expected}", item.place)
    statistics = calls(settings.get("statistics"), "statistic", STATISTICS)
    return Draft(label, method, settings, inference, statistics, entry.place)


def usable_kinds(method: Method) -> list[str]:
    return [
        name
        for name, kind in COVARIANCE_TYPES.items()
        if kind.needs in ("estimates", *APPLICABLE[method.inference])
    ]


def called(entry: Entry) -> str:
    """The name in `hc3` or `cr1(g)`."""
    text = entry.text("a name, such as hc3 or r2").strip()
    return text.partition("(")[0].strip() if text.endswith(")") else text


def calls(listed: Entry | None, what: str, names: Iterable[str]) -> list[Entry]:
    """The items of a list such as [hc3, cr1(g)]."""
    if listed is None or listed.value == []:
        return []
    for item in listed.items():
        if called(item) not in names:
            raise unknown(what, called(item), names, item.place)
    refuse_repeats([item.text() for item in listed.items()], listed)
    return listed.items()


def read_request(entry: Entry, reader: Options) -> InferenceRequest:
    syntax = entry.syntax()
    kind = COVARIANCE_TYPES[called(entry)]
    if syntax.kind not in ("name", "call"):
        raise unknown("inference", syntax.source, COVARIANCE_TYPES, entry.place)
    values = dict(reader.from_call(kind.options if kind.bootstrap else {"df": DF} | kind.options, entry))
    df = values.pop("df", None)
    df = math.inf if df == "normal" else df
    if "df" in kind.options:
        values["df"] = df if isinstance(df, str) else None
    return InferenceRequest(
        syntax.source, kind.name, tuple(values.items()), None if isinstance(df, str) else df
    )
