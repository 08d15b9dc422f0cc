import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn import metrics

import stepwise_stats as ss

FORMULA = "y ~ a + b + g"


def rows(count, seed, binary=True, slope=1.0):
    draw = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": draw.normal(size=count), "b": draw.exponential(size=count)})
    frame["g"] = draw.choice(list("pqrs"), count, p=[0.5, 0.3, 0.19, 0.01])
    signal = slope * (frame.a - frame.b / 2 + (frame.g == "q") / 2) - 1
    return frame.assign(y=(signal + draw.logistic(size=count) > 0) * 1 if binary else signal + draw.normal(size=count))


def fitted(data, formula=FORMULA, **options):
    return ss.stepwise(formula, data, start="full", max_steps=0, **options)


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    return ss.load(fitted(rows(3000, 0)).save(tmp_path_factory.mktemp("record") / "run.json"))


def test_psi_and_shifts_are_those_of_pandas_in_each_period(record):
    old, new = rows(3000, 0), rows(4000, 1).assign(month=["may", "june"] * 2000)
    new.loc[new.month == "june", "a"] += 1
    monitoring = record.monitor(new.drop(columns="y"), by="month")
    edges = [-np.inf, *np.quantile(old.a, np.arange(1, 10) / 10, method="inverted_cdf"), np.inf]
    for name, binned in {"a": lambda frame: pd.cut(frame.a, edges), "g": lambda frame: frame.g}.items():
        for month, part in new.groupby("month"):
            before, after = (binned(frame).value_counts(normalize=True).sort_index() for frame in (old, part))
            assert monitoring.psi.loc[name, month] == pytest.approx((after - before) @ np.log(after / before))
            shown = monitoring.shifts.query("variable == @name and period == @month")[:-2]
            np.testing.assert_allclose(shown[["training", "share"]].T, [before, after])
    assert monitoring.psi.index.tolist() == ["score", "a", "b", "g"]
    assert monitoring.performance is monitoring.grades is None
    assert monitoring.findings.code.tolist() == ["score_drift", "driver_drift"]
    assert all("june" in message and "may" not in message for message in monitoring.findings.message)


