"""Points, reasons and grades: by hand, from a record, and in SQL."""

import json
import random
import sqlite3
from contextlib import closing, suppress

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import stepwise_stats as ss
from tests.record.test_damage import damaged
from tests.support import codes

GRADES = {"A": 0.05, "B": 0.15, "C": 0.3, "D": 1}
CUTS = {"credit_score": [620, 680, 740], "income": [40_000, 70_000]}


def loans(rows=1500, seed=0):
    frame = ss.datasets.loans(rows, seed)[["default", "credit_score", "income", "housing", "purpose"]]
    return frame.assign(
        credit_score=frame.credit_score.mask(frame.index % 25 == 0, -9),
        housing=frame.housing.mask(frame.index % 17 == 0),
    )


@pytest.fixture(scope="module")
def card():
    bins = {
        "credit_score": {"cuts": CUTS["credit_score"], "special": [-9]},
        "income": {"cuts": CUTS["income"]},
        "*": True,
    }
    options = {"scorecard": {"points": 500, "odds": 20, "pdo": 40}, "grades": GRADES, "holdout": loans(seed=1)}
    return ss.stepwise("default ~ .", loans(), bins=bins, start="full", max_steps=0, **options)


def points_by_hand(card, frame):
    """Each row's points for each term, looked up in the printed table."""
    found = {}
    for term, own in card.scorecard().groupby("term", sort=False):
        column = frame[term]
        if term in CUTS:
            place = np.where(column == -9, len(CUTS[term]) + 1, np.digitize(column, CUTS[term]))
            found[term] = own.points.to_numpy()[np.where(column.isna(), -1, place)]
        else:
            points = {level: row.points for row in own.itertuples() for level in row.bin.split(", ")}
            found[term] = column.astype(object).fillna("(missing)").map(points).to_numpy(float)
    return pd.DataFrame(found)


def test_points_add_up_and_keep_their_scale(card):
    new = loans(300, seed=2)
    points, chance = card.predict(new, kind="points"), card.predict(new)
    np.testing.assert_allclose(points, points_by_hand(card, new).sum(axis=1))
    np.testing.assert_allclose(points, 500 + 40 * np.log2((1 - chance) / chance / 20))
    usual = card.scorecard(points=600, odds=50, pdo=20).points
    np.testing.assert_allclose(usual, (card.scorecard().points - 500 / 4) / 2 + (600 - 20 * np.log2(50 / 20)) / 4)


def test_reasons_are_the_terms_that_fall_furthest_short_of_their_best_bin(card):
    new = loans(300, seed=2)
    lost = card.scorecard().groupby("term", sort=False).points.max() - points_by_hand(card, new)
    expected = [[*own[own > 1e-9].sort_values(ascending=False).index, *[""] * 5][:5] for _, own in lost.iterrows()]
    assert card.reasons(new, top=5).fillna("").to_numpy().tolist() == expected


def test_a_row_that_cannot_be_scored_has_no_points_grade_or_reasons(card):
    new = loans(3).assign(purpose=["car", "yacht", "car"], credit_score=[600, 600, np.nan])
    for found in (card.predict(new, kind="points"), card.predict(new, kind="grade"), card.reasons(new).reason_1):
        assert found.isna().tolist() == [False, True, True]


def test_grades_are_back_tested_by_jeffreys_in_holdouts_and_in_monitoring(card):
    new = loans(seed=1).assign(chance=card.predict)
    grades = pd.cut(new.chance, [0, *GRADES.values()], labels=[*GRADES])
    assert card.predict(new, kind="grade").tolist() == grades.tolist()
    own = new.groupby(grades, observed=True).agg(
        nobs=("default", "size"), events=("default", "sum"), predicted=("chance", "mean")
    )
    own["pvalue"] = stats.beta.cdf(own.predicted, own.events + 0.5, own.nobs - own.events + 0.5)
    for table in (card.samples.grades.query("sample == 'holdout'"), card.monitor(new).grades):
        np.testing.assert_allclose(table[own.columns], own)
    assert "grade_understated" not in codes(card.monitor(new).findings)
    worse = new.assign(default=new.default | (grades.eq("B") & (new.index % 5 == 0)))
    assert "grade B" in card.monitor(worse).findings.set_index("code").message["grade_understated"]


