# Writes logit_se.csv. Run from this folder.
library(sandwich)
data <- read.csv("clustered.csv")
data$d <- as.numeric(data$y > median(data$y))
fit <- glm(d ~ x1 + x2, binomial, data, epsilon = 1e-14)
fit <- update(fit, start = coef(fit)) # glm's weights are those before its last step
covariances <- list(
  hc0 = vcovHC(fit, "HC0"), hc1 = vcovHC(fit, "HC1"), hc2 = vcovHC(fit, "HC2"), hc3 = vcovHC(fit, "HC3"),
  "cr0(g)" = vcovCL(fit, data$g, type = "HC0", cadjust = FALSE), "cr1(g)" = vcovCL(fit, data$g, type = "HC1")
)
se <- sapply(covariances, function(v) sqrt(diag(v)))
rows <- data.frame(inference = colnames(se)[col(se)], term = rownames(se)[row(se)], se = c(se))
write.csv(rows, "logit_se.csv", row.names = FALSE)
