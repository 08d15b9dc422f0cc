"""stepwise_stats beside its peers, in one run: python benchmarks/peers.py [WORD ...]

Words pick the rows whose name holds one. It needs R with leaps and rms (and a threaded BLAS, so that R is not
handicapped), scikit-learn, mlxtend and abess.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold
from workloads import best_time, formula_of, logged, simulate

from stepwise_stats.families import family_named

Outcome = tuple[float, list[str]]


def in_r(peer: str, data: pd.DataFrame, steps: int) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "data.bin"
        data.to_numpy().T.tofile(file)
        command = ["Rscript", Path(__file__).with_suffix(".R"), peer, file, len(data), steps, data.attrs["model"]]
        seconds, *selected = subprocess.run(
            list(map(str, command)), capture_output=True, check=True, text=True
        ).stdout.split()
    return float(seconds), selected


def is_logit(data: pd.DataFrame) -> bool:
    return data.attrs["model"] == "logit"


def refit_loop(formulas: bool, data: pd.DataFrame, steps: int) -> Outcome:
    model, quietly = (sm.Logit, {"disp": 0}) if is_logit(data) else (sm.OLS, {})
    names = ["1", *data.columns[:-1]]
    y, x = data.y.to_numpy(), np.asfortranarray(sm.add_constant(data.drop(columns="y")))

    def aic(columns: list[int]) -> float:
        if formulas:
            return model.from_formula("y ~ " + " + ".join(names[j] for j in columns), data).fit(**quietly).aic
        return model(y, x[:, columns]).fit(**quietly).aic

    def forward() -> list[str]:
        inside, now = [0], aic([0])
        while scores := {j: aic([*inside, j]) for j in range(len(names)) if j not in inside}:
            best = min(scores, key=scores.__getitem__)
            if scores[best] >= now:
                break
            inside, now = [*inside, best], scores[best]
        return [names[j] for j in inside[1:]]

    return best_time(forward)


def by_abess(data: pd.DataFrame, steps: int) -> Outcome:
    from abess.linear import LinearRegression as BestSubset

    x, y = data.drop(columns="y").to_numpy(), data.y.to_numpy()
    seconds, fit = best_time(lambda: BestSubset(support_size=range(steps + 1), ic_type="aic").fit(x, y))
    return seconds, list(data.columns[np.flatnonzero(fit.coef_)])


def by_selector(library: str, data: pd.DataFrame, steps: int) -> Outcome:
    """On standardised columns, which Logit's solver needs, and told how many steps to take."""
    x, y = (
        data.drop(columns="y").apply(lambda column: (column - column.mean()) / column.std()).to_numpy(),
        data.y.to_numpy(),
    )
    estimator, scoring = (
        (LogisticRegression(C=np.inf), "neg_log_loss") if is_logit(data) else (LinearRegression(), "r2")
    )
    if library == "scikit-learn":
        selector = SequentialFeatureSelector(estimator, n_features_to_select=steps, scoring=scoring, cv=KFold(5))
        seconds, chosen = best_time(lambda: selector.fit(x, y).get_support(indices=True))
    else:
        from mlxtend.feature_selection import SequentialFeatureSelector as MlxtendSelector

        selector = MlxtendSelector(estimator, k_features=steps, scoring=scoring, cv=KFold(5))
        seconds, chosen = best_time(lambda: list(selector.fit(x, y).k_feature_idx_))
    return seconds, list(data.columns[chosen])


PEERS: dict[str, Callable[[pd.DataFrame, int], Outcome]] = {
    "leaps": partial(in_r, "leaps"),
    "leaps, on a ready matrix": partial(in_r, "matrix"),
    "R step": partial(in_r, "step"),
    "rms::fastbw": partial(in_r, "fastbw"),
    "rms::validate": partial(in_r, "rms"),
    "statsmodels loop": partial(refit_loop, True),
    "statsmodels loop, on ready arrays": partial(refit_loop, False),
    "abess": by_abess,
    "scikit-learn": partial(by_selector, "scikit-learn"),
    "mlxtend": partial(by_selector, "mlxtend"),
}


def forward(data: pd.DataFrame, **options: Any) -> list[str]:
    return logged(formula_of(data), data, model=data.attrs["model"], direction="forward", **options).selected


def backward(data: pd.DataFrame) -> list[str]:
    return logged(formula_of(data), data, model=data.attrs["model"], direction="backward").selected


