# Writes diagnostics.csv beside this script: Rscript tests/reference/make_diagnostics.R
# Needs lmtest. The tests read the written file and do not need R.

suppressMessages(library(lmtest))
folder <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
read <- function(name) read.csv(file.path(folder, paste0(name, ".csv")))
sets <- sapply(c("clustered", "leverage", "badly_scaled", "heavy_tailed"), read, simplify = FALSE)
sets$long <- rbind(sets$clustered, sets$heavy_tailed)
models <- c(
  "y ~ x1 + x2 + x3" = "x1 + x2 + x3",
  "y ~ x1 + x2 + x3 - 1" = "x1 + x2 + x3 - 1",
  "y ~ x1 + x2 + x3 | g" = "x1 + x2 + x3 + factor(g)"
)

# dwtest's exact p-value loses digits to cancellation as n nears 100. This is Imhof's integral for it.
imhof <- function(x, d) {
  residual_space <- qr.Q(qr(x), complete = TRUE)[, -seq_len(ncol(x))]
  w <- svd(diff(residual_space))$d^2 - d
  f <- Vectorize(function(u) sin(sum(atan(w * u)) / 2) / (u * prod(1 + (w * u)^2)^0.25))
  0.5 - integrate(f, 0, Inf, rel.tol = 1e-13)$value / pi
}

statistics <- function(data, right, weighted) {
  if (grepl("factor", right)) data <- data[data$g %in% data$g[duplicated(data$g)], ] # no lone rows
  data$w <- if (weighted) data$w else 1
  r2 <- function(formula) summary(lm(as.formula(formula), data, weights = w))$r.squared
  fit <- lm(as.formula(paste("y ~", right)), data, weights = w)
  vif <- sapply(c("x1", "x2", "x3"), function(x) 1 / (1 - r2(paste(x, "~", sub(x, "1", right)))))
  # lmtest is given the weighted regression, since its tests do not treat weights as inverse variances.
  x <- model.matrix(fit) * sqrt(data$w)
  y <- data$y * sqrt(data$w)
  solved <- lm(y ~ x - 1)
  z <- scale(data[c("x1", "x2", "x3")])
  dummies <- grepl("factor", right)
  result <- function(test) c(test$statistic, test$p.value)
  found <- list(
    r2 = c(summary(fit)$r.squared, NA),
    adj_r2 = c(summary(fit)$adj.r.squared, NA),
    sigma2 = c(sigma(fit)^2, NA),
    max_vif = c(max(vif), NA),
    breusch_pagan = result(bptest(solved, if (dummies) ~ z + factor(data$g) else ~z)),
    breusch_godfrey = result(bgtest(solved)),
    `breusch_godfrey(3)` = result(bgtest(solved, 3))
  )
  if (weighted) {
    f <- drop(scale(fitted(fit), center = !grepl("- 1", right)))
    comparison <- anova(solved, lm(y ~ x + I(f^2 * sqrt(data$w)) + I(f^3 * sqrt(data$w)) - 1))
    found$reset <- c(comparison$F[2], comparison$`Pr(>F)`[2])
  } else {
    found$reset <- result(resettest(fit))
  }
  if (!dummies) {
    found$white <- result(bptest(solved, ~ poly(z, degree = 2, raw = TRUE)))
    found$durbin_watson <- result(dwtest(solved, iterations = 1000))
    if (nrow(x) %in% 70:99) {
      p <- imhof(x, found$durbin_watson[1])
      stopifnot(abs(p - found$durbin_watson[2]) < 1e-6)
      found$durbin_watson[2] <- p
    }
  }
  digits <- function(j) sprintf("%.17g", sapply(found, `[`, j))
  data.frame(statistic = names(found), value = digits(1), p = digits(2))
}

cases <- expand.grid(data = names(sets), model = names(models), method = c("ols", "wls"), stringsAsFactors = FALSE)
values <- do.call(rbind, Map(function(data, model, method) {
  cbind(data, model, method, statistics(sets[[data]], models[[model]], method == "wls"))
}, cases$data, cases$model, cases$method))
write.csv(values, file.path(folder, "diagnostics.csv"), row.names = FALSE, quote = FALSE)
