# Writes weighted.csv: what lmtest and sandwich give with and without weights. Run it in this folder.
library(lmtest)
library(sandwich)

i <- 1:24
d <- data.frame(x = sin(i) + i / 10, w = 1 + i %% 5, g = i %% 6)
d$y <- 1 + d$x + cos(i^2)
weighted <- lm(y ~ x, d, weights = w)
f <- fitted(weighted)
r <- sqrt(d$w)
se <- function(...) sqrt(vcovCL(weighted, ~g, ...)[2, 2])

values <- c(
  resettest = resettest(weighted)$statistic[[1]],
  bgtest = bgtest(weighted)$statistic[[1]],
  anova = anova(weighted, lm(y ~ x + I(f^2) + I(f^3), d, weights = w))$F[2],
  bgtest_scaled = bgtest(lm(I(r * y) ~ 0 + r + I(r * x), d))$statistic[[1]],
  vcovCL = se(),
  vcovCL_HC0 = se(type = "HC0"),
  vcovCL_HC0_unadjusted = se(type = "HC0", cadjust = FALSE)
)
write.csv(data.frame(name = names(values), value = values), "weighted.csv", row.names = FALSE)
