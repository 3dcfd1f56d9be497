# Writes formula_data.csv and formulas.csv beside this script: Rscript tests/reference/make_formulas.R
# Needs fixest. Each model has its coefficients and classical SEs in order, and lm's have predictions too.

library(splines)
folder <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
set.seed(20240611, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")

n <- 72
d <- data.frame(x = round(rexp(n) + 0.1, 4), z = round(rnorm(n, 2000), 4), id = rep(1:12, each = 6), t = 1:6)
d$g <- sample(1:3, n, TRUE)
d$h <- sample(c("a", "b", "c"), n, TRUE)
d$k <- ifelse(d$g == 2 & d$h == "b", "c", d$h) # leaves one cell empty
d$f <- runif(n) < 0.5
d$e <- runif(n) < 0.5
d$tr <- as.numeric(d$id <= 6)
d$heap <- pmin(pmax(round(rnorm(n, 2, 4), 1), 0), 5) # ties with both ends
d$gappy <- replace(d$x, c(3, 40), NA)
d$y <- round(sin(d$x) + d$g * d$f + d$tr * d$t + rnorm(n), 4)
d$y[c(which.max(d$x), 5, 17)] <- NA # these rows still count in a basis
write.csv(d, file.path(folder, "formula_data.csv"), row.names = FALSE, quote = FALSE)
new <- transform(d[1:4, ], x = c(0.01, 0.7, 2, 9), gappy = c(0.01, 0.7, 2, 9), heap = c(-1, 0.2, 4.9, 7))

values <- NULL
record <- function(model, what, value, keep = "") {
  values <<- rbind(values, data.frame(model, keep, what, value = sprintf("%.12g", value)))
}
by_lm <- function(model, in_r = model, keep = "") {
  fit <- if (keep == "") lm(as.formula(in_r), d) else eval(bquote(lm(as.formula(in_r), d, .(str2lang(keep)))))
  record(model, "estimate", coef(summary(fit))[, 1], keep)
  record(model, "se", coef(summary(fit))[, 2], keep)
  record(model, "dropped", sum(is.na(coef(fit))), keep)
  record(model, "prediction", suppressWarnings(predict(fit, new)), keep)
}
by_fixest <- function(model, in_r = model) {
  fit <- fixest::feols(as.formula(in_r), d, vcov = "iid", fixef.tol = 1e-11, notes = FALSE)
  record(model, "estimate", coef(fit))
  record(model, "se", fixest::se(fit))
  record(model, "dropped", length(fit$collin.var))
}

for (right in c(
  "poly(x, 1)", "poly(x, 3)", "poly(z, degree=6)", "poly(x, 3, raw=TRUE)", "poly(x, 2)*factor(g)",
  sprintf("ns(x, %d)", c(1:4, 9)), "ns(z, df=3)", "ns(gappy, 4)", "ns(heap, 6)", "h/ns(x, 2)",
  "scale(x)*scale(z)", "scale(gappy)", "scale(x, scale=FALSE)", "scale(x, center=FALSE)",
  "log2(x)", "log10(x) + log1p(x) + asinh(z - 2000)", "as.factor(g)", "h/x", "h/factor(g)", "(h + f)/x",
  "h/(x + heap)", "h/f/x", "x:f", "x*f", "f + x:f", "x:f + x:e", "f:e", "f + f:e", "h:f", "factor(g):h",
  "factor(g)*k", "0 + factor(g):k", "x:factor(g):k"
)) by_lm(paste("y ~", right))
by_lm("y ~ poly(x, 2) + ns(z, 3) + scale(heap)", keep = "id > 3")
by_lm("y ~ center(x)*f", "y ~ scale(x, scale=FALSE)*f")
by_lm("y ~ C(g, ref=2)*x", "y ~ relevel(factor(g), '2')*x")
by_lm("y ~ C(h, ref='c')", "y ~ relevel(factor(h), 'c')")
by_fixest("y ~ tr:C(t, ref=3) | id + t", "y ~ i(t, tr, ref=3) | id + t")
by_fixest("y ~ tr:C(t) | id + t", "y ~ tr:factor(t) | id + t")
by_fixest("y ~ C(g) + x:C(g, ref=2)", "y ~ i(g) + i(g, x, ref=2)")
by_fixest("y ~ x | g^h")
by_fixest("y ~ x | id + f^t")
by_fixest("y ~ x | tr^f^e")
write.csv(values, file.path(folder, "formulas.csv"), row.names = FALSE)
