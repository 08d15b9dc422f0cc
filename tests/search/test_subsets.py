from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import stepwise_stats as ss
from tests.support import RESPONSES, formula_of, limiting_fit, plain_fit, r_output, real, simulated


@pytest.mark.parametrize(("model", "y"), RESPONSES.items())
def test_the_best_of_each_size_is_that_of_brute_force(model, y):
    data, terms = simulated(3), ["a", "b", "g", "a:g", "I(a + b)"]
    table = ss.best_subsets(formula_of(y, terms), data)
    for size in range(6):
        legal = [own for own in combinations(terms, size) if "a:g" not in own or {"a", "g"} <= set(own)]
        fits = (
            plain_fit("ols", formula_of(y, own), data) if model == "ols" else limiting_fit(formula_of(y, own), data)
            for own in legal
        )
        assert table.aic[size] == pytest.approx(min(fit.aic for fit in fits))


def test_hitters_as_in_an_introduction_to_statistical_learning():
    table = ss.best_subsets("Salary ~ .", real("ISLR", "Hitters"))
    assert table.bic.idxmin() == 6
    assert table.terms[6] == ("AtBat", "Hits", "Walks", "CRBI", "Division", "PutOuts")
    # Here the greedy path, which keeps CRBI, misses the best.
    assert table.terms[7] == ("Hits", "Walks", "CAtBat", "CHits", "CHmRun", "Division", "PutOuts")


def test_forced_terms_and_bounds_apply():
    table = ss.best_subsets("y ~ .", ss.datasets.hald(), include=["x3"], max_terms=2)
    assert table.terms.tolist() == [("x3",), ("x3", "x4")]


