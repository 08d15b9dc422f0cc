"""A table of a document as LaTeX, Markdown or bare HTML. Whatever a user wrote stays text in each."""

import html
import math
import re
import textwrap
import unicodedata
from collections.abc import Callable, Mapping
from itertools import groupby

import numpy as np

from stepwise_stats.report.writers.columns import placed
from stepwise_stats.report.writers.numbering import caption_of
from stepwise_stats.report.writers.tree import Node

# What a page of the article class holds: lines, and characters across in small and in smaller type.
_MOST_LINES, _ACROSS, _SMALL_ACROSS = 40, 72, 81
_LONG_WORD = 18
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


def _breakable(text: str) -> str:
    """LaTeX breaks no word that has an underscore or a digit, so a long name is given places to break."""
    pieces = [
        r"\allowbreak{}".join(map(_latex_text, re.findall(r"[^_.(]{0,7}[_.(]|[^_.(]{1,4}", word)))
        if len(word) > _LONG_WORD and " " not in word
        else _latex_text(word)
        for word in re.split(f"([^ ]{{{_LONG_WORD + 1},}})", text)
    ]
    return "".join(pieces)


def _latex(node: Node, wraps: bool = False) -> str:
    wrappers = {"em": r"\emph{@}", "strong": r"\textbf{@}", "code": r"\texttt{@}"}
    wrappers |= {"sub": r"\textsubscript{@}", "sup": r"\textsuperscript{@}", "br": r"\newline @" if wraps else " @"}
    return _squeezed(_inline(node, _breakable if wraps else _latex_text, wrappers))


def _latex_row(row: Node, wrapping: list[bool]) -> str:
    cells, wraps = [], False
    for place, cell in placed(row):
        wraps = wrapping[place] if cell.span == 1 else len(_squeezed(cell.text)) > _ACROSS - 12
        text = _latex(cell, wraps)
        text = rf"\textbf{{{text}}}" if text and row.is_bold(cell) else text
        text = r"\raggedright " * wraps + r"\quad " * cell.has("indent") + text
        if not wraps and (cell.tag == "th" or cell.has("num")) and len(lines := _lines(cell)) > 1:
            stacked, side = r"\\".join(map(_latex_text, lines)), "b" if cell.tag == "th" else "t"
            text = rf"\begin{{tabular}}[{side}]{{@{{}}{_alignment(cell)}@{{}}}}{stacked}\end{{tabular}}"
        across = r"p{0.85\linewidth}" if wraps else "l"
        cells.append(text if cell.span == 1 else rf"\multicolumn{{{cell.span}}}{{@{{}}{across}}}{{{text}}}")
    # Within \raggedright, \\ would end a line and not the row.
    return " & ".join(cells) + (r" \tabularnewline" if wraps else r" \\")


def _alignment(head: Node) -> str:
    return "r" if head.has("num") else "l"


def _lines(cell: Node) -> list[str]:
    """A heading wraps by itself, and any other cell only where it has a break."""
    parts = [_squeezed(part) for part in cell.text.split("\n")]
    wrapped = (textwrap.wrap(part, _LONG_WORD) for part in parts)
    return [line for lines in wrapped for line in lines] if cell.tag == "th" else parts


def _stack_brackets(table: Node) -> None:
    """Put each figure's bracket under it, which narrows the table."""
    for cell in (cell for cell in table.find_all("td") if cell.has("num") and " (" in cell.text):
        figure, _, rest = cell.text.partition(" (")
        cell.children = [figure, Node("br"), f"({rest}"]


def _width(cell: Node, is_bold: bool) -> float:
    """In digits. Capitals and some signs are wider than those, and stops narrower."""
    widths = (sum(1.6 if c.isupper() or c in "%<>−+" else 0.6 if c in " .,()" else 1 for c in t) for t in _lines(cell))
    return max(widths, default=0) * (1.15 if is_bold else 1)


def _widths(table: Node) -> tuple[np.ndarray, np.ndarray]:
    """In characters: what each column would take on one line, and what it gets."""
    heads = table.rows("thead")[-1].elements
    rows = [table.rows("thead")[-1], *(row for row in table.rows("tbody") if len(row.elements) == len(heads))]
    columns = [["", *(line for row in rows for line in _lines(row.elements[at]))] for at in range(len(heads))]
    whole = np.max([[_width(cell, row.has("chosen")) for cell in row.elements] for row in rows], axis=0)
    words = [min(_LONG_WORD, max(len(word) for text in column for word in text.split(" "))) + 2 for column in columns]
    least = np.where([head.has("num") for head in heads], whole, np.minimum(whole, np.maximum(words, 12)))
    spare, wanted = max(0, _SMALL_ACROSS - 2 * len(heads) - least.sum()), np.sqrt(whole - least)
    return whole, np.minimum(whole, least + spare * wanted / max(wanted.sum(), 1))


def _floats(rows: list[Node], widths: np.ndarray) -> list[list[Node]]:
    floats: list[list[Node]] = [[]]
    used = 0
    for row in rows:
        cells = zip(row.elements, widths.clip(1), strict=False)
        lines = max(sum(math.ceil(len(_squeezed(t)) / w / c.span) for t in c.text.split("\n")) for c, w in cells) or 1
        if used + lines > _MOST_LINES and floats[-1]:
            floats, used = [*floats, []], 0
        floats[-1].append(row)
        used += lines
    return floats


def latex(table: Node) -> str:
    """It needs booktabs and nothing else, so a long table goes on in further floats."""
    if (_widths(table)[1] + 2).sum() > _SMALL_ACROSS + 1:
        _stack_brackets(table)
    (whole, given), caption, (head,) = _widths(table), caption_of(table), table.rows("thead")
    wrapping = (given < whole).tolist()
    columns = "".join(
        rf"p{{{width / _SMALL_ACROSS:.2f}\linewidth}}" if wraps else _alignment(cell)
        for cell, width, wraps in zip(head.elements, given, wrapping, strict=True)
    )
    size = r"\footnotesize\setlength{\tabcolsep}{4pt}" if (whole + 3).sum() > _ACROSS else r"\small"
    size = size.replace("footnotesize", "scriptsize") if (given + 2).sum() > _SMALL_ACROSS + 3 else size
    title = rf"\caption{{{_latex(caption)}}}\label{{tab:{table.attributes['id']}}}" if caption else ""
    notes = [
        rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize \sloppy {_latex(note, True)}}}" for note in table.notes
    ]
    floats, text = _floats(table.rows("tbody"), given), []
    for rows in floats:
        text += [r"\begin{table}[htbp]", title if rows is floats[0] else r"\emph{Continued.}\par"]
        text += [rf"\smallskip\centering{size}", rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}"]
        text += [r"\toprule", _latex_row(head, wrapping), r"\midrule", *(_latex_row(row, wrapping) for row in rows)]
        text += [r"\bottomrule", r"\end{tabular}", *(notes if rows is floats[-1] else []), r"\end{table}"]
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
            text = f"**{text}**" if text and row.is_bold(cell) else text
            cells += ["&emsp;" * cell.has("indent") + text, *[""] * (cell.span - 1)]
        return f"| {' | '.join(cells)} |"

    head, caption = table.rows("thead")[-1], caption_of(table)
    rule = f"|{'|'.join('---:' if cell.has('num') else ':---' for cell in head.elements)}|"
    body = "\n".join([line(head), rule, *map(line, table.rows("tbody"))])
    return "\n\n".join([*([_markdown(caption)] if caption else []), body, *map(_markdown, table.notes)]) + "\n"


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
