"""The options of a search: every default, description and check, for the API, the CLI and the selector."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, get_args

from stepwise_stats.errors import StepwiseError, listing, suggestion
from stepwise_stats.messages import Message, Setting
from stepwise_stats.statistics import STATISTICS, criteria

# Listed and not imported, so that `--help` loads no NumPy.
MODELS = ("auto", *sorted(file.stem for file in (Path(__file__).parent / "families").glob("[!_]*.py")))
Direction = Literal["forward", "backward", "both"]
EnterTest = Literal["lr", "score", "wald"]
RemoveTest = Literal["lr", "wald"]
Missing = Literal["auto", "drop", "raise", "flag"]
CovType = Literal["HC0", "HC1", "HC2", "HC3", "CR1", "CR2", "cluster"]
Engine = Literal["fast", "statsmodels"]
Terms = Sequence[str] | Mapping[str, str]

_CLUSTERED = ("CR1", "CR2", "cluster")
P_ENTER, P_REMOVE = 0.05, 0.10
AIC_LEVEL = math.erfc(1)
"""The p-value of a chi-square of 2 on one degree of freedom, at which AIC is indifferent to a column."""
CROSS_VALIDATED = [name for name, s in STATISTICS.items() if s.criterion and not s.penalised]

# The options that decide the rows and columns that a search works on.
DATA_OPTIONS = ("model", "event", "exclude", "missing", "weights", "freq_weights", "cluster", "holdout", "seed")


def _option(default: Any, description: str, choices: Any = None) -> Any:
    return field(
        default=default,
        metadata={"help": description, "choices": choices if isinstance(choices, tuple) else get_args(choices)},
    )


@dataclass(frozen=True, kw_only=True)
class Options:
    """What shapes a search. None means "not given", so that an option which cannot apply is noticed."""

    model: str = _option("auto", "The model; auto takes Logit for a two-valued response.", MODELS)
    event: Any = _option(None, "The modelled outcome. Needed unless the pair is 0/1, False/True or no/yes.")
    direction: Direction = _option("both", "Whether terms may enter, leave or both.", Direction)
    start: str | Sequence[str] | None = _option(
        None, 'The starting model: "full" or a list of terms. Otherwise empty, and full for backward.'
    )
    criterion: str | Callable[..., float] = _option(
        None,
        f"What decides: {listing(criteria(), 'or', most=20)}; or a function error(y, prediction). "
        "If not given, aic; or with robust errors, their tests at AIC's level.",
    )
    cv: Any = _option(
        None, f'Measure {listing(CROSS_VALIDATED, "or")} out of sample: a fold count, "loo" or a splitter.'
    )
    p_enter: float | Literal["aic"] | None = _option(
        None, f"A term enters below this p-value ({P_ENTER} if not given); aic is AIC's level for its columns."
    )
    p_remove: float | Literal["aic"] | None = _option(
        None, f"A term leaves above this p-value ({P_REMOVE} if not given); aic is AIC's level for its columns."
    )
    enter_test: EnterTest | None = _option(None, "Logit's test for entry (lr if not given).", EnterTest)
    remove_test: RemoveTest | None = _option(None, "Logit's test for removal (lr if not given).", RemoveTest)
    removals_first: bool = _option(False, "Take any improving removal before an addition, as SAS does.")
    min_improvement: float = _option(0, "A term enters if it gains more than this, and leaves if it costs less.")
    target: float | None = _option(
        None, "Stop once the score is this good. Backward: keep removing while it stays this good."
    )
    min_terms: int | float | None = _option(None, "Fewest terms: a count, or a float share of the candidates.")
    max_terms: int | float | None = _option(None, "Most terms: a count, or a float share of the candidates.")
    max_steps: int | None = _option(None, "Stop after this many moves.")
    stop_early: bool = _option(True, "Stop a one-way search when the score no longer improves.")
    choose: int | str | None = _option(
        None, "Take the final model from the path: a step number, or the criterion whose best step wins."
    )
    include: Terms | None = _option(None, "Terms forced in: a list, or term to reason.")
    exclude: Terms | None = _option(None, "Terms kept out: a list, or term to reason.")
    groups: Mapping[str, Sequence[str]] | None = _option(None, "Name to terms that move together.")
    signs: Mapping[str, str] | None = _option(None, 'Term to "+" or "-": the sign its coefficient must have.')
    max_vif: float | None = _option(None, "Cap on each term's variance inflation factor.")
    missing: Missing = _option(
        "auto",
        "Drop incomplete rows, raise an error, or fill and flag. auto drops up to 5% of rows, else flags.",
        Missing,
    )
    weights: str | None = _option(None, "A column of precision weights, for OLS.")
    freq_weights: str | None = _option(None, "A column of repeat counts.")
    cov_type: CovType | None = _option(
        None, "Robust standard errors and tests; with cluster, CR2 if not given.", CovType
    )
    cluster: str | None = _option(None, "A column of cluster labels, for clustered errors and whole-cluster folds.")
    firth: bool | Literal["auto"] = _option(
        "auto", "Whether Logit reports and predicts with Firth's finite estimates; auto does so under separation."
    )
    holdout: Any = _option(None, "Rows scored but never used to choose: a table, name to table, or a fraction.")
    engine: Engine = _option("fast", "statsmodels refits every candidate: slow, and the reference.", Engine)
    trace: bool = _option(False, "Print each round's table.")
    progress: bool | None = _option(None, "Show a progress bar; by default once a run lasts, on a terminal.")
    seed: int = _option(0, "The seed of all randomness.")

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        """Build from keywords, naming any that is unknown."""
        known = [option.name for option in fields(cls)]
        for name in given:
            if name not in known:
                raise StepwiseError(f"There is no option {name!r}. {suggestion(name, known)}")
        return cls(**given)

    def __post_init__(self) -> None:
        self._check_values()
        self._settle_collections()
        self._settle_criterion()
        self._check_combinations()

    def given(self) -> dict[str, Any]:
        """The options that were given, and differ from their defaults."""
        values = ((o, getattr(self, o.name)) for o in fields(self) if o.name not in vars(self)["_implied"])
        return {o.name: v for o, v in values if v is not None and (o.default is None or v != o.default)}

    def resolved(self) -> dict[str, Any]:
        """Every option as it takes effect, which gives the same search whatever the defaults become.

        None is left where an option has no part in the search, and "auto" where the data decide.
        """
        values = {option.name: getattr(self, option.name) for option in fields(self)}
        levels = {"p_enter": self.enter_level, "p_remove": self.remove_level}
        return values | {name: levels[name] for name in self._levels_in_use} | {"cov_type": self.robust}

    @property
    def by_pvalue(self) -> bool:
        return self.criterion == "pvalue"

    @property
    def enter_level(self) -> float | str:
        """A p-value, or "aic"."""
        return self.p_enter or ("aic" if self.p_remove == "aic" else P_ENTER)

    @property
    def remove_level(self) -> float | str:
        return self.p_remove or ("aic" if self.p_enter == "aic" else P_REMOVE)

    @property
    def enter_below(self) -> float:
        """The level for a term of one column."""
        return AIC_LEVEL if isinstance(self.enter_level, str) else self.enter_level

    @property
    def remove_above(self) -> float:
        return AIC_LEVEL if isinstance(self.remove_level, str) else self.remove_level

    @property
    def _levels_in_use(self) -> list[str]:
        used = {"forward": ["p_enter"], "backward": ["p_remove"], "both": ["p_enter", "p_remove"]}[self.direction]
        return used if self.by_pvalue and self.stop_early else []

    @property
    def robust(self) -> str | None:
        """The sandwich in use: "CR1", "CR2", "HC0" to "HC3", or None."""
        return "CR2" if self.cluster is not None and self.cov_type in (None, "cluster") else self.cov_type

    @property
    def weight_column(self) -> str | None:
        """Of either kind."""
        column = self.freq_weights if self.weights is None else self.weights
        return None if column is None else str(column)

    @property
    def role_columns(self) -> list[str]:
        """The columns that weigh or group the rows, and so are no candidates."""
        return [str(column) for column in (self.weight_column, self.cluster) if column is not None]

    def check_model(self, family: Any) -> None:
        """The checks that wait until the response has told which family this is."""
        usable = criteria(family.outcome.name)
        for option, value in (("criterion", self.criterion), ("choose", self.choose)):
            if isinstance(value, str) and value not in usable:
                offered = listing((repr(name) for name in usable if (option, name) != ("choose", "pvalue")), "or", 20)
                raise StepwiseError(
                    Message("{} does not apply to {}. Use {}.", Setting(option, value), family.label, offered)
                )
        if self.firth and not family.separable:
            self._refuse(["firth"], f"mends separation, which {family.label} does not have")
        if family.least_squares:
            self._refuse(["enter_test", "remove_test"], "applies only to Logit; OLS uses F tests")
        else:
            why = Message("holds precision weights, for OLS; repeat counts go in {}", Setting("freq_weights"))
            self._refuse(["weights"], why)

    def _check_values(self) -> None:
        for option in fields(self):
            value, choices = getattr(self, option.name), option.metadata["choices"]
            if value is None and option.default is None:
                continue
            if choices and not (isinstance(value, str) and value in choices):
                raise _wrong(option.name, value, listing(map(repr, choices), "or"))
            if option.name in _KINDS and not _KINDS[option.name][0](value):
                raise _wrong(option.name, value, _KINDS[option.name][1])

    def _settle_collections(self) -> None:
        """Copy what the caller could change later, and let one term stand for a list of one."""
        settled: dict[str, Any] = {}
        for name in ("start", "include", "exclude"):
            value = getattr(self, name)
            if isinstance(value, Mapping) and name != "start":
                settled[name] = {str(term): str(reason or "") for term, reason in value.items()}
            elif value is not None and not (name == "start" and isinstance(value, str) and value == "full"):
                settled[name] = _term_list(name, value)
        if self.groups is not None:
            settled["groups"] = {str(name): _term_list("groups", terms) for name, terms in self.groups.items()}
        if self.signs is not None:
            settled["signs"] = {str(term): sign for term, sign in self.signs.items()}
        for name, value in settled.items():
            object.__setattr__(self, name, value)

    def _settle_criterion(self) -> None:
        """AIC, unless there are robust tests to stand in for it and no option needs a score."""
        implied: dict[str, Any] = {}
        if self.criterion is None:
            needs_score = self.min_improvement or self.target is not None or self.removals_first
            vars(self)["criterion"] = implied["criterion"] = "pvalue" if self.robust and not needs_score else "aic"
            if self.p_enter is None and self.p_remove is None:
                implied |= dict.fromkeys(self._levels_in_use, "aic")
        vars(self).update(implied, _implied=frozenset(implied))

    def _check_combinations(self) -> None:
        if self.by_pvalue:
            self._refuse(
                ["min_improvement", "target", "removals_first"],
                Message(
                    "needs a score such as {}; p-values use {} and {}",
                    Setting("criterion", "aic"),
                    Setting("p_enter"),
                    Setting("p_remove"),
                ),
            )
        else:
            self._refuse(
                ["p_enter", "p_remove", "enter_test", "remove_test"],
                Message("needs {}", Setting("criterion", "pvalue")),
            )
        if self.direction == "both":
            self._refuse(["stop_early"], Message("needs {} or 'backward'", Setting("direction", "forward")))
        else:
            unused = ["p_remove", "remove_test"] if self.direction == "forward" else ["p_enter", "enter_test"]
            self._refuse([*unused, "removals_first"], f"has no use in a {self.direction} search; 'both' uses it")
        if self.by_pvalue and self.direction == "both" and self.enter_below > self.remove_above:
            raise StepwiseError(
                Message(
                    "{} is above {}, so a term could enter and leave at once. Set {} to {} or more.",
                    Setting("p_enter", self.enter_level),
                    Setting("p_remove", self.remove_level),
                    Setting("p_remove"),
                    self.enter_level,
                )
            )
        if not self.stop_early:
            self._refuse(
                ["min_improvement", "p_enter", "p_remove"],
                Message("has no effect with {}", Setting("stop_early", False)),
            )
        if not any(map(can_cross_validate, (self.criterion, self.choose))):
            self._refuse(["cv"], f"needs criterion {listing(map(repr, CROSS_VALIDATED), 'or')}, or a function")
        if self.cv == "loo" and "auc" in (self.criterion, self.choose):
            raise StepwiseError(
                Message(
                    "{} biases AUC downwards. Use a fold count, or {}.",
                    Setting("cv", "loo"),
                    Setting("criterion", "log_loss"),
                )
            )
        if self.weights is not None:
            self._refuse(["freq_weights"], "cannot be combined with weights; use one of them")
        if self.cov_type in _CLUSTERED and self.cluster is None:
            raise StepwiseError(
                Message(
                    "{} needs {}, the column of cluster labels.", Setting("cov_type", self.cov_type), Setting("cluster")
                )
            )
        if self.cluster is not None and self.cov_type not in _CLUSTERED:
            self._refuse(
                ["cov_type"], Message("cannot be combined with {}, which takes 'CR2' or 'CR1'", Setting("cluster"))
            )
        if self.robust:
            classical = [name for name in ("enter_test", "remove_test") if getattr(self, name) != "wald"]
            self._refuse(classical, "ignores robust errors, which are tested by 'wald'")

    def _refuse(self, names: Iterable[str], why: str | Message) -> None:
        given = self.given()
        for name in names:
            if name in given:
                raise StepwiseError(
                    Message("{} {}. Change that, or leave {} out.", Setting(name, given[name]), why, Setting(name))
                )


def _wrong(name: str, value: object, expected: str) -> StepwiseError:
    shown = (
        Setting(name, value)
        if len(repr(value)) <= 60
        else Message("This {} for {}", type(value).__name__, Setting(name))
    )
    return StepwiseError(Message("{} is not valid. Use {}.", shown, expected))


def _term_list(name: str, value: Any) -> list[str]:
    if isinstance(value, str):
        return [value]
    if not isinstance(value, Iterable):
        raise _wrong(name, value, "a list of terms")
    return [str(term) for term in value]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def can_cross_validate(criterion: Any) -> bool:
    return callable(criterion) or criterion in CROSS_VALIDATED


def is_count(value: Any) -> bool:
    """Whether this is a whole number from 0 up, held as an integer."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0


