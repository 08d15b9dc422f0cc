import datetime
import tomllib

import pytest

from stepwise_stats.errors import StepwiseError
from stepwise_stats.report.content import read_content


def test_a_toml_file_holds_the_whole_structure():
    content = read_content(
        tomllib.loads("""
            date = 2026-03-31
            version = 1.2
            limitations = "One is enough."
            increments = { lwt = 10 }
            levels.race = { 1 = "white" }
            policy = { min_auc = 0.7 }
            style = { paper = "Letter" }
            [[signoff]]
            role = "Validator"
        """)
    )
    assert content.date == datetime.date(2026, 3, 31)
    assert (content.version, content.limitations) == ("1.2", ["One is enough."])
    assert (content.increments, content.levels) == ({"lwt": 10}, {"race": {"1": "white"}})
    assert content.policy.limits() == {"min_auc": 0.7}
    assert (content.style.paper, content.signoff[0].role) == ("letter", "Validator")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"titel": "a"}, "no report setting 'titel'. Did you mean 'title'"),
        ({"accent": "#000000"}, "Did you mean 'style.accent'"),
        ({"policy": {"min_auroc": 0.7}}, "'policy.min_auroc'. Did you mean 'min_auc'"),
        ({"signoff": [{"who": "a"}]}, "'signoff.who'"),
        ({"policy": {"min_auc": "high"}}, "policy.min_auc='high' is not valid"),
        ({"increments": {"age": 0}}, "increments.age=0 .* above 0"),
        ({"labels": ["age"]}, "labels=.* a dict"),
        ({"date": "last week"}, "date='last week'"),
        ({"style": {"accent": "red; }"}}, "style.accent"),
        ({"style": {"font": '</style>"'}}, "style.font"),
        ({"style": {"paper": "a3"}}, "'a4' or 'letter'"),
        ({"style": {"logo": "no-such-logo.png"}}, "Cannot read style.logo"),
        ({"style": {"logo": __file__}}, "PNG or JPEG"),
    ],
)
def test_what_cannot_be_used_is_named(given, message):
    with pytest.raises(StepwiseError, match=message):
        read_content(given)
