"""Holdouts and residual tests: how often the intervals cover, the tests reject, and findings fire on clean data."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

import stepwise_stats as ss
from simulations import Row
from stepwise_stats.assess.missing_codes import missing_codes
from stepwise_stats.assess.scored import Scored

TITLE = "Holdouts, residual tests and false alarms"
HOLDOUT_CODES = ["holdout_miscalibrated", "holdout_worse", "holdout_sign_flip", "holdout_drift"]
SLOPES = np.array([0.8, -0.5, 0.3, 0, 0, 0])
FORMULA = "y ~ a + b + c + d + e + f"


def simulate(scale: float) -> Iterator[Row]:
    for part in (_auc_intervals, _refits, _residual_tests, _holdout_alarms, _column_alarms):
        yield from part(np.random.default_rng(0), scale)


def _auc_intervals(rng: np.random.Generator, scale: float) -> Iterator[Row]:
    """Scores are normal in each class. Clusters differ in their event rate, and in each class's mean score."""
    cases = {
        "400 rows": (400, 0.3, 0.75, 0),
        "150 rows": (150, 0.3, 0.75, 0),
        "40 rows": (40, 0.3, 0.75, 0),
        "200 rows, 4% events": (200, 0.04, 0.75, 0),
        "100 rows, AUC 0.95": (100, 0.3, 0.95, 0),
        "400 rows, AUC 0.99": (400, 0.3, 0.99, 0),
        "60 rows, AUC 0.99": (60, 0.3, 0.99, 0),
        "10 clusters": (300, 0.3, 0.75, 10),
        "10 clusters, AUC 0.95": (300, 0.3, 0.95, 10),
        "15 unequal clusters": (450, 0.3, 0.75, -15),
        "50 clusters": (500, 0.3, 0.75, 50),
    }
    runs = int(2000 * scale)
    for case, (rows, rate, auc, clusters) in cases.items():
        covered = []
        for _ in range(runs):
            groups, level, noise = None, 0.0, rng.normal(size=rows)
            if clusters:
                shares = rng.lognormal(0, 0.7 * (clusters < 0), abs(clusters))
                groups = pd.factorize(rng.choice(len(shares), rows, p=shares / shares.sum()))[0]
                level = rng.normal(0, 0.7, len(shares))[groups]
            y = (rng.random(rows) < special.expit(special.logit(rate) + level)).astype(float)
            if clusters:
                noise = 0.4**0.5 * rng.normal(size=(len(shares), 2))[groups, y.astype(int)] + 0.6**0.5 * noise
            score = noise + y * 2**0.5 * special.ndtri(auc)
            found = Scored(y, score, score, None, np.ones(rows), groups).discrimination()
            if not np.isnan(found["auc_low"]):
                covered.append(found["auc_low"] <= auc <= found["auc_high"])
        known = (0.925, 1) if rows < 100 and auc > 0.95 else None
        yield Row(f"AUC interval covers: {case}", len(covered), 0.925, 0.985, np.mean(covered), known=known)


def _draw(rng: np.random.Generator, rows: int, binary: bool, clusters: int = 0, slopes=SLOPES) -> pd.DataFrame:
    """Clusters share part of the columns and of the noise, whose own distribution stays the same."""
    site = np.arange(rows) % (clusters or rows)
    normal = rng.normal(size=(rows, 7))
    if clusters:
        normal = 0.6**0.5 * normal + 0.4**0.5 * rng.normal(size=(clusters, 7))[site]
    signal = normal[:, :6] @ slopes
    y = (signal - 0.7 + special.logit(special.ndtr(normal[:, 6])) > 0) * 1 if binary else signal + normal[:, 6]
    return pd.DataFrame(normal[:, :6], columns=list("abcdef")).assign(y=y, site=site)


