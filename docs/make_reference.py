"""Writes estimators.md beside this script, from the registries: python docs/make_reference.py"""

from pathlib import Path

from olssim.estimators import METHODS
from olssim.estimators.base import Method, Option
from olssim.inference import KINDS
from olssim.statistics import STATISTICS

PAGE = Path(__file__).with_name("estimators.md")

TEMPLATE = """\
<!-- Written by docs/make_reference.py from the registries. Edit those, not this page. -->

# Estimators, inference and statistics

```yaml
estimators:
  ols: {{inference: [classical, hc3, cr2(g)], statistics: [r2, wald(x, z)]}}
  cautious: {{method: huber, k: 2}}
```

n is the number of rows fitted, k the number of coefficients, absorbed effects included, G the number of
clusters and h a row's leverage. A numeric option may be an expression in the parameters. The tests hold
each definition to what it agrees with: within 1e-8 for a closed form, 1e-5 for an iterative fit and 1e-3 for
`mm`. To add your own, see [plug-ins](plugins.md).

A term that a sample does not identify, a fit that does not converge and an undefined standard error are
counted failures. A column is collinear when less than 1e-11 of its length is left beside the earlier ones;
every term in that dependence fails and the others keep their estimates. Methods that shrink are defined for
collinear columns too. A standard error that is zero up to rounding fails, rather than rejects.

## Methods

"Robust" methods take every inference kind, "classical" ones `classical` and `pairs`, and the others only
`pairs`. The default is `classical` where there is one.

{methods}

## Inference

Each item of `inference` is labelled in the results by its text. All but the bootstraps take `df=normal`, or
`df=` a number or an expression, which serves both the p-value and the interval.

{kinds}

## Statistics

Each is reported like a term, with its `mean`, `sd`, `median`, `iqr` and quantiles, and a test also with its
`rejection` rate. A joint test is reported under each of the estimator's inference kinds but the bootstraps.

{statistics}
"""


def option_text(name: str, option: Option) -> str:
    choices = [f"`{word}`" for word in option.words if word != option.default]
    default = str(option.default).lower() if option.kind == "flag" else option.default
    shown = "required" if option.required else "" if default is None else f"`{default}`"
    notes = " or ".join(filter(None, [shown, *choices]))
    return f"`{name}` ({notes})" if notes else f"`{name}`"


def options_text(options: dict[str, Option]) -> str:
    return ", ".join(option_text(name, option) for name, option in options.items())


def inference_text(method: Method) -> str:
    return "none" if method.inference == "none" else f"{method.inference}; df {method.df}"


def table(headers: list[str], rows: list[list[str]]) -> str:
    lines = [headers, ["---"] * len(headers), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def page() -> str:
    end = ["Source", "Agrees with"]
    methods = [
        [f"`{m.name}`", options_text(m.options), m.formula, inference_text(m), m.citation, m.reference]
        for m in sorted(METHODS.values(), key=lambda m: (m.name != "ols", m.name))
        if not m.version
    ]
    kinds = [
        [f"`{k.name}`", options_text(k.options), k.formula, k.df, k.citation, k.reference]
        for k in sorted(KINDS.values(), key=lambda k: k.name)
    ]
    statistics = [
        [f"`{s.name}`", options_text(s.options), s.formula, s.citation, s.reference]
        for s in sorted(STATISTICS.values(), key=lambda s: (s.is_test, s.name))
    ]
    return TEMPLATE.format(
        methods=table(["`method`", "Options (default)", "Definition", "Inference", *end], methods),
        kinds=table(["`inference`", "Arguments (default)", "Definition", "df", *end], kinds),
        statistics=table(["`statistics`", "Arguments (default)", "Definition", *end], statistics),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
