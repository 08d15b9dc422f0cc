"""What a model has besides its terms, in the reader's names: offsets, strata and a horizon."""

from stepwise_stats.features.transform import Transform
from stepwise_stats.features.tree import Call, Input, Node, operand_text
from stepwise_stats.model.frozen import FrozenModel
from stepwise_stats.report import numbers
from stepwise_stats.report.views.names import Names, censoring


class Given:
    """It needs only the frozen model, so a monitoring report has it too."""

    def __init__(self, model: FrozenModel, names: Names) -> None:
        self._names, exposing, duration = names, model.exposing, model.response.duration
        self.offset = " + ".join(own.tree.text(self._name) for own in exposing.offsets)
        self._unit = self.exposure = ""
        """What rates are per, if there are rates."""
        if self.offset and model.family.outcome.has_rates:
            match [own.tree for own in exposing.offsets]:
                case [Call("log", (Input(ref),))] if not ref.lag:
                    self._unit = names.unit(ref.column)
                    self.exposure = self._unit or names.column(ref.column)
                case [Call("log", (inner,))]:
                    self.exposure = operand_text(inner, self._name)
                case _:
                    self.exposure = f"exp({self.offset})"
        self.strata = list(map(self._label, exposing.strata))
        self.stratum_names = [", ".join(map(self._level, exposing.strata, places)) for places in exposing.combinations]
        self.time, self.time_unit = self._timed_by(duration) if duration else ("", "")
        self.horizon = exposing.horizon
        self.by_horizon = self.by(self.horizon) if duration and self.horizon is not None else ""

    def per(self, units: int) -> str:
        if units > 1:
            return f"per {units:,} {self.exposure}"
        return f"per {self._unit.removesuffix('s')}" if self._unit else f"per unit of {self.exposure}"

    def duration(self, time: float, digits: int = 7) -> str:
        unit = self.time_unit
        return numbers.with_unit(numbers.plain(time, digits), unit.removesuffix("s") if time == 1 else unit)

    def by(self, time: float) -> str:
        return f"within {self.duration(time)}" if self.time_unit else f"by time\u00a0{self.duration(time)}"

    @property
    def time_label(self) -> str:
        return self.time + f" ({self.time_unit})" * bool(self.time_unit)

    def _timed_by(self, duration: Transform) -> tuple[str, str]:
        """The name and the unit of the model's time. Censoring keeps a column's unit, and other arithmetic may not."""
        names, name, unit = self._names, self._label(duration), ""
        if censored := censoring(duration.tree):
            column, limit = censored
            name, unit = f"{names.column(column)}, censored at {numbers.plain(limit, 7)}", names.unit(column)
        return names.labels.get(duration.label, name), names.unit(duration.label) or unit

    def _name(self, node: Node) -> str | None:
        return node.ref.shown(self._names.column) if isinstance(node, Input) else None

    def _label(self, transform: Transform) -> str:
        return transform.tree.text(self._name)

    def _level(self, transform: Transform, place: int) -> str:
        column = transform.tree.ref.column if isinstance(transform.tree, Input) else ""
        return self._names.level(column, (transform.levels or ())[place])
