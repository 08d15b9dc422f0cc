"""A frozen model as one SELECT. sqlglot does the quoting and the dialects, so no name or level is ever pasted in."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
from sqlglot import ErrorLevel, exp, parse_one
from sqlglot.dialects.dialect import Dialects
from sqlglot.errors import UnsupportedError

from stepwise_stats.errors import StepwiseError, StepwiseWarning, suggestion
from stepwise_stats.features.coding import Part
from stepwise_stats.features.evidence import Evidence
from stepwise_stats.features.filling import MISSING_LEVEL
from stepwise_stats.features.functions import FUNCTIONS
from stepwise_stats.features.transform import Transform
from stepwise_stats.features.tree import Bins, Call, Constant, Input, Node, Spline
from stepwise_stats.messages import Message, Setting
from stepwise_stats.model.frozen import Addend, FrozenModel
from stepwise_stats.model.scorecard import Characteristic, Scorecard
from stepwise_stats.settings import invalid

Sql = Any
_ALIAS = "t"
# SQL has no infinity. Where a bound may yet make it finite, this stands in, and what is left near it is undefined.
_INFINITY, _FINITE = 1e150, 1e100
# Databases limit the depth of an expression, and a flat sum is as deep as it is long.
_LONGEST_RUN = 50


def to_sql(model: FrozenModel, table: str | Sequence[str], dialect: str, kind: str, reasons: int = 0) -> str:
    """With so many `reasons`, the costs that they are ranked by are columns too."""
    model.require_closed()
    model.check_kind(kind)
    dialects = [known.value for known in Dialects if known.value]
    if dialect not in dialects:
        raise StepwiseError(Message("{} is not known.", Setting("dialect", dialect)), suggestion(dialect, dialects))

    if unsorted := [lag.time for lag in model.lags if not lag.sorts]:
        fact = f"{unsorted[0]} held text that a database would not sort in the order of time, which the lags need."
        warnings.warn(StepwiseWarning(fact, "Store it there as a date or a number."), stacklevel=3)

    def written(part: Sql) -> str:
        return part.sql(dialect, copy=False, unsupported_level=ErrorLevel.RAISE)

    def on_lines(parts: Iterable[Sql], operator: str) -> Sql:
        """One to a line. sqlglot's own layout would scatter each over many."""
        return exp.Var(this=f"\n    {_chain([written(part) for part in parts], operator)}\n ")

    try:
        characteristics = Scorecard.of(model).characteristics if reasons else []
        costs = {own.term: _points_lost(own, model.rating.scale.factor) for own in characteristics}
        needed = model.all_transforms if kind != "link" else [*model.transforms, *model.exposing.offsets]
        prediction = _prediction(model, on_lines(_addends(model, kind != "link"), "+"), kind)
        if conditions := dict.fromkeys(c for transform in needed for c in _scorable(transform, dialect)):
            # LEAST and GREATEST pass over a NULL.
            conditions |= dict.fromkeys(
                [_levels(model).is_(exp.Null()).not_()] if model.exposing.strata[1:] and kind != "link" else []
            )
            prediction = exp.Case(ifs=[exp.If(this=on_lines(conditions, "AND"), true=prediction)])
        lost = {f"points_lost_{place}": own for place, own in enumerate(costs.values(), 1)}
        query = _select({"prediction": prediction} | lost, _table(table))
        return written(_select(_reasons(list(costs), reasons), query.subquery(_ALIAS)) if reasons else query)
    except RecursionError:
        raise StepwiseError("A term is nested too deeply for SQL.", "Compute it as a column of the data.") from None
    except UnsupportedError as error:
        raise StepwiseError(f"The dialect {dialect} cannot express this model ({error}).") from None


def _select(columns: dict[str, Sql], source: Sql) -> Sql:
    everything = exp.Column(this=exp.Star(), table=exp.to_identifier(_ALIAS))
    named = (exp.alias_(value, name, copy=False) for name, value in columns.items())
    return exp.Select(expressions=[everything, *named]).from_(source, copy=False)


def _points_lost(own: Characteristic, factor: float) -> Sql:
    values = {"a": _literal(own.weight), "b": _part(own.part), "c": _literal(own.log_odds.min())}
    return _filled_in("f * (a * b - c)", values | {"f": _literal(factor)})


