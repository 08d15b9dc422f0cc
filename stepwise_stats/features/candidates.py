"""What the search moves: terms or groups of them, with the modeller's judgement and the hierarchy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.features.terms import Term, TermIndex
from stepwise_stats.options import Options, Terms


@dataclass(frozen=True)
class Candidate:
    label: str
    terms: tuple[Term, ...]
    margins: tuple[int, ...]
    """The candidates that must be in the model before this one."""
    forced: str | None
    """Why it is forced in (possibly empty), or None if it is free."""
    starts_inside: bool


def excluded_terms(index: TermIndex, options: Options) -> dict[Term, str]:
    """Each excluded term with its reason. An interaction goes with its margin."""
    excluded = _with_reasons(index, options, options.exclude, "exclude")
    for term in index.terms if excluded else []:
        for margin in index.margins(term):
            if margin in excluded and term not in excluded:
                excluded[term] = f"It is built on {margin.label}, which is excluded."
    return excluded


def build_candidates(index: TermIndex, excluded: Mapping[Term, str], options: Options) -> list[Candidate]:
    members = _members(index, excluded, options)
    owner = {term: position for position, terms in enumerate(members.values()) for term in terms}
    labels = list(members)
    margins = [
        tuple(sorted({owner[margin] for term in terms for margin in index.margins(term)} - {position}))
        for position, terms in enumerate(members.values())
    ]

    def named(given: Terms | None, option: str) -> dict[int, str]:
        reasons = _with_reasons(index, options, given, option)
        for term in (term for term in reasons if term in excluded):
            why = f" {excluded[term]}" if index.margins(term) and excluded[term] else ""
            raise StepwiseError(f"{term.label} is both in {option} and excluded.{why} Take it out of one.")
        return {owner[term]: reason for term, reason in reasons.items()}

    forced = named(options.include, "include")
    for position in reversed(_margins_first(margins, labels)):
        for margin in margins[position] if position in forced else ():
            forced.setdefault(margin, f"It is a margin of {labels[position]}, which is forced in.")
    if options.start == "full" or (options.start is None and options.direction == "backward"):
        inside = set(range(len(labels)))
    else:
        inside = {*named(options.start, "start"), *forced}
    for position in sorted(inside):
        if absent := [labels[margin] for margin in margins[position] if margin not in inside]:
            raise StepwiseError(f"start has {labels[position]} without its margin {listing(absent)}. Add that too.")
    return [
        Candidate(label, tuple(members[label]), margins[i], forced.get(i), i in inside)
        for i, label in enumerate(labels)
    ]


def _with_reasons(index: TermIndex, options: Options, given: Terms | None, option: str) -> dict[Term, str]:
    reasons = given if isinstance(given, Mapping) else dict.fromkeys(given or (), "")
    groups = options.groups or {}
    return {
        index.find(member, option): reason for name, reason in reasons.items() for member in groups.get(name, [name])
    }


def _members(index: TermIndex, excluded: Mapping[Term, str], options: Options) -> dict[str, list[Term]]:
    """Label to terms, in formula order; a group stands where its first term does."""
    group_of: dict[Term, str] = {}
    for name, texts in (options.groups or {}).items():
        if not texts:
            raise StepwiseError(f"The group {name!r} is empty. List its terms, or leave it out.")
        for term in (index.find(text, f"groups[{name!r}]") for text in texts):
            if group_of.setdefault(term, name) != name:
                raise StepwiseError(f"{term.label} is in the groups {group_of[term]!r} and {name!r}. Keep it in one.")
    members: dict[str, list[Term]] = {}
    for term in index.terms:
        if term not in group_of and term.label in (options.groups or ()):
            raise StepwiseError(f"The group {term.label!r} has the name of a term outside it. Rename the group.")
        if term not in excluded:
            members.setdefault(group_of.get(term, term.label), []).append(term)
    return members


def _margins_first(margins: Sequence[tuple[int, ...]], labels: list[str]) -> list[int]:
    try:
        return list(TopologicalSorter({i: needs for i, needs in enumerate(margins) if needs}).static_order())
    except CycleError as error:
        cycle = listing(labels[position] for position in error.args[1][1:])
        raise StepwiseError(
            f"{cycle} each hold a margin of another's interaction, so none could enter first. Put them in one group."
        ) from None