def _counted(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """A table of counts over a few discrete columns."""
    frame = pd.DataFrame(rng.integers(3, size=(rows, 2)), columns=["a", "b"])
    frame["y"] = (rng.random(rows) < special.expit(0.8 * frame["a"] - 0.5 * frame["b"] - 0.7)) * 1
    return frame.value_counts().reset_index(name="n")


def _thrice(frame: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([frame] * 3, ignore_index=True)


def _refits(rng: np.random.Generator, scale: float) -> Iterator[Row]:
    """Through the whole package. The true AUC is that of the fitted model in a large fresh sample."""
    ols, logit = partial(_draw, rng, binary=False), partial(_draw, rng, binary=True)
    cases: dict[str, tuple[Callable[[], pd.DataFrame], dict[str, str]]] = {
        "OLS, 40 rows": (lambda: ols(40), {}),
        "OLS, 12 clusters": (lambda: ols(240, clusters=12), {"cluster": "site"}),
        "OLS, each row thrice": (lambda: _thrice(ols(80)), {}),
        "Logit, 120 rows": (lambda: logit(120), {}),
        "Logit, 12 clusters": (lambda: logit(360, clusters=12), {"cluster": "site"}),
        "Logit, each row thrice": (lambda: _thrice(logit(150)), {}),
        "Logit, table of counts": (lambda: _counted(rng, 400), {"freq_weights": "n"}),
    }
    runs = int(300 * scale)
    for case, (draw, options) in cases.items():
        counted = "freq_weights" in options
        fit = partial(ss.stepwise, "y ~ a + b" if counted else "y ~ a + b + c", start="full", max_steps=0, **options)
        training, slopes, aucs = draw(), [], []
        fresh = _counted(rng, 400_000) if counted else logit(100_000)
        truth = fit(training, holdout=fresh).steps.iloc[0].get("holdout_auc")
        for _ in range(runs):
            samples = fit(training, holdout=draw()).samples
            refit = samples.refit.iloc[1:]
            slopes += list((refit["ci_low"] <= SLOPES[: len(refit)]) & (SLOPES[: len(refit)] <= refit["ci_high"]))
            if truth:
                found = samples.scored["holdout"].discrimination()
                aucs.append(found["auc_low"] <= truth <= found["auc_high"])
        yield Row(f"Refitted slopes cover: {case}", runs, 0.925, 0.975, np.mean(slopes))
        if aucs:
            yield Row(f"AUC interval covers: {case}", runs, 0.925, 0.985, np.mean(aucs))


def _residual_tests(rng: np.random.Generator, scale: float) -> Iterator[Row]:
    cases: dict[str, tuple[str, Callable[[], pd.DataFrame], dict[str, str]]] = {
        "OLS, 30 rows": (FORMULA, lambda: _draw(rng, 30, False), {}),
        "OLS, 50 rows": (FORMULA, lambda: _draw(rng, 50, False), {}),
        "OLS, 300 rows": (FORMULA, lambda: _draw(rng, 300, False), {}),
        "Logit, 100 rows": (FORMULA, lambda: _draw(rng, 100, True), {}),
        "Logit, 600 rows": (FORMULA, lambda: _draw(rng, 600, True), {}),
        "Logit, 300 rows, strong": (FORMULA, lambda: _draw(rng, 300, True, slopes=4 * SLOPES), {}),
        "Logit, table of counts": ("y ~ a + b", lambda: _counted(rng, 600), {"freq_weights": "n"}),
        "Logit, two factors": (
            "y ~ C(a) + C(b)",
            lambda: _counted(rng, 600),
            {"freq_weights": "n", "start": "full", "direction": "forward"},
        ),
    }
    runs = int(600 * scale)
    for case, (formula, draw, options) in cases.items():
        pvalues = pd.DataFrame(ss.stepwise(formula, draw(), **options).diagnostics.tests["pvalue"] for _ in range(runs))
        for test, found in pvalues.items():
            yield Row(f"{test} rejects: {case}", found.count(), 0.03, 0.075, (found.dropna() < 0.05).mean())
    dependent = [(_draw(rng, 300, b, 15), {"cluster": "site"}) for b in (False, True) for _ in range(10)]
    dependent += [(_thrice(_draw(rng, 100, b)), {}) for b in (False, True) for _ in range(10)]
    printed = [len(ss.stepwise(FORMULA, frame, **options).diagnostics.tests) > 0 for frame, options in dependent]
    yield Row("A test is given for clustered or copied rows", len(printed), 0, 0, np.mean(printed))


def _holdout_alarms(rng: np.random.Generator, scale: float) -> Iterator[Row]:
    cases = {
        "OLS, 200 and 40 rows": (False, (200, 0), (40, 0)),
        "OLS, 30 and 10 clusters": (False, (600, 30), (200, 10)),
        "Logit, 500 and 60 rows": (True, (500, 0), (60, 0)),
        "Logit, 700 and 300 rows": (True, (700, 0), (300, 0)),
        "Logit, 30 and 10 clusters": (True, (900, 30), (300, 10)),
    }
    runs, fired = int(150 * scale), []
    for case, (binary, *sizes) in cases.items():
        for _ in range(runs):
            training, held = (_draw(rng, rows, binary, clusters) for rows, clusters in sizes)
            result = ss.stepwise(FORMULA, training, holdout=held, **({"cluster": "site"} if sizes[0][1] else {}))
            fired.append(np.isin([*HOLDOUT_CODES, "out_of_range"], result.findings["code"]))
        yield Row(f"Any holdout finding: {case}", runs, 0, 0.05, np.any(fired[-runs:], axis=1).mean())
    for code, share in zip([*HOLDOUT_CODES, "out_of_range"], np.mean(fired, axis=0), strict=True):
        yield Row(f"`{code}`, over those cases", len(fired), 0, 0.02, share)


def _column_alarms(rng: np.random.Generator, scale: float) -> Iterator[Row]:
    kinds: dict[str, Callable[[int], np.ndarray]] = {
        "normal, rounded": lambda n: rng.normal(2, 1.5, n).round(),
        "long-tailed amounts, rounded": lambda n: rng.lognormal(5, 1.5, n).round(-2),
        "counts": lambda n: rng.negative_binomial(0.3, 0.05, n),
        "rare counts": lambda n: rng.negative_binomial(0.05, 0.1, n),
        "zero-inflated": lambda n: rng.normal(1000, 50, n).round() * (rng.random(n) < 0.3),
        "top-coded at 999": lambda n: rng.lognormal(5, 1, n).round().clip(0, 999),
        "top-coded at 5,000": lambda n: (100 * rng.pareto(1, n)).round().clip(0, 5000),
        "binary": lambda n: 999.0 * (rng.random(n) < 0.05),
        "heavy tails, each row thrice": lambda n: rng.standard_t(2, n // 3).round(2).repeat(3),
    }
    runs, width = max(1, int(6 * scale)), 25
    for kind, draw in kinds.items():
        fired = []
        for rows in [60, 300, 3000] * runs:
            frame = pd.DataFrame({f"x{i}": draw(rows) for i in range(width)}).assign(y=rng.normal(size=rows))
            selection = ss.stepwise("y ~ .", frame, max_steps=0)._selection
            fired += [len(finding.fact.values[0].values) for finding in missing_codes(selection)]
        yield Row(f"`missing_code`, by column: {kind}", 3 * runs * width, 0, 0.005, sum(fired) / (3 * runs * width))