def _reasons(terms: list[str], top: int) -> dict[str, Sql]:
    """A term is the n-th reason if n - 1 others cost more, or as much and come before it."""

    def is_reason(place: int, rank: int) -> Sql:
        others = (other for other in range(len(terms)) if other != place)
        ahead = [f"CASE WHEN {lost[at]} {'>=' if at < place else '>'} {lost[place]} THEN 1 ELSE 0 END" for at in others]
        return _parsed(f"prediction IS NOT NULL AND {lost[place]} > 1e-9 AND {' + '.join(ahead) or 0} = {rank}").copy()

    lost, reasons = [f"points_lost_{place + 1}" for place in range(len(terms))], {}
    for rank in range(top):
        ifs = [exp.If(this=is_reason(place, rank), true=_level(term)) for place, term in enumerate(terms)]
        reasons[f"reason_{rank + 1}"] = exp.Case(ifs=ifs) if ifs else exp.Null()
    return reasons


def _table(table: str | Sequence[str]) -> Sql:
    parts = table.split(".") if isinstance(table, str) else table
    if (
        not isinstance(parts, list | tuple)
        or not 0 < len(parts) < 4
        or not all(p and isinstance(p, str) for p in parts)
    ):
        raise invalid("table", table, "its name, as 'loans' or 'schema.loans', or a list of its parts if one has a dot")
    named = dict(zip(("this", "db", "catalog"), map(_identifier, reversed(parts)), strict=False))
    return exp.Table(**named, alias=exp.TableAlias(this=exp.to_identifier(_ALIAS)))


def _chain(lines: list[str], operator: str) -> str:
    if len(lines) > _LONGEST_RUN:
        runs = (lines[start : start + _LONGEST_RUN] for start in range(0, len(lines), _LONGEST_RUN))
        return _chain([f"({_chain(run, operator)})" for run in runs], operator)
    return f"\n    {operator} ".join(lines)


def _levels(model: FrozenModel) -> Sql:
    """NULL for a stratum that the model never saw."""
    exposing, levels = model.exposing, [*map(_literal, model.levels.tolist())]

    def is_in(places: tuple[int, ...]) -> Sql:
        pairs = zip(exposing.strata, places, strict=True)
        return _joined(exp.And, [_is_one_of(own.tree, (own.levels or ())[at : at + 1]) for own, at in pairs])

    ifs = [exp.If(this=is_in(places), true=level) for places, level in zip(exposing.combinations, levels, strict=False)]
    return exp.Case(ifs=ifs) if ifs else levels[0]


def _addends(model: FrozenModel, with_baseline: bool) -> Iterator[Sql]:
    yield from (_bracketed(_number(offset.tree)) for offset in model.exposing.offsets)
    yield from [_bracketed(_levels(model))] if model.baseline and with_baseline else []
    for weight, parts in model.addends or [Addend(0.0, ())]:
        yield _joined(exp.Mul, [_literal(weight)] * (weight != 1 or not parts) + [_bracketed(_part(p)) for p in parts])


def _prediction(model: FrozenModel, total: Sql, kind: str) -> Sql:
    predictor, logarithm = exp.Paren(this=total), model.response.logarithm
    if kind == "link":
        return predictor
    if kind == "points":
        scale = model.rating.scale
        return _filled_in("a - b * z", {"a": _literal(scale.even), "b": _literal(scale.factor), "z": predictor})
    if kind == "grade":
        *grades, last = map(_level, model.rating.grades or ())
        ends = (exp.LTE(this=predictor.copy(), expression=_literal(end)) for end in model.grade_ends.tolist())
        return exp.Case(ifs=[exp.If(this=end, true=own) for end, own in zip(ends, grades, strict=True)], default=last)
    mean = _filled_in(model.family.mean_sql, {"z": predictor})
    if kind == "mean" or logarithm is None:
        return mean
    numbers = map(_literal, (logarithm.scale, model.smearing * logarithm.unit, logarithm.offset))
    return _filled_in(
        "EXP(LEAST(GREATEST(z * a, -700), 700)) * b - c", dict(zip("abc", numbers, strict=True)) | {"z": mean}
    )


