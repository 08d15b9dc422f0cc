import numpy as np
import pandas as pd
import pypdf
import pytest
from sklearn.metrics import roc_auc_score

import stepwise_stats as ss
from tests.report.reading import number, page, rows, text_of, words

LOANS, LATER = ss.datasets.loans(1500), ss.datasets.loans(6000, seed=1)
POLICY = {"max_psi": 0.25, "min_auc": 0.6, "min_calibration_slope": 0.5, "max_calibration_slope": 1.5}


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    result = ss.stepwise("default ~ credit_score + utilization + housing", LOANS, start="full", max_steps=0)
    return ss.load(result.save(tmp_path_factory.mktemp("record") / "run.json"))


def test_the_checks_are_true_in_each_period(record, tmp_path):
    year = LATER.date.dt.year
    new = LATER.assign(credit_score=LATER.credit_score - 80 * (year == 2022), default=LATER.default.where(year < 2023))
    main = page(record.monitor(new, "date", "year"), tmp_path, "monitoring", policy=POLICY)
    table, first = rows(main, "policy"), new[year == 2021]
    assert [(row[0], row[-1]) for row in table] == [("2021", "Met"), ("2022", "Breached"), ("2023", "Met so far")]
    assert number(table[0][2]) == pytest.approx(roc_auc_score(first.default, record.predict(first)), abs=5e-4)
    assert "A limit is breached in 1 of 3 periods: 2022." in words(main)
    shares = {
        row[0]: number(row[2]) for row in rows(main, "bins-4") + rows(main, "bins-3") if row[0] in set(new.housing)
    }
    assert shares == pytest.approx((100 * first.housing.value_counts(normalize=True)).to_dict(), abs=0.05)
    label, count = rows(main, "grades")[-1][:2]
    above = record.predict(new[year < 2023]) > np.quantile(record.predict(LOANS), 0.9, method="inverted_cdf")
    assert label.startswith("Over ") and number(count) == above.sum()


def test_a_limit_that_could_not_be_checked_is_not_called_met(record, tmp_path):
    main = page(record.monitor(LATER.drop(columns="default")), tmp_path, "monitoring", policy={"min_auc": 0.6})
    assert "No limit could be checked yet" in words(main)
    assert rows(main, "policy")[0][-1] == "Not checked: no outcomes"


def test_36_periods_are_on_page_one(record, tmp_path):
    path = record.monitor(LATER, "date").report(tmp_path / "watch.pdf", policy=POLICY)
    first = pypdf.PdfReader(path).pages[0].extract_text()
    assert all(str(month) in first for month in pd.period_range("2021-01", "2023-12", freq="M"))


@pytest.mark.parametrize("suffix", ["html", "pdf", "docx"])
def test_users_text_stays_text(record, tmp_path, suffix):
    odd = "<b>#x $y$ {{ 1 }} &amp;"
    new = LATER[:700].assign(
        part=np.resize([odd, *"abcdef"], 700), housing=lambda d: d.housing.mask(d.index < 300, odd)
    )
    content = {
        "labels": {"housing": f"Home {odd}"},
        "levels": {"housing": {"rent": f"Rents {odd}"}, "part": {"a": "Alpha"}},
    }
    text = text_of(
        record.monitor(new, "part").report(tmp_path / f"watch.{suffix}", units={"credit_score": "pts"}, **content)
    )
    assert all(shown in text for shown in (f"Home {odd}", f"Rents {odd}", "Alpha", "(pts)"))


@pytest.mark.parametrize(
    ("formula", "new", "by"),
    [
        ("default ~ 1", LATER, "date"),
        ("np.log(amount) ~ 1", LATER[:1], None),
        ("np.log(amount) ~ np.log(income)", LATER[:40], "date"),
        ("default ~ credit_score", LATER.assign(credit_score=np.nan), "region"),
        ("default ~ credit_score", LATER.assign(default=0), "date"),
        ("default ~ C(term_months)", LATER.assign(w=(LATER.date > "2021-06-30") * 1), "date"),
    ],
)
def test_awkward_cases_print_no_nan(formula, new, by, tmp_path):
    options = {"freq_weights": "w"} if "w" in new else {}
    result = ss.stepwise(formula, LOANS.assign(w=1), start="full", max_steps=0, **options)
    main = page(result.monitor(new, by), tmp_path, "monitoring", policy={"max_psi": 1, "min_calibration_slope": 0.5})
    assert not {"nan", "None", "inf"} & set(words(main).replace(".", " ").replace(",", " ").split())


def test_an_unknown_name_is_refused(record, tmp_path):
    with pytest.raises(ss.StepwiseError, match="Did you mean 'housing'"):
        record.monitor(LATER).report(tmp_path / "watch.html", labels={"housng": "Home"})
