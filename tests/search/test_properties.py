"""What must hold for any data, under every option."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mean_absolute_error, roc_auc_score

import stepwise_stats as ss
from tests.support import RESPONSES, RICH, assert_same_log, formula_of, moves, plain_fit, simulated, terms_by_step

EITHER = [
    {},
    {"direction": "forward", "criterion": "bic", "stop_early": False, "choose": "aicc"},
    {"direction": "backward", "criterion": "aicc", "min_terms": 2},
    {"start": "full", "removals_first": True, "include": ["c"]},
    {"criterion": "pvalue", "p_enter": 0.3, "p_remove": 0.35},
    {"criterion": mean_absolute_error, "max_terms": 0.5, "min_improvement": 1e-4},
    {"groups": {"pair": ["b", "c"]}, "exclude": ["h"], "min_terms": 3},
    {"signs": {"a": "+", "b": "-", "c": "+"}, "max_vif": 1.5, "start": "full"},
    {"freq_weights": "f", "direction": "backward"},
    {"cov_type": "HC0", "start": "full"},
]
OPTIONS = [
    *(("ols", options) for options in EITHER),
    *(("logit", options) for options in EITHER),
    ("ols", {"criterion": "pvalue", "cov_type": "HC3", "start": "full"}),
    ("ols", {"criterion": "pvalue", "cluster": "site", "cov_type": "CR1", "p_enter": 0.3, "p_remove": 0.4}),
    ("ols", {"criterion": "adj_r2", "weights": "w"}),
    ("ols", {"criterion": "cp", "direction": "backward"}),
    ("ols", {"criterion": "rmse", "direction": "backward", "target": 1.1}),
    ("ols", {"criterion": "r2", "cv": 3, "weights": "w"}),
    ("logit", {"criterion": "auc", "max_steps": 4}),
    ("logit", {"criterion": "log_loss", "cv": 3, "max_steps": 3}),
    ("logit", {"criterion": "pvalue", "enter_test": "score", "remove_test": "wald", "p_enter": 0.4, "p_remove": 0.5}),
    ("logit", {"criterion": "pvalue", "enter_test": "wald", "direction": "forward", "p_enter": 0.5}),
]
EACH = pytest.mark.parametrize(("seed", "model", "options"), [(seed, *case) for seed, case in enumerate(OPTIONS)])
TOLERANCE = {"ols": 1e-8, "logit": 1e-6}
TERMS = RICH[2:].split(" + ")


@EACH
def test_the_engines_agree(seed, model, options):
    formula, data = RESPONSES[model] + RICH, simulated(seed)
    fast, plain = (ss.stepwise(formula, data, engine=engine, **options) for engine in ("fast", "statsmodels"))
    assert_same_log(fast, plain, TOLERANCE[model])


@EACH
def test_every_step_is_what_statsmodels_gives_for_its_formula(seed, model, options):
    data = simulated(100 + seed)
    result = ss.stepwise(RESPONSES[model] + RICH, data, **options)
    rows = data.loc[data.index.repeat(data.f)] if "freq_weights" in options else data
    robust = {"cov_type": options["cov_type"], "use_t": model == "ols"} if "cov_type" in options else {}
    if "cluster" in options:
        robust |= {"cov_type": "cluster", "cov_kwds": {"groups": data.site}}
    # statsmodels has no Satterthwaite degrees of freedom, which test_robust.py takes from R.
    shared = 3 if options.get("cov_type") == "HC3" else 6
    for step in result.steps.itertuples():
        ours = result.model_at(step.step)
        fit = plain_fit(model, ours.model.formula, rows, options.get("weights"), **robust)
        expected = {"llf": fit.llf, "aic": fit.aic, "bic": fit.bic}
        if model == "ols":
            expected |= {"r2": fit.rsquared, "adj_r2": fit.rsquared_adj}
        else:
            expected |= {"pseudo_r2": fit.prsquared, "auc": roc_auc_score(rows.event, fit.predict().round(12))}
        assert {name: getattr(step, name) for name in expected} == pytest.approx(expected, rel=1e-8, abs=1e-7)
        table = result.coefficient_path[result.coefficient_path.step == step.step]
        assert list(table.index) == list(fit.params.index) == list(ours.params.index)
        wanted = np.column_stack([fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int()])
        columns = ["estimate", "std_error", "statistic", "pvalue", "ci_low", "ci_high"]
        np.testing.assert_allclose(table[columns[:shared]], wanted[:, :shared], rtol=TOLERANCE[model], atol=1e-9)
        own = np.column_stack([ours.params, ours.bse, ours.tvalues, ours.pvalues, ours.conf_int()])
        np.testing.assert_allclose(own, table[columns], rtol=TOLERANCE[model], atol=1e-9)
        assert (ours.llf, ours.aic, ours.df_resid) == pytest.approx((fit.llf, fit.aic, fit.df_resid))
    assert result.verify().agrees.all()


@pytest.mark.parametrize("model", RESPONSES)
@pytest.mark.parametrize("seed", range(2))
def test_every_candidate_is_what_statsmodels_gives(model, seed):
    data, response = simulated(seed), RESPONSES[model]
    result = ss.stepwise(response + RICH, data, start=["a", "b", "g", "h", "g:h"])
    path = terms_by_step(result, ["a", "b", "g", "h", "g:h"])
    current = [plain_fit(model, formula_of(response, terms), data) for terms in path]
    for move in result.candidates.itertuples():
        fit = plain_fit(model, formula_of(response, sorted({*path[move.step - 1]} ^ {move.term})), data)
        small, large = sorted([fit, current[move.step - 1]], key=lambda fit: fit.df_model)
        ratio, df = 2 * (large.llf - small.llf), large.df_model - small.df_model
        test = large.compare_f_test(small) if model == "ols" else (ratio, stats.chi2.sf(ratio, df), df)
        assert (move.statistic, move.pvalue, move.df, move.score) == pytest.approx(
            (*test, fit.aic), rel=TOLERANCE[model], abs=1e-9
        )


@EACH
def test_rescaling_columns_and_shuffling_rows_change_no_path(seed, model, options):
    formula, data = f"{RESPONSES[model]} ~ a + b + c + d + g + h + a:g + a:b + g:h", simulated(200 + seed)
    changed = data.assign(a=data.a * 1e-6, b=data.b * 1e15, c=data.c * 1e9 + 1.7e12, d=data.d * 1e-12)
    # Folds are dealt by position, so there a shuffle is another set of folds.
    changed = changed if "cv" in options else changed.sample(frac=1, random_state=seed)
    one, other = ss.stepwise(formula, data, **options), ss.stepwise(formula, changed, **options)
    assert moves(one) == moves(other)
    np.testing.assert_allclose(one.candidates.score, other.candidates.score, rtol=1e-6, atol=1e-14)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        *(case for case in OPTIONS if not {"weights", "freq_weights"} & set(case[1])),
        ("ols", {"criterion": "rmse", "cv": "loo"}),
        ("ols", {"criterion": "rmse", "cv": 4, "holdout": 0.25}),
        ("logit", {"criterion": "auc", "cv": 4}),
        ("ols", {"missing": "flag", "start": "full"}),
    ],
)
def test_freq_weights_equal_repeated_rows(model, options):
    formula, data = RESPONSES[model] + RICH, simulated(7)
    data.loc[::40, "f"] = 0
    if "missing" in options:
        data.loc[::30, "a"] = data.loc[::25, "g"] = np.nan
    weighted = ss.stepwise(formula, data, freq_weights="f", **options)
    repeated = ss.stepwise(formula, data.loc[data.index.repeat(data.f)], **options)
    assert weighted.nobs == repeated.nobs
    assert_same_log(weighted, repeated, 1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_every_search_ends_within_its_limits_even_on_hostile_data(seed):
    rng = np.random.default_rng(seed)
    model, options = OPTIONS[seed % len(OPTIONS)]
    data = simulated(seed, rows=int(rng.integers(30, 60)))
    data["c"] = [data.a + data.b, data.a.round(), 1.0 * data.event, 0 * data.a][seed % 4]
    result = ss.stepwise(RESPONSES[model] + RICH, data, **options)
    visited = [
        frozenset(terms)
        for terms in terms_by_step(result, TERMS if result.steps.n_terms[0] > 1 else options.get("include", []))
    ]
    assert len(set(visited)) == len(visited) <= options.get("max_steps", 99) + 1
    assert result.stop_reason.endswith(".")
    assert len(result.terms) >= len(TERMS) - 1
    assert result.verify().agrees.all()
    assert result.summary()
    for term in result.selected:
        assert set(term.split(":")) <= set(result.selected)


def test_the_callers_frame_is_never_changed_and_later_edits_change_no_result():
    data = simulated(0).assign(b=lambda frame: frame.b.mask(frame.index < 20))
    data.index = data.index[::-1] // 3
    before = data.copy(deep=True)
    result = ss.stepwise("y" + RICH, data, missing="flag")
    pd.testing.assert_frame_equal(data, before)
    data.loc[:, "b"] = 0.0
    assert_same_log(result, ss.stepwise("y" + RICH, before.reset_index(drop=True), missing="flag"), 1e-12)
    pd.testing.assert_series_equal(result.final_model.model.data.frame.b, before.b)
