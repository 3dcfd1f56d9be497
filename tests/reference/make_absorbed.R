# Writes panel.csv and absorbed.csv beside this script: Rscript tests/reference/make_absorbed.R
# Needs fixest and sandwich.

folder <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
set.seed(20240608, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")

panel <- expand.grid(year = 1:7, firm = 1:12)[sample(84, 70), ]
panel$industry <- (panel$firm - 1) %/% 3 + 1
panel$x1 <- rnorm(12)[panel$firm] + rnorm(70)
panel$x2 <- 1000 * rexp(70)
panel$w <- runif(70, 0.5, 3)
panel$y <- with(panel, x1 - x2 / 500 + rnorm(12)[firm] + rnorm(7)[year] + rt(70, 4))
write.csv(signif(panel, 8), file.path(folder, "panel.csv"), row.names = FALSE, quote = FALSE)
panel <- read.csv(file.path(folder, "panel.csv"))

values <- NULL
for (effects in c("firm", "year + firm")) for (method in c("ols", "wls")) {
  model <- paste("y ~ x1 + x2 |", effects)
  weight <- if (method == "wls") panel$w else rep(1, nrow(panel))
  absorbed <- fixest::feols(as.formula(model), panel, weights = weight, fixef.tol = 1e-11, fixef.rm = "none")
  dummies <- lm(as.formula(paste("y ~ x1 + x2 +", gsub("(\\w+)", "factor(\\1)", effects))), panel, weights = weight)
  add <- function(inference, covariance, df) {
    term <- c("x1", "x2")
    se <- sqrt(diag(covariance))[term]
    values <<- rbind(values, data.frame(model, method, inference, term, estimate = coef(dummies)[term], se, df))
  }
  add("classical", vcov(dummies), dummies$df.residual)
  for (type in c("HC1", "HC3")) add(tolower(type), sandwich::vcovHC(dummies, type = type), dummies$df.residual)
  for (g in c("firm", "year", "industry")) {
    add(paste0("cr1(", g, ")"), vcov(absorbed, cluster = g), length(unique(panel[[g]])) - 1)
  }
}
write.csv(values, file.path(folder, "absorbed.csv"), row.names = FALSE)
