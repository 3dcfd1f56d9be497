# Writes robust.csv beside this script, from the data sets of make_reference.R:
# Rscript tests/reference/make_robust.R. Needs quantreg and robustbase.

folder <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
model <- y ~ x1 + x2 + x3

rows <- function(method, options, estimate, se = NULL) {
  term <- c("Intercept", "x1", "x2", "x3")[seq_along(estimate)]
  digits <- function(values) if (is.null(values)) "" else sprintf("%.17g", values)
  data.frame(method, options, term, estimate = digits(estimate), se = digits(se))
}

mm_rows <- function(data) {
  # lmrob's tolerances depend on the units, so it gets standardised regressors.
  x <- scale(data[c("x1", "x2", "x3")])
  back <- diag(c(1, 1 / attr(x, "scaled:scale")))
  back[1, -1] <- -attr(x, "scaled:center") / attr(x, "scaled:scale")
  fits <- lapply(1:5, function(seed) {
    set.seed(seed)
    robustbase::lmrob(data$y ~ x, refine.tol = 1e-11, rel.tol = 1e-11, k.max = 5000, max.it = 5000)
  })
  # Some seeds stop at a local minimum of the scale.
  fit <- fits[[which.min(sapply(fits, function(fit) fit$scale))]]
  stopifnot(fit$converged)
  rows("mm", "", back %*% coef(fit), sqrt(diag(back %*% vcov(fit) %*% t(back))))
}

quantile_rows <- function(data, tau) {
  fit <- quantreg::rq(model, tau, data)
  rows("quantile", paste0("tau=", tau), coef(fit), coef(suppressWarnings(summary(fit, se = "nid")))[, 2])
}

tls_rows <- function(data, ratio) {
  x <- data[c("x1", "x2", "x3")]
  normal <- prcomp(cbind(x, data$y / sqrt(ratio)))$rotation[, 4]
  slopes <- -sqrt(ratio) * normal[1:3] / normal[4]
  rows("tls", paste0("ratio=", ratio), c(mean(data$y) - sum(slopes * colMeans(x)), slopes))
}

line_rows <- function(method, data, left, right) {
  points <- sapply(list(left, right), function(w) c(weighted.mean(data$x1, w), weighted.mean(data$y, w)))
  slope <- diff(points[2, ]) / diff(points[1, ])
  rows(method, "", c(points[2, 1] - slope * points[1, 1], slope))
}

values <- do.call(rbind, lapply(c("clustered", "leverage", "badly_scaled", "heavy_tailed"), function(name) {
  data <- read.csv(file.path(folder, paste0(name, ".csv")))
  side <- sign(data$x1 - median(data$x1))
  cbind(data = name, rbind(
    mm_rows(data),
    quantile_rows(data, 0.27),
    quantile_rows(data, 0.71),
    tls_rows(data, 1),
    tls_rows(data, 4),
    line_rows("endpoints", data, data$x1 == min(data$x1), data$x1 == max(data$x1)),
    line_rows("split_means", data, 1 - side, 1 + side)
  ))
}))
write.csv(values, file.path(folder, "robust.csv"), row.names = FALSE, quote = FALSE)
