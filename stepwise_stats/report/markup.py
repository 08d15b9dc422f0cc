"""A table of a document as LaTeX, Markdown or bare HTML. Whatever a user wrote stays text in each."""

import html
import math
import re
import textwrap
import unicodedata
from collections.abc import Callable, Mapping
from itertools import groupby

from stepwise_stats.report.writers.numbering import caption_of
from stepwise_stats.report.writers.tree import Node

# Past these, a float would leave the page: rows, and characters across.
_MOST_LINES, _MOST_ACROSS = 42, 78
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "[": "{[}",
    "*": "{*}",
    "\u00a0": "~",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
}
_LATEX |= {
    character: f"${maths}$"
    for character, maths in zip(
        "<>|−×≤≥≠≈√∞µ·",
        [r"<", r">", r"|", r"-", r"\times", r"\le", r"\ge", r"\ne", r"\approx", r"\surd", r"\infty", r"\mu", r"\cdot"],
        strict=True,
    )
}
_SCRIPTS = {"^": "⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "_": "₀₁₂₃₄₅₆₇₈₉₋"}
_GREEK_CAPITALS = ["Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega"]
_GREEK = {
    unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}"): f"$\\{name}$"
    for case, names in {
        "CAPITAL": _GREEK_CAPITALS,
        "SMALL": [
            *map(str.lower, _GREEK_CAPITALS),
            *["alpha", "beta", "epsilon", "zeta", "eta", "iota", "kappa", "mu", "nu", "rho", "tau", "chi"],
        ],
    }.items()
    for name in names
}


def _inline(node: Node | str, escape: Callable[[str], str], wrappers: Mapping[str, str]) -> str:
    """`wrappers` has what each tag becomes, with @ for its content."""
    if isinstance(node, str):
        return escape(node)
    inside = "".join(_inline(child, escape, wrappers) for child in node.children)
    before, _, after = wrappers.get(node.tag, " @" if node.tag == "br" else "@").partition("@")
    return before + inside + after


def plain(node: Node) -> str:
    return _inline(node, str, {"p": "@ "})


def _notes(table: Node) -> list[Node]:
    return [cell for row in table.rows("tfoot") for cell in row.elements]


def _squeezed(text: str) -> str:
    return re.sub(r"[ \n]+", " ", text).strip(" ")


def _latex_text(text: str) -> str:
    pieces = []
    for mark, run in groupby(text, lambda c: next((mark for mark, own in _SCRIPTS.items() if c in own), "")):
        if mark:
            pieces.append(f"${mark}{{{''.join('0123456789-'[_SCRIPTS[mark].index(c)] for c in run)}}}$")
        else:
            pieces += (_LATEX.get(c) or _GREEK.get(c, c) for c in run)
    # Two dollars side by side would open a display, and two hyphens would join.
    return re.sub(r"(?<!\\)\$\$", "${}$", "".join(pieces)).replace("--", "-{}-")


def _latex(node: Node) -> str:
    wrappers = {"em": r"\emph{@}", "strong": r"\textbf{@}", "code": r"\texttt{@}"}
    wrappers |= {"sub": r"\textsubscript{@}", "sup": r"\textsuperscript{@}"}
    return _squeezed(_inline(node, _latex_text, wrappers))


def _latex_row(row: Node) -> str:
    cells = []
    for cell in row.elements:
        text = _latex(cell)
        text = rf"\textbf{{{text}}}" if text and (row.has("chosen") or row.has("group")) else text
        text = rf"\quad {text}" if cell.has("indent") else text
        if cell.tag == "th" and cell.has("num") and len(lines := _heading_lines(cell)) > 1:
            text = r"\begin{tabular}[b]{@{}r@{}}" + r"\\".join(map(_latex_text, lines)) + r"\end{tabular}"
        cells.append(text if cell.span == 1 else rf"\multicolumn{{{cell.span}}}{{l}}{{{text}}}")
    return " & ".join(cells) + r" \\"


def _heading_lines(cell: Node) -> list[str]:
    return [line for part in cell.text.split("\n") for line in textwrap.wrap(part, 14, break_long_words=False)]