def brute_force(data, blocks, criterion, allows=lambda terms, coef: True, intercept=True, weights=1.0, offset=0.0):
    """The best terms of each size and their score, by NumPy's least squares on every subset."""
    root, rows, best = np.sqrt(weights * np.ones(len(data))), len(data), {}
    y = (data.y.to_numpy() - offset) * root
    for bits in range(2 ** len(blocks)):
        terms = [term for place, term in enumerate(blocks) if bits >> place & 1]
        x = np.column_stack([np.ones((rows, int(intercept))), *(blocks[term] for term in terms)]) * root[:, None]
        coef, _, rank, _ = np.linalg.lstsq(x, y, rcond=1e-10)
        ends = np.cumsum([int(intercept), *(blocks[term].size // rows for term in terms)])[1:]
        if rank < rows and allows(terms, dict(zip(terms, coef[ends - 1], strict=True))):
            rss = ((y - x @ coef) ** 2).sum()
            score = rows * np.log(rss) + {"aic": 2, "bic": np.log(rows), "rmse": 0}[criterion] * rank
            if score < best.get(len(terms), (np.inf,))[0] - 1e-7:
                best[len(terms)] = score, tuple(terms)
    return {size: terms for size, (_, terms) in best.items()}


def awkward(seed, rows):
    """Simulated: correlated numbers, a copy, a sum, two factors of which one nests the other, a product."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(rows, 4)) + rng.choice([0, 1, 5]) * rng.normal(size=(rows, 1))
    data = pd.DataFrame(z, columns=[*"abcd"]).assign(g=rng.permutation(np.arange(rows) % 4).astype(str))
    data = data.assign(g="g" + data.g, h=np.where(data.g < "2", "m", "n"), w=rng.uniform(0.2, 3, rows))
    data["twin"], data["total"] = (data.a, data.b + data.c) if seed % 2 else rng.normal(size=(2, rows))
    blocks = {name: data[name].to_numpy() for name in ["a", "b", "twin", "c", "total", "d"]}
    blocks["g"] = pd.get_dummies(data.g, drop_first=True).to_numpy(float)
    if seed % 2:
        blocks["h"] = (data.h == "n").to_numpy(float)
    blocks["d:g"] = blocks["g"] * z[:, 3:]
    columns = np.column_stack([*blocks.values()])
    effects = rng.normal(size=columns.shape[1]) * rng.choice([0, 0.2, 1], columns.shape[1])
    return data.assign(y=columns @ effects + rng.normal(size=rows)), blocks


def has_margins(terms, coef=None):
    return "d:g" not in terms or {"d", "g"} <= {*terms}


@pytest.mark.parametrize("seed", range(12))
def test_bounds_lose_no_subset_among_factors_aliased_columns_and_ties(seed):
    (data, blocks), criterion = awkward(seed, 60 if seed < 8 else 10), ["aic", "bic", "rmse"][seed % 3]
    table = ss.best_subsets(formula_of("y", [*blocks, "offset(0.5 * c)"]), data, criterion=criterion, weights="w")
    expected = brute_force(data, blocks, criterion, has_margins, weights=data.w.to_numpy(), offset=0.5 * blocks["c"])
    assert table.terms.to_dict() == expected


@pytest.mark.parametrize("seed", range(0, 16, 2))
def test_bounds_lose_no_subset_under_constraints(seed):
    def allows(terms, coef):
        signed = coef.get("a", 1) > 0 > coef.get("c", -1) and coef.get("d", 1) > 0
        return (
            has_margins(terms) and signed and "total" in terms and not {"b", "g"} <= {*terms} and 2 <= len(terms) <= 6
        )

    data, blocks = awkward(seed, 60)
    options = {"signs": {"a": "+", "c": "-", "d": "+"}, "one_of": {"set": ["b", "g"]}, "include": ["total"]}
    table = ss.best_subsets(formula_of("y", blocks), data, min_terms=2, max_terms=6, **options)
    assert table.terms.to_dict() == brute_force(data, blocks, "aic", allows)


def test_bounds_lose_no_subset_of_high_powers_without_an_intercept():
    x = np.linspace(1, 3, 80)
    blocks = {f"p{power}": x**power for power in range(1, 10)}
    data = pd.DataFrame(blocks).assign(y=np.sin(3 * x) + np.random.default_rng(0).normal(size=80) / 100)
    assert ss.best_subsets("y ~ 0 + .", data).terms.to_dict() == brute_force(data, blocks, "aic", intercept=False)


@pytest.mark.parametrize("case", r_output("subsets"), ids=lambda case: case["name"])
def test_real_tables_give_the_subsets_of_leaps(case):
    data = real(case["package"], case["name"])[[case["response"], *case["columns"]]].dropna()
    table = ss.best_subsets(formula_of(case["response"], [f"`{name}`" for name in case["columns"]]), data).loc[1:]
    assert [[term.strip("`") for term in terms] for terms in table.terms] == case["terms"]
    np.testing.assert_allclose(table.rmse**2 * len(data), case["rss"], rtol=1e-9)


def noise(columns):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(200, columns))).add_prefix("x")


def test_of_the_perfect_fits_among_forty_terms_the_earliest_is_given():
    data = noise(40).assign(y=lambda data: data.x7 - data.x30)
    assert ss.best_subsets("y ~ .", data).terms[5] == ("x0", "x1", "x2", "x7", "x30")


def test_a_search_past_the_limit_on_work_is_refused_unless_it_is_small(monkeypatch):
    monkeypatch.setattr("stepwise_stats.search.branching.MOST_WORK", 1e4)
    assert len(ss.best_subsets("x0 ~ .", noise(23))) == 23
    with pytest.raises(ss.StepwiseError, match=r"limit on work.* 23 candidates.*max_terms"):
        ss.best_subsets("x0 ~ .", noise(24))


def test_too_many_candidates_and_options_of_a_path_are_refused():
    data = noise(62)
    with pytest.raises(ss.StepwiseError, match="limited to 60 candidates, and the formula has 61"):
        ss.best_subsets("x0 ~ .", data)
    with pytest.raises(ss.StepwiseError, match="direction does not apply"):
        ss.best_subsets("x0 ~ x1", data, direction="forward")


def test_a_sign_that_a_strong_term_cannot_have_is_as_good_as_excluding_it():
    data = noise(31).assign(y=lambda data: 3 * data.x0 + data.x1 + data.x30)
    signed = ss.best_subsets("y ~ . - x30", data, signs={"x0": "-"})
    assert signed.terms.tolist() == ss.best_subsets("y ~ . - x30 - x0", data).terms.tolist()


def test_of_columns_that_explain_one_another_the_signs_of_the_earlier_count():
    data = noise(3).assign(y=lambda data: data.x0 + data.x1 + data.x2 / 10, minus=lambda data: -data.x0)
    assert ss.best_subsets("y ~ x0 + x1 + minus", data, signs={"minus": "+"}).terms[3] == ("x0", "x1", "minus")
    assert 3 not in ss.best_subsets("y ~ minus + x0 + x1", data, signs={"minus": "+"}).index


@pytest.mark.parametrize("criterion", ["aic", "bic", "adj_r2"])
def test_a_handouts_best_subset_is_the_best_of_all_sizes(criterion):
    data = real("ISLR", "Hitters")
    best = ss.best_subsets("Salary ~ .", data, criterion=criterion)["score"].agg("max" if "r2" in criterion else "min")
    rival = ss.stepwise("Salary ~ .", data, criterion=criterion)._assessment.methods[-1].selection
    assert rival.steps[criterion].iloc[-1] == pytest.approx(best)
