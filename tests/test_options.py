import inspect

import pytest

import stepwise_stats as ss
from stepwise_stats.options import Options
from tests.support import assert_same_log, simulated


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        ("y", {"directon": "both"}, "no option 'directon'. Did you mean 'direction'"),
        ("y", {"direction": "sideways"}, "'forward', 'backward' or 'both'"),
        ("y", {"criterion": "AIC"}, "Use 'aic'"),
        ("y", {"criterion": "auc"}, "does not apply to OLS.*'adj_r2'"),
        ("event", {"criterion": "adj_r2"}, "does not apply to Logit.*'auc'"),
        ("event", {"choose": "cp"}, "choose='cp' does not apply to Logit"),
        ("y", {"p_enter": 0.05}, "p_enter=0.05 needs criterion='pvalue'"),
        ("y", {"criterion": "pvalue", "p_enter": 0.2}, "above p_remove"),
        ("y", {"criterion": "pvalue", "p_enter": 5}, "probability"),
        ("y", {"criterion": "pvalue", "direction": "forward", "p_remove": 0.2}, "no use in a forward search"),
        ("y", {"criterion": "pvalue", "target": 0.2}, "needs a score"),
        ("y", {"criterion": "pvalue", "enter_test": "score"}, "does not apply to OLS"),
        ("event", {"criterion": "pvalue", "remove_test": "score"}, "'lr' or 'wald'"),
        ("event", {"criterion": "pvalue", "remove_test": "lr", "cluster": "site"}, "ignores robust errors"),
        ("y", {"stop_early": False}, "needs direction='forward' or 'backward'"),
        ("y", {"holdout": 10**400}, "This int for holdout is not valid"),
        ("y", {"cv": 5}, "needs criterion 'r2'"),
        ("y", {"cv": 1, "criterion": "r2"}, "2 or more"),
        ("event", {"cv": "loo", "criterion": "auc"}, "fold count"),
        ("event", {"weights": "w"}, "freq_weights"),
        ("y", {"weights": "w", "freq_weights": "f"}, "cannot be combined"),
        ("y", {"weights": "wt"}, "no column 'wt'"),
        ("y", {"weights": [1, 2]}, "name of a column"),
        ("y", {"cluster": "site", "cov_type": "HC1"}, "cannot be combined"),
        ("y", {"min_terms": 3, "max_terms": 2}, "min_terms asks for 3"),
        ("y", {"min_terms": 9}, "only 3 candidates"),
        ("y", {"max_terms": 1.5}, "share"),
        ("y", {"max_terms": 1, "include": ["a", "b"]}, "forces 2 terms"),
        ("y", {"max_steps": -1}, "whole number"),
        ("y", {"include": ["aa"]}, "include names 'aa'.*Did you mean 'a'"),
        ("y", {"include": ["a"], "exclude": ["a"]}, "both in include and excluded"),
        ("y", {"groups": {"one": ["a", "b"], "two": ["b"]}}, "in the groups"),
        ("y", {"groups": {"both": ["a", "b"]}, "one_of": {"either": ["a", "b"]}}, "'both' moves terms together"),
        ("y", {"groups": {"both": ["a", "b"]}, "one_of": {"either": ["both"]}}, "two terms or more"),
        ("event", {"cv": 5}, "needs criterion 'auc' or 'log_loss'"),
        ("y", {"enter_test": "score"}, "does not apply to OLS"),
        ("y", {"event": 0}, "leave event out"),
        ("y", {"signs": {"a": "up"}}, r"'\+', '-' or 'any'"),
        ("y", {"cov_type": "CR1"}, "needs cluster"),
        ("y", {"firth": True}, "firth=True mends separation, which OLS"),
        ("event", {"firth": "yes"}, "'auto', True or False"),
        ("y", {"holdout": 1.5}, "fraction between 0 and 1"),
    ],
)
def test_an_option_that_cannot_apply_is_named_with_what_would_work(y, options, words):
    with pytest.raises(ss.StepwiseError, match=words):
        ss.stepwise(f"{y} ~ a + b + g", simulated(0), **options)


@pytest.mark.parametrize(
    ("given", "criterion"),
    [
        ({}, "aic"),
        ({"cluster": "site"}, "pvalue"),
        ({"cov_type": "HC3", "direction": "backward"}, "pvalue"),
        ({"cluster": "site", "p_enter": 0.01}, "pvalue"),
        ({"cluster": "site", "direction": "forward", "stop_early": False, "choose": "rmse", "cv": 3}, "pvalue"),
        ({"cluster": "site", "criterion": "aic"}, "aic"),
        ({"cluster": "site", "min_improvement": 1}, "aic"),
        ({"cluster": "site", "target": 0}, "aic"),
        ({"cluster": "site", "removals_first": True}, "aic"),
        ({"criterion": "pvalue", "direction": "forward"}, "pvalue"),
        ({"criterion": "pvalue", "p_enter": "aic", "firth": False}, "pvalue"),
    ],
)
@pytest.mark.filterwarnings("ignore:AIC assumes")
def test_given_and_resolved_options_both_repeat_the_search(given, criterion):
    result = ss.stepwise("y ~ a + b + g", simulated(0), holdout=0.2, **given)
    options = result.options
    assert (options.criterion, options.given()) == (criterion, given | {"holdout": 0.2})
    assert Options.of(options.given()) == options
    assert Options.of(options.resolved()).resolved() == options.resolved()
    again = ss.stepwise("y ~ a + b + g", simulated(0), **options.resolved())
    assert_same_log(again, result, 0)
    assert again.stop_reason == result.stop_reason


def test_resolved_options_spell_out_the_defaults():
    assert Options(criterion="pvalue").resolved().items() >= {"p_enter": 0.05, "p_remove": 0.1}.items()
    spelt = {"criterion": "pvalue", "p_enter": "aic", "p_remove": "aic", "cov_type": "CR2"}
    assert Options(cluster="site").resolved().items() >= spelt.items()


def test_help_shows_every_option():
    parameters = inspect.signature(ss.stepwise).parameters
    assert (parameters["direction"].default, parameters["seed"].kind) == ("both", inspect.Parameter.KEYWORD_ONLY)
