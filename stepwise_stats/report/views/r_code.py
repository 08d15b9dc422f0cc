"""A run in R's terms, for the template that writes the R code."""

import ast
import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from stepwise_stats.errors import listing
from stepwise_stats.features.design import Design
from stepwise_stats.features.factors import Factor, placeholder
from stepwise_stats.features.terms import Term
from stepwise_stats.model.selection import Selection
from stepwise_stats.report.views.levels import reference_levels

_FUNCTIONS = {"I": "I"} | {f"np.{name}": name for name in ("log", "log2", "log10", "log1p", "sqrt", "exp", "abs")}
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^", ast.Lt: "<", ast.LtE: "<="}
_OPERATORS |= {ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_RESERVED = {"if", "else", "repeat", "while", "function", "for", "in", "next", "break"}
_RESERVED |= {"TRUE", "FALSE", "NULL", "NA", "Inf", "NaN"}
_SEARCHED = {"model", "event", "direction", "start", "criterion", "p_enter", "p_remove", "min_improvement", "include"}
_SEARCHED |= {"exclude", "missing", "engine", "trace", "progress", "seed", "firth"}
_SEARCHED |= {"scorecard", "grades", "horizon"}
_BEYOND_BASE_R = {"weights": "weights", "freq_weights": "freq_weights", "sample_weights": "sampling weights"}
_BEYOND_BASE_R |= {"bins": "bins that are learnt from the outcome", "prepare": "a Python transformer"}


class _NoEquivalentError(Exception):
    pass


@dataclass(frozen=True)
class Translation:
    obstacle: str = ""
    """Why there is no R code, if there is none."""
    searches: bool = False
    """Whether R can repeat the search itself, rather than refit its steps."""
    columns: list[str] = field(default_factory=list)
    relevelled: dict[str, str] = field(default_factory=dict)
    """Each column of categories, to the code that gives it our reference level."""
    response: str = ""
    formulas: dict[str, list[str]] = field(default_factory=dict)
    """The terms of the right sides "lower", "upper" and "start"."""
    steps: list[list[str]] = field(default_factory=list)


def translate(selection: Selection) -> Translation:
    design, options = selection.design, selection.options
    given = options.given()
    unfit: list[str] = [words for name, words in _BEYOND_BASE_R.items() if name in given]
    unfit += ["lags"] * design.has_lags
    unfit += ["a random holdout" if options.time_column is None else "a holdout"] * isinstance(options.holdout, float)
    unfit += ["filled missing values"] * any(fill.rows for fill in design.encoder.fills.values())
    unfit += ["an empty column"] * bool(design.encoder.empty)
    if unfit:
        return Translation(f"the run uses {listing(unfit)}")
    try:
        factors, relevelled = _with_references(design)
        spelt = {term: ":".join(factors[factor] for factor in term.factors) for term in design.terms}
        response = _factor(design.scope.response)
        duration = design.scope.duration and _factor(design.scope.duration)
        offsets = [f"offset({_factor(factor)})" for factor in design.scope.within("offset")]
        strata = ", ".join(map(_factor, design.scope.within("strata")))
    except _NoEquivalentError as error:
        return Translation(f"{error} has no exact equivalent in R")

    def right_side(terms: list[Term]) -> list[str]:
        given = [*offsets, *[f"strata({strata})"] * bool(strata)]
        return ["0"] * (not design.intercept) + [spelt[term] for term in terms] + given or ["1"]

    if design.response.events and (design.response.events, design.response.others) != ((1,), (0,)):
        response = f"I({response} %in% c({', '.join(map(_literal, design.response.events))}))"
    response = f"Surv({duration}, {response})" if duration else response
    searches = given.keys() <= _SEARCHED and options.criterion in ("aic", "bic", "adj_r2", "r2", "rmse", "pvalue")
    # Versions of R differ on whether R² counts an offset as explained.
    searches &= not (offsets and options.criterion in ("r2", "adj_r2"))
    searches &= "aic" not in (options.p_enter, options.p_remove)
    searches &= not selection.candidates["note"].astype(bool).any()
    forced = [term for candidate in design.candidates if candidate.forced is not None for term in candidate.terms]
    columns = [ref.column for ref in design.given_refs] + [c for term in design.terms for c in term.columns]
    columns += options.role_columns
    sides = {"lower": forced, "upper": design.terms, "start": selection.model(0).terms}
    return Translation(
        searches=searches,
        columns=[_literal(column) for column in dict.fromkeys(columns)],
        relevelled=relevelled,
        response=response,
        formulas={name: right_side(terms) for name, terms in sides.items()},
        steps=[right_side(selection.model(step).terms) for step in range(len(selection.rounds))],
    )


def _with_references(design: Design) -> tuple[dict[Factor, str], dict[str, str]]:
    """The code of each factor, and of the columns to relevel first. R's data may have its levels in any order."""
    spelt = {factor: _factor(factor) for term in design.terms for factor in term.factors}
    readers = Counter(ref.column for ref in (*design.given_refs, *(ref for factor in spelt for ref in factor.refs)))
    relevelled = {}
    for factor, level in reference_levels(design, design.terms).items():
        if level is False:
            continue
        # To relevel(), a number is a position.
        reference = _literal(level) if isinstance(level, str) else f"as.character({_literal(level)})"
        relevel = "relevel(factor({}, ordered = FALSE), ref = {})".format
        column = _name(factor.refs[0].column)
        if spelt[factor] in (column, f"factor({column})") and readers[factor.refs[0].column] == 1:
            relevelled[f"data${column}"] = relevel(f"data${column}", reference)
        else:
            inner = re.sub(r"^factor\((.*)\)$", r"\1", spelt[factor])
            spelt[factor] = relevel(inner, reference)
    return spelt, relevelled


def _is_treatment(argument: ast.AST) -> bool:
    """Whether this argument of C() at most chooses the reference level."""
    if isinstance(argument, ast.keyword):
        return argument.arg == "levels" or _is_treatment(argument.value)
    return ast.unparse(argument).partition("(")[0] == "Treatment"


def _literal(value: Any) -> str:
    return str(value).upper() if isinstance(value, bool) else json.dumps(value, ensure_ascii=False, default=str)


def _name(column: str) -> str:
    plain = re.fullmatch(r"[A-Za-z][A-Za-z0-9_.]*", column) and column not in _RESERVED
    return column if plain else "`" + column.replace("\\", "\\\\").replace("`", "\\`") + "`"


def _factor(factor: Factor) -> str:
    columns = {placeholder(position): _name(ref.column) for position, ref in enumerate(factor.refs)}

    def spell(node: ast.expr, nested: bool = False) -> str:
        match node:
            case ast.Name(name) if name in columns:
                return columns[name]
            case ast.Constant(int() | float() | str() as value):
                return _literal(value)
            case ast.Call(ast.Name("C"), [argument, *more], named) if all(map(_is_treatment, [*more, *named])):
                return f"factor({spell(argument)})"
            case ast.Call(function, [argument], []) if ast.unparse(function) in _FUNCTIONS:
                return f"{_FUNCTIONS[ast.unparse(function)]}({spell(argument)})"
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in _OPERATORS:
                code = f"{spell(left, True)} {_OPERATORS[type(sign)]} {spell(right, True)}".replace(" ^ ", "^")
                return f"({code})" if nested else code
        raise _NoEquivalentError(factor.label)

    return spell(ast.parse(factor.code, mode="eval").body)
