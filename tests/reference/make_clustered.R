# Writes clustered_se.csv and joint.csv beside this script, from the data sets there:
# Rscript tests/reference/make_clustered.R. Needs clubSandwich, estimatr, fixest, lmtest and sandwich.

folder <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
errors <- tests <- NULL

record <- function(name, model, method, clusters, pairs) {
  data <- read.csv(file.path(folder, paste0(name, ".csv")))
  if (is.null(data$firm)) data$h <- seq_len(nrow(data)) %% 4
  data$weight <- if (method == "wls") data$w else 1
  parts <- strsplit(model, " | ", fixed = TRUE)[[1]]
  explicit <- as.formula(paste(c(parts[1], gsub("(\\w+)", "factor(\\1)", parts[-1])), collapse = " + "))
  fit <- lm(explicit, data, weights = weight)
  slopes <- grep("^x", names(coef(fit)), value = TRUE)
  terms <- c(if (length(parts) == 1) "(Intercept)", slopes)
  case <- data.frame(data = name, model, method)
  add <- function(inference, se, df) {
    errors <<- rbind(errors, data.frame(case, inference, term = gsub("[()]", "", terms), se = se[terms], df))
  }
  joint <- function(inference, test) for (statistic in c("f_test", "wald(x1, x2)")) {
    result <- unname(test(if (statistic == "f_test") slopes else c("x1", "x2")))
    tests <<- rbind(tests, data.frame(case, inference, statistic, value = result[1], p = result[2]))
  }
  plain <- function(inference, covariance, df) joint(inference, function(tested) {
    t <- coef(fit)[tested] / sqrt(diag(covariance)[tested])
    value <- sum(t * solve(cov2cor(covariance[tested, tested]), t)) / length(t)
    c(value, pf(value, length(t), df, lower.tail = FALSE))
  })
  # The test does not depend on units, but clubSandwich's tolerances do.
  standard <- data
  standard[slopes] <- scale(data[slopes])
  htz <- function(inference, fit, cluster) joint(inference, function(tested) {
    covariance <- clubSandwich::vcovCR(fit, cluster, type = "CR2")
    result <- clubSandwich::Wald_test(fit, clubSandwich::constrain_zero(tested), covariance, test = "HTZ")
    c(result$Fstat, result$p_val)
  })

  plain("classical", vcov(fit), fit$df.residual)
  for (type in c("HC1", "HC3")) plain(tolower(type), sandwich::vcovHC(fit, type = type), fit$df.residual)
  plain("newey_west(3)", sandwich::NeweyWest(fit, 3, prewhite = FALSE, adjust = TRUE), fit$df.residual)

  # Centring costs the slopes nothing and saves estimatr's normal equations some digits.
  robust <- function(cluster, roots, weight) {
    x <- model.matrix(fit)
    run <- function(x) estimatr::lm_robust(I(data$y * roots) ~ 0 + I(x * roots), weights = weight, clusters = cluster)
    raw <- run(x)
    x[, slopes] <- scale(x[, slopes], scale = FALSE)
    centred <- run(x)
    merged <- function(part) setNames(c(raw[[part]][1], centred[[part]][-1]), colnames(x))[terms]
    list(se = merged("std.error"), df = merged("df"))
  }
  by_row <- robust(seq_len(nrow(data)), sqrt(data$weight), rep(1, nrow(data)))
  add("hc2(df=satterthwaite)", by_row$se, by_row$df)
  if (method == "ols") htz("hc2(df=satterthwaite)", lm(explicit, standard), seq_len(nrow(data)))

  for (g in clusters) {
    labels <- unique(data[[g]])
    count <- length(labels)
    cr2 <- robust(data[[g]], 1, data$weight)
    add(sprintf("cr2(%s)", g), cr2$se, cr2$df)
    htz(sprintf("cr2(%s)", g), lm(explicit, standard, weights = weight), data[[g]])
    changes <- sapply(labels, function(label) {
      coef(lm(explicit, data[data[[g]] != label, ], weights = weight))[terms] - coef(fit)[terms]
    })
    jackknife <- tcrossprod(changes) * (count - 1) / count
    add(sprintf("cr3(%s)", g), sqrt(diag(jackknife)), count - 1)
    plain(sprintf("cr3(%s)", g), jackknife, count - 1)
  }

  # fixest's eigenvalues are not accurate for columns of very different sizes.
  if (name == "badly_scaled") return()
  # It raises negative eigenvalues to 1e-16, not to zero. With y in these units, that is negligible.
  data$y <- data$y * 1e6
  absorbed <- fixest::feols(as.formula(model), data, weights = ~weight, fixef.tol = 1e-11, fixef.rm = "none")
  plain(sprintf("cr1(%s)", clusters[1]), vcov(absorbed, cluster = clusters[1]) / 1e12, length(unique(data[[clusters[1]]])) - 1)
  for (pair in pairs) {
    covariance <- suppressWarnings(vcov(absorbed, cluster = data[pair])) / 1e12
    count <- min(sapply(data[pair], function(labels) length(unique(labels))))
    add(sprintf("cr1(%s, %s)", pair[1], pair[2]), sqrt(diag(covariance)), count - 1)
  }
}

for (method in c("ols", "wls")) {
  for (name in c("clustered", "leverage", "badly_scaled", "heavy_tailed")) {
    record(name, "y ~ x1 + x2 + x3", method, "g", list(c("g", "h")))
  }
  for (model in paste("y ~ x1 + x2 |", c("firm", "year + firm"))) {
    record("panel", model, method, c("firm", "year", "industry"), list(c("firm", "year"), c("industry", "year")))
  }
}
write.csv(errors, file.path(folder, "clustered_se.csv"), row.names = FALSE)
write.csv(tests, file.path(folder, "joint.csv"), row.names = FALSE)
