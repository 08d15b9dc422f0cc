import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.formula.api as smf

import stepwise_stats as ss
from stepwise_stats.features.trust import require_safe
from stepwise_stats.formula import expand, tokens
from tests.support import assert_same_log, plain_fit, simulated


def random_expression(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return str(rng.choice(["a", "b", "c", "d", "np.log(e - 1)", "C(f, Treatment('+'))"]))
    operator = rng.choice(["+", "+", "-", "*", ":", "/"])
    text = f"{random_expression(rng, depth - 1)} {operator} {random_expression(rng, depth - 1)}"
    return str(rng.choice([text, f"({text})", f"(a + z + ({text}))**2"]))


@pytest.mark.parametrize("seed", range(4))
def test_terms_expand_as_in_patsy(seed):
    rng = np.random.default_rng(seed)
    for _ in range(50):
        text = random_expression(rng, 3) + rng.choice(["", " - 1", " + 0", " - 1 + 1"])
        expected = patsy.ModelDesc.from_formula(text).rhs_termlist
        found = expand(tokens(text), patsy.EvalFactor, list)
        assert list(found.terms) == [frozenset(term.factors) for term in expected if term.factors]
        assert (found.intercept is not False) == (patsy.INTERCEPT in expected)


def everything(formula, data, **options):
    return ss.stepwise(formula, data, start="full", max_steps=0, **options)


def test_dot_is_every_column_that_nothing_else_uses():
    data = simulated(0)[["y", "a", "g", "p", "w", "site"]]
    assert everything("np.log(y) ~ . - p", data, weights="w", cluster="site").selected == ["a", "g"]
    assert everything("y ~ (. - p - w - site)**2", data).selected == ["a", "g", "a:g"]


def test_a_label_is_what_the_user_wrote_and_any_spelling_finds_it():
    result = ss.stepwise("y ~ a + g + I(a**2) + a:g", simulated(0), include=["I(a ** 2)", "g : a"])
    assert result.selected == ["a", "g", "I(a**2)", "a:g"]
    assert "I(a ** 2)" in result.coefficients.index


AWKWARD = ["a b", "class", "x-z", "µg", "2020", "C", "Q", "np", "I", "Intercept", "it's", 'say "x"', "a`b", "x.y", "1"]
AWKWARD += ["__import__('sys').exit(3)", "a:b", "back\\slash", "two\nlines"]


@pytest.mark.parametrize("name", AWKWARD)
def test_any_column_name_works(name):
    plain = simulated(1)[["y", "a", "g", "p", "site"]].assign(site=lambda frame: frame.site % 3)
    data, quoted = plain.rename(columns={"a": name}), f"`{name.replace('`', '``')}`"
    expected = everything("y ~ a + g + np.log(p) + C(site) + I(a**2)", plain)
    result = everything(f"y ~ {quoted} + g + np.log(p) + C(site) + I({quoted}**2)", data)
    assert result.selected[0] == everything("y ~ .", data).selected[0] == name
    np.testing.assert_allclose(result.coefficients.estimate, expected.coefficients.estimate)
    np.testing.assert_allclose(result.final_model.predict(data), expected.predict(plain))
    assert plain_fit("ols", result.formula, data).llf == pytest.approx(expected.steps.llf[0])


def test_names_with_dots_and_names_that_are_not_text_need_no_quoting():
    data = simulated(1).rename(columns={"p": "Sepal.Length", "a": 2020})
    result = everything("y ~ 2020 + np.log(Sepal.Length)", data)
    assert result.selected == ["2020", "np.log(Sepal.Length)"]
    assert result.formula == "y ~ Q(2020) + np.log(Q('Sepal.Length'))"


def test_the_callers_functions_and_constants_resolve_but_not_as_terms():
    data, knot, outside = simulated(0), 3.0, np.ones(240)  # noqa: F841

    def hinge(x, at):
        return np.maximum(x - at, 0)

    result = ss.stepwise("y ~ hinge(a, knot)", data, start="full", max_steps=0)
    assert result.steps.llf[0] == pytest.approx(plain_fit("ols", "y ~ h", data.assign(h=hinge(data.a, 3))).llf)
    with pytest.raises(ss.StepwiseError, match="no column 'outside'"):
        ss.stepwise("y ~ a + outside", data)


@pytest.mark.parametrize("written", [True, False])
def test_five_thousand_terms_work_and_more_are_refused(written):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 5001)), columns=[f"x{i}" for i in range(5001)])
    data["y"] = 3 * data.x4321 + rng.normal(size=60)
    right = " + ".join(data.columns[:5000]) if written else ". - x5000"
    assert ss.stepwise(f"y ~ {right}", data, max_steps=1).selected == ["x4321"]
    with pytest.raises(ss.StepwiseError, match="limit of 5,000"):
        ss.stepwise("y ~ ." if written else "y ~ .**2", data)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ a + sight", "no column 'sight'. Did you mean 'site'"),
        ("y ~ np.log(P)", "no column 'P'. Did you mean 'p'"),
        ("why ~ a", "no column 'why'"),
        ("y ~ . - sit", "no column 'sit'"),
        ("y ~ a^2", r"I\(x\*\*2\)"),
        ("y ~ a**2", r"I\(x\*\*2\)"),
        ("y ~ log(p)", r"np\.log"),
        ("y ~ a b", "backticks"),
        ("y ~ a +", "lacks a term"),
        ("y ~ (a + b", "never closes"),
        ("y ~ np.log(a", "brackets"),
        ("y ~ `a", "never closes"),
        ("a + b", "one ~"),
        (None, "one ~"),
        ("y + a ~ b", "one response"),
        ("y ~ y + a", "both sides"),
        ("y ~ C(g, Treatment('none'))", "Its levels in the rows used are 'u', 'v' and 'w'"),
        ("y ~ I(a.mean())", "1 value for 240 rows"),
        ("y ~ C(g, a.isna())", "Cannot code C"),
        ("y ~ C(g, a - b)", "Cannot code C"),
        ("y ~ 0 + g + h", "Keep the intercept"),
        ("y ~ a:g + a:h", "Add a to the formula"),
    ],
)
def test_a_bad_formula_is_named(formula, words):
    with pytest.raises(ss.StepwiseError, match=words):
        ss.stepwise(formula, simulated(0))


