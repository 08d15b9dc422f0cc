"""Findings about the data, the final model and the holdouts. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import stepwise_stats as ss
from tests.report.reading import page, words
from tests.support import codes


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def normal(rng, rows=400):
    return pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abe")).assign(g=list("pq") * (rows // 2))


def message(result, code):
    return " ".join(result.findings.message[result.findings.code == code])


def test_a_term_that_takes_up_the_mean_is_no_leak(rng):
    data = normal(rng, 100).assign(y=lambda d: 20 + d.a + d.e, answer=lambda d: d.y + d.b / 100)
    assert "leak" not in codes(ss.stepwise("y ~ 0 + g + a", data).findings)
    assert "answer" in message(ss.stepwise("y ~ 0 + g + a + answer", data), "leak")


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize(
    ("draw", "planted"),
    [
        (lambda r: r.normal(18, 9, 400).round(1), [-200] * 16),
        (lambda r: r.gamma(1.3, 190, 400).round() + 2, [-200] * 60),
        (lambda r: r.lognormal(10, 1, 400), [-999] * 2),
        (lambda r: r.normal(size=400), [9999] * 3),
        (lambda r: r.normal(size=400), [-999] * 5 + [-998] * 4 + [9999] * 3),
        (lambda r: r.normal(size=400).astype("float32"), [-999.9] * 5),
        (lambda r: r.integers(1, 6, 400), [99] * 8),
        (lambda r: pd.array([*r.integers(18, 90, 399), None], "Int64"), [999] * 8),
        (lambda r: r.integers(18, 90, 400).astype(str).astype(object), ["999"] * 8),
    ],
)
def test_a_far_off_value_that_repeats_is_named_with_na(rng, column, draw, planted):
    values = draw(rng)
    values[: len(planted)] = planted
    data = normal(rng).rename(columns={"a": "x", "e": "y"}).assign(**{column: values})
    with pytest.warns(ss.StepwiseWarning, match="na="):
        found = message(ss.stepwise("y ~ x + b", data), "missing_code")
    assert f"in {column} ({len(planted)} rows)" in found
    assert f"na={sorted({float(code) if '.' in str(code) else int(code) for code in planted})}" in found


def test_a_code_counts_by_its_repeats_and_is_found_however_rare(rng):
    data = normal(rng, 30_000).assign(n=1)
    data.loc[[1, 2, 3], "a"] = 9999
    assert "9999 in a (3 rows)" in message(ss.stepwise("e ~ a", data), "missing_code")
    data = data[3:300].assign(n=lambda d: np.where(d.a == 9999, 7, 1))
    assert "9999 in a (7 rows)" in message(ss.stepwise("e ~ a", data, freq_weights="n"), "missing_code")


@pytest.mark.parametrize("code", [9999, 99999999, 99999998, -999999999, 999999999999])
def test_nines_of_any_length_are_a_code_on_two_rows(rng, code):
    data = normal(rng)
    data.loc[[1, 2], "a"] = code
    assert f"{code} in a (2 rows)" in message(ss.stepwise("e ~ a + b", data), "missing_code")


def test_honest_heaps_and_outliers_are_no_codes(rng):
    data = pd.DataFrame(
        {
            "zero_inflated": rng.normal(1000, 50, 400) * (rng.random(400) < 0.3),
            "top_coded": rng.lognormal(8, 1, 400).clip(0, 9999),
            "floored": rng.normal(0, 3, 400).round().clip(-1),
            "binary": 999 * (rng.random(400) < 0.1),
            "signed": rng.choice([-1, 0, 1], 400),
            "dose": rng.choice([0, 1, 10, 100, 1000], 400),
            "one_outlier": np.append(rng.normal(size=399), 9999),
            "y": rng.normal(size=400),
        }
    )
    assert message(ss.stepwise("y ~ .", data), "missing_code") == ""


def test_impossible_predictions_name_the_model_to_use(rng):
    data = normal(rng).assign(count=lambda d: rng.poisson(np.exp(d.a)), share=lambda d: special.expit(2 * d.a + d.e))
    for y, model, outside in (
        ("count", "Poisson", lambda p: p < 0),
        ("share", "fractional Logit", lambda p: abs(p - 0.5) > 0.5),
        ("I(100 * share)", "fractional Logit", lambda p: abs(p - 50) > 50),
        ("np.rint(100 * share)", "fractional Logit", lambda p: abs(p - 50) > 50),
    ):
        result = ss.stepwise(f"{y} ~ a", data)
        assert f"for {outside(result.final_model.fittedvalues).sum()} rows. A {model}" in message(
            result, "out_of_range"
        )
    for y in ("I(count + 50)", "I(0.4 + share / 5)", "I(count - 1)", "I(7 * share)"):
        assert "out_of_range" not in codes(ss.stepwise(f"{y} ~ a", data).findings)


def sample(rng, rows, binary, level=-1.0, a=1.0, b=0.7, moved=0.0):
    data = normal(rng, rows).assign(a=lambda d: d.a + moved)
    signal = level + a * data.a + b * data.b
    return data.assign(y=(rng.random(rows) < special.expit(signal)) * 1 if binary else signal + data.e)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    ("change", "code", "title"),
    [
        ({"level": -1.7}, "holdout_miscalibrated", "badly calibrated"),
        ({"a": 2.5, "b": 1.75}, "holdout_miscalibrated", "badly calibrated"),
        ({"a": 0.2, "b": 0.2}, "holdout_worse", "far worse"),
        ({"b": -0.5}, "holdout_sign_flip", "reversed"),
        ({"moved": 1}, "holdout_drift", "drifted"),
    ],
)
def test_a_failed_holdout_is_a_finding_and_is_on_page_one(rng, binary, change, code, title, tmp_path):
    holdouts = {"same": sample(rng, 600, binary), "later": sample(rng, 600, binary, **change)}
    result = ss.stepwise("y ~ a + b", sample(rng, 1500, binary), holdout=holdouts)
    assert "later" in message(result, code)
    assert not result.findings.message.str.contains(r"\bsame\b").any()
    for template, opening in (("analyst", "Read with care"), ("regulatory", "Chief limitations")) * binary:
        paragraphs = map(words, page(result, tmp_path, template, validation=None).iter("p"))
        assert title in next(text for text in paragraphs if text.startswith(opening))


def test_96_events_expected_and_67_seen():
    def groups(events, rows):
        return pd.DataFrame(
            {"x": np.repeat([0, 1], rows), "y": np.concatenate([np.arange(rows) < n for n in events]) * 1}
        )

    result = ss.stepwise("y ~ x", groups([32, 64], 400), holdout=groups([22, 45], 400))
    assert "expects 96 events, and there are 67" in message(result, "holdout_miscalibrated")


def test_filling_by_default_is_told_in_the_summary_and_on_page_one(rng, tmp_path):
    data = sample(rng, 400, False).assign(a=lambda d: d.a.mask(d.index < 80))
    result = ss.stepwise("y ~ a + b", data)
    assert "Missing values were filled in a (80 rows" in result.summary() and "missing='drop'" in result.summary()
    for template, end in (("analyst", "What we found"), ("regulatory", "Chief limitations")):
        assert "were filled" in words(page(result, tmp_path, template, validation=None)).partition(end)[0]
