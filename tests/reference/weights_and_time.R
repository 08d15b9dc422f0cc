# Sampling weights by survey, and Newey-West errors by sandwich. Run from this folder: Rscript weights_and_time.R
library(survey)
library(sandwich)
tight <- glm.control(1e-14, 100)

# Chicks weighed up to 12 times, with made-up sampling weights that depend on the outcome.
chicks <- with(ChickWeight, data.frame(weight, Time, Diet, Chick, row = seq_along(Time)))
chicks <- transform(chicks, heavy = 1 * (weight > 40 + 7 * Time + 30 * sin(row)), wave = cos(row))
chicks$w <- (1 + chicks$row %% 7) * (4.5 - 3 * chicks$heavy)
right <- c("Diet", "Time", "wave")
surveyed <- function(response, cluster) {
  design <- svydesign(ids = if (is.null(cluster)) ~1 else reformulate(cluster), weights = ~w, data = chicks)
  family <- if (response == "heavy") quasibinomial() else gaussian()
  fit <- svyglm(reformulate(right, response), design, family = family, control = tight)
  tests <- lapply(right, function(term) with(regTermTest(fit, term), c(Ftest, ddf, p)))
  list(response = response, cluster = cluster, coefficients = unname(coef(summary(fit))), tests = setNames(tests, right),
       intervals = unname(confint(fit)))
}

# Monthly road deaths in Great Britain.
roads <- transform(as.data.frame(Seatbelts), high = 1 * (DriversKilled > 120))
newey_west <- function(response, lags) {
  formula <- reformulate(c("kms", "PetrolPrice", "law"), response)
  fit <- if (response == "high") glm(formula, binomial, roads, control = tight) else lm(formula, roads)
  covariance <- NeweyWest(fit, lag = lags, prewhite = FALSE, adjust = FALSE)
  list(response = response, lags = lags, estimate = unname(coef(fit)), std_error = unname(sqrt(diag(covariance))))
}

cases <- list(
  versions = sapply(c("survey", "sandwich"), function(name) as.character(packageVersion(name)), simplify = FALSE),
  survey = Map(surveyed, rep(c("weight", "heavy"), 2), list(NULL, NULL, "Chick", "Chick"), USE.NAMES = FALSE),
  newey_west = Map(newey_west, rep(c("DriversKilled", "high"), each = 3), c(0, 4, 12), USE.NAMES = FALSE)
)
cat(jsonlite::toJSON(cases, digits = I(11), auto_unbox = TRUE, null = "null"), "\n", sep = "", file = "weights_and_time.json")
