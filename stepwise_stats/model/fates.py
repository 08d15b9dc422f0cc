"""Why each candidate is in the final model, or is not."""

from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.messages import Message, Name, Wording, joined
from stepwise_stats.model.selection import Selection

_COLUMNS = ["term", "selected", "fate", "step", "score", "change", "pvalue", "reason"]
_UNFIT = {
    "date": "It holds dates.",
    "identifier": "It looks like an identifier.",
    "many labels": "It has too many labels.",
}


def fate_table(selection: Selection, word: Wording = str) -> pd.DataFrame:
    """One row a candidate. A term that moved is told by its last move; any other by the round that was
    weighed from the final model."""
    design, final = selection.design, selection.chosen_step
    log = selection.log
    before = selection.steps["score"].to_numpy()[log["step"] - 1]
    log = log.assign(change=np.nan if selection.options.by_pvalue else log["score"] - before)
    moved = {move["term"]: move for move in log[log["chosen"] & (log["step"] <= final)].to_dict("records")}
    weighed = {move["term"]: move for move in log[log["step"] == final + 1].to_dict("records")}
    rows = []
    for position, candidate in enumerate(design.candidates):
        move = moved.get(candidate.label) or weighed.get(candidate.label) or {}
        fate, reason = _fate(selection, position, move, candidate.label in moved)
        selected = bool(selection.position.inside[0, position])
        rows.append(
            {
                **move,
                "term": candidate.label,
                "selected": selected,
                "fate": fate,
                "reason": reason.worded(word),
            }
        )
    for term, given in design.excluded.items():
        rows.append({"term": term.label, "selected": False, "fate": "excluded", "reason": given or "Named in exclude."})
    for label, kind in design.left_out.items():
        rows.append({"term": label, "selected": False, "fate": "left out", "reason": _UNFIT[kind]})
    table = pd.DataFrame(rows, columns=_COLUMNS, index=[row["term"] for row in rows]).astype({"step": "Int64"})
    if values := selection.information_values:
        table.insert(len(_COLUMNS) - 1, "iv", table["term"].map(values))
    return table


def _fate(selection: Selection, position: int, move: dict[str, Any], moved: bool) -> tuple[str, Message]:
    candidates = selection.design.candidates
    candidate, inside = candidates[position], selection.position.inside[0]
    if candidate.forced is not None:
        return "forced", Message("{}", candidate.forced or "Named in include.")
    if selection.problem.barred[0, position]:
        return "screened out", _why_screened(selection, position)
    if not move:
        if inside[position]:
            holders = [c.label for i, c in enumerate(candidates) if inside[i] and position in c.margins]
            why = (
                Message("It is a margin of {}", joined(map(Name, holders)))
                if holders
                else "A forward search removes nothing"
            )
            return "kept", Message("It was in the starting model. {}.", why)
        absent = [candidates[margin].label for margin in candidate.margins if not inside[margin]]
        why = (
            Message("It cannot enter without {}", joined(map(Name, absent)))
            if absent
            else "A backward search adds nothing"
        )
        return "not entered", Message("{}.", why)
    note = move["why"]
    aside = _bracketed(note.message if note.detail else "", _figures(selection, move))
    if moved:
        verb = "entered" if move["action"] == "add" else "removed"
        return verb, Message("{} at step {}{}.", verb.capitalize(), move["step"], aside)
    if note.status == "not estimable":
        return "not estimable", Message("Not estimable: {}.", note.detail)
    fate = "kept" if inside[position] else "blocked" if note.status == "blocked" else "not entered"
    later = f" It moved at step {move['step']}, after the chosen step." if move["chosen"] else ""
    what = "Removing" if inside[position] else "Adding"
    return fate, Message("{} it was weighed at step {} and not done{}.{}", what, move["step"], aside, later)


def _why_screened(selection: Selection, position: int) -> Message:
    candidates, barred, least = selection.design.candidates, selection.problem.barred[0], selection.options.min_iv
    if margins := [candidates[margin].label for margin in candidates[position].margins if barred[margin]]:
        return Message("It is built on {}, which was screened out.", Name(margins[0]))
    value = max(selection.information_values[term.label] for term in candidates[position].terms)
    if value > 0 and least:
        digits = next(n for n in range(2, 18) if float(f"{value:.{n}g}") < least or n == 17)
        return Message("Its information value, {:.{}g}, is below {:g}.", value, digits, least)
    return Message("No bins within the limits set its event rates apart, so its information value is 0.")


def _bracketed(*parts: Message | str) -> Message:
    given = [part for part in parts if part]
    return Message(["", " ({})", " ({}; {})"][len(given)], *given)


def _figures(selection: Selection, move: dict[str, Any]) -> str:
    parts = []
    if np.isfinite(move["change"]):
        parts.append(f"{selection.criterion.label} {move['change']:+.4g}")
    if np.isfinite(move["pvalue"]):
        parts.append("p < 0.0001" if move["pvalue"] < 1e-4 else f"p = {move['pvalue']:.4f}")
    return ", ".join(parts)
