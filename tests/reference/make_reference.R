# Writes the data sets and values.csv beside this script: Rscript tests/reference/make_reference.R
# Needs MASS, quantreg and sandwich. The tests read the written files and do not need R.

folder <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
model <- y ~ x1 + x2 + x3

unequal_clusters <- function(sizes) sample(rep(seq_along(sizes), sizes))

designs <- list(
  clustered = function(n = 60) {
    g <- unequal_clusters(c(1, 2, 4, 5, 7, 9, 12, 20))
    x1 <- rnorm(8)[g] + rnorm(n)
    x2 <- 0.6 * x1 + rnorm(n)
    x3 <- runif(n, -1, 3)
    y <- 1 + 2 * x1 - x2 + 0.5 * x3 + rnorm(8)[g] + rnorm(n)
    data.frame(y, x1, x2, x3, w = runif(n, 0.5, 2), g)
  },
  leverage = function(n = 31) {
    x1 <- c(rnorm(n - 1), 14)
    x2 <- rlnorm(n, 0, 1.2)
    x3 <- rnorm(n)
    sd <- 0.5 + abs(x1)
    y <- -2 + x1 + 0.3 * x2 + rnorm(n, 0, sd)
    data.frame(y, x1, x2, x3, w = 1 / sd^2, g = unequal_clusters(c(2, 3, 6, 9, 11)))
  },
  badly_scaled = function(n = 45) {
    x1 <- rnorm(n, 5e6, 1e6)
    x2 <- rnorm(n, 0, 1e-5)
    x3 <- 2000 + runif(n, 0, 20)
    y <- 300 + 4e-5 * x1 + 2e6 * x2 - 1.5 * x3 + rnorm(n, 0, 25)
    data.frame(y, x1, x2, x3, w = rlnorm(n, 4, 1), g = 10 * unequal_clusters(c(3, 4, 6, 8, 10, 14)))
  },
  heavy_tailed = function(n = 80) {
    x1 <- rnorm(n)
    x2 <- rexp(n)
    x3 <- rt(n, 4)
    y <- 0.5 - x1 + 2 * x2 + exp(0.5 * x1) * rt(n, 1.5)
    data.frame(y, x1, x2, x3, w = exp(-x1), g = unequal_clusters(c(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 13)))
  }
)

rows <- function(method, options, inference, estimate, se = NA, df = NA) {
  term <- c("Intercept", "x1", "x2", "x3")
  data.frame(method, options, inference, term, estimate = unname(estimate), se = unname(se), df)
}

least_squares_rows <- function(method, options, fit, g) {
  n <- length(g)
  newey_west <- function(lags) sandwich::NeweyWest(fit, lag = lags, prewhite = FALSE, adjust = TRUE)
  by_row <- c(
    list(classical = vcov(fit)),
    setNames(lapply(paste0("HC", 0:5), function(type) sandwich::vcovHC(fit, type = type)), paste0("hc", 0:5)),
    list(newey_west = newey_west(floor(4 * (n / 100)^(2 / 9))), `newey_west(3)` = newey_west(3))
  )
  by_cluster <- list(
    `cr0(g)` = sandwich::vcovCL(fit, cluster = g, type = "HC0", cadjust = FALSE),
    `cr0(g, adjust=true)` = sandwich::vcovCL(fit, cluster = g, type = "HC0", cadjust = TRUE),
    `cr1(g)` = sandwich::vcovCL(fit, cluster = g, type = "HC1", cadjust = TRUE)
  )
  stack <- function(covariances, df) {
    do.call(rbind, lapply(names(covariances), function(name) {
      rows(method, options, name, coef(fit), sqrt(diag(covariances[[name]])), df)
    }))
  }
  rbind(stack(by_row, n - 4), stack(by_cluster, length(unique(g)) - 1))
}

ridge_rows <- function(options, data, penalty) {
  rows("ridge", options, "", coef(MASS::lm.ridge(model, data, lambda = penalty)))
}

# Unlike lm.ridge's own criterion, this one counts the intercept: RSS / (n - 1 - trace)^2.
gcv_penalty <- function(data) {
  n <- nrow(data)
  x <- scale(data[c("x1", "x2", "x3")]) * sqrt(n / (n - 1))
  penalties <- n * 10^seq(-6, 4, length.out = 101)
  score <- function(penalty) {
    smoother <- x %*% solve(crossprod(x) + diag(penalty, 3), t(x))
    sum((data$y - mean(data$y) - smoother %*% data$y)^2) / (n - 1 - sum(diag(smoother)))^2
  }
  penalties[which.min(sapply(penalties, score))]
}

huber_rows <- function(options, data, k) {
  fit <- MASS::rlm(model, data, psi = MASS::psi.huber, k = k, maxit = 5000, acc = 1e-12)
  stopifnot(fit$converged)
  rows("huber", options, "classical", coef(fit), coef(summary(fit))[, 2], nrow(data) - 4)
}

lad_rows <- function(data) {
  fit <- quantreg::rq(model, data = data)
  # summary() warns wherever the two neighbouring quantile fits cross, which is usual in small samples.
  se <- coef(suppressWarnings(summary(fit, se = "nid")))[, 2]
  rows("lad", "", "classical", coef(fit), se, nrow(data) - 4)
}

set.seed(20240607, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")
values <- do.call(rbind, lapply(names(designs), function(name) {
  path <- file.path(folder, paste0(name, ".csv"))
  write.csv(signif(designs[[name]](), 8), path, row.names = FALSE, quote = FALSE)
  data <- read.csv(path) # so that the values belong to exactly the digits in the file
  cbind(data = name, rbind(
    least_squares_rows("ols", "", lm(model, data), data$g),
    least_squares_rows("wls", "weights=w", lm(model, data, weights = w), data$g),
    ridge_rows("penalty=0.5", data, 0.5),
    ridge_rows("penalty=5", data, 5),
    ridge_rows("penalty=gcv", data, gcv_penalty(data)),
    huber_rows("", data, 1.345),
    huber_rows("k=2", data, 2),
    lad_rows(data)
  ))
}))

for (column in c("estimate", "se")) {
  values[[column]] <- ifelse(is.na(values[[column]]), NA, sprintf("%.17g", values[[column]]))
}
write.csv(values, file.path(folder, "values.csv"), row.names = FALSE, na = "", quote = match("inference", names(values)))