@pytest.mark.parametrize(
    "right", ["0 + g + a", "0 + a + b + a:g", "a:g + b", "g/h + g/a", "g:h + a", "C(g, Sum) * a + C(h, Treatment('n'))"]
)
def test_each_step_equals_its_own_formula_whatever_the_coding(right):
    data = simulated(3)
    result = ss.stepwise(f"y ~ {right}", data, direction="backward", stop_early=False, min_terms=1)
    assert len(result.steps) > 1
    for step in result.steps.itertuples():
        ours = result.model_at(step.step)
        fit = plain_fit("ols", ours.model.formula, data)
        pd.testing.assert_series_equal(ours.params, fit.params)
        assert (step.r2, step.adj_r2, ours.rsquared) == pytest.approx(
            (fit.rsquared, fit.rsquared_adj, fit.rsquared), abs=1e-10
        )


def test_the_formula_engine_of_statsmodels_has_no_effect(monkeypatch):
    import statsmodels.formula

    data = simulated(0)
    expected = ss.stepwise("y ~ b + g", data, start="full", max_steps=0)
    monkeypatch.setenv("SM_FORMULA_ENGINE", "formulaic")
    if hasattr(statsmodels.formula, "options"):
        monkeypatch.setattr(statsmodels.formula.options, "formula_engine", "formulaic")
    result = ss.stepwise("y ~ b + g", data, start="full", max_steps=0)
    assert_same_log(result, expected, 0)
    np.testing.assert_allclose(result.final_model.predict(data), expected.predict(data))


