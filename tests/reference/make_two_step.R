# Writes instruments.csv and two_step_r.csv beside this script: Rscript tests/reference/make_two_step.R
# Needs estimatr and sandwich, and the data sets of make_reference.R.

folder <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
names <- c("clustered", "leverage", "badly_scaled", "heavy_tailed")
read <- function(name) read.csv(file.path(folder, paste0(name, ".csv")))
model <- y ~ x1 + x2 + x3

set.seed(20240811, kind = "Mersenne-Twister", normal.kind = "Inversion")
write.csv(do.call(rbind, lapply(names, function(name) {
  x <- scale(read(name)[c("x1", "x2")])
  n <- nrow(x)
  data.frame(data = name, signif(cbind(
    z1 = x[, 1] + rnorm(n), z2 = 1e4 * (x[, 2] + rt(n, 3)), z3 = 50 + rowSums(x) / 3 + rnorm(n), z4 = rlnorm(n) / 1e3
  ), 8))
})), file.path(folder, "instruments.csv"), row.names = FALSE, quote = FALSE)
instruments <- read("instruments")

rows <- function(method, options, inference, estimate, se, df, formula = "y ~ x1 + x2 + x3") {
  term <- sub("(Intercept)", "Intercept", names(estimate), fixed = TRUE)
  data.frame(model = formula, method, options, inference, term, estimate, se, df)
}

lm_rows <- function(method, options, fit, g) {
  se <- function(covariance) sqrt(diag(covariance))
  b <- setNames(coef(fit), c("Intercept", "x1", "x2", "x3"))
  rbind(
    rows(method, options, "classical", b, se(vcov(fit)), fit$df.residual),
    rows(method, options, "hc3", b, se(sandwich::vcovHC(fit, "HC3")), fit$df.residual),
    rows(method, options, "cr1(g)", b, se(sandwich::vcovCL(fit, g, type = "HC1")), length(unique(g)) - 1)
  )
}

fgls <- function(data, variance, formula = model) {
  data$logs <- log(resid(lm(formula, data))^2)
  data$precision <- exp(-fitted(lm(update(variance, logs ~ .), data)))
  lm(formula, data, weights = precision)
}

prais_winsten <- function(data, steps) {
  x <- model.matrix(model, data)
  n <- nrow(x)
  fit <- lm(model, data)
  for (step in seq_len(steps)) {
    e <- drop(data$y - x %*% coef(fit))
    rho <- sum(e[-1] * e[-n]) / sum(e[-n]^2)
    map <- diag(c(sqrt(1 - rho^2), rep(1, n - 1)))
    map[cbind(2:n, 1:(n - 1))] <- -rho
    fit <- lm(drop(map %*% data$y) ~ 0 + I(map %*% x))
  }
  fit
}

iv_rows <- function(data, options, formula, absorbed = FALSE) {
  types <- c(classical = "classical", hc0 = "HC0", hc1 = "HC1", hc2 = "HC2", hc3 = "HC3", `cr1(g)` = "stata")
  do.call(rbind, lapply(if (absorbed) c("classical", "hc1") else names(types), function(kind) {
    fit <- if (absorbed) {
      estimatr::iv_robust(formula, data, se_type = types[[kind]], fixed_effects = ~g)
    } else if (kind == "cr1(g)") {
      estimatr::iv_robust(formula, data, se_type = types[[kind]], clusters = g)
    } else {
      estimatr::iv_robust(formula, data, se_type = types[[kind]])
    }
    rows("2sls", options, kind, coef(fit), fit$std.error, fit$df, paste0("y ~ x1 + x2 + x3", if (absorbed) " | g"))
  }))
}

values <- do.call(rbind, lapply(names, function(name) {
  data <- cbind(read(name), instruments[instruments$data == name, -1])
  cbind(data = name, rbind(
    lm_rows("fgls", "", fgls(data, ~ x1 + x2 + x3), data$g),
    lm_rows("fgls", "variance=log(w) + x3", fgls(data, ~ log(w) + x3), data$g),
    lm_rows("prais_winsten", "", prais_winsten(data, 200), data$g),
    lm_rows("prais_winsten", "iterate=false", prais_winsten(data, 1), data$g),
    iv_rows(data, "endogenous=x1, instruments=z1", y ~ x1 + x2 + x3 | z1 + x2 + x3),
    iv_rows(data, "endogenous=x1 + x2, instruments=z1 + z2 + z3 + z4", y ~ x1 + x2 + x3 | z1 + z2 + z3 + z4 + x3),
    iv_rows(data, "endogenous=x2, instruments=z2 + z3", y ~ x1 + x2 + x3 | x1 + z2 + z3 + x3, absorbed = TRUE)
  ))
}))
for (column in c("estimate", "se")) values[[column]] <- sprintf("%.13g", values[[column]])
write.csv(values, file.path(folder, "two_step_r.csv"), row.names = FALSE, quote = 4)
