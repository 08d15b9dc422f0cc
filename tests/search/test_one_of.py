"""`one_of`, and the constraints of `best_subsets`, against plain refits."""

from itertools import combinations

import pytest

import stepwise_stats as ss
from tests.support import RESPONSES, codes, formula_of, plain_fit, simulated, terms_by_step

TERMS, RIVALS = ["a", "b", "c", "d", "g"], {"a", "b", "g"}


def frame():
    own = simulated(0)
    signal = own.a + own.b / 4 - 50 * own.c + (own.g == "v")
    return own.assign(y=own.y + signal, event=1 * (own.y + signal > (own.y + signal).median()))


@pytest.mark.parametrize("model", RESPONSES)
@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_at_most_one_is_chosen_here_and_in_every_resample(direction, model):
    data, response = frame(), RESPONSES[model]
    formula = formula_of(response, TERMS)
    assert len(RIVALS & {*ss.stepwise(formula, data).selected}) > 1
    result = ss.stepwise(formula, data, direction=direction, one_of={"set": sorted(RIVALS)})
    assert len(RIVALS & {*result.selected}) == 1
    assert (result.validate(10).selections[sorted(RIVALS)].sum(axis=1) == 1).all()
    if direction == "forward":
        path = terms_by_step(result, [])
        for before, after in zip(path, [*path[1:], path[-1]], strict=True):
            offers = [[*before, term] for term in TERMS if term not in before and len(RIVALS & {*before, term}) <= 1]
            assert after == min(
                [before, *offers], key=lambda terms: plain_fit(model, formula_of(response, terms), data).aic
            )


def test_a_forced_member_keeps_the_others_out_and_a_group_counts_once():
    result = ss.stepwise("y ~ a + b + c + d", frame(), one_of={"set": ["a", "b", "d"]}, include=["d"], start="full")
    assert {*result.selected} == {"c", "d"} and "constraint_broken" not in codes(result.findings)
    grouped = ss.stepwise("y ~ a + b + d", frame(), groups={"ab": ["a", "b"]}, one_of={"set": ["ab", "d"]})
    assert {*grouped.selected} == {"a", "b"}


@pytest.mark.parametrize("model", RESPONSES)
def test_best_subsets_keeps_to_signs_and_sets(model):
    data, response = frame(), RESPONSES[model]
    best = ss.best_subsets(formula_of(response, TERMS), data, signs={"c": "+", "a": "+"}, one_of={"set": ["b", "g"]})
    subsets = (terms for size in range(6) for terms in combinations(TERMS, size) if not {"b", "g"} <= {*terms})
    fits = {terms: plain_fit(model, formula_of(response, terms), data) for terms in subsets}
    legal = sorted(
        (own for own, fit in fits.items() if fit.params.get("c", 1) > 0 < fit.params.get("a", 1)),
        key=lambda own: -fits[own].aic,
    )
    assert len(legal) < len(fits)
    assert best.terms.to_dict() == {len(terms): terms for terms in legal}


def test_best_subsets_charges_for_bins_as_the_search_does():
    result = ss.stepwise("event ~ a + b + d + g", frame(), bins=True)
    best = ss.best_subsets("event ~ a + b + d + g", frame(), bins=True).loc[len(result.selected)]
    assert {*best.terms} == {*result.selected} and best.score == pytest.approx(result.steps.score.iloc[-1])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"one_of": {"set": ["a"]}}, "two terms"),
        ({"one_of": {"set": ["a", "z"]}}, "'z'"),
        ({"one_of": ["a", "b"]}, "a dict"),
        ({"one_of": {"set": ["a", "b"]}, "include": ["a", "b"]}, "Force one"),
    ],
)
def test_what_cannot_apply_is_refused(options, said):
    with pytest.raises(ss.StepwiseError, match=said):
        ss.stepwise("y ~ a + b", frame(), **options)
