"""How each option shows that it was heeded."""

import numpy as np
import pytest

from stepwise_stats.options import WEIGHTS


def figures(result):
    """What must change with an option that bears on every fit, or on every comparison."""
    tables = result.candidates, result.coefficients, result.steps
    return [table.select_dtypes("number").round(9).to_csv() for table in tables]


def has_moves(result, action):
    return (result.candidates["action"] == action).any() and result.candidates["pvalue"].notna().any()


CHANGES_FIGURES = {
    **dict.fromkeys([*WEIGHTS, "holdout"], lambda result, other, value: not hasattr(value, "keys")),
    **dict.fromkeys(["cluster", "hac_lags"], lambda result, other, value: len(result.coefficients)),
    "cov_type": lambda result, other, value: len(result.coefficients) and value != other.options.robust,
    "criterion": lambda result, other, value: value != other.options.criterion,
    "cv": lambda result, other, value: result.options.choose is None,
    "enter_test": lambda result, other, value: not result.options.robust and has_moves(result, "add"),
    "remove_test": lambda result, other, value: not result.options.robust and has_moves(result, "remove"),
    "firth": lambda result, other, value: value and result.selected and "separation" not in {*other.findings["code"]},
    "prepare": lambda result, other, value: "b" in result.selected and not result.options.bins,
    "bins": lambda result, other, value: result.options.min_iv is None,
    "seed": lambda result, other, value: np.isscalar(result.options.holdout) and not result.options.time,
}
"""Whether it must, given the result with the option and the one without."""


def members(result):
    return [term for own in result.selected for term in (result.options.groups or {}).get(own, [own])]


def size(result):
    return len(result.selected) - len({"a", "b"} & {*result.selected}) // 2 * bool(result.options.groups)


def taken(result, action):
    return result.steps[result.steps["action"] == action]


def holds_sign(result, signs):
    if "a" not in result.coefficients.index or "a" in {*result.bins["term"]}:
        rates = result.bins.query("term == 'a'")["rate"].diff().dropna()
        return (rates * int(f"{signs['a']}1") >= 0).all()
    return result.coefficients["estimate"]["a"] * int(f"{signs['a']}1") > 0


def has_scale(result, scale, data):
    log_odds = result.predict(data, kind="link")
    expected = scale["points"] - scale["pdo"] * (np.log2(50) + log_odds / np.log(2))
    return result.predict(data, kind="points").to_numpy() == pytest.approx(expected.to_numpy(), nan_ok=True)


def has_grades(result, grades, data):
    if isinstance(grades, list):
        return {*result.predict(data, kind="grade").dropna()} <= {"1", "2", "3"}
    expected = [next(name for name, limit in grades.items() if risk <= limit) for risk in result.predict(data).dropna()]
    return result.predict(data, kind="grade").dropna().tolist() == expected


HOLDS = {
    "model": lambda result, value, data: result.model == {"fractional": "logit"}.get(value, value),
    "event": lambda result, value, data: result.event == value,
    "direction": lambda result, value, data: value != "backward" or taken(result, "add").empty,
    "start": lambda result, value, data: result.options.min_iv or result.steps["n_terms"][0] >= 1,
    "choose": lambda result, value, data: isinstance(value, str) or result.chosen_step == value,
    "p_enter": lambda result, value, data: (
        value == "aic" or result.options.min_terms or (taken(result, "add")["pvalue"] < value).all()
    ),
    "min_terms": lambda result, value, data: size(result) >= value,
    "max_terms": lambda result, value, data: size(result) <= (value if value >= 1 else value * len(result.terms)),
    "max_steps": lambda result, value, data: len(result.steps) - 1 <= value,
    "include": lambda result, value, data: {*value} <= {*members(result)},
    "exclude": lambda result, value, data: not {*value} & {*members(result)},
    "groups": lambda result, value, data: len({"a", "b"} & {*members(result)}) != 1,
    "one_of": lambda result, value, data: len({"a", "b"} & {*members(result)}) < 2,
    "signs": lambda result, value, data: holds_sign(result, value),
    "max_vif": lambda result, value, data: not (result.term_tests["vif"] > value + 1e-9).any(),
    "min_iv": lambda result, value, data: (
        not (
            result.terms.set_index("term")["iv"].reindex(members(result)).drop(["a", "b"], errors="ignore") < value
        ).any()
    ),
    "bins": lambda result, value, data: "b" in {*result.bins["term"]},
    "holdout": lambda result, value, data: len(result.samples.performance) == 2 + isinstance(value, dict),
    "horizon": lambda result, value, data: result.predict(data).equals(result.predict(data, at=value)),
    "scorecard": has_scale,
    "grades": has_grades,
}
"""What is true of a result that has the option."""
