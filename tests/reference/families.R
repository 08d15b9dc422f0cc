# Searches in the other families, by step, stepAIC, coxph and sandwich. Run from this folder: Rscript families.R
library(MASS)
library(survival)
library(sandwich)
invisible(Sys.setlocale("LC_COLLATE", "C"))

# Levels in alphabetical order, as they are when read from text.
plain <- function(data) {
  data <- as.data.frame(data)
  data[] <- lapply(data, function(column) if (is.factor(column)) factor(as.character(column)) else column)
  data
}
data <- NULL
tight <- glm.control(1e-13, 200)
fitters <- list(
  ols = function(formula, data) bquote(lm(.(formula), data)),
  logit = function(formula, data) bquote(glm(.(formula), binomial, data, control = tight)),
  probit = function(formula, data) bquote(glm(.(formula), binomial("probit"), data, control = tight)),
  poisson = function(formula, data) bquote(glm(.(formula), poisson, data, control = tight)),
  negbin = function(formula, data) bquote(glm.nb(.(formula), data, control = glm.control(1e-11, 200))),
  gamma = function(formula, data) bquote(glm(.(formula), Gamma("log"), data, control = tight)),
  cox = function(formula, data) bquote(coxph(.(formula), data, eps = 1e-11, iter.max = 100))
)

log_likelihood <- function(fit) {
  if (!identical(fit$family$family, "Gamma")) return(logLik(fit))
  shape <- gamma.shape(fit, it.lim = 100, eps.max = 1e-12)$alpha
  structure(sum(dgamma(fit$y, shape, shape / fitted(fit), log = TRUE)), df = fit$rank + 1)
}
# statsmodels does not count the variance of OLS.
criterion <- function(fit, k) {
  found <- log_likelihood(fit)
  -2 * c(found) + k * (attr(found, "df") - identical(class(fit), "lm"))
}
# step() would take the Gamma's dispersion from each model's deviance, so it is given the criterion itself.
extractAIC.exact <- function(fit, scale, k = 2, ...) c(fit$rank, criterion(fit, k))
exact_gamma <- function(formula, data) structure(modifyList(eval(fitters$gamma(formula, data)), list(call = match.call())), class = c("exact", "glm", "lm"))
add1.exact <- stats:::add1.default
drop1.exact <- stats:::drop1.default

search <- function(model, package, name, response, terms, fixed = NULL, direction = "both", by = "aic", rows = NULL) {
  data <<- plain(get(name, paste0("package:", package)))
  if (!is.null(rows)) data <<- data[eval(parse(text = rows), data), ]
  upper <- reformulate(c(terms, fixed), response, env = globalenv())
  lower <- reformulate(c("1", fixed), response, env = globalenv())
  data <<- na.omit(data[all.vars(upper)])
  start <- if (direction == "backward") upper else lower
  fit <- if (model == "gamma") eval(bquote(exact_gamma(.(start), data))) else eval(fitters[[model]](start, data), globalenv())
  k <- if (by == "aic") 2 else log(if (model == "cox") fit$nevent else nrow(data))
  stepper <- if (model == "negbin") stepAIC else step
  keep <- function(fit, aic) list(criterion(fit, k))
  final <- stepper(fit, list(lower = lower, upper = upper), direction = direction, k = k, trace = 0, keep = keep)
  found <- list(
    model = model, package = package, name = name, rows = rows, direction = direction, criterion = by,
    formula = paste(response, "~", paste(c(terms, fixed), collapse = " + ")),
    moves = I(gsub(" ", "", final$anova$Step[-1])), scores = I(unlist(final$keep)),
    estimates = as.list(na.omit(coef(final))), errors = as.list(na.omit(sqrt(diag(vcov(final))))), theta = final$theta
  )
  if (model == "cox") {
    curves <- survfit(final, data[1:5, ])
    at <- round(median(final$y[, 1]))
    found <- c(found, list(
      c_index = concordance(final)$concordance, c_error = sqrt(concordance(final)$var), at = at,
      risks = 1 - c(summary(curves, times = at)$surv), zph = cox.zph(final)$table[, "chisq"] |> as.list(),
      martingale = unname(residuals(final)[1:5]), deviance = unname(residuals(final, "deviance")[1:5])
    ))
  } else if (model != "ols") {
    found$deviance_explained <- 1 - final$deviance / final$null.deviance
  }
  Filter(Negate(is.null), found)
}

