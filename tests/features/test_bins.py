"""Bins against every possible set of cuts, and their figures against plain pandas."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import stepwise_stats as ss
from stepwise_stats.assess import rivals
from tests.support import message, real

SHAPES = {
    "+": lambda steps: (steps > 0).all(),
    "-": lambda steps: (steps < 0).all(),
    "auto": lambda steps: (steps > 0).all() or (steps < 0).all(),
    "peak": lambda steps: (np.diff(np.sign(steps)) <= 0).all(),
    "valley": lambda steps: (np.diff(np.sign(steps)) >= 0).all(),
    "free": lambda steps: True,
}


def bins_of(frame, settings=True, **options):
    return ss.stepwise("y ~ x", frame, bins={"x": settings}, **options).bins


def drawn(seed, values=9, rows=600):
    rng = np.random.default_rng(seed)
    x = rng.choice(values, rows, p=rng.dirichlet(np.full(values, 3)))
    risk = 0.35 + 0.15 * np.sin(rng.uniform(0.1, 0.9) * np.arange(values) + rng.uniform(0, 6))
    return pd.DataFrame({"x": x, "y": 1 * (rng.random(rows) < risk[x])})


def most_information(counts, trend, max_bins, min_share):
    """Over all cuts of a table of non-events and events."""
    best = 0
    for count in range(1, max_bins):
        for cuts in combinations(range(1, len(counts)), count):
            bins = np.add.reduceat(counts, [0, *cuts])
            rows = bins.sum(axis=1)
            if bins.min() > 0 and rows.min() >= min_share * rows.sum() and SHAPES[trend](np.diff(bins[:, 1] / rows)):
                others, events = (bins / bins.sum(axis=0)).T
                best = max(best, (others - events) @ np.log(others / events))
    return best


@pytest.mark.parametrize("trend", SHAPES)
@pytest.mark.parametrize(("max_bins", "min_share"), [(3, 0), (6, 0), (6, 0.05), (4, 0.15)])
def test_bins_keep_their_limits_and_hold_the_most_information(trend, max_bins, min_share):
    frames = [drawn(seed) for seed in range(8)]
    wide = pd.DataFrame({f"x{seed}": own.sort_values("y").x.to_numpy() for seed, own in enumerate(frames)})
    wide["y"] = np.sort(frames[0].y)
    settings = {"trend": trend, "max_bins": max_bins, "min_share": min_share}
    for name, bins in ss.stepwise("y ~ .", wide, bins={"*": settings}, max_steps=0).bins.groupby("term"):
        assert len(bins) <= max_bins and bins.rows.min() >= min_share * len(wide)
        assert SHAPES[trend](np.diff(bins.rate))
        best = most_information(pd.crosstab(wide[name], wide.y).to_numpy(), trend, max_bins, min_share)
        # A trend is cut only at the steps of its isotonic fit, which can miss the best if one is too small a bin.
        least = best if trend == "free" or not min_share else 0.95 * best
        assert least - 1e-8 <= bins.iv.sum() <= best + 1e-8


@pytest.mark.parametrize("seed", range(4))
def test_labels_are_merged_in_the_order_of_their_rates(seed):
    frame = drawn(seed).assign(x=lambda own: own.x.map(dict(enumerate("qwertyuio"))))
    counts = pd.crosstab(frame.x, frame.y).loc[frame.groupby("x").y.mean().sort_values().index]
    bins = bins_of(frame, {"max_bins": 4})
    assert bins.iv.sum() == pytest.approx(most_information(counts.to_numpy(), "free", 4, 0.05))
    assert bins.rows.tolist() == [frame.x.isin(own.split(", ")).sum() for own in bins.bin]


@pytest.mark.parametrize("weighted", [None, "freq_weights", "sample_weights"])
def test_figures_of_given_cuts_special_codes_and_gaps_are_those_of_pandas(weighted):
    loans = real("modeldata", "credit_data")
    frame = pd.DataFrame({"x": loans.Income.mask(loans.Age < 22, -1), "y": 1 * (loans.Status == "bad")})
    frame["w"] = 1 + frame.index % 3 if weighted else 1
    bins = bins_of(frame, {"cuts": [80, 125.5], "special": [-1]}, **({weighted: "w"} if weighted else {}))
    assert bins.bin.tolist() == ["< 80", "80 to < 125.5", "≥ 125.5", "= -1", "(missing)"]
    group = np.select([frame.x.isna(), frame.x == -1, frame.x < 80, frame.x < 125.5], [4, 3, 0, 1], 2)
    totals = pd.crosstab(group, frame.y, frame.w, aggfunc="sum")
    counts, shares = totals if weighted == "freq_weights" else pd.crosstab(group, frame.y), totals / totals.sum()
    woe = np.log(shares[0] / shares[1])
    expected = [counts.sum(axis=1), counts[1], totals[1] / totals.sum(axis=1), woe, (shares[0] - shares[1]) * woe]
    np.testing.assert_allclose(bins[["rows", "events", "rate", "woe", "iv"]].T, expected, rtol=1e-12)


def test_repeat_counts_give_the_bins_of_the_rows_written_out():
    loans = ss.datasets.loans(700).assign(n=lambda own: 1 + own.index % 3)
    formula = "default ~ credit_score + income + purpose"
    counted = ss.stepwise(formula, loans, bins=True, freq_weights="n")
    written = ss.stepwise(formula, loans.loc[loans.index.repeat(loans.n)], bins=True)
    pd.testing.assert_frame_equal(counted.bins, written.bins)
    np.testing.assert_allclose(counted.steps.score, written.steps.score)


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_a_term_is_charged_for_its_bins(criterion):
    loans = ss.datasets.loans(1500)
    result = ss.stepwise("default ~ .", loans, bins=True, criterion=criterion)
    fit = sm.Logit.from_formula(result.formula, loans).fit(disp=0)
    charged = 1 + sum((result.bins.term == term).sum() - 1 for term in result.selected)
    assert charged > len(fit.params)
    assert result.steps.score.iloc[-1] == pytest.approx(
        -2 * fit.llf + charged * {"aic": 2}.get(criterion, np.log(1500))
    )
    np.testing.assert_allclose(result.predict(loans), fit.predict(loans), rtol=1e-6)
    assert result.verify().agrees.all()


def test_a_binned_term_keeps_the_sign_that_it_has_alone_unless_it_is_freed():
    rng = np.random.default_rng(0)
    a = rng.normal(size=3000)
    frame = pd.DataFrame({"a": a, "b": a + 0.6 * rng.normal(size=3000)})
    frame["y"] = 1 * (2 * frame.a - frame.b + rng.logistic(size=3000) > 0)
    for direction in ("forward", "backward", "both"):
        assert ss.stepwise("y ~ .", frame, bins=True, direction=direction).selected == ["a"]
    assert ss.stepwise("y ~ .", frame, bins=True, signs={"b": "any"}).coefficients.estimate["b"] > 0
    final, lifted = rivals.lifted(ss.stepwise("y ~ .", frame, bins=True, signs={"a": "+"})._selection)
    assert (final.selection.selected, lifted.selection.selected) == (["a"], ["a", "b"])


def test_a_sign_is_the_trend_of_the_event_rate():
    result = ss.stepwise("default ~ credit_score", ss.datasets.loans(1000), bins=True, signs={"credit_score": "-"})
    assert result.selected == ["credit_score"] and (np.diff(result.bins.rate) < 0).all()
    against = ss.stepwise("default ~ credit_score", ss.datasets.loans(1000), bins=True, signs={"credit_score": "+"})
    assert against.terms.fate.tolist() == ["screened out"]


@pytest.mark.parametrize("bins", [None, True])
def test_the_screen_bars_weak_candidates_and_their_interactions_but_no_forced_one(bins):
    loans, formula = ss.datasets.loans(1500), "default ~ credit_score * region + utilization + amount"
    values = ss.stepwise("default ~ .", loans, bins=True, max_steps=0).terms.iv
    terms = ss.stepwise(formula, loans, bins=bins, min_iv=0.1, include=["amount"]).terms
    np.testing.assert_allclose(terms.iv.dropna(), values[terms.iv.dropna().index])
    assert values["amount"] < 0.1 < values["utilization"]
    assert set(terms.index[terms.fate == "screened out"]) == {"region", "credit_score:region"}


AWKWARD = {
    "empty": np.nan,
    "constant": 3.0,
    "all special": -1.0,
    "one label": "a",
    "no label": None,
    "only gaps differ": np.where(np.arange(600) % 2, 1, np.nan),
    "flags": np.arange(600) % 3 == 0,
    "nullable": pd.array([1, None, 3] * 200, "Int64"),
    "huge": np.arange(600.0) * 1e300 / 600,
    "tiny steps": 1 + np.arange(600) * 1e-15,
    "intervals": pd.cut(np.arange(600) % 7, [0, 2, 4, 6]),
    "a copy": lambda frame: frame.x,
    "many labels": np.char.add("L", (np.arange(600) % 95).astype(str)),
    "infinite": np.where(np.arange(600) % 9, np.arange(600), np.inf),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_an_awkward_column_costs_no_rows_and_scores_as_it_was_fitted(kind, tmp_path):
    frame = drawn(1).assign(odd=AWKWARD[kind]).set_axis([7] * 600)
    result = ss.stepwise("y ~ x + odd", frame, bins={"*": {"special": [-1]}}, include=["x", "odd"])
    assert result.nobs == 600 and (result.bins.groupby("term").rows.sum() == 600).all()
    np.testing.assert_allclose(ss.load(result.save(tmp_path / "run.json")).predict(frame), result.final_model.predict())
    assert result.validate(4).failed == 0 and result.verify().agrees.all()
    assert ss.load(tmp_path / "run.json").monitor(frame).psi.max().max() < 1e-9


def test_a_bin_with_one_outcome_has_finite_evidence_of_the_right_sign_and_an_empty_one_has_none():
    frame = drawn(2)
    frame.loc[frame.index[frame.y == 0][:15], "x"] = np.nan
    woe = bins_of(frame, {"special": [-1]}).set_index("bin").woe
    assert 0 < woe["(missing)"] < 4 and woe["= -1"] == 0


def test_bins_that_hide_a_rare_flag_or_a_trend_against_its_sign_are_a_finding():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.normal(size=3000) for name in ("x", "noise")})
    frame["flag"] = np.where(rng.random(3000) < 0.02, "yes", "no")
    frame["y"] = frame.x + 4 * (frame.flag == "yes") + rng.logistic(size=3000) > 2
    hidden = ss.stepwise("y ~ .", frame, bins=True, signs={"x": "-"})
    assert "bins of x and flag hide" in message(hidden.findings, "evidence_merged_away")
    shown = ss.stepwise("y ~ .", frame, bins={"flag": {"min_share": 0.01}, "*": True})
    assert "flag" in shown.selected and "evidence_merged_away" not in set(shown.findings["code"])


def test_many_labels_that_enter_on_their_merging_alone_are_a_finding():
    frame = drawn(0, values=20, rows=3000).assign(x=lambda own: "L" + own.x.astype(str))
    frame["noise"] = np.random.default_rng(0).permutation(frame.x.to_numpy())
    result = ss.stepwise("y ~ .", frame, bins=True)
    assert stats.chi2_contingency(pd.crosstab(frame.noise, frame.y)).pvalue > 0.05 and len(result.selected) == 2
    assert "labels of noise differ" in message(result.findings, "merged_noise")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"bins": {"incme": True}}, "income"),
        ({"bins": {"income": {"max_bin": 3}}}, "max_bins"),
        ({"bins": {"income": {"max_bins": 1}}}, "from 2 to 30"),
        ({"bins": {"income": {"cuts": [1], "trend": "+"}}}, "no effect"),
        ({"bins": {"income": {"special": ["none"]}}}, "holds numbers"),
        ({"bins": {"housing": {"trend": "+"}}}, "no order"),
        ({"bins": {"np.log(age)": True}}, "not a plain column"),
        ({"bins": {"income": {"trend": "+"}}, "signs": {"income": "-"}}, "Keep it in one"),
        ({"bins": True, "model": "ols"}, "yes/no outcome"),
        ({"min_iv": 0.1, "model": "ols"}, "yes/no outcome"),
        ({"bins": True, "criterion": "log_loss", "cv": "loo"}, "fold count"),
    ],
)
def test_what_cannot_apply_is_refused(options, said):
    with pytest.raises(ss.StepwiseError, match=said):
        ss.stepwise("default ~ income + housing + np.log(age)", ss.datasets.loans(200), **options)


@pytest.mark.parametrize("rows", [1000, 1013])
@pytest.mark.parametrize("end", [1, -1])
def test_a_bin_at_either_end_can_be_as_small_as_the_limit_and_is_cut_at_a_short_number(rows, end):
    x = np.random.default_rng(0).normal(size=rows)
    ranks = (end * x).argsort().argsort()
    frame = pd.DataFrame({"x": x, "y": 1 * np.where(ranks < 0.05 * rows, ranks % 10 > 0, ranks % 10 == 0)})
    outer = bins_of(frame, {"max_bins": 2}).iloc[min(end, 0)]
    assert outer.rows == np.ceil(0.05 * rows) == frame.eval(f"x {outer.bin}".replace("≥", ">=").replace("−", "-")).sum()
    assert len(outer.bin) <= len("< -1.234")


@pytest.mark.parametrize("option", [None, "freq_weights", "sample_weights"])
def test_a_thin_bin_is_made_up_with_rows_at_the_overall_rate(option):
    loans = ss.datasets.loans(1000).assign(w=lambda own: 1 if option is None else 3 - own["default"])
    loans.loc[loans.index[loans["default"] == 1][:2], "credit_score"] = np.nan
    options = {option: "w"} if option else {}
    thin = ss.stepwise("default ~ credit_score", loans, bins=True, **options).bins.iloc[-1]
    rows, overall = 4 if option == "freq_weights" else 2, np.average(loans["default"], weights=loans["w"])
    rate = (rows + (30 - rows) * overall) / 30
    assert (thin["rows"], thin["rate"]) == (rows, 1)
    assert thin["woe"] == pytest.approx(np.log((1 - rate) / rate * overall / (1 - overall)))
