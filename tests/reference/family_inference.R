# Errors and tests of the other families' fixed models. Run from this folder: Rscript family_inference.R
suppressMessages(for (name in c("MASS", "survival", "survey", "brglm2", "clubSandwich")) library(name, character.only = TRUE))
tight <- glm.control(1e-13, 200)
figures <- function(estimate, std_error, ...) list(estimate = unname(estimate), std_error = unname(std_error), ...)
plainly <- function(fit) figures(na.omit(coef(fit)), sqrt(diag(vcov(fit)))[!is.na(coef(fit))])
clustered <- function(fit, cluster) with(coef_test(fit, "CR2", cluster = cluster), figures(beta, SE, df_denom = df_Satt, pvalue = p_Satt))
surveyed <- function(formula, family, ids = ~1) {
  fit <- svyglm(formula, svydesign(ids, weights = ~Weight, data = Cars93), family = family, control = tight)
  figures(coef(fit), SE(fit), pvalue = unname(coef(summary(fit))[, 4]))
}
seizures <- y ~ lbase + V4 + offset(log(age))
theta <- glm.nb(seizures, epil, control = glm.control(1e-11, 200))$theta
afloat <- subset(ships, service > 0 & year < 70)
shipping <- incidents ~ type + period + offset(log(service))

models <- list(
  poisson_cr2 = clustered(glm(seizures, poisson, epil, control = tight), epil$subject),
  negbin_cr2 = clustered(glm(seizures, negative.binomial(theta), epil, control = tight), epil$subject),
  gamma_cr2 = clustered(glm(Price ~ Horsepower + Width, Gamma("log"), Cars93, control = tight), Cars93$Manufacturer),
  logit_cr2 = clustered(glm(Min.Price / Price ~ Horsepower + Width, quasibinomial, Cars93, control = tight), Cars93$Manufacturer),
  poisson_survey = surveyed(Passengers ~ Horsepower + Width + offset(log(Length)), quasipoisson),
  gamma_survey = surveyed(Price ~ Horsepower + Width, Gamma("log"), ~Manufacturer),
  logit_survey = surveyed(Min.Price / Price ~ Horsepower + Width, quasibinomial, ~Manufacturer),
  poisson_firth = plainly(glm(shipping, poisson, afloat, method = "brglmFit", type = "AS_mean", epsilon = 1e-12, maxit = 500)),
  cox_matched = plainly(coxph(Surv(0 * age, case) ~ spontaneous + induced + strata(stratum), infert, eps = 1e-11)),
  cox_day_0 = plainly(coxph(Surv(futime, death) ~ age + kappa + lambda + strata(sex, mgus), flchain, eps = 1e-11))
)

# Each term's test for entering last, which is also its test for leaving.
poisson_fit <- glm(Days ~ Eth + Age + Lrn, poisson, quine, control = tight)
negbin_fit <- glm.nb(Days ~ Eth + Age + Lrn, quine, control = glm.control(1e-11, 200))
cox_fit <- coxph(Surv(time, status) ~ karno + celltype + age, veteran, eps = 1e-11)
without <- function(fit) lapply(labels(terms(fit)), function(term) update(fit, paste("~ . -", term)))
ratio <- function(fit) sapply(without(fit), function(less) 2 * c(logLik(fit) - logLik(less)))
wald <- function(fit) sapply(labels(terms(fit)), function(term) c(regTermTest(fit, term, df = Inf)$chisq), USE.NAMES = FALSE)
cox_score <- function(less) {
  start <- replace(0 * coef(cox_fit), names(coef(less)), coef(less))
  update(cox_fit, init = start, iter.max = 0)$score
}
tests <- list(
  poisson = list(lr = ratio(poisson_fit), wald = wald(poisson_fit), score = drop1(poisson_fit, test = "Rao")$`Rao score`[-1]),
  negbin = list(lr = ratio(negbin_fit), wald = wald(negbin_fit)),
  cox = list(lr = ratio(cox_fit), wald = wald(cox_fit), score = sapply(without(cox_fit), cox_score))
)
writeLines(jsonlite::toJSON(list(models = models, tests = tests), digits = I(12)), "family_inference.json")
