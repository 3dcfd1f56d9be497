"""The methods section's key to the notation of equations and models, for a reader without the manual."""

import re

# Without those that mean what they do in any textbook, such as exp.
FUNCTIONS = {
    "normal": "`normal` takes a mean and an SD, by default 0 and 1",
    "uniform": "`uniform` takes its two ends, by default 0 and 1",
    "lognormal": "`lognormal` takes the mean and SD of its logarithm, by default 0 and 1",
    "t": "`t` is Student's distribution with the given degrees of freedom",
    "cauchy": "`cauchy` has centre 0 and scale 1",
    "laplace": "`laplace` has centre 0 and scale 1",
    "logistic": "`logistic` has centre 0 and scale 1",
    "exponential": "`exponential` has mean 1",
    "chisq": "`chisq` is chi-squared with the given degrees of freedom",
    "gamma": "the distribution `gamma` takes a shape, and has scale 1",
    "beta": "the distribution `beta` takes its two shapes",
    "pareto": "`pareto` takes a shape, and starts at 1",
    "bernoulli": "`bernoulli` takes the probability of a 1",
    "binomial": "`binomial` takes a number of trials and a probability",
    "poisson": "`poisson` takes a mean",
    "choice": "`choice` picks one of the listed values, with equal probabilities unless they are given",
    "mvnormal": "`mvnormal` gives numbered normal columns of mean 0: with the covariance `cov`, or with "
    "variance 1 and a correlation of `corr`, or of `decay` to the power of their distance",
    "standardize": "`standardize` rescales to a population mean of 0 and variance of 1",
    "mixture": "`mixture` is its second argument with the given probability, and otherwise its first",
    "fixed": "`fixed` draws once, and keeps those values in every replication",
    "groups": "`groups` numbers consecutive groups of rows, as equal as can be unless `sizes` are given",
    "position": "`position` counts the rows within each group",
    "assign": "`assign` gives exactly that many ones at random, and otherwise zeros",
    "shuffle": "`shuffle` puts the rows in a random order",
    "mean": "`mean` is the sample's mean",
    "sum": "`sum` is the sample's total",
    "sd": "the function `sd` is the sample's SD, with the count less 1 as divisor",
    "center": "`center` subtracts the sample's mean",
    "scale": "`scale` subtracts the sample's mean and divides by its SD, as in R",
    "log2": "`log2` is the logarithm to base 2",
    "log10": "`log10` is the logarithm to base 10",
    "log1p": "`log1p` is the logarithm of 1 plus its argument",
    "asinh": "`asinh` is the inverse hyperbolic sine",
    "lag": "`lag` is the value one row earlier, or as many as given; before the first row it is `start`, "
    "by default 0 in a variable's own recursion and otherwise missing",
    "diff": "`diff` is the change from the row before",
    "cumsum": "`cumsum` is the running sum",
    "arma": "`arma` is a series that is stationary from its first row, with autoregressive coefficients "
    "`ar`, moving-average coefficients `ma` and innovations `noise`, by default standard normal",
    "dot": "`dot` sums the columns of its first argument, weighted by its second",
    "where": "`where` is its second argument if its first holds, and otherwise its third",
    "clip": "`clip` confines its first argument between the other two",
    "min": "`min` is taken row by row",
    "max": "`max` is taken row by row",
    "round": "`round` takes halves to the even side",
    "expit": "`expit` is the logistic function",
    "pnorm": "`pnorm` is the standard normal distribution function",
}
# By the pattern that shows each in use.
OTHER_NOTATION = {
    r"\bi\b": "`i` is the row's number, from 1",
    r"\bmissing\b": "`missing` is an absent value, whose row is dropped from any fit that needs it",
    r"\bper ?=": "`per` makes a draw, assignment or statistic once for each group, not for each row",
    r"\bwithin ?=": "`within` treats each group separately",
    r"\bcolumns ?=": "`columns` gives that many independent, numbered columns",
    r"%": "`%` is the remainder after division",
    r"\bcolumns ?=|\bmvnormal\b": "a variable with several columns stands for all of them in a model",
    r"[<>]|[=!]=": "a comparison is 1 if true and 0 if false",
}
MODEL_NOTATION = {
    r"\|": "the variables after `|` have a fixed effect for each value, which is absorbed, and rows that are "
    "alone in such a group are dropped until none is left",
    r"\bC\(": "`C()` gives dummies for a category",
    r"\bfactor\(": "`factor()` gives dummies for a category",
    r"\bref ?=": "`ref` is the level without a dummy, in products too",
    r"\bpoly\(": "`poly()` gives polynomials up to that degree, orthonormal in each sample unless `raw`",
    r"\bns\(": "`ns()` gives that many natural cubic splines, with knots at each sample's quantiles",
    r"~[^(\n]*/|\) ?/": "between terms, `/` gives the first and its product with the second",
    r"\|.*\^": "after `|`, `^` gives an effect for each combination of values",
    r"\bI\(": "`I()` encloses arithmetic",
    r"[:*]": "between terms, `:` is their product, and `*` gives both terms and their product",
    r"\) ?\^": "a power of a sum of terms gives their interactions up to that order",
    r"~ ?\.": "`.` stands for the data's other columns",
}


def expression_key(expressions: list[str]) -> list[str]:
    text = "\n".join(expressions)
    called = dict.fromkeys(re.findall(r"(\w+) ?\(", text))
    clauses = [FUNCTIONS[name] for name in called if name in FUNCTIONS]
    return clauses + [meaning for pattern, meaning in OTHER_NOTATION.items() if re.search(pattern, text)]


def model_key(models: list[str]) -> list[str]:
    text = re.sub(r"\bI\([^()]*\)", "I()", "\n".join(models))
    return [meaning for pattern, meaning in MODEL_NOTATION.items() if re.search(pattern, text)]