def _scorable(transform: Transform, dialect: str) -> Iterator[Sql]:
    """What must hold of a row for `predict` to give it a number."""
    for node in transform.inputs:
        if dialect == "sqlite" and node.kind == "number":
            # SQLite casts '$512' to 0 and '1,500' to 1, but takes text as equal to a number only if all of it is one.
            yield _filled_in("(TYPEOF(a) <> 'text' OR a = CAST(a AS DOUBLE))", {"a": _column(node)})
        if node.fill is None and not node.ref.keeps_missing and not (transform.levels and node is transform.tree):
            yield _column(node).is_(exp.Null()).not_()
    if transform.levels:
        yield _is_one_of(transform.tree, transform.levels)
        return
    match transform.tree.arguments[0] if isinstance(transform.tree, Spline) else transform.tree:
        case Evidence(groups=groups) as bins if bins.column.kind == "label":
            known = _is_one_of(bins.column, [level for group in groups for level in group])
            yield _filled_in("(a OR b IS NULL)", {"a": known, "b": _column(bins.column)})
        case Input() | Evidence() | Call("float", (Call("isna"),)):
            pass
        case computed:
            yield _filled_in("ABS(a) < b", {"a": _number(computed), "b": _literal(_FINITE)})


def _part(part: Part[Transform]) -> Sql:
    transform = part.factor
    if transform.levels is None:
        tree = transform.tree
        return _number(tree.combined(np.eye(transform.width)[part.column]) if isinstance(tree, Spline) else tree)
    weighted = zip(transform.levels, part.column.tolist(), strict=True)
    ifs = [exp.If(this=_is_one_of(transform.tree, [level]), true=_literal(w)) for level, w in weighted if w]
    return exp.Case(ifs=ifs, default=_literal(0)) if ifs else _literal(0)


def _number(node: Node, bounded: bool = False) -> Sql:
    """In double precision. `bounded` says that a function further out can make an infinity finite."""
    if isinstance(node, Constant):
        return _literal(node.value)
    if node.type == "truth":
        return exp.Case(ifs=[exp.If(this=_condition(node), true=_literal(1))], default=_literal(0))
    if isinstance(node, Input):
        value = exp.Cast(this=_column(node), to=exp.DataType.build("DOUBLE"))
        return value if node.fill is None else exp.Coalesce(this=value, expressions=[_literal(node.fill)])
    if isinstance(node, Evidence):
        return _evidence(node)
    return _curve(node) if isinstance(node, Spline) else _call(node, bounded)


def _condition(node: Node) -> Sql:
    match node:
        case Constant(value):
            return exp.EQ(this=_literal(value), expression=_literal(1))
        case Call("isin", (x, Constant(choices))):
            return _is_one_of(x, choices)
        case Call("isna", (Input(fill=None) as x,)):
            return _column(x).is_(exp.Null())
        case Call("isna", (x,)) if x.type == "label":
            return _condition(Constant(False)) if isinstance(x, Input) else _is_one_of(x, x.labels).not_()  # type: ignore[attr-defined]
    return _call(node, False)


def _call(node: Any, bounded: bool) -> Sql:
    function = FUNCTIONS[node.function]
    template, inner = function.sql, bounded or function.bounds
    if node.function == "divide" and isinstance(node.arguments[1], Constant) and node.arguments[1].value:
        template = "a / b"
    arguments = {
        letter: _condition(argument)
        if wanted == "truth"
        else _column(argument)
        if wanted == "date"
        else _number(argument, inner)
        for letter, wanted, argument in zip("abc", function.takes, node.arguments, strict=False)
    }
    return _filled_in(template, arguments | ({"infinity": _literal(_INFINITY)} if bounded else {}))


def _is_one_of(node: Node, levels: Sequence[Any]) -> Sql:
    if node.type == "truth":
        conditions = [_condition(node if level else Call("logical_not", (node,))) for level in levels]
    elif isinstance(node, Bins):
        conditions = [_condition(node.containing(level)) for level in levels if level in node.labels]
    else:
        is_labels = isinstance(node, Input) and node.kind == "label"
        fill = node.fill if isinstance(node, Input) and is_labels else None
        # The level of the gaps is no value of the column, which may not even hold text.
        values = [_level(v) if is_labels else _literal(v) for v in levels if not (v == fill == MISSING_LEVEL)]
        subject = _column(node) if is_labels else _bracketed(_number(node))
        conditions = [exp.In(this=subject, expressions=values)] if len(values) > 1 else []
        conditions += [exp.EQ(this=subject, expression=values[0])] if len(values) == 1 else []
        conditions += [_column(node).is_(exp.Null())] if fill is not None and fill in levels else []
    either = _joined(exp.Or, conditions or [_condition(Constant(False))])
    return exp.Paren(this=either) if len(conditions) > 1 else either


