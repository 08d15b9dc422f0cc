"""Simulated tables for every family, and statsmodels used plainly on each."""

import warnings

import numpy as np
import patsy
import statsmodels.api as sm
from scipy import optimize, special, stats

from tests.support import simulated

TERMS = "a + b + c + np.log(p) + g + h + a:g"
CASES = {
    "poisson": ("count", " + offset(np.log(years))"),
    "negbin": ("visits", " + offset(np.log(years))"),
    "gamma": ("cost", ""),
    "fractional": ("share", ""),
    "probit": ("bought", ""),
    "cox": ("Surv(time, status)", " + strata(ward)"),
}


def table(seed, rows=240):
    data, rng = simulated(seed, rows), np.random.default_rng([seed, 1])
    signal = 0.4 * (data.a - 3) - 0.07 * (data.b - 50) + 0.5 * (data.g == "v")
    years, ward = rng.uniform(0.5, 3, rows), rng.choice(["east", "west"], rows)
    mean, lasts, followed = (
        years * np.exp(signal),
        rng.exponential(np.exp(-signal)) * (1 + (ward == "east")),
        rng.exponential(3, rows),
    )
    return data.assign(
        years=years,
        ward=ward,
        count=rng.poisson(mean),
        visits=rng.poisson(2 * mean * rng.gamma(2, 0.5, rows)),
        cost=1e5 * np.exp(signal) * rng.gamma(3, 1 / 3, rows),
        share=rng.binomial(8, special.expit(signal + rng.normal(0, 0.5, rows))) / 8,
        time=np.ceil(20 * np.minimum(lasts, followed)),
        status=(lasts <= followed).astype(int),
        bought=(signal + rng.normal(size=rows) > 0).astype(int),
    )


def formula(family, terms=TERMS):
    response, fixed = CASES[family]
    return f"{response} ~ {terms}{fixed}"


def plain_llf(family, terms, data):
    """The maximum of the log-likelihood, and how many parameters that took."""
    x = np.asarray(patsy.dmatrix(" + ".join(["1", *terms]), data))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if family == "cox":
            model = sm.PHReg(data.time, x[:, 1:] if terms else 0 * x, data.status, strata=data.ward, ties="efron")
            return model.loglike(model.fit().params if terms else np.zeros(1)), x.shape[1] - 1
        y, offset = data[CASES[family][0]].to_numpy(), np.log(data.years.to_numpy())
        if family == "poisson":
            return sm.Poisson(y, x, offset=offset).fit(disp=0).llf, x.shape[1]
        if family == "probit":
            return sm.Probit(y, x).fit(disp=0).llf, x.shape[1]
        if family == "negbin":
            model = sm.NegativeBinomial(y, x, offset=offset)
            return model.fit(model.fit(disp=0, maxiter=300).params, "newton", disp=0).llf, x.shape[1] + 1
        if family == "gamma":
            mean = sm.GLM(y, x, sm.families.Gamma(sm.families.links.Log())).fit(tol=1e-12).mu
            best = optimize.minimize_scalar(
                lambda shape: -stats.gamma.logpdf(y, shape, scale=mean / shape).sum(), bounds=(0.1, 30)
            )
            return -best.fun, x.shape[1] + 1
        mean = sm.GLM(y, x, sm.families.Binomial()).fit(tol=1e-12).mu
        return (y * np.log(mean) + (1 - y) * np.log1p(-mean)).sum(), x.shape[1]
