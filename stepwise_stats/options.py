"""The options of a search: every default, description and check, for the API, the CLI and the selector."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

from stepwise_stats import option_readers as read
from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.messages import Message, Setting, joined
from stepwise_stats.scorecard_options import Rating, read_bins, read_grades, read_scale
from stepwise_stats.settings import (
    accepting,
    anything,
    count,
    is_number,
    readers,
    require_known,
    setting,
    settle,
    switch,
)
from stepwise_stats.statistics import STATISTICS, criteria

Direction = Literal["forward", "backward", "both"]
EnterTest = Literal["lr", "score", "wald"]
RemoveTest = Literal["lr", "wald"]
Missing = Literal["auto", "drop", "raise", "flag"]
CovType = Literal["HC0", "HC1", "HC2", "HC3", "CR0", "CR1", "CR2", "cluster", "HAC", "survey"]
Engine = Literal["fast", "statsmodels"]
Terms = Sequence[str] | Mapping[str, str]

_CLUSTERED = ("CR0", "CR1", "CR2", "cluster")
_NEEDS_PVALUES = Message("needs {}", Setting("criterion", "pvalue"))
P_ENTER, P_REMOVE = 0.05, 0.10
AIC_LEVEL = math.erfc(1)
"""The p-value of a chi-square of 2 on one degree of freedom, at which AIC is indifferent to a column."""
CROSS_VALIDATED = [name for name, s in STATISTICS.items() if s.criterion and not s.penalised]

# The options that decide the rows and columns that a search works on.
WEIGHTS = ("weights", "freq_weights", "sample_weights")
DATA_OPTIONS = (
    *("model", "event", "exclude", "missing", *WEIGHTS, "cluster", "time", "bins", "min_iv", "prepare"),
    *("scorecard", "grades", "horizon", "holdout", "seed"),
)


@dataclass(frozen=True, kw_only=True)
class Options:
    """What shapes a search. None means "not given", so that an option which cannot apply is noticed."""

    model: str = setting(
        "auto",
        read.model,
        "The kind of model; auto takes Logit for two values, Cox for Surv(), and otherwise OLS.",
        read.MODELS,
    )
    event: Any = setting(None, anything, "The modelled outcome. Needed unless the pair is 0/1, False/True or no/yes.")
    horizon: float | None = setting(
        None,
        accepting(lambda v: is_number(v) and v > 0, "a time above 0", float),
        "The time by which Cox gives risks; by default about the median.",
    )
    direction: Direction = setting("both", get_args(Direction), "Whether terms may enter, leave or both.")
    start: str | Sequence[str] | None = setting(
        None, read.start, 'The starting model: "full" or a list of terms. Otherwise empty, and full for backward.'
    )
    criterion: str | Callable[..., float] = setting(
        None,
        read.criterion,
        f"What decides: {listing(criteria(), 'or', most=20)}; or a function error(y, prediction). "
        "If not given, aic; or with robust errors, their tests at AIC's level.",
    )
    cv: Any = setting(
        None, read.folds, f'Measure {listing(CROSS_VALIDATED, "or")} out of sample: a fold count, "loo" or a splitter.'
    )
    p_enter: float | Literal["aic"] | None = setting(
        None,
        read.level,
        f"A term enters below this p-value ({P_ENTER} if not given); aic is AIC's level for its columns.",
    )
    p_remove: float | Literal["aic"] | None = setting(
        None,
        read.level,
        f"A term leaves above this p-value ({P_REMOVE} if not given); aic is AIC's level for its columns.",
    )
    enter_test: EnterTest | None = setting(
        None, get_args(EnterTest), "The test for entry: likelihood ratio if not given. OLS and Gamma use F tests."
    )
    remove_test: RemoveTest | None = setting(
        None, get_args(RemoveTest), "The test for removal: likelihood ratio if not given. OLS and Gamma use F tests."
    )
    removals_first: bool = setting(False, switch, "Take any improving removal before an addition, as SAS does.")
    min_improvement: float = setting(
        0, read.at_least(0), "A term enters if it gains more than this, and leaves if it costs less."
    )
    target: float | None = setting(
        None,
        accepting(is_number, "a number"),
        "Stop once the score is this good. Backward: keep removing while it stays this good.",
    )
    min_terms: int | float | None = setting(
        None, read.size, "Fewest terms: a count, or a float share of the candidates."
    )
    max_terms: int | float | None = setting(None, read.size, "Most terms: a count, or a float share of the candidates.")
    max_steps: int | None = setting(None, count, "Stop after this many moves.")
    stop_early: bool = setting(True, switch, "Stop a one-way search when the score no longer improves.")
    choose: int | str | None = setting(
        None, read.choice, "Take the final model from the path: a step number, or the criterion whose best step wins."
    )
    include: Terms | None = setting(None, read.terms_or_reasons, "Terms forced in: a list, or term to reason.")
    exclude: Terms | None = setting(None, read.terms_or_reasons, "Terms kept out: a list, or term to reason.")
    groups: Mapping[str, Sequence[str]] | None = setting(
        None, read.groups, "Named groups of terms that enter and leave together."
    )
    one_of: Mapping[str, Sequence[str]] | None = setting(
        None, read.groups, "Named sets of terms, of each of which at most one may be in the model."
    )
    signs: Mapping[str, str] | None = setting(
        None, read.signs, 'The sign, "+" or "-", that a term must have. "any" lets a binned term take either.'
    )
    max_vif: float | None = setting(None, read.at_least(1), "Cap on each term's variance inflation factor.")
    bins: bool | Mapping[str, Any] | None = setting(
        None, read_bins, "Replace columns by their weight of evidence: True, or column to True or to its settings."
    )
    min_iv: float | None = setting(None, read.at_least(0), "Screen out the candidates below this information value.")
    scorecard: Mapping[str, float] | None = setting(
        None, read_scale, "The scale of points: points (600) at odds (50) to 1, and pdo (20) more to double them."
    )
    grades: Mapping[str, float] | None = setting(
        None, read_grades, "Rating grade to its highest probability, or to its fewest points, from the safest on."
    )
    prepare: Any = setting(
        None, read.transformer, "A scikit-learn transformer that makes the formula's columns, refitted in every fold."
    )
    missing: Missing = setting(
        "auto",
        get_args(Missing),
        "Drop incomplete rows, raise an error, or fill and flag. auto drops up to 5% of the rows, and else flags.",
    )
    weights: str | None = setting(None, read.column, "A column of precision weights, for OLS.")
    freq_weights: str | None = setting(None, read.column, "A column of repeat counts.")
    sample_weights: str | None = setting(
        None, read.column, "A column of sampling weights: of a survey, or to undo undersampling."
    )
    time: str | Literal[False] | None = setting(
        None,
        read.time,
        "The column that orders the rows, for lags and out-of-time validation. False says that they have no order.",
    )
    cov_type: CovType | None = setting(
        None, get_args(CovType), "Robust standard errors and tests; with cluster, CR2 if not given."
    )
    hac_lags: int | None = setting(
        None, count, "The lags of HAC (Newey-West) errors; by default 4 (periods / 100)^(2/9), rounded down."
    )
    cluster: str | None = setting(
        None, read.column, "A column of cluster labels, for clustered errors and whole-cluster folds."
    )
    firth: bool | Literal["auto"] = setting(
        "auto",
        read.firth,
        "Whether to report and predict with Firth's finite estimates; auto does so under separation.",
    )
    holdout: Any = setting(
        None, read.holdout, "Rows scored but never used to choose: a table, name to table, or a fraction."
    )
    engine: Engine = setting(
        "fast", get_args(Engine), "statsmodels refits every candidate, as a slow check of the fast engine."
    )
    trace: bool = setting(False, switch, "Print each round's table.")
    progress: bool | None = setting(None, switch, "Show a progress bar; by default for long runs on a terminal.")
    seed: int = setting(0, count, "The random seed, for folds, holdouts and resamples.")

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        """Build from keywords, naming any that is unknown."""
        require_known(given, readers(cls), "option")
        return cls(**given)

    def __post_init__(self) -> None:
        settle(self)
        self._settle_criterion()
        self._check_combinations()

    def given(self) -> dict[str, Any]:
        """The options that were given, and differ from their defaults."""
        return {option.name: getattr(self, option.name) for option in fields(self) if self._is_given(option.name)}

    def _is_given(self, name: str) -> bool:
        value, default = getattr(self, name), getattr(Options, name)
        return name not in vars(self)["_implied"] and value is not None and (default is None or value != default)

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
        """The sandwich in use: "CR1", "CR2", "HC0" to "HC3", "HAC", "survey", or None."""
        if self.sample_weights is not None and self.cov_type is None:
            return "survey"
        return "CR2" if self.cluster is not None and self.cov_type in (None, "cluster") else self.cov_type

    @property
    def weight_option(self) -> str | None:
        """Which kind of weights was given."""
        return next((name for name in WEIGHTS if getattr(self, name) is not None), None)

    @property
    def weight_column(self) -> str | None:
        return self.weight_option and str(getattr(self, self.weight_option))

    @property
    def time_column(self) -> str | None:
        return None if self.time is None or self.time is False else str(self.time)

    @property
    def learns_columns(self) -> bool:
        """Whether the response has a say in the columns, or in which are offered, before the search starts."""
        return bool(self.bins) or self.min_iv is not None or self.prepare is not None

    @property
    def role_columns(self) -> list[str]:
        """The columns that weigh, group or order the rows, and so are no candidates."""
        return [str(column) for column in (self.weight_column, self.cluster, self.time_column) if column is not None]

    def suited(self, family: Any) -> "Options":
        """With the defaults that depend on the family."""
        defaults = family.default_options(self)
        return Options.of(self.given() | defaults) if defaults else self

    def check_model(self, family: Any) -> None:
        """The checks that wait until the response has told which family this is, since their advice depends on it."""
        usable = criteria(family.outcome.name)
        for option, value in (("criterion", self.criterion), ("choose", self.choose)):
            if isinstance(value, str) and value not in usable:
                offered = listing((repr(name) for name in usable if (option, name) != ("choose", "pvalue")), "or", 20)
                raise StepwiseError(
                    Message("{} does not apply to {}. Use {}.", Setting(option, value), family.label, offered)
                )
        for name, reason in (refused := family.refusals(self)).items():
            self._refuse([name], reason)
        if self.firth and not family.has_firth:
            lacks = (
                f"has no estimates for {family.label}"
                if family.separable
                else f"mends separation, which {family.label} does not have"
            )
            self._refuse(["firth"], lacks)
        if not family.outcome.is_timed:
            self._refuse(["horizon"], "needs a time to an event, as in Surv(time, status) ~ x")
        if not any(map(can_cross_validate, (self.criterion, self.choose))):
            measures = listing((repr(name) for name in usable if name in CROSS_VALIDATED), "or")
            self._refuse(["cv"], Message("needs {} {}", Setting("criterion"), measures))
        self._check_tests(family)
        if self.sample_weights is None and self.cov_type == "survey":
            why = refused.get("sample_weights")
            needs = f"is for sampling weights, which {why}" if why else Message("needs {}", Setting("sample_weights"))
            self._refuse(["cov_type"], needs)
        if not family.least_squares:
            others = {"freq_weights": "repeat counts", "sample_weights": "sampling weights"}
            ways = (Message("{} go in {}", what, Setting(name)) for name, what in others.items() if name not in refused)
            self._refuse(["weights"], Message("holds precision weights, for OLS; {}", joined(ways)))
        if not family.outcome.has_events:
            self._refuse(["bins", "min_iv", "grades"], f"needs a model of a yes/no outcome, and this is {family.label}")
        if not family.gives_log_odds:
            scaled = ["scorecard", *["grades"] * Rating.of(self).by_points]
            self._refuse(scaled, f"scales log odds, which {family.label} does not give")

    def _check_tests(self, family: Any) -> None:
        tests = ["enter_test", "remove_test"]
        if family.estimates_dispersion:
            self._refuse(tests, f"does not apply to {family.label}, which uses F tests")
        suited = self.suited(family)
        if suited.robust:
            classical = [name for name in tests if getattr(self, name) != "wald"]
            self._refuse(classical, "ignores robust errors, which are tested by 'wald'")
        if not suited.by_pvalue:
            self._refuse(tests, _NEEDS_PVALUES)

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
            self._refuse(["p_enter", "p_remove"], _NEEDS_PVALUES)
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
        if self.cv == "loo" and "auc" in (self.criterion, self.choose):
            raise StepwiseError(
                Message(
                    "{} biases AUC downwards. Use a fold count, or {}.",
                    Setting("cv", "loo"),
                    Setting("criterion", "log_loss"),
                )
            )
        self._check_rows()

    def _check_rows(self) -> None:
        """The options that say how rows are weighted, and how they depend on one another."""
        others = [name for name in WEIGHTS if name != self.weight_option]
        self._refuse(others, f"cannot be combined with {self.weight_option}; use one of them")
        if self.sample_weights is not None and callable(self.criterion):
            self._refuse(["sample_weights"], "would be ignored by a criterion function; name a criterion")
        if self.cov_type != "HAC":
            self._refuse(["hac_lags"], Message("needs {}", Setting("cov_type", "HAC")))
        else:
            self._refuse(["freq_weights"], "leaves repeats in no order for HAC errors; write the rows out")
        if self.cv == "loo" and self.time_column:
            self._refuse(["cv"], "would train on the future; give a fold count")
        if self.cv == "loo" and self.bins:
            self._refuse(["cv"], "would learn the bins again for every row; give a fold count")
        if self.cov_type in _CLUSTERED and self.cluster is None:
            raise StepwiseError(
                Message(
                    "{} needs {}, the column of cluster labels.", Setting("cov_type", self.cov_type), Setting("cluster")
                )
            )
        if self.cluster is not None and self.cov_type not in (*_CLUSTERED, "survey"):
            self._refuse(
                ["cov_type"],
                Message("cannot be combined with {}, which has its own errors, such as 'CR1'", Setting("cluster")),
            )

    def _refuse(self, names: Iterable[str], why: str | Message) -> None:
        for name in names:
            if self._is_given(name):
                raise StepwiseError(
                    Message(
                        "{} {}. Change that, or leave {} out.", Setting(name, getattr(self, name)), why, Setting(name)
                    )
                )


def can_cross_validate(criterion: Any) -> bool:
    return callable(criterion) or criterion in CROSS_VALIDATED
