"""The body as a tagged PDF, through Typst.

All text reaches Typst inside string literals, so none of it can be read as markup or code.
"""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import typst

from stepwise_stats.errors import StepwiseError
from stepwise_stats.report import fonts
from stepwise_stats.report.writers import columns, equations
from stepwise_stats.report.writers.numbering import caption_of, in_contents
from stepwise_stats.report.writers.page import ALERT, INK, MARGIN_MM, MUTED, RULE, Document, asset
from stepwise_stats.report.writers.tree import Node, picture

SERIF = "Libertinus Serif"
"""Comes inside Typst, so the default look is the same on every machine."""
_TABLE_PT = 9.2
_FORMULA_LINE = 10_000
"""Typst breaks the lines of a formula itself."""
_WRAPPERS = {"strong": "strong", "em": "emph", "code": "mono", "sub": "sub", "sup": "super"}
_WRAPPERS |= {"h1": "title", "header": "masthead"}
_CLASSES = ("kicker", "lead", "note", "formula", "muted", "alert")
_LONG_WORD = re.compile(rf"(\S{{{columns.LONGEST_WORD + 1},}})")
_PIECE = re.compile(r"[^_:/.\[]{1,14}[_:/.\[]*|[_:/.\[]+")


def write(document: Document) -> bytes:
    style = document.style
    families, missing = fonts.families_for(document.body.text, style.font)
    if missing:
        raise StepwiseError(f"{fonts.describe(missing)}. A PDF would show boxes; .html and .docx would not.")
    walker = _Walker(document)
    settings = {
        "title": _string(document.title),
        "running-title": _string(document.running_title),
        "author": _string(document.author) if document.author else "()",
        "date": f"datetime(year: {document.date.year}, month: {document.date.month}, day: {document.date.day})",
        "paper": _string({"letter": "us-letter"}.get(style.paper, style.paper)),
        "margin": f"{MARGIN_MM}mm",
        "fonts": _array(map(_string, families if style.font else [SERIF, *families[1:]])),
        # Other faces are larger on the body than Libertinus.
        "scale": "0.93" if style.font else "1",
        "table-size": f"{_TABLE_PT}pt",
        "logo": walker.image(*style.logo, "Logo", "height: 11mm") if style.logo else "none",
    }
    colours = {"accent": style.accent, "tint": style.tint(), "ink": INK, "muted": MUTED, "rule": RULE}
    settings |= {name: f'rgb("{colour}")' for name, colour in {**colours, "alert": ALERT}.items()}
    house = ", ".join(f"{name}: {value}" for name, value in settings.items())
    source = f"#let house = ({house})\n{asset('page.typ')}\n#{walker.content(document.body)}"
    folders = tuple(sorted({str(Path(fonts.installed()[family]).parent) for family in families}))
    with TemporaryDirectory() as folder:
        for name, file in {"main.typ": source.encode("utf-8"), **walker.files}.items():
            Path(folder, name).write_bytes(file)
        return typst.compile(
            Path(folder, "main.typ"),
            font_paths=_font_book(folders),
            pdf_standards=["a-2b"] if style.pdfa else [],
        )


@cache
def _font_book(folders: tuple[str, ...]) -> typst.Fonts:
    return typst.Fonts(include_system_fonts=False, font_paths=list(folders))


def _string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _switch(on: bool) -> str:
    return str(on).lower()


def _array(items: Iterable[str]) -> str:
    return "(" + "".join(f"{item}, " for item in items) + ")"


def _text(text: str) -> str:
    """Text whose long words may break: an empty box allows that, and adds no character to a copy."""
    parts = _LONG_WORD.split(text)
    return "".join(
        "#box()".join(f"#{_string(piece)}" for piece in (_PIECE.findall(part) if position % 2 else [part]))
        for position, part in enumerate(parts)
        if part
    )


def _equation(piece: Node | str) -> str:
    if isinstance(piece, str):
        return _text(piece)
    full_size = _switch("displaystyle" in piece.attributes)
    return f"#maths({equations.as_typst(piece, _string)}, {_string(piece.text)}, full-size: {full_size})"


def _anchor(node: Node) -> str:
    return f"#label({_string(node.attributes['id'])})" if node.number else ""


