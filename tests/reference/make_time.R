# Writes gaps.csv and time.csv beside this script: Rscript tests/reference/make_time.R
# Needs fixest.

library(fixest)
folder <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
set.seed(20240917, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")

# Every second year, shuffled, with a sixth of the rows absent.
gaps <- expand.grid(year = seq(1950, 2008, 2), firm = 1:4)
gaps$x <- as.numeric(arima.sim(list(ar = 0.6), 120))
gaps$y <- gaps$x + as.numeric(arima.sim(list(ar = 0.6), 120))
gaps <- gaps[sample(120, 100), ]
gaps$x[c(7, 40)] <- NA
write.csv(signif(gaps, 8), file.path(folder, "gaps.csv"), row.names = FALSE, quote = FALSE)
gaps <- read.csv(file.path(folder, "gaps.csv"))

values <- NULL
add <- function(rows, model, own, lags = NA) {
  data <- if (rows == "all") gaps else gaps[gaps$firm == 1, ]
  # In a single series, fixest's NW takes rows for periods, so it is compared where none is absent.
  if (rows == "unbroken") data <- transform(na.omit(data), year = rank(year))
  fit <- feols(own, data, panel.id = ~ firm + year, notes = FALSE)
  if (is.na(lags)) {
    covariance <- vcov(fit, "iid")
  } else {
    # Without fixest's own small-sample factors, and with n / (n - k).
    plain <- ssc(K.adj = FALSE, G.adj = FALSE)
    covariance <- vcov(fit, NW(lags) ~ firm + year, ssc = plain) * nobs(fit) / (nobs(fit) - fit$nparams)
  }
  last <- length(coef(fit))
  inference <- if (is.na(lags)) "classical" else paste0("newey_west(", lags, ")")
  values <<- rbind(values, data.frame(
    rows, model, inference, n = nobs(fit), estimate = coef(fit)[[last]], se = sqrt(covariance[last, last])
  ))
}
add("all", "y ~ lag(x, within=firm)", y ~ l(x))
add("all", "y ~ lag(x, 2, within=firm)", y ~ l(x, 2))
add("all", "y ~ x + lag(x, 3, within=firm) | firm", y ~ x + l(x, 3) | firm)
add("all", "diff(y, within=firm) ~ diff(x, within=firm)", d(y) ~ d(x))
add("all", "y ~ lag(x, within=firm)", y ~ l(x), 2)
add("all", "y ~ x | firm", y ~ x | firm, 3)
add("one", "y ~ lag(x)", y ~ l(x))
add("unbroken", "y ~ x", y ~ x, 3)
write.csv(values, file.path(folder, "time.csv"), row.names = FALSE)
