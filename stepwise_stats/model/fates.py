"""Why each candidate is in the final model, or is not."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stepwise_stats.errors import listing
from stepwise_stats.naming import mark, unmark

if TYPE_CHECKING:
    from stepwise_stats.model.selection import Selection

_COLUMNS = ["term", "selected", "fate", "step", "score", "change", "pvalue", "reason"]
_UNFIT = {"date": "It holds dates.", "identifier": "It looks like an identifier."}


def fate_table(selection: "Selection", word: Callable[[str], str] = unmark) -> pd.DataFrame:
    """One row a candidate. A term that moved is told by its last move; any other by the round that was
    weighed from the final model."""
    design, final = selection.design, selection.chosen_step
    log = selection.candidates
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
                "reason": reason if fate == "forced" else word(reason),
            }
        )
    for term, given in design.excluded.items():
        rows.append({"term": term.label, "selected": False, "fate": "excluded", "reason": given or "Named in exclude."})
    for label, kind in design.left_out.items():
        rows.append({"term": label, "selected": False, "fate": "left out", "reason": _UNFIT[kind]})
    return pd.DataFrame(rows, columns=_COLUMNS, index=[row["term"] for row in rows]).astype({"step": "Int64"})


def _fate(selection: "Selection", position: int, move: dict[str, Any], moved: bool) -> tuple[str, str]:
    candidates = selection.design.candidates
    candidate, inside = candidates[position], selection.position.inside[0]
    if candidate.forced is not None:
        return "forced", candidate.forced or "Named in include."
    if not move:
        if inside[position]:
            holders = [c.label for i, c in enumerate(candidates) if inside[i] and position in c.margins]
            why = f"It is a margin of {listing(map(mark, holders))}" if holders else "A forward search removes nothing"
            return "kept", f"It was in the starting model. {why}."
        absent = [candidates[margin].label for margin in candidate.margins if not inside[margin]]
        why = f"It cannot enter without {listing(map(mark, absent))}" if absent else "A backward search adds nothing"
        return "not entered", f"{why}."
    figures, note = _figures(selection, move), move["note"]
    if moved:
        verb = "entered" if move["action"] == "add" else "removed"
        return verb, f"{verb.capitalize()} at step {move['step']}{_bracketed(note, figures)}."
    if note.startswith("not estimable"):
        return "not estimable", f"{note[0].upper()}{note[1:]}."
    fate = "kept" if inside[position] else "blocked" if note.startswith("blocked") else "not entered"
    later = f" It moved at step {move['step']}, after the chosen step." if move["chosen"] else ""
    what = "Removing" if inside[position] else "Adding"
    return (fate, f"{what} it was weighed at step {move['step']} and not done{_bracketed(note, figures)}.{later}")


def _bracketed(note: str, figures: str) -> str:
    parts = [part for part in (note, figures) if part]
    return f" ({'; '.join(parts)})" if parts else ""


def _figures(selection: "Selection", move: dict[str, Any]) -> str:
    parts = []
    if np.isfinite(move["change"]):
        parts.append(f"{selection.criterion.label} {move['change']:+.4g}")
    if np.isfinite(move["pvalue"]):
        parts.append("p < 0.0001" if move["pvalue"] < 1e-4 else f"p = {move['pvalue']:.4f}")
    return ", ".join(parts)