quine_terms <- c("Eth", "Sex", "Age", "Lrn", "Eth:Sex", "Eth:Age", "Sex:Age", "Eth:Lrn")
claims <- c("factor(District)", "Group", "Age", "Group:Age")
cars <- c("Type", "Horsepower", "MPG.city", "Origin", "DriveTrain", "Width", "Length", "Horsepower:Origin")
veterans <- c("trt", "karno", "diagtime", "age", "prior", "trt:karno")
lungs <- c("age", "sex", "ph.ecog", "ph.karno", "pat.karno", "wt.loss")
grid <- list(
  list("poisson", "MASS", "quine", "Days", quine_terms),
  list("poisson", "MASS", "Insurance", "Claims", claims, "offset(log(Holders))"),
  list("poisson", "MASS", "ships", "incidents", c("type", "factor(year)", "factor(period)"), "offset(log(service))", rows = "service > 0"),
  list("negbin", "MASS", "quine", "Days", quine_terms),
  list("negbin", "MASS", "epil", "y", c("trt", "lbase", "lage", "V4", "trt:lbase"), "offset(log(age))"),
  list("gamma", "MASS", "Cars93", "Price", cars),
  list("gamma", "MASS", "Cars93", "Price", cars[1:5], "offset(log(Weight))"),
  list("logit", "MASS", "birthwt", "low", c("age", "factor(race)", "smoke", "ht", "ui"), "offset(-log(lwt))"),
  list("probit", "MASS", "birthwt", "low", c("age", "lwt", "factor(race)", "smoke", "ht", "ui", "smoke:ui")),
  list("probit", "MASS", "Pima.tr", "type", c("npreg", "glu", "bp", "skin", "bmi", "ped"), "offset(age / 50)"),
  list("ols", "MASS", "Cars93", "Price", cars[1:5], "offset(Length / 10)"),
  list("cox", "survival", "veteran", "Surv(time, status)", c("celltype", veterans)),
  list("cox", "survival", "veteran", "Surv(time, status)", veterans, "strata(celltype)"),
  list("cox", "survival", "lung", "Surv(time, status)", lungs),
  list("cox", "survival", "lung", "Surv(ceiling(time / 90), status)", lungs[-2], c("strata(sex)", "offset(meal.cal / 5000)")),
  list("cox", "survival", "pbc", "Surv(time, status == 2)", c("age", "sex", "log(bili)", "albumin", "factor(edema)", "log(protime)", "platelet"))
)
searches <- list()
for (case in grid) for (rule in list(c("both", "aic"), c("backward", "bic"))) {
  searches <- c(searches, list(do.call(search, c(case, direction = rule[1], by = rule[2]))))
}

errors <- function(covariance) as.list(sqrt(diag(covariance)))
shares <- glm(Catholic / 100 ~ Fertility + Agriculture + Education, quasibinomial, swiss, control = tight)
eyes <- Surv(futime, status) ~ trt + risk + laser
seizures <- glm(y ~ trt + lbase + V4, poisson, epil, control = tight)
prices <- glm(Price ~ Horsepower + Type, Gamma("log"), Cars93, control = tight)
fixed <- list(
  fractional = list(estimates = as.list(coef(shares)), errors = errors(sandwich(shares))),
  cox_clustered = errors(vcov(coxph(eyes, plain(retinopathy), cluster = id))),
  cox_robust = errors(vcov(coxph(eyes, plain(retinopathy), robust = TRUE))),
  poisson_clustered = errors(vcovCL(seizures, epil$subject)),
  poisson_hc3 = errors(vcovHC(seizures, "HC3")),
  gamma_hc0 = errors(sandwich(prices)),
  gamma_f = drop1(prices, test = "F")[-1, "Pr(>F)"]
)
writeLines(jsonlite::toJSON(list(searches = searches, fixed = fixed), auto_unbox = TRUE, digits = I(12)), "families.json")
