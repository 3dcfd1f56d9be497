# Writes shrinkage.csv beside this script: Rscript tests/reference/make_shrinkage.R
# Needs glmnet and pls. Folds are single rows, so that no random assignment has to be shared.

folder <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
model <- y ~ x1 + x2 + x3
converged <- list(thresh = 1e-20)

rows <- function(model, method, options, estimate, se = NA) {
  term <- sub("(Intercept)", "Intercept", names(estimate), fixed = TRUE)
  term <- gsub("factor\\(g\\)([0-9]+)", "C(g)[T.\\1]", term)
  data.frame(model, method, options, term, estimate = sprintf("%.17g", estimate), se = sprintf("%.17g", se))
}

lasso_rows <- function(data) {
  x <- as.matrix(data[c("x1", "x2", "x3")])
  n <- nrow(x)
  largest <- max(abs(cov(scale(x), data$y))) * sqrt((n - 1) / n)
  given <- signif(largest / 5, 3)
  fit <- glmnet::glmnet(x, data$y, lambda = given, control = converged)
  tuned <- glmnet::cv.glmnet(
    x, data$y, lambda = largest * 10^seq(0, -3, length.out = 100), foldid = 1:n, grouped = FALSE, control = converged
  )
  rbind(
    rows(deparse(model), "lasso", paste0("penalty=", given), coef(fit)[, 1]),
    rows(deparse(model), "lasso", paste0("folds=", n), coef(tuned, s = "lambda.min")[, 1])
  )
}

component_rows <- function(data, method, fitter) {
  do.call(rbind, lapply(1:3, function(count) {
    fit <- fitter(model, ncomp = count, data = data, scale = TRUE)
    estimate <- drop(coef(fit, intercept = TRUE)) / c(1, fit$scale)
    rows(deparse(model), method, paste0("components=", count), estimate)
  }))
}

step_rows <- function(data) {
  cases <- expand.grid(
    model = c("y ~ x1 * x2 * x3 + w", "y ~ x1 + x2 * w + x3 + C(g)"), criterion = c("aic", "bic"),
    stringsAsFactors = FALSE
  )
  do.call(rbind, Map(function(text, criterion) {
    whole <- lm(as.formula(sub("C(", "factor(", text, fixed = TRUE)), data)
    fit <- step(whole, direction = "backward", k = if (criterion == "aic") 2 else log(nrow(data)), trace = 0)
    rows(text, "stepwise", paste0("criterion=", criterion), coef(fit), sqrt(diag(vcov(fit))))
  }, cases$model, cases$criterion))
}

values <- do.call(rbind, lapply(c("clustered", "leverage", "badly_scaled", "heavy_tailed"), function(name) {
  data <- read.csv(file.path(folder, paste0(name, ".csv")))
  cbind(data = name, rbind(
    lasso_rows(data), component_rows(data, "pcr", pls::pcr), component_rows(data, "pls", pls::plsr), step_rows(data)
  ))
}))
write.csv(values, file.path(folder, "shrinkage.csv"), row.names = FALSE, quote = FALSE)