def _evidence(bins: Evidence) -> Sql:
    """Gaps and special codes come first, since the stretches would take them."""
    conditions = [_is_one_of(bins.column, group) for group in bins.groups]
    conditions += [_column(bins.column).is_(exp.Null())] * bins.has_gaps
    conditions += [exp.LT(this=_number(bins.column), expression=_literal(cut)) for cut in bins.cuts.tolist()]
    values = [*map(_literal, np.roll(bins.woe, -len(bins.stretches)).tolist())]
    ifs = [exp.If(this=condition, true=value) for condition, value in zip(conditions, values, strict=False)]
    return exp.Case(ifs=ifs, default=values[-1]) if ifs else values[-1]


def _curve(spline: Spline) -> Sql:
    """Of a spline with one column: each piece's polynomial, by Horner's rule."""
    x, pieces = _bracketed(_number(spline.arguments[0])), []
    for origin, coefficients in zip(spline.origins.tolist(), spline.coefficients[::-1, :, 0].T.tolist(), strict=True):
        along, polynomial = _filled_in("a - b", {"a": x, "b": _literal(origin)}), _literal(coefficients[0])
        for coefficient in coefficients[1:]:
            polynomial = _filled_in("c + a * b", {"a": along, "b": polynomial, "c": _literal(coefficient)})
        pieces.append(polynomial)
    before = (exp.LT(this=x.copy(), expression=_literal(end)) for end in spline.breaks.tolist())
    ifs = [exp.If(this=condition, true=piece) for condition, piece in zip(before, pieces, strict=False)]
    return exp.Case(ifs=ifs, default=pieces[-1]) if ifs else pieces[0]


@cache
def _parsed(template: str) -> Sql:
    return parse_one(template)


def _filled_in(template: str, values: dict[str, Sql]) -> Sql:
    """Without a value for `infinity`, the branches that give it are left to give NULL."""
    holder: Sql = exp.Paren(this=_parsed(template).copy())
    for placeholder in list(holder.find_all(exp.Column)):
        if placeholder.name not in values:
            placeholder.find_ancestor(exp.If).pop()
            continue
        is_operand = isinstance(placeholder.parent, exp.Binary | exp.Neg) and not isinstance(
            placeholder.parent, exp.Pow
        )
        value = values[placeholder.name].copy()
        placeholder.replace(_bracketed(value) if is_operand else value)
    return holder.this.pop()


def _bracketed(value: Sql) -> Sql:
    return exp.Paren(this=value) if isinstance(value, exp.Binary | exp.Neg | exp.Not | exp.In) else value


def _joined(operator: Any, operands: list[Sql]) -> Sql:
    return reduce(lambda left, right: operator(this=left, expression=right), operands)


def _column(node: Any) -> Sql:
    column, lag = _named(node.ref.column), node.ref.lag
    if lag is None:
        return column
    # Rows with no time are kept apart, and so lag to nothing that has one.
    apart = [
        *map(_named, lag.columns[1:]),
        _filled_in("CASE WHEN a IS NULL THEN 1 ELSE 0 END", {"a": _named(lag.time)}),
    ]
    order = exp.Order(expressions=[exp.Ordered(this=_named(lag.time))])
    earlier = exp.Window(
        this=exp.Lag(this=column, offset=exp.Literal.number(lag.periods)), partition_by=apart, order=order
    )
    known = _joined(exp.And, [_named(name).is_(exp.Null()).not_() for name in lag.columns])
    return exp.Case(ifs=[exp.If(this=known, true=earlier)])


def _named(column: str) -> Sql:
    # Qualified, since SQLite would take an unknown name in double quotes for text.
    return exp.Column(this=_identifier(column), table=exp.to_identifier(_ALIAS))


def _identifier(name: str) -> Sql:
    return exp.Identifier(this=_without_nul(name), quoted=True)


def _level(level: Any) -> Sql:
    if isinstance(level, str):
        return exp.Literal.string(_without_nul(level))
    return exp.convert(level) if isinstance(level, int) else _literal(level)


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise StepwiseError(f"{text!r} holds a NUL character, which SQL cannot.", "Rename it.")
    return text


def _literal(number: float) -> Sql:
    """With an exponent, so that no database takes it for an integer or a decimal."""
    if math.isnan(number):
        return exp.Cast(this=exp.Null(), to=exp.DataType.build("DOUBLE"))
    text = repr(min(abs(float(number)), _INFINITY))
    literal = exp.Literal(this=text if "e" in text else f"{text.removesuffix('.0')}e0", is_string=False)
    return exp.Neg(this=literal) if number < 0 else literal
