"""What someone needs in order to repeat a run: the call, the data's fingerprint and the versions."""

import pprint
import re
from functools import cached_property
from typing import Any

from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.record.fingerprint import Fingerprint
from stepwise_stats.record.writing import Call, data_fingerprint, holdout_fingerprints, versions

# Code that wraps on the page would not run once copied.
_WIDTH = 78
_TERM = re.compile(r"(?=.)(?:`[^`]*`|[^+~])*[+~]?\s*", re.DOTALL)
_WORD = re.compile(r"(?=.)(?:`[^`]*`|[\w.`])*[^\w.`]*", re.DOTALL)


class Provenance:
    def __init__(self, assessment: Assessment) -> None:
        self._assessment, self._selection = assessment, assessment.selection
        self.versions = versions()
        self.seed = self._selection.options.seed

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return data_fingerprint(self._selection)

    @cached_property
    def holdout_fingerprints(self) -> dict[str, Fingerprint]:
        return holdout_fingerprints(self._selection)

    @cached_property
    def _given(self) -> Call:
        return Call.of(self._selection, self._selection.options.given())

    @property
    def needs(self) -> list[str]:
        """The names in `call` that its reader must define, besides `data`."""
        own = set(self._selection.design.scope.namespace.constants)
        return [*self._given.not_recorded, *sorted(own.difference(self._given.constants))]

    @property
    def call(self) -> str:
        given = self._given
        arguments = [_wrapped(self._selection.design.formula), "data", *_keywords(given.options)]
        arguments += [f"{name}={name}" for name in given.not_recorded]
        constants = "".join(f"{name} = {_literal(value)}\n" for name, value in given.constants.items())
        return constants + _call("result = ss.stepwise", arguments)

    @cached_property
    def agreement(self) -> list[dict[str, Any]]:
        return self._assessment.agreement.to_dict("records")


def reading_code(file: str, formula: str, options: dict[str, Any]) -> str:
    """The Python that reads a file as the command line did."""
    return _call("data = ss.read_table", [_literal(file), _wrapped(formula), *_keywords(options)])


def _call(function: str, arguments: list[str]) -> str:
    if len(line := f"{function}({', '.join(arguments)})") <= 90:
        return line
    return f"{function}(\n" + "".join(f"    {line},\n" for line in arguments) + ")"


def _keywords(options: dict[str, Any]) -> list[str]:
    return [f"{name}={_literal(value)}" for name, value in options.items()]


def formula_lines(formula: str) -> list[str]:
    """Lines that join up to the formula. They end between terms, or in a very long term after a name."""
    room, lines = _WIDTH - 8, [""]
    for term in _TERM.findall(formula):
        for word in _WORD.findall(term) if len(term) > room else [term]:
            if lines[-1] and len(lines[-1] + word) > room:
                lines.append("")
            lines[-1] += word
    return [line[start : start + room] for line in lines for start in range(0, len(line), room)]


def _wrapped(formula: str) -> str:
    return "\n    ".join(map(_literal, formula_lines(formula)))


def _literal(value: Any) -> str:
    """Python source, in the double quotes that the manual uses."""
    text = pprint.pformat(value, width=_WIDTH, compact=True, sort_dicts=False).replace("\n", "\n" + " " * 8)
    return text if '"' in text or "\\" in text else text.replace("'", '"')
