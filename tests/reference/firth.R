# Firth's estimates by brglm2. Run from this folder: Rscript firth.R
library(brglm2)
cars <- transform(mtcars, f = rep(1:4, 8))
fit <- function(formula, weights = rep(1, 32)) {
  environment(formula) <- environment()
  m <- glm(formula, binomial, cars, weights, method = "brglmFit", type = "AS_mean", epsilon = 1e-12, maxit = 5000, slowit = 0.3)
  stopifnot(m$converged)
  list(estimate = unname(coef(m)), std_error = unname(sqrt(diag(vcov(m)))), fitted = unname(fitted(m)))
}
output <- list(
  brglm2 = as.character(packageVersion("brglm2")),
  levels = fit(am ~ factor(gear) + hp),
  complete = fit(am ~ wt + qsec + mpg + gear),
  repeated = fit(am ~ factor(gear) + hp, cars$f),
  finite = fit(am ~ wt + hp)
)
jsonlite::write_json(output, "firth.json", digits = 12, auto_unbox = TRUE, pretty = TRUE)
