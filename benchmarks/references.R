# Prints the seconds that one replication of a job takes in R: Rscript references.R JOB SECONDS

plain <- function(k = 4, n = 100) {
  x <- matrix(rnorm(n * k), n)
  list(x = x, X = cbind(1, x), y = drop(x %*% rep(0.2, k)) + rnorm(n))
}
g <- rep(1:40, each = 25)
h <- rep(1:25, 40)
clustered <- function() data.frame(x1 = rnorm(1000), x2 = rnorm(1000), y = rnorm(40)[g] + rnorm(1000), g, h)
fitted <- function() lm(y ~ x, plain())
clustered_fit <- function() lm(y ~ x1 + x2, clustered())
standard_errors <- function(fit) sqrt(diag(chol2inv(fit$qr$qr)) * sum(fit$residuals^2) / fit$df.residual)

prais_winsten <- function(d) {
  z <- cbind(d$y, d$X)
  b <- lm.fit(d$X, d$y)$coefficients
  rho <- 0
  repeat {
    e <- d$y - d$X %*% b
    before <- rho
    rho <- sum(e[-1] * e[-100]) / sum(e[-100]^2)
    w <- rbind(sqrt(1 - rho^2) * z[1, ], z[-1, ] - rho * z[-100, ])
    fit <- lm.fit(w[, -1], w[, 1])
    b <- fit$coefficients
    if (abs(rho - before) < 1e-6) return(standard_errors(fit))
  }
}

pretest <- function(d) {
  repeat {
    fit <- lm.fit(d$X, d$y)
    t <- abs(fit$coefficients / standard_errors(fit))[-1]
    if (!length(t) || min(t) > qt(0.975, fit$df.residual)) return(fit)
    d$X <- d$X[, -1 - which.min(t), drop = FALSE]
  }
}

validated <- function(alpha) {
  with(plain(), {
    top <- max(abs(crossprod(scale(x), y))) / sqrt(100 * 99) / alpha
    glmnet::cv.glmnet(x, y, alpha = alpha, lambda = top * 10^seq(0, -3, length.out = 100))
  })
}

jobs <- list(
  huber = function() with(plain(), summary(MASS::rlm(X, y))),
  lad = function() with(plain(), quantreg::rq.fit.br(X, y)),
  quantile = function() summary(quantreg::rq(y ~ x, 0.25, plain()), se = "nid"),
  mm = local({
    control <- NULL
    function() {
      if (is.null(control)) control <<- robustbase::lmrob.control()
      with(plain(), robustbase::lmrob.fit(X, y, control))
    }
  }),
  tls = function() with(plain(1), svd(cbind(x - mean(x), y - mean(y)), nu = 0)$v),
  endpoints = function() with(plain(1), (y[which.max(x)] - y[which.min(x)]) / diff(range(x))),
  split_means = function() with(plain(1), {
    upper <- x > median(x)
    (mean(y[upper]) - mean(y[!upper])) / (mean(x[upper]) - mean(x[!upper]))
  }),
  wls = function() with(plain(), standard_errors(lm.wfit(X, y, exp(x[, 1])))),
  fgls = function() with(plain(), {
    spread <- lm.fit(X, log(lm.fit(X, y)$residuals^2))$fitted.values
    standard_errors(lm.wfit(X, y, exp(-spread)))
  }),
  prais_winsten = function() prais_winsten(plain()),
  ridge = function() MASS::lm.ridge(y ~ x, plain(), lambda = 100 * 10^seq(-6, 4, length.out = 101)),
  lasso = function() validated(1),
  elastic_net = function() validated(0.5),
  pcr = function() pls::pcr(y ~ x, 2, data = plain(), scale = TRUE),
  pls = function() pls::plsr(y ~ x, 2, data = plain(), scale = TRUE),
  pretest = function() pretest(plain()),
  stepwise = function() {
    d <- with(plain(), data.frame(x, y))
    step(lm(y ~ ., d), trace = 0)
  },
  `2sls` = function() {
    z <- matrix(rnorm(1000), 200)
    v <- rnorm(200)
    x <- 0.3 * rowSums(z) + v
    y <- x + v + rnorm(200)
    estimatr::iv_robust(y ~ x | z, se_type = "classical")
  },
  newey_west = function() sandwich::NeweyWest(fitted(), lag = 4, prewhite = FALSE, adjust = TRUE),
  `hc2(df=satterthwaite)` = function() estimatr::lm_robust(y ~ x, plain(), clusters = 1:100, se_type = "CR2"),
  `cr1(g)` = function() estimatr::lm_robust(y ~ x1 + x2, clustered(), clusters = g, se_type = "stata"),
  `cr1(g, h)` = function() fixest::feols(y ~ x1 + x2, clustered(), cluster = ~ g + h, nthreads = 1),
  `cr2(g)` = function() estimatr::lm_robust(y ~ x1 + x2, clustered(), clusters = g, se_type = "CR2"),
  `cr3(g)` = function() sandwich::vcovCL(clustered_fit(), g, type = "HC3"),
  `wild(g)` = function() sandwich::vcovBS(clustered_fit(), g, R = 399, type = "wild"),
  `pairs(g)` = function() sandwich::vcovBS(clustered_fit(), g, R = 399),
  f_test = function() summary(fitted())$fstatistic,
  breusch_pagan = function() lmtest::bptest(y ~ x, data = plain()),
  white = function() lmtest::bptest(y ~ x, ~ poly(x, degree = 2, raw = TRUE), data = plain()),
  durbin_watson = function() lmtest::dwtest(y ~ x, data = plain()),
  breusch_godfrey = function() lmtest::bgtest(y ~ x, data = plain()),
  reset = function() lmtest::resettest(y ~ x, data = plain()),
  jarque_bera = function() with(plain(), {
    e <- lm.fit(X, y)$residuals
    pchisq(100 * (mean(e^3)^2 / mean(e^2)^3 + (mean(e^4) / mean(e^2)^2 - 3)^2 / 4) / 6, 2, lower.tail = FALSE)
  })
)

arguments <- commandArgs(trailingOnly = TRUE)
job <- jobs[[arguments[1]]]
options(warn = -1)
for (warm_up in 1:3) job()
count <- 2
repeat {
  count <- 2 * count
  taken <- system.time(for (replication in seq_len(count)) job(), gcFirst = FALSE)[["elapsed"]]
  if (taken > as.numeric(arguments[2])) break
}
cat(taken / count)