@pytest.mark.parametrize(
    "right",
    [
        "I(__import__('os').getcwd())",
        "I(a.to_csv('x'))",
        "np.load(a)",
        "I(np.ctypeslib)",
        "C(a, breakpoint)",
        "C(a, Q('exit'))",
        "C(a, contrast=a.to_clipboard)",
        "I([x for x in a])",
        "I((lambda: a)())",
        "I(a.__class__)",
        "I(a + 9**9**9)",
        "own(a)",
    ],
)
def test_code_in_a_formula_from_a_file_is_refused(right):
    with pytest.raises(ss.StepwiseError, match="trust=True"):
        require_safe(f"y ~ b + {right}")


def test_ordinary_formulas_from_a_file_are_accepted():
    formula = (
        "I(y > 2) ~ . + `a b` + np.log1p(Sepal.Length) * C(g, Treatment('v')) + bs(x, knots=[1, 2]) + I(-x**2 / 3)"
    )
    assert require_safe(formula) is None


@pytest.mark.parametrize(
    "term",
    [
        *("encoded(g, y)", "I(y > 10)", "y.shift(0)", "y.shift(-1)", "I(y - y.shift(1))", "y.shift(1).shift(-1)"),
        *("y.shift(1).rolling(3, center=True).mean()", "encoded(g, data.y)", "encoded(g, data['y'])"),
        *("encoded(g, copied)", "by_closure(g)"),
    ],
)
@pytest.mark.parametrize("response", ["y", "np.log(y)"])
def test_a_term_that_reads_the_response_is_refused(response, term):
    def encoded(levels, outcome):
        return outcome.groupby(levels).transform("mean")

    def by_closure(levels):
        return data.y.groupby(levels).transform("mean")

    data = simulated(0)
    copied = data.y.to_numpy().copy()  # noqa: F841
    with pytest.raises(ss.StepwiseError, match="reads the response"):
        ss.stepwise(f"{response} ~ a + {term}", data)
    with pytest.raises(ss.StepwiseError, match="reads the response"):
        ss.stepwise("I(y - b) ~ a + encoded(g, y)", data)


def test_a_lag_within_groups_and_a_function_that_reads_other_columns_are_no_leak():
    def scaled(values):
        return values / data.b.std()

    data = simulated(0)
    result = ss.stepwise("y ~ y.groupby(g).shift(1) + scaled(a)", data, start="full", max_steps=0)
    expected = smf.ols("y ~ lag + I(a / b.std())", data.assign(lag=data.y.groupby(data.g).shift(1))).fit()
    assert result.steps.aic[0] == pytest.approx(expected.aic)


@pytest.mark.parametrize(
    "formula", ["y.shift(-1) ~ y", "I(y - y.shift(1)) ~ y.shift(periods=1)", "y.diff() ~ y.shift()"]
)
def test_a_forecast_may_read_what_came_before_it(formula):
    assert everything(formula, simulated(0)).nobs == len(simulated(0)) - 1
    with pytest.raises(ss.StepwiseError, match="reads the response"):
        everything(f"{formula} + I(2 * y.shift(-1))", simulated(0))


def test_a_change_score_can_be_adjusted_for_its_baseline():
    assert everything("I(y - a) ~ a", simulated(0)).selected == ["a"]


@pytest.mark.parametrize(
    ("right", "words"),
    [
        (f"I({' + '.join(['a'] * 400)})", "nested more than 100"),
        (f"I({' + '.join(['a'] * 40000)})", "nested more than 100"),
        ("(" * 300 + "a" + ")" * 300, "nests brackets"),
        ("I" + "(" * 300 + "a" + ")" * 300, "Cannot read"),
        ("bs(a, df=20000)", "limit of 500"),
        ("cr(a, 20000)", "limit of 500"),
    ],
    ids=range(6),
)
def test_a_formula_past_a_limit_is_refused(right, words):
    with pytest.raises(ss.StepwiseError, match=words):
        ss.stepwise(f"y ~ {right}", simulated(0))