def _is_cv(value: Any) -> bool:
    if isinstance(value, str):
        return value == "loo"
    return (is_count(value) and value >= 2) or hasattr(value, "split")


_Kind = tuple[Callable[[Any], bool], str]
_SWITCH: _Kind = (lambda v: isinstance(v, bool) or type(v).__name__ in ("bool", "bool_"), "True or False")
_COUNT: _Kind = (is_count, "a whole number, 0 or more")
_LEVEL: _Kind = (
    lambda v: v == "aic" if isinstance(v, str) else _is_number(v) and 0 < v <= 1,
    "a probability above 0 and up to 1, or 'aic'",
)
_SIZE: _Kind = (lambda v: is_count(v) or (_is_number(v) and 0 <= v <= 1), "a count, or a share from 0.0 to 1.0")
_COLUMN: _Kind = (lambda v: isinstance(v, str | Integral), "the name of a column of the data")
_KINDS: dict[str, _Kind] = {
    "criterion": (
        lambda v: callable(v) or (isinstance(v, str) and v in criteria()),
        f"{listing(map(repr, criteria()), 'or', most=20)}, or a function error(y, prediction)",
    ),
    "choose": (
        lambda v: is_count(v) or (isinstance(v, str) and v in criteria() and v != "pvalue"),
        f"a step number, or {listing(map(repr, criteria()[:-1]), 'or', most=20)}",
    ),
    "cv": (_is_cv, "a fold count of 2 or more, 'loo', or an object with scikit-learn's split method"),
    "firth": (lambda v: _SWITCH[0](v) or (isinstance(v, str) and v == "auto"), "'auto', True or False"),
    "min_improvement": (lambda v: _is_number(v) and v >= 0, "a number, 0 or more"),
    "target": (_is_number, "a number"),
    "max_vif": (lambda v: _is_number(v) and v >= 1, "a number, 1 or more"),
    "groups": (lambda v: isinstance(v, Mapping), "a dict of group name to a list of terms"),
    "signs": (
        lambda v: isinstance(v, Mapping) and all(sign in ("+", "-") for sign in v.values()),
        "a dict of term to '+' or '-'",
    ),
    "holdout": (
        lambda v: 0 < v < 1 if _is_number(v) else not isinstance(v, str | bool | float | list | tuple),
        "a DataFrame, a dict of name to DataFrame, or a fraction between 0 and 1",
    ),
    **dict.fromkeys(["p_enter", "p_remove"], _LEVEL),
    **dict.fromkeys(["min_terms", "max_terms"], _SIZE),
    **dict.fromkeys(["max_steps", "seed"], _COUNT),
    **dict.fromkeys(["weights", "freq_weights", "cluster"], _COLUMN),
    **dict.fromkeys(["removals_first", "stop_early", "trace", "progress"], _SWITCH),
}