@pytest.mark.parametrize("options", [{}, {"freq_weights": "w"}, {"cluster": "firm"}, {"weights": "w"}])
def test_result_record_and_holdout_agree(options, tmp_path):
    old, new = (rows(900, seed, "weights" not in options) for seed in (0, 1))
    old, new = (frame.assign(w=frame.index % 3, firm=frame.index // 10) for frame in (old, new))
    old.loc[:9, "b"], new.loc[:99, "b"] = np.nan, np.nan
    result = fitted(old, "y ~ bs(a, df=4) + np.log(b) + g", holdout=new, **options)
    for model in (result, ss.load(result.save(tmp_path / "run.json"))):
        monitoring, expected = model.monitor(new), result.samples.performance.loc["holdout"]
        pd.testing.assert_series_equal(monitoring.psi["all"], result.samples.psi["holdout"], check_names=False)
        np.testing.assert_allclose(monitoring.performance.loc["all", expected.index], expected, 1e-7)


def test_performance_is_measured_where_there_are_outcomes(record):
    new = rows(3000, 1).assign(quarter=np.repeat([1, 2, 3], 1000))
    new["y"] = new.y.where(new.index < 1500)
    monitoring, known = record.monitor(new, "quarter"), new[1000:1500]
    predicted = smf.logit(FORMULA, rows(3000, 0)).fit(disp=0).predict(known)
    slope = sm.Logit(known.y, sm.add_constant(np.log(predicted / (1 - predicted)))).fit(disp=0).params.iloc[1]
    expected = [
        500,
        predicted.mean(),
        metrics.roc_auc_score(known.y, predicted),
        metrics.brier_score_loss(known.y, predicted),
    ]
    found = monitoring.performance.loc[2, ["nobs", "predicted", "auc", "brier", "calibration_slope"]]
    np.testing.assert_allclose(found, [*expected, slope], 1e-6)
    assert monitoring.performance.index.tolist() == [1, 2]
    assert monitoring.findings.code.tolist() == ["outcomes_incomplete"]
    grades = monitoring.grades.query("period == 2")
    assert (grades.nobs.sum(), grades.nobs @ grades.observed) == pytest.approx((500, known.y.sum()))
    checks = monitoring.checks({"min_auc": 0.99, "max_psi": 0.5})
    assert checks.met.tolist() == [False, True, False, True, pd.NA, True]
    assert checks.value[2] == pytest.approx(expected[2])
    assert checks.variable[1] == monitoring.psi[1].idxmax()


@pytest.mark.parametrize(
    "form",
    [lambda d: d, lambda d: d.dt.strftime("%d/%m/%Y"), lambda d: d.dt.date, lambda d: d.dt.tz_localize("Etc/GMT-9")],
)
@pytest.mark.parametrize(("days", "every", "length"), [(400, None, "M"), (1500, None, "Q"), (400, "year", "Y")])
def test_dates_are_grouped_and_gaps_lose_no_row(record, form, days, every, length):
    dates = pd.Series(pd.date_range("2020-01-01", periods=days)).mask(lambda d: d.index % 50 == 7)
    shifts = record.monitor(rows(days, 1).drop(columns="y").assign(when=form(dates)), "when", every).shifts
    expected = dates.dt.to_period(length).value_counts().rename(str).to_dict() | {"(missing)": dates.isna().sum()}
    assert shifts.query("variable == 'score'").groupby("period").rows.sum().to_dict() == expected


def test_snapshot_dates_and_a_driver_named_score_keep_apart():
    data = rows(300, 0).rename(columns={"a": "score"}).assign(end=pd.to_datetime(["2024-03-31", "2024-01-31"] * 150))
    psi = fitted(data, "y ~ score").monitor(data, "end").psi
    assert (psi.index.tolist(), psi.columns.tolist()) == (["score", "score (driver)"], sorted(set(data.end)))


def test_unscored_rows_are_counted_by_cause(record):
    new = rows(500, 1)
    new.loc[:59, "a"], new.loc[50:69, "g"] = np.nan, "z"
    message = record.monitor(new).findings.set_index("code").message["unscored_rows"]
    assert "70 of 500 rows" in message and "60 rows with no value for a and 10 rows with a level of g" in message


@pytest.mark.parametrize("binary", [True, False])
def test_real_change_is_found_and_small_periods_raise_few_false_alarms(binary):
    model = fitted(rows(3000, 0, binary))
    assert {"worse", "miscalibrated"} <= {*model.monitor(rows(2000, 1, binary, slope=0.2)).findings.code}
    unchanged = (rows(36 * size, seed, binary) for size in (5, 20, 60) for seed in range(1, 6))
    assert sum(len(model.monitor(new.assign(p=new.index % 36), "p").findings) for new in unchanged) <= 1


def test_the_record_holds_the_corrected_performance_of_a_validated_run(tmp_path):
    result = fitted(rows(400, 0))
    corrected = result.validate(10).performance.loc["auc", "corrected"]
    findings = ss.load(result.save(tmp_path / "run.json")).monitor(rows(3000, 1, slope=0)).findings
    assert f"from {corrected:.3f} in training, once corrected" in findings.set_index("code").message["worse"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m, new: m.monitor(new[:0]), "no rows"),
        (lambda m, new: m.monitor(new.drop(columns="a")), "no column 'a'"),
        (lambda m, new: m.monitor(new, "mnth"), "no column 'mnth'"),
        (lambda m, new: m.monitor(new, ["g"]), "one column"),
        (lambda m, new: m.monitor(new, "a"), "500 periods, past the limit"),
        (lambda m, new: m.monitor(new, "g", "month"), "holds none"),
        (lambda m, new: m.monitor(new, "g", "week"), "not valid"),
        (lambda m, new: m.monitor(new.assign(y=2)), "knows only"),
        (lambda m, new: m.monitor(new).checks({"max_vif": 5}), "max_vif does not apply to new rows.*max_psi"),
        (lambda m, new: m.monitor(new).checks({"min_r2": 0.5}), "min_r2 does not apply to this model"),
    ],
)
def test_bad_input_is_named(record, call, words):
    with pytest.raises(ss.StepwiseError, match=words):
        call(record, rows(500, 1))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda members: members.pop("training"),
        lambda members: members.update(training=None),
        lambda members: members["training"]["shares"].pop(),
        lambda members: members["training"]["performance"].update(auc=0.5),
    ],
)
def test_damaged_training_shares_are_named(spoil, tmp_path):
    path = fitted(rows(200, 0)).save(tmp_path / "run.json")
    members = json.loads(path.read_bytes())
    spoil(members)
    path.write_text(json.dumps(members))
    with pytest.raises(ss.StepwiseError, match="damaged: 'training'"):
        ss.load(path)


def test_a_record_says_that_it_cannot_read_a_response_of_the_users_own(tmp_path):
    def own(y):
        return y * 2

    data = rows(200, 0, binary=False)
    result = ss.stepwise("own(y) ~ a", data)
    assert result.monitor(data).performance.loc["all", "mean"] == pytest.approx(2 * data.y.mean())
    assert ss.load(result.save(tmp_path / "run.json")).monitor(data).findings.code.tolist() == ["outcomes_unread"]


def test_monitoring_imports_neither_statsmodels_nor_matplotlib(tmp_path):
    fitted(rows(200, 0)).save(tmp_path / "run.json")
    rows(200, 1).to_csv(tmp_path / "new.csv", index=False)
    code = (
        "import sys; from stepwise_stats.cli import main;"
        "assert main('monitor run.json new.csv --by g --min-auc 0'.split()) == 0;"
        "assert main('score run.json new.csv -o out.csv'.split()) == 0;"
        "assert not {'statsmodels', 'matplotlib'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize("term", ["I(name == 'staff')", "name.str.startswith('s')"])
def test_a_term_that_reads_names_brings_none_into_the_record(term, tmp_path):
    data = rows(400, 0).assign(name=[f"person {i}" if i % 4 else "staff" for i in range(400)])
    result = fitted(data, f"y ~ a + {term}")
    assert "person" not in result.save(tmp_path / "run.json").read_text()
    assert ss.load(tmp_path / "run.json").selected == result.selected
    strangers = data.assign(name=data.name.str.replace("person", "other"))
    assert result.monitor(strangers).psi.loc["name", "all"] == pytest.approx(0)