@pytest.mark.parametrize("grades", [{"1": 580, "2": 540, "3": 0}, [540, 580]])
def test_grades_may_be_cut_in_points(grades):
    result = ss.stepwise("default ~ credit_score + housing", loans(), bins=True, grades=grades)
    points = result.predict(loans(), kind="points")
    expected = np.select([points >= 580, points >= 540], ["1", "2"], "3").tolist()
    assert result.predict(loans(), kind="grade").tolist() == expected and len(set(expected)) == 3


def test_drift_is_measured_on_the_models_own_bins(card):
    old, new = loans(), loans(seed=3).assign(income=lambda own: own.income * 1.4)
    before, after = (
        pd.cut(own.income, [0, *CUTS["income"], np.inf], right=False).value_counts(
            normalize=True, dropna=False, sort=False
        )
        for own in (old, new)
    )
    assert card.monitor(new).psi.loc["income", "all"] == pytest.approx(
        ((after - before) * np.log(after / before)).sum()
    )


def test_a_record_does_all_that_the_result_does(card, tmp_path):
    record, new = ss.load(card.save(tmp_path / "run.json")), loans(200, seed=2)
    for name, work in {
        "bins": lambda own: own.bins,
        "card": lambda own: own.scorecard(),
        "reasons": lambda own: own.reasons(new),
        "grades": lambda own: own.monitor(new).grades,
    }.items():
        pd.testing.assert_frame_equal(work(record), work(card), obj=name)
    assert record.to_sql("t", kind="grade", reasons=2) == card.to_sql("t", kind="grade", reasons=2)
    assert ss.replay(tmp_path / "run.json", loans(), holdout=loans(seed=1)).selected == card.selected


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_damaged_scorecard_works_or_is_refused(card, tmp_path):
    members, rng, new = json.loads(card.save(tmp_path / "run.json").read_text("utf-8")), random.Random(0), loans(20)
    for _ in range(150):
        path = tmp_path / "damaged.json"
        path.write_text(json.dumps(members | damaged({"scoring": members["scoring"]}, rng)[0]), "utf-8")
        with suppress(ss.StepwiseError):
            record = ss.load(path)
            assert len(record.predict(new, kind="grade")) == len(record.reasons(new)) == 20 < len(record.to_sql("t"))


def queried(query, frame, dialect):
    frame = frame.assign(position=range(len(frame)))
    with closing(duckdb.connect() if dialect == "duckdb" else sqlite3.connect(":memory:")) as connection:
        if dialect == "duckdb":
            return connection.register("t", frame).sql(query).df().sort_values("position", ignore_index=True)
        frame.to_sql("t", connection, index=False)
        return pd.read_sql(query, connection).sort_values("position", ignore_index=True)


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
def test_sql_gives_the_same_points_grades_and_reasons(card, dialect):
    new = loans(200, seed=2).astype({"purpose": object})
    new.loc[1, "purpose"], new.loc[2, "credit_score"], new.loc[3, "credit_score"] = "yacht", np.nan, 680
    found = queried(card.to_sql("t", dialect, "points", reasons=3), new, dialect)
    np.testing.assert_allclose(found.prediction, card.predict(new, kind="points"))
    assert (
        found.filter(like="reason_").fillna("").to_numpy().tolist()
        == card.reasons(new, 3).fillna("").to_numpy().tolist()
    )
    grades = queried(card.to_sql("t", dialect, "grade"), new, dialect).prediction
    assert grades.fillna("").tolist() == card.predict(new, kind="grade").fillna("").tolist()


@pytest.mark.parametrize(
    ("options", "use", "said"),
    [
        ({}, lambda result: result.scorecard(), "bins=True"),
        ({"bins": True}, lambda result: result.predict(loans(5), kind="grade"), "grades"),
        ({"bins": True}, lambda result: result.scorecard(pdo=0), "above 0"),
        ({"bins": True}, lambda result: result.reasons(loans(5), top=0), "from 1"),
        ({"model": "ols"}, lambda result: result.predict(loans(5), kind="points"), "Logit"),
        ({"grades": {"A": 0.1, "B": 0.5}}, None, "ends at 1"),
        ({"grades": {"A": 0.5, "B": 0.1, "C": 1}}, None, "ascending"),
        ({"grades": {"A": 0, "B": 0.1, "C": 1}}, None, "ascending"),
        ({"grades": {"A": 600, "B": 0.1, "C": 700}}, None, "descending"),
        ({"scorecard": {"pod": 20}}, None, "pdo"),
    ],
)
def test_what_cannot_apply_is_refused(options, use, said):
    with pytest.raises(ss.StepwiseError, match=said):
        use(ss.stepwise("default ~ credit_score", loans(300), include=["credit_score"], **options))
