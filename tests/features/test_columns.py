"""Columns as people really hold them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import stepwise_stats as ss
from tests.support import assert_same_log, codes, message, plain_fit, simulated

FORMULA = "y ~ a + n + t + g + C(k)"


def everything(formula, data, **options):
    return ss.stepwise(formula, data, start="full", max_steps=0, **options)


@pytest.fixture
def data():
    frame = simulated(2)
    return frame.assign(n=frame.site, t=frame.a > 3, k=frame.f)[["y", "a", "n", "t", "g", "k"]]


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_nullable_and_arrow_types_give_the_plain_result(data, backend, gaps):
    typed = data.convert_dtypes(dtype_backend=backend)
    if gaps:
        for row, column in enumerate(["y", "a", "n", "t", "g"]):
            typed.loc[row, column] = pd.NA
    result, expected = everything(FORMULA, typed), everything(FORMULA, data[5 * gaps :])
    assert_same_log(result, expected, 1e-12)
    np.testing.assert_allclose(result.predict(typed[5:]), expected.predict(data[5:]))


@pytest.mark.parametrize("hold", [str, lambda x: Decimal(repr(x)), lambda x: f" {x!r} ", float])
def test_numbers_are_numbers_however_they_are_held(data, hold):
    held = data.assign(**{name: pd.Series(map(hold, data[name].tolist()), dtype=object) for name in ("y", "a", "n")})
    result = everything(FORMULA, held)
    assert_same_log(result, everything(FORMULA, data), 1e-12)
    np.testing.assert_allclose(plain_fit("ols", result.formula, held).params, result.coefficients.estimate)


def test_a_stray_word_among_numbers_is_an_error_with_its_row(data):
    data["a"] = data.a.astype(object).mask(data.index == 17, "unknown")
    with pytest.raises(ss.StepwiseError, match="'a' holds numbers, but row 17 has 'unknown'"):
        ss.stepwise("y ~ .", data)


def test_digits_stay_labels_where_the_formula_treats_them_so(data):
    data["zip"] = data.k.map({1: "01", 2: "1", 3: "007"})
    assert list(everything("y ~ C(zip)", data).coefficients.index[1:]) == ["C(zip)[T.01]", "C(zip)[T.1]"]
    assert everything("y ~ I(zip == '01')", data).steps.llf[0] == pytest.approx(
        plain_fit("ols", "y ~ I(k == 1)", data).llf
    )


DATES = pd.date_range("2020-01-01", periods=12).repeat(20)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        (DATES, "date_column"),
        (DATES.tz_localize("UTC"), "date_column"),
        (DATES.date, "date_column"),
        (DATES.strftime("%d/%m/%Y"), "date_column"),
        (DATES.strftime("%Y-%m-%d %H:%M"), "date_column"),
        ([f"P{i}" for i in range(240)], "id_column"),
        (pd.Categorical([f"P{i}" for i in range(240)]), "id_column"),
    ],
)
def test_dates_and_identifiers_are_left_out_under_dot_and_an_error_by_name(data, values, code):
    result = ss.stepwise("y ~ .", data.assign(odd=values))
    assert_same_log(result, ss.stepwise("y ~ .", data), 0)
    assert "odd" in message(result.findings, code)
    assert result.terms.fate["odd"] == "left out"
    with pytest.raises(ss.StepwiseError, match="'odd'"):
        ss.stepwise("y ~ a + odd", data.assign(odd=values))


def test_a_number_can_be_derived_from_dates(data):
    result = everything("y ~ I(when.dt.day)", data.assign(when=DATES))
    assert result.steps.llf[0] == pytest.approx(plain_fit("ols", "y ~ day", data.assign(day=DATES.day)).llf)


def test_unused_levels_are_dropped(data):
    changed = data.assign(g=pd.Categorical(data.g, ["never", "u", "v", "lost", "w"]))
    changed.loc[0, ["g", "a"]] = "lost", np.nan
    assert_same_log(everything(FORMULA, changed), everything(FORMULA, data[1:]), 1e-12)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize(
    ("value", "why"), [(7.1, "constant"), (0, "constant"), ("x", "constant"), (np.nan, "empty"), (None, "empty")]
)
def test_a_constant_or_empty_column_is_not_estimable_and_costs_no_rows(data, value, why, direction):
    result = ss.stepwise("y ~ .", data.assign(flat=value), direction=direction)
    assert result.nobs == len(data)
    assert result.selected == ss.stepwise("y ~ .", data, direction=direction).selected
    logged = result.candidates[result.candidates.term == "flat"].iloc[0]
    assert logged.df == 0
    assert logged.note.startswith("not estimable") and why in logged.note


@pytest.mark.parametrize(("other", "event"), [(False, True), ("no", "yes"), ("NO", "Yes"), ("0", "1"), (0.0, 1.0)])
def test_obvious_pairs_need_no_event(other, event):
    data = simulated(0)
    recoded = data.assign(event=data.event.map({0: other, 1: event}))
    result = everything("event ~ b", recoded)
    assert_same_log(result, everything("event ~ b", data), 1e-12)
    assert "Logit" in message(result.findings, "event")
    assert f"event = {result.event}" in result.summary()
    assert everything("C(event) ~ b", recoded).formula == result.formula
    np.testing.assert_allclose(plain_fit("logit", result.formula, recoded).params, result.coefficients.estimate)


@pytest.mark.parametrize(("other", "event"), [(1, 2), (2, 1), ("good", "bad"), (-1, 1)])
def test_any_other_pair_needs_one(other, event):
    data = simulated(0)
    recoded = data.assign(event=data.event.map({0: other, 1: event}))
    with pytest.raises(ss.StepwiseError, match=f"event={event!r}"):
        ss.stepwise("event ~ b", recoded)
    result = everything("event ~ b", recoded, event=event)
    assert_same_log(result, everything("event ~ b", data), 1e-12)
    np.testing.assert_allclose(plain_fit("logit", result.formula, recoded).params, result.coefficients.estimate)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("g ~ a", {}, "response g takes the values"),
        ("y ~ a", {"model": "logit"}, "two outcomes or shares"),
        ("y ~ a", {"event": 1}, "exactly two"),
        ("t ~ a", {"event": "maybe"}, "event='maybe' is not a value of t"),
        ("I(0 * y) ~ a", {}, "nothing to model"),
        ("I(y * np.nan) ~ a", {}, "undefined in 240 rows"),
    ],
)
def test_an_unusable_response_is_named(data, formula, options, words):
    with pytest.raises(ss.StepwiseError, match=words):
        ss.stepwise(formula, data, **options)


def test_infinite_and_undefined_values_are_errors_with_a_count(data):
    data.loc[:2, "a"] = np.inf
    with pytest.raises(ss.StepwiseError, match="a is infinite or undefined in 3 rows"):
        ss.stepwise("y ~ a", data)
    with pytest.raises(
        ss.StepwiseError, match=rf"np.log\(n - 2\) is infinite or undefined in {(data.n <= 2).sum()} rows"
    ):
        ss.stepwise("y ~ np.log(n - 2)", data)


def test_small_integers_do_not_overflow(data):
    formula = "y ~ n + k + I(n**2) + n:k"
    small = data.assign(n=data.n.astype("int8"), k=(data.k * 40).astype("int8"))
    result = everything(formula, small)
    assert_same_log(result, everything(formula, small.astype({"n": float, "k": float})), 1e-12)
    assert plain_fit("ols", result.formula, small).llf == pytest.approx(result.steps.llf[0])


def test_duplicate_columns_are_an_error(data):
    with pytest.raises(ss.StepwiseError, match="more than one column named 'a'"):
        ss.stepwise("y ~ .", data.rename(columns={"n": "a"}))


def test_codes_and_row_numbers_fitted_as_slopes_are_findings(data):
    findings = ss.stepwise("y ~ .", data.assign(stamp=np.arange(240) + 1000)).findings
    assert ": k." in message(findings, "integer_codes")
    assert ": stamp." in message(findings, "id_column")
    assert not {"integer_codes", "id_column"} & codes(ss.stepwise(FORMULA, data).findings)


def test_a_huge_factor_is_refused_by_name_before_it_is_coded():
    rng = np.random.default_rng(0)
    shop = pd.Categorical.from_codes(rng.integers(500, size=1_000_000), [f"s{i}" for i in range(500)])
    with pytest.raises(ss.StepwiseError, match=r"needs 4\.0 GB.*widest term is shop, with 499 columns"):
        ss.stepwise("y ~ shop", pd.DataFrame({"y": rng.normal(size=len(shop)), "shop": shop}))


def test_a_response_that_a_file_stored_as_0_and_1_needs_no_event():
    data = simulated(0)
    labelled = data.assign(event=data.event.map({0: "Home", 1: "Abroad"}))
    labelled.attrs["events"] = {"event": "Abroad"}
    for event in (None, 1):
        assert_same_log(everything("event ~ b", labelled, event=event), everything("event ~ b", data), 1e-12)
    assert everything("event ~ b", labelled, event="Home").event == "Home"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("id", np.arange(240) + 1),
        ("PassengerId", np.arange(240.0)),
        ("patient_id", np.arange(240) // 2 * 7),
        ("person", [f"Person {i // 2}" for i in range(240)]),
        ("customer_name", [f"Customer {i // 8}" for i in range(240)]),
    ],
)
def test_row_numbers_and_names_are_left_out_under_dot_and_reach_no_report(data, name, values, tmp_path):
    result = ss.stepwise("y ~ .", data.assign(**{name: values}))
    assert result.terms.fate[name] == "left out"
    assert_same_log(result, ss.stepwise("y ~ .", data), 0)
    text = result.report(tmp_path / "report.html", validation=None).read_text(encoding="utf-8")
    assert "Person " not in text and "Customer " not in text
    assert name in ss.stepwise(f"y ~ a + {name}", data.assign(**{name: values}), max_steps=0).terms.index


@pytest.mark.parametrize("name", ["paid", "lipid", "COVID", "year"])
def test_a_count_whose_name_only_ends_in_id_stays(data, name):
    assert ss.stepwise("y ~ .", data.assign(**{name: np.arange(240)})).terms.fate[name] != "left out"


def test_codes_that_would_merge_as_numbers_stay_labels(data):
    data["item"] = np.resize(["1.1", "1.10", "1.2"], 240)
    assert list(everything("y ~ item", data).coefficients.index[1:]) == ["item[T.1.10]", "item[T.1.2]"]
    data["typed"] = ["1.5", "1.50", *map(repr, data.a[2:])]
    assert list(everything("y ~ typed", data).coefficients.index[1:]) == ["typed"]


@pytest.mark.parametrize(("pair", "stray"), [((0, 1), 99), ((0, 1), -1), ((0, 1), 2), ((1, 2), 9), ((0, 1), -999)])
def test_a_stray_code_in_a_yes_or_no_response_is_named(pair, stray):
    data = simulated(0, rows=300)
    data["event"] = np.array(pair)[data.event]
    data.loc[[150, 290], "event"] = stray
    with pytest.raises(ss.StepwiseError, match=f"but {stray} in 2 rows.*model='ols'"):
        ss.stepwise("event ~ a", data)
    assert ss.stepwise("event ~ a", data, model="ols").model == "ols"


@pytest.mark.parametrize("mean", [0.03, 0.1, 0.3, 1])
def test_a_small_count_is_no_stray_code(mean):
    data = simulated(0, rows=5000).assign(claims=np.random.default_rng(0).poisson(mean, 5000))
    assert ss.stepwise("claims ~ a", data).model == "ols"


@pytest.mark.parametrize("term", ["odd", "C(odd)", "."])
def test_columns_of_containers_work_or_are_refused_by_name(data, term):
    import pyarrow as pa

    assert everything(f"y ~ {term}", data.assign(odd=[(1, 2), (3, 4)] * 120)).predict(data.assign(odd=[(1, 2)] * 240))[
        0
    ]
    lists = [[1], [2, 3]] * 120
    for odd in (lists, pd.array(lists, pd.ArrowDtype(pa.list_(pa.int64())))):
        with pytest.raises(ss.StepwiseError, match="odd holds lists"):
            ss.stepwise(f"y ~ {term}", data.assign(odd=odd))


def test_bands_have_plain_names(data):
    result = everything("y ~ band", data.assign(band=pd.cut(data.n, [-1, 9, 19, 29])))
    assert list(result.coefficients.index[1:]) == ["band[T.(9, 19]]", "band[T.(19, 29]]"]


def test_a_flag_counts_as_a_number_in_arithmetic(data):
    fit = plain_fit("ols", "y ~ I(t * a)", data)
    np.testing.assert_allclose(everything("y ~ I(t * a)", data).coefficients.estimate, fit.params)


def test_pairwise_tests_of_levels_work_on_the_final_model(data):
    ours, theirs = everything("y ~ a + g", data).final_model, plain_fit("ols", "y ~ a + g", data)
    pd.testing.assert_frame_equal(ours.t_test_pairwise("g").result_frame, theirs.t_test_pairwise("g").result_frame)
    np.testing.assert_allclose(ours.get_prediction(data[:4]).se_mean, theirs.get_prediction(data[:4]).se_mean)


def test_postcodes_are_offered_only_by_name_or_with_many_rows_each():
    def coded(rows):
        return simulated(0, rows)[["y", "a"]].assign(zip=[f"{i % 120:03}xx" for i in range(rows)])

    assert "zip" in message(ss.stepwise("y ~ .", coded(2400)).findings, "many_labels")
    assert ss.stepwise("y ~ . + zip", coded(2400)).terms.fate["zip"] == "not entered"
    assert ss.stepwise("y ~ .", coded(12_000)).terms.fate["zip"] == "not entered"


def test_a_few_codes_held_as_text_that_read_as_numbers_are_a_finding(data):
    assert ": ward." in message(
        ss.stepwise("y ~ a + ward", data.assign(ward=["1E1", "2E1", "4E1"] * 80)).findings, "integer_codes"
    )


COUNTER, SCATTERED = np.arange(1, 241), np.random.default_rng(0).permutation(240) * 7 + 1000
IDENTIFIERS = ["customerid", "ITEMID", "groupid", "RowNumber", "No", "No.", "Order", "row", "acct_no", "id_loan"]
PREDICTORS = ["year", "time", "day", "age", "grid", "acid", "paid", "uric_acid", "DaysOpen", "week_no", "x", "count"]


@pytest.mark.parametrize(
    ("name", "values", "left_out"),
    [
        *((name, values, True) for name in IDENTIFIERS for values in (COUNTER, SCATTERED)),
        *((name, values, False) for name in PREDICTORS for values in (COUNTER, SCATTERED)),
        *((name, COUNTER, True) for name in ("X", "Lfd", "序号")),
        *((name, SCATTERED, False) for name in ("income", "NO", "cell_number")),
        ("order", COUNTER % 30, False),
    ],
)
def test_a_dot_leaves_out_what_numbers_the_rows_and_keeps_real_predictors(name, values, left_out):
    table = pd.DataFrame({name: values, "a": np.cos(COUNTER), "y": values / values.std() + np.sin(COUNTER)})
    assert (name in ss.stepwise("y ~ .", table).selected) != left_out
    assert name in ss.stepwise(f"y ~ `{name}`", table).selected
