# One R peer on one data set. Called by peers.py: Rscript peers.R PEER FILE ROWS STEPS MODEL
# Prints the fastest time, then the selected terms. Loading the data and the packages is not timed.
given <- commandArgs(trailingOnly = TRUE)
peer <- given[1]; rows <- as.integer(given[3]); steps <- as.integer(given[4]); model <- given[5]
data <- as.data.frame(matrix(readBin(given[2], "double", file.size(given[2]) / 8), rows))
outcome <- c("y", if (model == "cox") "time")
columns <- ncol(data) - length(outcome)
names(data) <- c(paste0("x", seq_len(columns) - 1), outcome)
full <- reformulate(names(data)[seq_len(columns)], if (model == "cox") "Surv(time, y)" else "y")

# leaps has no stopping rule, so it is told how many steps to take.
forward <- function(...) {
  fit <- leaps::regsubsets(..., method = "forward", nvmax = steps, really.big = TRUE)
  fit$xnames[fit$vorder][1 + seq_len(steps)]
}
by_leaps <- function() forward(full, data = data)
by_matrix <- function() forward(x, data$y)
by_step <- function() {
  empty <- switch(model,
    ols = lm(y ~ 1, data), logit = glm(y ~ 1, binomial, data), poisson = glm(y ~ 1, poisson, data),
    negbin = MASS::glm.nb(y ~ 1, data), gamma = glm(y ~ 1, Gamma("log"), data), cox = coxph(Surv(time, y) ~ 1, data)
  )
  labels(terms((if (model == "negbin") MASS::stepAIC else step)(empty, full, direction = "forward", trace = 0)))
}
in_rms <- function(...) switch(model,
  ols = rms::ols(full, data, ...), logit = rms::lrm(full, data, ...), cox = rms::cph(full, data, ...),
  poisson = rms::Glm(full, poisson, data, ...)
)
# One fit, from which the removals are approximated by Wald statistics.
by_fastbw <- function() rms::fastbw(in_rms(), rule = "aic", type = "individual")$names.kept
by_rms <- function() {
  fit <- in_rms(x = TRUE, y = TRUE)
  capture.output(rms::validate(fit, B = 200, bw = TRUE, rule = "aic", type = "individual"))
  rms::fastbw(fit, rule = "aic", type = "individual")$names.kept
}
if (peer == "matrix") x <- as.matrix(data[seq_len(columns)])
for (name in c("survival", if (peer %in% c("rms", "fastbw")) "rms" else "leaps")) suppressMessages(library(name, character.only = TRUE))

times <- c()
while (!length(times) || (length(times) < 15 && sum(times) < 2)) {
  start <- Sys.time()
  selected <- get(paste0("by_", peer))()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(min(times), selected, "\n")
