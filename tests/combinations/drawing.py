"""A formula, a simulated table and options, drawn at random for a family."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold
from sklearn.preprocessing import FunctionTransformer

from stepwise_stats.families import family_named
from stepwise_stats.statistics import criteria
from tests.families.cases import CASES, table
from tests.support import RESPONSES

LEFT_SIDES = RESPONSES | {family: left for family, (left, _) in CASES.items()}
TERMS = [
    "c",
    "g",
    "h",
    "np.log(p)",
    "a:g",
    "bs(d, df=4)",
    "gappy",
    "C(f)",
    "center(years)",
    "flag",
    "rare",
    "I(d > 0):h",
]
LAGS = ["lag(c)", "diff(d)", "lag(diff(p), 2)"]
OFFSETS = ["offset(np.log(years))", "offset(np.log(years)) + offset(0.1 * w)"]
COLUMNS = {"weights": "w", "freq_weights": "f", "sample_weights": "w", "cluster": "site", "time": "day"}


@dataclass(frozen=True)
class Case:
    formula: str
    options: dict
    data: pd.DataFrame = field(repr=False)
    new: pd.DataFrame = field(repr=False)
    """Later rows, some with a gap or a new level."""


def doubled(frame):
    return frame.assign(b=2 * frame.b)


def absolute_error(y, prediction):
    return float(np.mean(np.abs(y - prediction)))


def drawn(family, rng):
    def one(*choices):
        return choices[rng.integers(len(choices))]

    def rows(count, first_day):
        data = table(rng.integers(10**6), count)
        # In no order, and each site at most once a day.
        place = rng.permutation(count)
        data = data.assign(day=first_day + place // together, site=place % 20)
        data = data.assign(gappy=data.d.abs().mask(rng.random(count) < gaps), row=np.arange(count), flag=data.w > 2)
        data["rare"] = np.where(place < 3, "seldom", np.where(data.p > 1, "high", "low"))
        if is_untidy:
            data = data.assign(day=np.datetime64("2020-01-01") + data.day.to_numpy(), h=data.h.astype("category"))
            for place, name in enumerate(["y", "event", "count", "cost", "time", "years", "w", "site", "g"], 10):
                data[name] = data[name].mask(data.row == place)
        return data

    outcome, together, gaps = family_named(family).outcome, one(1, 1, 5), one(0.02, 0.2)
    is_untidy = one(True, False)
    data, new = rows(one(100, 200), 0), rows(60, 200)
    measure = outcome.measures[0]
    on_offer = [
        {"direction": one("forward", "backward")},
        {"direction": one("forward", "backward"), "stop_early": False, "choose": one("bic", 1)},
        {"start": one("full", ["a"])},
        {"criterion": one(*criteria(outcome.name), "auc", absolute_error)},
        {"criterion": measure, "cv": one(3, 3, "loo", KFold(3))},
        {"criterion": "pvalue"} | one({}, {"p_enter": 0.02}, {"p_remove": 0.3}, {"p_enter": "aic"}),
        one({}, {"criterion": "pvalue"}) | one({"enter_test": one("score", "wald")}, {"remove_test": "wald"}),
        one({"removals_first": True}, {"min_improvement": 0.01}, {"target": 0.6}, {"choose": one("bic", measure)}),
        one({"min_terms": 2}, {"max_terms": one(1, 0.5)}, {"max_steps": 1}),
        one({"include": ["b"]}, {"exclude": {"a": "By law"}}, {"groups": {"both": ["a", "b"]}}),
        one({"signs": {"a": one("+", "-")}}, {"max_vif": 1.1}, {"one_of": {"either": ["a", "b"]}}),
        {"missing": one("drop", "flag", "raise")},
        {(weights := one("weights", "freq_weights", "sample_weights", "sample_weights")): COLUMNS[weights]},
        {"cluster": "site"} | one({}, {}, {"cov_type": one("CR0", "CR1", "CR2")}),
        {"cov_type": one("HC0", "HC1", "HC2", "HC3", "CR1", "survey")},
        one({"cov_type": "HAC"}, {"cov_type": "HAC", "hac_lags": 1}, {"hac_lags": 1}) | one({}, {"time": "day"}),
        {"time": one("day", "day", "day", False)},
        {"holdout": one(0.3, new, {"early": new[:30], "late": new[30:]})} | one({}, {"seed": 7}),
        {"prepare": FunctionTransformer(doubled)},
        one({"engine": "statsmodels"}, {"event": 0}),
        {"firth": one(True, True, False)},
        {"horizon": 8},
        {
            "bins": one(
                True, True, ["b"], {"a": {"cuts": [2.5, 3.5], "special": [-1]}, "*": {"max_bins": 3, "trend": "free"}}
            )
        },
        {"min_iv": 0.1},
        {"scorecard": {"points": 500, "pdo": 40}},
        {"grades": one({"A": 0.3, "B": 0.6, "C": 1}, [480, 500])},
    ]
    # Those of scorecards and of times are mostly drawn where they can apply.
    odds = [3 if outcome.is_timed else 0.2, *[3 if outcome.has_events else 0.1] * 4]
    odds = np.array([1] * (len(on_offer) - len(odds)) + odds)
    options = {"model": family}
    for place in rng.choice(len(on_offer), one(2, 4, 6), replace=False, p=odds / odds.sum()):
        options |= on_offer[place]
    terms = ["a", "b", *(term for term in TERMS if rng.random() < 0.22)]
    terms += [term for term in LAGS if rng.random() < (0.4 if options.get("time") else 0.01)]
    terms += one([], [], OFFSETS[:1], OFFSETS[1:]) + one([], ["strata(ward)"], ["strata(site)"]) * outcome.is_timed
    left = one("y", "y", "np.log(cost)") if family == "ols" else LEFT_SIDES[family]
    odd = new.assign(a=new.a.mask(new.row == 5), g=new.g.mask(new.row == 6, "unseen"))
    return Case(f"{left} ~ {' + '.join(terms + ['0'] * (rng.random() < 0.1))}", options, data, odd)