def cross_validated(data: pd.DataFrame) -> list[str]:
    return forward(data, criterion="log_loss" if data.y.max() == 1 else "r2", cv=KFold(5))


def bootstrapped(data: pd.DataFrame) -> list[str]:
    result = logged(formula_of(data), data, direction="backward")
    validation = result.validate(200, method="bootstrap")
    assert len(validation.performance) and len(validation.inclusion)
    return result.selected


LOOPS = [name for name in PEERS if name.startswith("statsmodels")]
# Name, our call, the arguments of simulate(), and the peers.
WORK: list[tuple[str, Callable[[pd.DataFrame], list[str]], tuple[Any, ...], list[str]]] = [
    ("forward", forward, ("ols", 1_000, 20), ["leaps", "R step"]),
    (
        "forward",
        forward,
        ("ols", 10_000, 50),
        ["leaps", "leaps, on a ready matrix", "abess", "R step", *LOOPS],
    ),
    ("forward", forward, ("ols", 100_000, 100), ["leaps", "leaps, on a ready matrix"]),
    ("forward", forward, ("ols", 200_000, 70), ["leaps"]),
    ("forward", forward, ("ols", 1_000_000, 50), ["leaps", "leaps, on a ready matrix"]),
    ("forward", forward, ("ols", 400_000, 70), ["leaps, on a ready matrix"]),
    ("40 steps", partial(forward, max_steps=40), ("ols", 4_000, 900, 30), ["leaps, on a ready matrix"]),
    ("forward, 30 with effects", forward, ("ols", 4_000, 900, 30), ["leaps, on a ready matrix"]),
    ("forward", forward, ("ols", 4_000, 900), ["leaps, on a ready matrix"]),
    ("40 steps", partial(forward, max_steps=40), ("ols", 5_000, 1_000, 30), ["leaps", "abess"]),
    ("60 steps", partial(forward, max_steps=60), ("ols", 4_000, 1_200, 40), ["leaps", "abess"]),
    ("forward", forward, ("logit", 1_000, 20), ["R step"]),
    ("forward", forward, ("logit", 10_000, 30), ["R step", *LOOPS]),
    ("forward", forward, ("logit", 20_000, 40), ["R step"]),
    ("backward", backward, ("logit", 20_000, 30), ["rms::fastbw"]),
    ("forward", forward, ("poisson", 20_000, 30), ["R step", "rms::fastbw"]),
    ("backward", backward, ("poisson", 20_000, 30), ["rms::fastbw"]),
    ("forward", forward, ("negbin", 2_000, 15), ["R step"]),
    ("forward", forward, ("gamma", 10_000, 20), ["R step"]),
    ("forward", forward, ("cox", 5_000, 30), ["R step", "rms::fastbw"]),
    ("backward", backward, ("cox", 5_000, 30), ["rms::fastbw"]),
    ("200 bootstraps", bootstrapped, ("cox", 500, 10), ["rms::validate"]),
    ("200 bootstraps", bootstrapped, ("ols", 250, 13), ["rms::validate"]),
    ("200 bootstraps", bootstrapped, ("logit", 250, 8), ["rms::validate"]),
    ("200 bootstraps", bootstrapped, ("logit", 250, 13), ["rms::validate"]),
    ("5-fold cv", cross_validated, ("ols", 10_000, 30), ["scikit-learn", "mlxtend"]),
    ("5-fold cv", cross_validated, ("logit", 10_000, 30), ["scikit-learn", "mlxtend"]),
]


def main(words: list[str]) -> None:
    print("| Work | Ours (s) | Peer | Peer (s) | Ratio | Terms |\n|---|--:|---|--:|--:|---|")
    for name, ours, shape, peers in WORK:
        title = f"{family_named(shape[0]).label} {shape[1]:,} × {shape[2]:,}, {name}"
        if words and not any(word in title for word in words):
            continue
        data = simulate(*shape)
        seconds, selected = best_time(partial(ours, data))
        for peer in peers:
            theirs, chosen = PEERS[peer](data, len(selected))
            terms = (
                "same"
                if set(chosen) == set(selected)
                else f"{len(set(chosen) ^ set(selected))} of {len(selected)} differ"
            )
            print(f"| {title} | {seconds:.3g} | {peer} | {theirs:.3g} | {theirs / seconds:.1f} | {terms} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
