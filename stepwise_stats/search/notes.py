"""The log in words: why a move was blocked, and why the search stopped."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from stepwise_stats.errors import counted, in_sentence
from stepwise_stats.features.design import Design
from stepwise_stats.messages import Message, Name, Setting, joined
from stepwise_stats.options import AIC_LEVEL
from stepwise_stats.search.constraints import crowded
from stepwise_stats.search.criteria import describe
from stepwise_stats.search.log import Block, Priority, Round, Stop
from stepwise_stats.search.problem import Problem


@dataclass(frozen=True, eq=False)
class Note:
    """What the log remarks on one move."""

    status: Literal["open", "blocked", "not estimable"] = "open"
    detail: Message | str = ""
    constraint: str = ""
    """The option that blocked it."""

    @property
    def message(self) -> Message:
        if self.constraint:
            return Message("blocked by {}: {}", Setting(self.constraint), self.detail)
        return Message("{1}" if self.status == "open" else "{0}: {1}", self.status, self.detail)


NO_NOTE = Note()


class Notes:
    def __init__(self, design: Design, problem: Problem) -> None:
        self.design, self.problem = design, problem
        self._explained_by: dict[int, list[int]] = {}

    def of_move(self, round_: Round, move: int) -> Note:
        problem, weighed = self.problem, round_.weighed
        candidate, priority = int(round_.moves.candidates[move]), round_.verdict.priority[move]
        culprit = Name(self.design.terms[problem.term_of[weighed.culprit[move]]].label)
        size = f"the model has {counted(round_.position.inside.sum(), 'term')}"
        match round_.verdict.block[move]:
            case Block.ALIASED:
                return Note("not estimable", self._alias(round_, candidate))
            case Block.SATURATED:
                return Note("not estimable", "it would leave no residual degrees of freedom")
            case Block.PERFECT:
                return Note("blocked", "the model already fits perfectly")
            case Block.UNTESTABLE:
                units = "rows" if problem.options.cluster is None else "clusters"
                return Note("blocked", f"it rests on too few {units} to be tested")
            case Block.SIGN:
                found = "negative" if problem.signs[weighed.culprit[move]] > 0 else "positive"
                return Note("blocked", Message("{} would be {}", culprit, found), "signs")
            case Block.VIF:
                return Note(
                    "blocked", Message("{} would have VIF {:,.2f}", culprit, weighed.inflation[move]), "max_vif"
                )
            case Block.ONE_OF:
                return Note("blocked", Message("{} is in the model", culprit), "one_of")
            case Block.MAX_TERMS:
                return Note("blocked", size, "max_terms")
            case Block.MIN_TERMS:
                return Note("blocked", size, "min_terms")
        if priority == Priority.REDUNDANT:
            return Note("not estimable", self._alias(round_, candidate))
        if priority == Priority.OFFENDS:
            return Note(detail=Message("must leave: {}", self._offence(round_, candidate)))
        if move != round_.verdict.best[0]:
            return NO_NOTE
        if round_.verdict.stop[0] == Stop.REVISIT:
            return Note("blocked", "it would return to an earlier model")
        if _against_the_score(round_, move):
            bound = Setting("min_terms" if round_.moves.adding[move] else "max_terms")
            return Note(detail=Message("made to meet {}", bound))
        return NO_NOTE

    def _offence(self, round_: Round, candidate: int) -> Message | str:
        own = round_.position.offending[0] & (self.problem.layout.owner == candidate)
        if not own.any():
            return "one of its margins breaks a constraint"
        if (own & crowded(self.problem, round_.position.fits.kept)[0]).any():
            return Message("another term of its set in {} is in the model", Setting("one_of"))
        wrong_sign = (own & (round_.position.fits.coef[0] * self.problem.signs < 0)).any()
        return "its coefficient has the wrong sign" if wrong_sign else Message("its VIF is over {}", Setting("max_vif"))

    def _alias(self, round_: Round, candidate: int) -> Message | str:
        if candidate not in self._explained_by or not round_.position.inside[0, self._explained_by[candidate]].all():
            self._explained_by[candidate] = self._explainers(round_.position.inside, candidate)
        if others := self._explained_by[candidate]:
            return Message("aliased with {}", joined(Name(self.design.candidates[other].label) for other in others))
        refs = (ref for term in self.design.candidates[candidate].terms for f in term.factors for ref in f.refs)
        return "its column is empty" if not self.design.encoder.empty.isdisjoint(refs) else "it is constant"

    def _explainers(self, inside: np.ndarray, candidate: int) -> list[int]:
        """The candidates of the model that a redundant one is a linear combination of."""
        data, layout = self.problem.data, self.problem.layout
        own = np.flatnonzero((layout.owner == candidate) & (data.norms > data.tolerance)[0, :-1])
        if not len(own):
            return []
        others = data.independent(0, layout.nested(layout.columns_inside(inside)[0], candidate)[0])
        scaled = data.triangle(0) / np.where(data.norms[0] > 0, data.norms[0], 1)
        share = np.abs(np.linalg.lstsq(scaled[:, others], scaled[:, own], rcond=None)[0]).max(axis=1, initial=0)
        return [int(owner) for owner in np.unique(layout.owner[others[share > 1e-7]]) if owner >= 0]

    def stop_reason(self, rounds: Sequence[Round]) -> str:
        problem, options, last = self.problem, self.problem.options, rounds[-1]
        label = in_sentence(describe(options.criterion, options).label)
        block, qualifies = last.verdict.block, last.verdict.qualifies
        match last.verdict.stop[0]:
            case Stop.MAX_STEPS:
                return f"The search reached its limit of {counted(options.max_steps or 0, 'step')}."
            case Stop.TARGET:
                return f"The target for {label}, {options.target:g}, was reached."
            case Stop.REVISIT:
                return "The next move would have returned to an earlier model."
        if problem.is_perfect(last.position.fits)[0]:
            return "The model fits the data perfectly, which suggests a leak."
        if (qualifies & (block == Block.MAX_TERMS)).any():
            return f"The model reached its limit of {counted(problem.max_terms, 'term')}."
        if (qualifies & (block == Block.MIN_TERMS)).any():
            return f"The model reached its minimum of {counted(problem.min_terms, 'term')}."
        if (block == Block.SATURATED).any() and not (last.moves.adding & (block == Block.NONE)).any():
            return "One more term would have left no residual degrees of freedom."
        if (qualifies & np.isin(block, [Block.SIGN, Block.VIF, Block.ONE_OF])).any():
            return "Every move that qualified would have broken a constraint."
        if Block.UNTESTABLE in block and np.isin(block, [Block.UNTESTABLE, Block.ALIASED, Block.DIRECTION]).all():
            return "No move that was left could be tested."
        if len(problem.start) and problem.barred.all():
            return "Every candidate was screened out."
        if np.isin(block, [Block.ALIASED, Block.DIRECTION]).all():
            if options.direction == "backward" or not len(problem.start):
                return "No term was left to remove." if len(problem.start) else "There were no candidates."
            return "Every candidate that can be estimated is in the model."
        reason = self._nothing_qualified(label)
        if len(rounds) > 1 and _against_the_score(rounds[-2], rounds[-2].verdict.best[0]):
            reason = f"The size bounds took the model to {counted(last.position.inside.sum(), 'term')}; then {reason}"
        return f"{reason[0].upper()}{reason[1:]}."

    def _nothing_qualified(self, label: str) -> str:
        options = self.problem.options
        if options.by_pvalue:
            enter = f"no term outside the model had a p-value below {_level(options.enter_level)}"
            leave = f"no term that could leave had a p-value above {_level(options.remove_level)}"
        elif options.target is not None and options.direction == "backward":
            enter, leave = (
                "",
                f"any further removal would have left {label} worse than the target of {options.target:g}",
            )
        elif options.min_improvement:
            enter = f"no addition improved {label} by more than {options.min_improvement:g}"
            leave = f"no removal cost less than {options.min_improvement:g} in {label}"
        elif options.direction == "both":
            return f"no addition or removal improved {label}"
        else:
            enter, leave = f"no addition improved {label}", f"no removal improved {label}"
        return {"forward": enter, "backward": leave, "both": f"{enter}, and {leave}"}[options.direction]


def _level(level: float | str) -> str:
    return f"AIC’s level ({AIC_LEVEL:.3f} for one column)" if level == "aic" else f"{level:g}"


def _against_the_score(round_: Round, move: int) -> bool:
    for_bounds = round_.verdict.priority[move] in (Priority.BOUNDS, Priority.BOUNDS_OVER_CONSTRAINTS)
    return for_bounds and not round_.verdict.qualifies[move]
