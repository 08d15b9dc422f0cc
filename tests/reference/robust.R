# Robust errors and tests by clubSandwich and sandwich. Run from this folder: Rscript robust.R
library(clubSandwich)
library(sandwich)

# Chicks weighed up to 12 times. Diet is the same for all of a chick's rows.
chicks <- with(ChickWeight, data.frame(weight, Time, Diet, chick = as.integer(as.character(Chick))))
row <- seq_len(nrow(chicks))
chicks <- transform(chicks, heavy = 1 * (weight > 40 + 7 * Time + 30 * sin(row)), wave = cos(row), phase = factor(row %% 3),
                    w = 1 + row %% 7, f = 1 + (row %% 5 == 0) + (row %% 7 == 0), pen = pmin(chick %% 12, 8), row = row)
few <- chicks[row %% 4 == 0, ]

case <- function(response, right, kind, cluster = NULL, weights = NULL, freq_weights = NULL) {
  data <- if (is.null(cluster)) few else chicks
  if (!is.null(freq_weights)) data <- data[rep(seq_len(nrow(data)), data[[freq_weights]]), ]
  data$prior <- if (is.null(weights)) 1 else data[[weights]]
  formula <- reformulate(right, response)
  fit <- if (response == "weight") lm(formula, data, weights = prior) else {
    tight <- glm.control(1e-14, 100)
    glm(formula, binomial, data, control = tight, start = coef(glm(formula, binomial, data, control = tight)))
  }
  units <- if (is.null(cluster)) seq_len(nrow(data)) else data[[cluster]]
  own <- function(term) which(attr(model.matrix(fit), "assign") == match(term, right))
  tested <- setdiff(right, "factor(pen)")
  if (kind %in% c("CR2", "HC2", "HC3")) {
    # The weights are precisions, which is what inverse_var says.
    club <- vcovCR(fit, units, type = sub("HC", "CR", kind), inverse_var = TRUE)
    covariance <- if (kind == "CR2") as.matrix(club) else vcovHC(fit, kind)
    df <- coef_test(fit, club, test = "Satterthwaite")$df_Satt
    tests <- lapply(tested, function(term) with(Wald_test(fit, constrain_zero(own(term)), club, test = "HTZ"), c(Fstat, df_denom, p_val)))
  } else {
    # vcovCL's defaults are Stata's factors, with or without clusters.
    covariance <- if (kind == "HC0") vcovHC(fit, "HC0") else vcovCL(fit, units)
    spare <- if (response != "weight") Inf else if (kind == "CR1") length(unique(units)) - 1 else fit$df.residual
    df <- rep(spare, length(coef(fit)))
    tests <- lapply(tested, function(term) {
      b <- coef(fit)[own(term)]
      wald <- drop(b %*% solve(covariance[own(term), own(term)], b))
      c(if (is.finite(spare)) wald / length(b) else wald, spare, pf(wald / length(b), length(b), spare, lower.tail = FALSE))
    })
  }
  options <- Filter(Negate(is.null), list(cov_type = kind, cluster = cluster, weights = weights, freq_weights = freq_weights))
  list(response = response, right = right, options = options, std_error = unname(sqrt(diag(covariance))), df = df,
       tests = setNames(tests, tested))
}

right <- c("Diet", "phase", "Time", "wave")
cases <- list()
for (response in c("weight", "heavy")) {
  for (rows in list(list(), list(freq_weights = "f"), list(weights = "w"))[seq_len(2 + (response == "weight"))]) {
    add <- function(...) cases[[length(cases) + 1]] <<- do.call(case, c(list(response, ...), rows))
    for (kind in c("HC0", "HC1", "HC2", "HC3")) add(right, kind)
    add(right, "CR1", cluster = "chick")
    add(right, "CR2", cluster = "chick")
    add(right, "CR2", cluster = "pen")
    add(c("factor(pen)", right[-1]), "CR2", cluster = "pen")
  }
}
versions <- sapply(c("clubSandwich", "sandwich"), function(name) as.character(packageVersion(name)), simplify = FALSE)
lines <- sapply(cases, jsonlite::toJSON, digits = I(11), auto_unbox = TRUE, na = "string")
cat('{"versions": ', jsonlite::toJSON(versions, auto_unbox = TRUE), ', "cases": [\n', paste(lines, collapse = ",\n"), "\n]}\n",
    sep = "", file = "robust.json")
