"""The worked cases of the model documentation, recomputed from the printed page alone."""

import math
import re
from collections import defaultdict

import numpy as np
import pytest

import stepwise_stats as ss
from tests.model.formulas import case
from tests.report.reading import page, rows, words

SIGNS = {"−": "-", "×": "*", "^": "**", "≤": "<=", " = ": " == ", "“": "'", "”": "'", "[": "(", "]": ")", "if(": "iff("}
SIGNS |= {"²": "**2", "³": "**3", "any x": "True"}
FUNCTIONS = {name: getattr(math, name) for name in ("sqrt", "exp", "tanh", "floor", "log10")} | {
    "ln": math.log,
    "missing": lambda x: x is None,
    "filled": lambda x, value: value if x is None else x,
    "iff": lambda condition, a, b: a if condition else b,
    "mod": lambda a, b: a - b * math.floor(a / b),
}


def worked_out(text, **names):
    for printed, python in SIGNS.items():
        text = text.replace(printed, python)
    return eval(text, FUNCTIONS | names)


def knots_in(table):
    return {name: worked_out(value) for name, value in re.findall(r"(k\d+) = (\S*\d)", words(table.find("tfoot")))}


def spline_functions(main):
    pieces = defaultdict(list)
    for table in main.xpath(".//table[starts-with(@id, 'spline-')]"):
        for name, *value in rows(main, table.get("id")):
            if heading := re.fullmatch("For (.*), with t = (.*)", name):
                where, t = heading.groups()
            else:
                pieces[name].append((where, t, value[0], knots_in(table)))

    def function(own):
        return lambda x: sum(
            worked_out(value.replace(" t", " * t"), t=worked_out(t, x=x, **knots))
            for where, t, value, knots in own
            if worked_out(where, x=x, **knots)
        )

    return {name: function(own) for name, own in pieces.items()}


def cell(text):
    return None if text == "missing" else worked_out(text) if re.fullmatch(r"−?[\d.]+(e-?\d+)?", text) else text


@pytest.mark.parametrize("seed", range(10))
def test_the_page_has_all_that_scoring_needs(seed, tmp_path):
    formula, train, _ = case(seed)
    result = ss.stepwise(formula, train, start="full", max_steps=0)
    (tmp_path / "own.html.j2").write_text(
        '{% extends "base.html.j2" %}{% block body %}{% include "regulatory/scoring.html.j2" %}{% endblock %}'
    )
    main = page(result, tmp_path, tmp_path / "own.html.j2", validation=None)
    *columns, _, predictions = rows(main, "worked")
    coefficients, definitions = [float(row[1]) for row in columns], [text for _, text in rows(main, "definitions")]
    for number in range(3):
        given = {name: cell(values[number]) for name, *values in rows(main, "cases")}
        total = np.dot(coefficients, [worked_out(text, **given, **spline_functions(main)) for text in definitions])
        by_hand = 1 / (1 + math.exp(-total)) if "log odds" in words(main) else total
        assert by_hand == pytest.approx(float(predictions[1 + number]), rel=1e-7)
        assert by_hand == pytest.approx(result.predict(given)[0], rel=1e-8)


def test_the_knots_are_printed(tmp_path):
    data = ss.datasets.fish()
    main = page(ss.stepwise("weight ~ bs(food, df=5)", data), tmp_path, "regulatory", validation=None)
    knots = list(knots_in(main.get_element_by_id("spline-1")).values())
    assert knots == pytest.approx(data.food.quantile([0, 1 / 3, 2 / 3, 1]).tolist(), rel=1e-12)