class _Walker:
    """Turns each node into a Typst expression that calls the functions of page.typ."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.files: dict[str, bytes] = {}

    def content(self, node: Node) -> str:
        parts = (_text(c) if isinstance(c, str) else f"#{self.element(c)}" for c in node.children)
        inner = f"[{''.join(parts)}]"
        for name in filter(node.has, _CLASSES):
            inner = f"{name}({inner})"
        return inner

    def image(self, kind: str, image: bytes, alt: str, size: str) -> str:
        name = f"image-{len(self.files)}.{kind}"
        self.files[name] = image
        return f"image({_string(name)}, alt: {_string(alt or 'Figure')}, {size})"

    def element(self, node: Node) -> str:
        match node.tag:
            case "br":
                return "linebreak()"
            case "bdi":
                return f"[\\u{{2068}}#{self.content(node)}\\u{{2069}}]"
            case "hr":
                return (
                    "turn()" if node.has("turn") else "pagebreak(weak: true)" if node.has("page") else "writing-line()"
                )
            case "a":
                return f"link(label({_string(node.attributes['href'][1:])}), {self.content(node)})"
            case "p":
                return f"paragraph({self.content(node)}, sticky: {_switch(node.is_tied)})"
            case "summary":
                return f"paragraph(strong({self.content(node)}), sticky: true)"
            case "math":
                return f"[{''.join(map(_equation, equations.pieces(node, _FORMULA_LINE)))}]"
            case "aside" | "section" if node.tag == "aside" or node.has("keep"):
                name = "panel" if node.tag == "aside" else "keep"
                return f"{name}({self.content(node)}, breakable: {_switch(not columns.is_short(node))})"
            case "pre":
                return f"listing({_array(f'[{_text(line)}]' for line in node.text.splitlines())})"
            case "h2" | "h3":
                level = int(node.tag[1]) - 1
                return f"[#head({level}, {_string(node.number)}, {self.content(node)}){_anchor(node)}]"
            case "ul" | "ol" | "dl":
                kind = {"ul": "list", "ol": "enum", "dl": "tiles" if node.has("tiles") else "facts"}[node.tag]
                return f"{kind}(..{_array(map(self.content, node.elements))})"
            case "nav":
                entries = (
                    _array(map(_string, [heading.attributes["id"], heading.number, heading.text]))
                    for heading in in_contents(self.document.body)
                )
                return f"contents({_array(entries)})"
            case "figure":
                return f"plate({self.image(*picture(node), 'width: 100%')}, {self._caption(node)})"
            case "table":
                return self._table(node)
            case _:
                return f"{_WRAPPERS.get(node.tag, '')}({self.content(node)})"

    def _caption(self, node: Node) -> str:
        caption = caption_of(node)
        return f"{self.content(caption)}, {_string(node.attributes['id'])}" if caption else "none, none"

    def _table(self, table: Node) -> str:
        shares, shrink = columns.fit(table, self.document.text_width_pt / (0.48 * _TABLE_PT))
        head, rows = (
            _array(self._cell(cell, row) for row in table.rows(part) for cell in row.elements)
            for part in ("thead", "tbody")
        )
        notes = _array(self.content(cell) for row in table.rows("tfoot") for cell in row.elements)
        return (
            f"sheet({self._caption(table)}, {_array(f'{100 * share:.3f}%' for share in shares)}, {head}, {rows}, "
            f"{notes}, head-rows: {len(table.rows('thead'))}, shrink: {shrink:.3f}, "
            f"breakable: {_switch(not columns.is_short(table))})"
        )

    def _cell(self, cell: Node, row: Node) -> str:
        body = self.content(cell)
        if cell.padding:
            body = f"[#{body}#hide({_string(cell.padding)})]"
        if row.has("muted"):
            body = f"muted({body})"
        if row.has("group") or row.has("chosen"):
            body = f"strong({body})"
        if cell.has("indent"):
            body = f"pad(left: 0.9em, {body})"
        settings = {
            f"colspan: {cell.span}": cell.span > 1,
            "align: right": cell.has("num"),
            "fill: house.tint": row.has("chosen") or row.has("shaded"),
            "inset: (y: 1.2em)": row.has("tall"),
        }
        return f"table.cell({''.join(f'{text}, ' for text, used in settings.items() if used)}{body})"
