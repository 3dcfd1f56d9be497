# Writes sparse_panel.csv, lone_rows.csv and lone_predictions.csv beside this script:
# Rscript tests/reference/make_lone_rows.R
# Needs fixest.

folder <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
set.seed(20240611, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")

# Firms 11 and 12 have one row. Dropping firm 12's leaves year 7 alone, then firm 13, then year 8.
panel <- rbind(
  expand.grid(year = 1:6, firm = 1:10)[sample(60, 52), ],
  data.frame(year = c(2, 7, 7, 8, 8), firm = c(11, 12, 13, 13, 1))
)
n <- nrow(panel)
panel <- within(panel, {
  z <- rnorm(n); z2 <- rnorm(n); f <- rbinom(n, 1, 0.5); v <- rnorm(n); w <- runif(n, 0.5, 3)
  e <- z + z2 / 2 + v
  y <- e + f + e * f / 2 + rnorm(13)[firm] + rnorm(8)[year] + v + rt(n, 5)
  v <- NULL
})
write.csv(signif(panel, 8), file.path(folder, "sparse_panel.csv"), row.names = FALSE, quote = FALSE)
panel <- read.csv(file.path(folder, "sparse_panel.csv"))
panel$ef <- panel$e * panel$f

values <- predictions <- NULL
for (effects in c("", "| firm", "| firm + year")) for (iv in c(FALSE, TRUE)) for (weighted in c(FALSE, TRUE)) {
  formula <- as.formula(if (iv) paste("y ~ f", effects, "| e + ef ~ z + z2 + z:f") else paste("y ~ e + f + ef", effects))
  weight <- if (weighted) panel$w else rep(1, n)
  fitted <- function(rm) fixest::feols(formula, panel, weights = weight, fixef.tol = 1e-11, fixef.rm = rm, notes = FALSE)
  fit <- fitted("singletons")
  own <- if (iv) c("fit_e", "f", "fit_ef") else c("e", "f", "ef")
  r2 <- fixest::r2(fit, "r2")[[1]]
  adj_r2 <- fixest::r2(fit, "ar2")[[1]]
  if (iv) { # fixest's is the second stage's, and olssim's is of the structural residuals
    used <- fixest::obs(fit)
    y <- panel$y[used]
    share <- sum(weight[used] * resid(fit)^2) / sum(weight[used] * (y - weighted.mean(y, weight[used]))^2)
    adj_r2 <- 1 - share * (1 - adj_r2) / (1 - r2)
    r2 <- 1 - share
  }
  kinds <- list(classical = "iid", hc1 = "hetero", "cr1(firm)" = ~firm, "cr1(year)" = ~year)
  for (inference in names(kinds)) {
    summary <- summary(fit, vcov = kinds[[inference]])
    values <- rbind(values, data.frame(
      effects, iv, weighted, inference, term = c("e", "f", "e:f"), estimate = coef(fit)[own],
      se = fixest::se(summary)[own], df = fixest::degrees_freedom(summary, "t"), rows = nobs(fit),
      r2, adj_r2
    ))
  }
  if (!iv && effects != "") {
    new <- data.frame(firm = c(1, 11, 12, 13), year = c(3, 5, 1, 8), e = c(0.5, -1, 2, 0), f = c(0, 1, 1, 0))
    dummies <- gsub("(\\w+)", "factor(\\1)", sub("|", "+", effects, fixed = TRUE))
    found <- predict(lm(as.formula(paste("y ~ e * f", dummies)), panel, weights = weight), new, se.fit = TRUE)
    predictions <- rbind(predictions, data.frame(effects, weighted, new, estimate = found$fit, se = found$se.fit))
  }
}
write.csv(values, file.path(folder, "lone_rows.csv"), row.names = FALSE)
write.csv(predictions, file.path(folder, "lone_predictions.csv"), row.names = FALSE)