def _widths(table: Node) -> list[int]:
    """In characters, of each column's longest cell."""
    heads = table.rows("thead")[-1].elements
    widths = [max(map(len, _heading_lines(head)), default=1) for head in heads]
    for row in (row for row in table.rows("tbody") if len(row.elements) == len(heads)):
        widths = [max(width, len(_squeezed(cell.text))) for width, cell in zip(widths, row.elements, strict=True)]
    return widths


def latex(table: Node) -> str:
    """It needs booktabs and nothing else, so a long table goes on in further floats."""
    heads, widths, caption = table.rows("thead")[-1].elements, _widths(table), caption_of(table)
    crowded = sum(widths) + 2 * len(widths) > _MOST_ACROSS
    across = _MOST_ACROSS * (1.12 if crowded else 1)
    wrapping = [crowded and not head.has("num") and width > 12 for head, width in zip(heads, widths, strict=True)]
    roots = [width**0.5 * wraps for width, wraps in zip(widths, wrapping, strict=True)]
    room = across - 2 * len(widths) - sum(width for width, wraps in zip(widths, wrapping, strict=True) if not wraps)
    given = [min(w, max(12, room * root / sum(roots))) if root else w for w, root in zip(widths, roots, strict=True)]
    columns = "".join(
        rf"p{{{width / across:.2f}\linewidth}}" if wraps else "r" if head.has("num") else "l"
        for head, width, wraps in zip(heads, given, wrapping, strict=True)
    )
    floats: list[list[Node]] = [[]]
    used = 0.0
    for row in table.rows("tbody"):
        lines = (
            max(math.ceil(len(_squeezed(c.text)) / w / c.span) for c, w in zip(row.elements, given, strict=False)) or 1
        )
        if used + lines > _MOST_LINES and floats[-1]:
            floats, used = [*floats, []], 0
        floats[-1].append(row)
        used += lines
    text = []
    for place, rows in enumerate(floats):
        title = rf"\caption{{{_latex(caption)}}}\label{{tab:{table.attributes['id']}}}" if caption else ""
        tabular = [rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}", r"\toprule", *map(_latex_row, table.rows("thead"))]
        tabular += [r"\midrule", *map(_latex_row, rows), r"\bottomrule", r"\end{tabular}"]
        notes = [rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {_latex(note)}}}" for note in _notes(table)]
        text += [r"\begin{table}[htbp]", r"\emph{Continued.}\par" if place else title, r"\smallskip\centering"]
        text += [r"\footnotesize\setlength{\tabcolsep}{4pt}" if crowded else r"\small", *tabular]
        text += [*(notes if rows is floats[-1] else []), r"\end{table}"]
    return "\n".join(text) + "\n"


def _markdown(node: Node) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]|$~#<>&])", r"\\\1", text)

    return _squeezed(_inline(node, escape, {"sub": "<sub>@</sub>", "sup": "<sup>@</sup>", "br": "<br>@"}))


def markdown(table: Node) -> str:
    """A pipe table, as GitHub and Pandoc read it."""

    def line(row: Node) -> str:
        cells = []
        for cell in row.elements:
            text = _markdown(cell)
            text = f"**{text}**" if text and (row.has("chosen") or row.has("group")) else text
            cells += ["&emsp;" * cell.has("indent") + text, *[""] * (cell.span - 1)]
        return f"| {' | '.join(cells)} |"

    head, caption = table.rows("thead")[-1], caption_of(table)
    rule = f"|{'|'.join('---:' if cell.has('num') else ':---' for cell in head.elements)}|"
    body = "\n".join([line(head), rule, *map(line, table.rows("tbody"))])
    return "\n\n".join([*([_markdown(caption)] if caption else []), body, *map(_markdown, _notes(table))]) + "\n"


def bare_html(node: Node | str) -> str:
    """With no style but the alignment, so that it takes that of the page it is pasted into."""
    if isinstance(node, str):
        return html.escape(re.sub(r" +", " ", node), quote=False)
    style = "text-align: right" if node.has("num") else "padding-left: 1.5em" if node.has("indent") else ""
    attributes = f' style="{style}"' * bool(style) + f' colspan="{node.span}"' * (node.span > 1)
    inside = "".join(map(bare_html, node.children))
    end = "\n" * (node.tag in ("tr", "caption", "table"))
    return "<br>" if node.tag == "br" else f"<{node.tag}{attributes}>{inside}</{node.tag}>{end}"


TABLE_WRITERS = {"latex": latex, "markdown": markdown, "html": bare_html}
