"""The parts of a formula that are no terms: offset(), strata() and Surv()."""

import ast
import re
from collections.abc import Mapping
from keyword import iskeyword
from typing import Any, NamedTuple

from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.factors import Factor, Resolver, lift_backticks, parse_expression
from stepwise_stats.messages import Message, Setting

NAMES = ("offset", "strata", "Surv")
_CALL = re.compile(r"(\w+)\s*\(")
_NOT_SUPPORTED: dict[str, str | Message] = {
    "tt": "Time-varying covariates and effects are not supported. Stratify on such a factor with strata().",
    "frailty": Message("Frailties are not supported. {} gives errors that allow for groups.", Setting("cluster")),
    "cluster": Message("Give the column in the option {}.", Setting("cluster")),
}


class Special(NamedTuple):
    name: str
    factors: tuple[Factor, ...]
    label: str


def read_special(text: str, resolver: Resolver, names: Mapping[str, Any]) -> Special | None:
    """None for any other expression, and where the caller has a function of that name."""
    name = found[1] if (found := _CALL.match(text)) else ""
    if name not in (*NAMES, *_NOT_SUPPORTED) or callable(names.get(name)) or text in resolver.columns:
        return None
    if name in _NOT_SUPPORTED:
        raise StepwiseError(f"{text!r} cannot stand in a formula.", _NOT_SUPPORTED[name])
    arguments = _arguments(text)
    if name == "Surv" and (len(arguments) > 2 or arguments.keys() & {"time2", "type"}):
        raise StepwiseError(
            f"{text!r} has more than a time and a status.",
            "Time-varying covariates, late entry and interval censoring are not supported: give each case one row.",
        )
    if name == "Surv":
        texts = [arguments.get(0) or arguments.get("time"), arguments.get(1) or arguments.get("event")]
    else:
        texts = [arguments.get(place) for place in range(len(arguments) if name == "strata" else 1)]
    if not texts or not all(texts) or len(texts) != len(arguments):
        example = {"offset": "offset(np.log(years))", "strata": "strata(site)"}.get(name, "Surv(time, status)")
        none_censored = " If none is censored, Surv(time, time >= 0)." * (name == "Surv")
        raise StepwiseError(f"Cannot read {text!r}.", f"Write it as in {example}.{none_censored}")
    factors = [resolver(str(own)) for own in texts]
    if name == "strata":
        factors = [
            own
            if own.code.startswith("C(")
            else resolver(f"C({column_in_formula(own.refs[0].column) if own.is_column else inner})")
            for own, inner in zip(factors, texts, strict=True)
        ]
    return Special(name, tuple(factors), text)


def column_in_formula(name: str) -> str:
    return name if name.isidentifier() and not iskeyword(name) else f"`{name.replace('`', '``')}`"


def _arguments(text: str) -> dict[int | str, str]:
    """Each as it was written, by position or keyword."""
    code, quoted = lift_backticks(text)
    try:
        call = parse_expression(code).body
    except SyntaxError:
        return {}
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
        return {}
    nodes: dict[int | str, ast.expr] = dict(enumerate(call.args))
    nodes |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    return {
        key: re.sub(
            r"_quoted\d+_",
            lambda found: column_in_formula(quoted[found[0]]),
            str(ast.get_source_segment(f"({code})", node)),
        )
        for key, node in nodes.items()
    }
