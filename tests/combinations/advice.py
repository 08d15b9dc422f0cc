"""Doing what a refusal says."""

import re
from contextlib import suppress
from dataclasses import replace

import stepwise_stats as ss
from stepwise_stats.messages import Setting
from stepwise_stats.options import Options
from stepwise_stats.settings import readers
from tests.combinations.drawing import COLUMNS, LAGS

READERS = readers(Options)
WORDS = ("criterion", "choose", "direction", "missing", "cov_type", "enter_test", "remove_test")


def without(case, name):
    return replace(case, options={key: value for key, value in case.options.items() if key != name})


def given(case, **options):
    return replace(case, options=case.options | options)


def without_terms(case, terms):
    return replace(case, formula=" + ".join(term for term in case.formula.split(" + ") if term not in terms))


IN_WORDS = {
    "a fold count": lambda case: given(case, cv=3),
    "Keep the intercept": lambda case: without_terms(case, ["0"]),
    "Compute them as columns": lambda case: without_terms(case, LAGS),
    "Take it out of one": lambda case: without(case, "exclude"),
    "Keep it in one of them": lambda case: without(case, "signs"),
    "Take them out of the group": lambda case: without(case, "groups"),
    "Lower it": lambda case: given(case, min_terms=1),
    "Choose another": lambda case: given(case, choose="bic"),
}


def ways_out(error, case):
    """The case as each piece of the advice would have it."""
    parts, text = [], str(error)
    error.message.worded(lambda part: parts.append(part) or "")
    named = [part for part in parts if isinstance(part, Setting) and part.option in READERS]
    changes = [(own.option, COLUMNS.get(own.option, ...) if own.value is ... else own.value) for own in named]
    # A quoted word is a value of the last option before it that can take it.
    for word in re.finditer(r"'(\w+)'", text):
        for name in reversed(re.findall("|".join(WORDS), text[: word.start()])):
            with suppress(ss.StepwiseError):
                changes.append((name, READERS[name](name, word[1])))
                break
    changes = [(name, value) for name, value in changes if name not in case.options or name in (*WORDS, "time")]
    ways = [given(case, **{name: value}) for name, value in changes if value not in (..., case.options.get(name))]
    ways += [without(case, name) for name in re.findall(r"leave (\w+) out", text)]
    return ways + [follow(case) for words, follow in IN_WORDS.items() if words in text]
